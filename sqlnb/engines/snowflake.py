from functools import partial

from sqlglot import exp

from sqlnb.syntax import Command, Form, Sql, Template
from sqlnb.syntax.engine import Catalog, DbtAdapter, Engine, WorkTables, Writes, steps
from sqlnb.syntax.schema import upper_if_plain
from sqlnb.syntax.trees import RESERVED_PREFIX, cast, text

_sql = partial(Template, dialect="snowflake")
_TIME = "CAST(:x AS TIMESTAMP_NTZ)"
# With 9 for 0, trailing zeros would become spaces before the exponent.
_ALL_DIGITS = "TO_CHAR(:x, 'FM0.0000000000000000EE')"
_TOO_LONG = "sqlnb: Snowflake cannot write a level with all its digits; round or bin that column."
# An account or a schema may give new columns a collation that ignores case or accents.
_EXACT_COLUMNS = "DEFAULT_DDL_COLLATION = ''"
_STAGE = f"CREATE OR REPLACE TEMPORARY TABLE :work {_EXACT_COLUMNS} AS :query"
_VIEW = """
    :views AS v WHERE v.table_name = :name AND v.table_schema = COALESCE(:schema, CURRENT_SCHEMA())
"""


def _without_zeros(time: str, pattern: str) -> Template:
    return _sql(f"REGEXP_REPLACE(TO_CHAR({time}, '{pattern}'), '[.]?0*$', '')")


def _fold_own_name(node: Sql) -> Sql:
    """sqlnb's own columns may be made without quotes, and then read as a source's are."""
    if isinstance(node, exp.Identifier) and node.quoted and node.name.startswith(RESERVED_PREFIX):
        node.set("this", upper_if_plain(node.name))
    return node


def _double_from_text(node: Sql) -> Sql:
    """Even 1e0 is a decimal: quotients are rounded, and 1e-30 beside 1e30 overflows in VALUES."""
    sign, number = ("-", node.this) if isinstance(node, exp.Neg) else ("", node)
    if isinstance(number, exp.Literal) and not number.is_string and "e" in number.name.lower():
        return cast(text(sign + number.name), exp.DType.DOUBLE)
    return node


