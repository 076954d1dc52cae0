from collections.abc import Sequence
from functools import partial

from sqlglot import exp

from sqlnb.syntax import Command, Form, Sql, Template
from sqlnb.syntax.engine import Catalog, Engine, Rows, Words, WorkTables, Writes, steps
from sqlnb.syntax.reshape import column_arrays, unpivot
from sqlnb.syntax.trees import named, own, select

_sql = partial(Template, dialect="clickhouse")
# It fills a hidden table and then swaps, so even a first write is all or nothing.
_WRITE = steps("CREATE OR REPLACE TABLE :table ENGINE = MergeTree ORDER BY tuple() AS :query")


def _unpivot_by_array_join(relation: Sql, shared: Sequence[Sql], rows: Rows) -> Sql:
    first, *rest = (named(items, f"each_{name}") for name, items in column_arrays(rows).items())
    each = [named(exp.Column(this=own(f"each_{name}")), name) for name in rows[0]]
    query = select([*shared, *each], relation, "w")
    query.append("joins", exp.Join(this=first, expressions=rest, kind="ARRAY"))
    return query


def _constant_rows(rows: Rows) -> Sql:
    return unpivot(Template("SELECT 1 AS one")(), [], rows, CLICKHOUSE)


def _cume_dist_by_counts(node: Sql) -> Sql:
    """Older releases lack the function, and newer ones know it only in lower case."""
    if not (isinstance(node, exp.Window) and isinstance(node.this, exp.CumeDist)):
        return node
    so_far = exp.Window(**node.args | {"this": exp.Count(this=exp.Star())})
    every = so_far.copy()
    every.set("order", None)
    return exp.Paren(this=exp.Div(this=so_far, expression=every))


# A LEFT JOIN fills its misses with 0 unless the column is Nullable, as all of a model's are.
CLICKHOUSE = Engine(
    name="ClickHouse",
    dialect="clickhouse",
    rewrites=(_cume_dist_by_counts,),
    least_release=(24, 8),
    substring=Template("substringUTF8(:x, :start, :length)"),
    # CAST from text can be one digit off.
    parse_double=Template("JSONExtractFloat(:x)"),
    # A Date or a DateTime holds nothing before 1970.
    date=Template("toDate32(:x)"),
    timestamp=Template("toDateTime64(:x, 6, 'UTC')"),
    names_joined_columns=False,
    microseconds=Template("toUnixTimestamp64Micro(toDateTime64(:x, 6, 'UTC'))"),
    in_zone=Template("toDateTime64(toString(toTimeZone(:x, :zone)), 6, 'UTC')"),
    is_zoned=Template("toTypeName(:x) LIKE '%DateTime%'"),
    zoned=Template("toDateTime64(:x, 6, 'UTC')"),
    days=Template("toFloat64(toDateTime64(:x, 6, 'UTC')) / 86400"),
    plain={
        Form.SINGLE: Template("CASE WHEN isFinite(:x) THEN JSONExtractFloat(toString(:x)) END"),
        Form.ZONED: Template("toTimeZone(:x, 'UTC')"),
    },
    timestamp_text=Template(
        "replaceRegexpOne(toString(toDateTime64(:x, 6, 'UTC')), '[.]?0*$', '')"
    ),
    instant=Template("toDateTime64(:x, 6, 'UTC')"),
    words=Words(
        compose=Template("normalizeUTF8NFC(:x)"),
        lower=Template("lowerUTF8(assumeNotNull(:x))"),
        split=Template("arrayPushFront(extractAll(:x, :pattern), '')"),
        distinct=Template("arrayDistinct(:words)"),
        each=Template("arrayJoin(:words)"),
    ),
    # varPop subtracts the square of the mean from the mean of the squares.
    variance=Template("CASE WHEN MIN(:x) = MAX(:x) THEN 0e0 ELSE varPopStable(:x) END"),
    require=Template("throwIf(NOT :ok, :message)"),
    constant_rows=_constant_rows,
    unpivot=_unpivot_by_array_join,
    content_key=Template("sipHash128(toString(tuple(:values_)))"),
    # Its analyser slows with the square of a query's width.
    max_parameters=300,
    max_statement=256 * 1_024,  # max_query_size, which only the driver can raise
    work_tables=WorkTables(
        drop=Command("DROP TEMPORARY TABLE IF EXISTS :table"),
    ),
    writes=Writes(
        create_table=_WRITE,
        create_missing=steps(
            "CREATE TABLE IF NOT EXISTS :table ENGINE = MergeTree ORDER BY tuple() AS :query"
        ),
        replace_table=_WRITE,
        store_model=_WRITE,
        # A DELETE and an INSERT could not be made one step.
        replace_rows=None,
    ),
    catalog=Catalog(
        columns=_sql("""
            SELECT c.database AS table_schema, c.table AS table_name, c.name AS column_name,
                   c.database = currentDatabase() AS is_default
            FROM system.columns AS c
            WHERE c.database NOT IN ('system', 'information_schema', 'INFORMATION_SCHEMA')
        """),
        views=_sql("""
            SELECT t.database, t.name, t.as_select FROM system.tables AS t
            WHERE t.engine = 'View' AND t.database = currentDatabase() AND t.as_select LIKE :marker
        """),
        locate=_sql("""
            SELECT t.database, t.name, t.as_select FROM system.tables AS t
            WHERE t.name = :name AND t.database = COALESCE(:schema, currentDatabase())
        """),
        columns_of=_sql("""
            SELECT c.name AS column_name FROM system.columns AS c
            WHERE c.table = :name AND c.database = COALESCE(:schema, currentDatabase())
        """),
        find_view=_sql("""
            SELECT 1 FROM system.tables AS t
            WHERE t.engine = 'View' AND t.name = :name
              AND t.database = COALESCE(:schema, currentDatabase())
        """),
    ),
    search_path=_sql("SELECT currentDatabase()"),
)