SNOWFLAKE = Engine(
    name="Snowflake",
    dialect="snowflake",
    rewrites=(_fold_own_name, _double_from_text),
    # The empty collation undoes a column's.
    exact=_sql("COLLATE(:x, '')"),
    # A cast may keep only 10 digits, which would make one level of two.
    double_text=_sql(f"""
        CASE WHEN CAST(CAST(:x AS VARCHAR) AS DOUBLE) = :x THEN CAST(:x AS VARCHAR)
             WHEN CAST({_ALL_DIGITS} AS DOUBLE) = :x THEN {_ALL_DIGITS}
             ELSE CAST(CAST('{_TOO_LONG}' || LEFT(CAST(:x AS VARCHAR), 0) AS DOUBLE) AS VARCHAR) END
    """),
    microseconds=_sql(f"DATEDIFF(MICROSECOND, '1970-01-01', {_TIME})"),
    epoch=_sql("DATE_PART(EPOCH_MICROSECOND, :x)"),
    in_zone=_sql("CAST(CONVERT_TIMEZONE(:zone, :x) AS TIMESTAMP_NTZ)"),
    is_zoned=_sql("TYPEOF(TO_VARIANT(:x)) IN ('TIMESTAMP_LTZ', 'TIMESTAMP_TZ')"),
    days=_sql(f"CAST(DATEDIFF(MICROSECOND, '1970-01-01', {_TIME}) AS DOUBLE) / 86400e6"),
    plain={
        Form.ZONED: _sql("CAST(CONVERT_TIMEZONE('UTC', :x) AS TIMESTAMP_NTZ)"),
        # Read as Snowflake's, sqlglot would make it TO_CHAR, which follows the session's format.
        Form.BYTES: Template("LOWER(HEX_ENCODE(:x))"),
        Form.CLOCK: _without_zeros(
            "CAST(TIMESTAMP_NTZ_FROM_PARTS(DATE '1970-01-01', :x) AS TIMESTAMP_NTZ)",
            "HH24:MI:SS.FF6",
        ),
    },
    # A cast follows the session's output formats, and a plain TIMESTAMP its type mapping.
    date_text=_sql("TO_CHAR(CAST(:x AS DATE), 'YYYY-MM-DD')"),
    timestamp_text=_without_zeros(_TIME, "YYYY-MM-DD HH24:MI:SS.FF6"),
    timestamp=_sql(_TIME),
    unbounded=_sql("CAST(:x AS VARCHAR)"),
    # How VAR_POP rounds is not documented, and two passes are right everywhere.
    variance=None,
    # ROW_NUMBER needs an ORDER BY.
    row_number=_sql("ROW_NUMBER() OVER (ORDER BY 1)"),
    # JSON may round a double's last digit, and HASH alone has only 64 bits.
    content_key=Template(
        "SHA2(TO_JSON(OBJECT_CONSTRUCT_KEEP_NULL(:names_and_values))) || HASH(:values_)"
    ),
    work_tables=WorkTables(
        create=Command(f"CREATE OR REPLACE TEMPORARY TABLE :table {_EXACT_COLUMNS} AS :query"),
    ),
    writes=Writes(
        create_table=steps(f"CREATE TABLE :table {_EXACT_COLUMNS} AS :query"),
        create_missing=steps(f"CREATE TABLE IF NOT EXISTS :table {_EXACT_COLUMNS} AS :query"),
        replace_table=steps(
            f"CREATE OR REPLACE TABLE :table {_EXACT_COLUMNS} COPY GRANTS AS :query"
        ),
        replace_view=steps("CREATE OR REPLACE :security VIEW :table COPY GRANTS AS :query"),
        # CREATE OR REPLACE drops policies, masks and tags, while readers keep their grants.
        refill_table=steps(
            _STAGE,
            f"CREATE TABLE IF NOT EXISTS :table {_EXACT_COLUMNS} AS SELECT * FROM :work",
            "INSERT OVERWRITE INTO :table :names SELECT * FROM :work",
            "DROP TABLE :work",
        ),
        # CREATE OR ALTER VIEW would keep them too, but cannot change a view's query:
        # https://docs.snowflake.com/sql-reference/sql/create-view
        hides_view_policies=True,
        scripts_refill=True,
        store_model=steps(
            _STAGE,
            f"CREATE TABLE IF NOT EXISTS :table :columns {_EXACT_COLUMNS}",
            "INSERT OVERWRITE INTO :table SELECT * FROM :work",
            "DROP TABLE :work",
        ),
        replace_rows=None,
        merges_rows=True,
    ),
    dbt=DbtAdapter(
        # dbt's tables are transient by default, and past lists cannot be made again.
        by_time=lambda *time: {**DbtAdapter().by_time(*time), "transient": False}
    ),
    catalog=Catalog(
        # One schema, as Snowflake refuses a query that would list too many columns.
        columns=_sql("""
            SELECT c.table_schema, c.table_name, c.column_name,
                   c.table_schema = CURRENT_SCHEMA() AS is_default
            FROM information_schema.columns AS c
            WHERE c.table_schema = COALESCE(CURRENT_SCHEMA(), c.table_schema)
              AND c.table_schema <> 'INFORMATION_SCHEMA'
        """),
        locate=_sql(f"""
            SELECT v.table_catalog, v.table_schema, v.table_name, v.view_definition FROM {_VIEW}
            UNION ALL
            SELECT t.table_catalog, t.table_schema, t.table_name, NULL FROM :tables AS t
            WHERE t.table_name = :name AND t.table_schema = COALESCE(:schema, CURRENT_SCHEMA())
              AND t.table_type NOT LIKE '%VIEW'
        """),
        columns_of=_sql("""
            SELECT c.column_name FROM :columns AS c
            WHERE c.table_name = :name AND c.table_schema = COALESCE(:schema, CURRENT_SCHEMA())
        """),
        find_view=_sql(f"SELECT 1 FROM {_VIEW}"),
        view_security=_sql(f"SELECT 'SECURE' AS words FROM {_VIEW} AND v.is_secure = 'YES'"),
        # Only its owner is shown a secure view's text.
        views=_sql("""
            SELECT v.table_schema, v.table_name, v.view_definition
            FROM information_schema.views AS v
            WHERE v.view_definition LIKE :marker
        """),
    ),
    views_search_own_schema="only",
    search_path=_sql("SELECT CURRENT_DATABASE() || '.' || CURRENT_SCHEMA()"),
    folds_names=True,
    max_name_bytes=255,
    max_statement=1_000_000,  # a longer one runs, but cannot be retried
)
