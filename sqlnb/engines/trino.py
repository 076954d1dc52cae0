from functools import partial

from sqlglot import exp

from sqlnb.syntax import Command, Form, Sql, Template
from sqlnb.syntax.engine import Catalog, Engine, Lists, Words, WorkTables, Writes, steps
from sqlnb.syntax.reshape import unpivot_by_unnest
from sqlnb.syntax.trees import call, in_batches, own, ref

_sql = partial(Template, dialect="trino")
_TIME = "CAST(:x AS TIMESTAMP(6))"
# DATE_DIFF stops at milliseconds, so the fraction is taken from the text.
_MICROSECONDS = f"""
    DATE_DIFF('second', TIMESTAMP '1970-01-01', DATE_TRUNC('second', {_TIME})) * 1e6
    + CAST(SUBSTR(CAST({_TIME} AS VARCHAR), -6) AS DOUBLE)
"""
# A cast writes 0.1 as 1.0E-1, and gives a REAL six digits.
_DIGITS = "CASE WHEN :x IS NOT NULL THEN FORMAT('%s', :x) END"
_IS_NAMED = """
    t.table_name = LOWER(:name) AND t.table_schema = LOWER(COALESCE(:schema, CURRENT_SCHEMA))
"""
_MAX_ARRAY_ITEMS = 250  # in one ARRAY[...]


def _without_zeros(time: str) -> Template:
    return _sql(f"REGEXP_REPLACE(CAST({time} AS VARCHAR), '[.]?0*$')")


def _unnest_in_from(node: Sql) -> Sql:
    """UNNEST is barred from a select list. In one CROSS JOIN, the lists also go in step."""
    lists, names = list[Sql](), list[Sql]()
    for column in node.expressions if isinstance(node, exp.Select) else ():
        value = column.unalias()
        is_call = isinstance(value, exp.Anonymous) and value.name == "UNNEST"
        if is_call or isinstance(value, exp.Unnest):
            lists.append(value.expressions[0])
            names.append(own(f"item_{len(lists)}"))
            value.replace(ref("unnested", names[-1].name))
    if lists:
        alias = exp.TableAlias(this=own("unnested"), columns=names)
        node.append(
            "joins", exp.Join(this=exp.Unnest(expressions=lists, alias=alias), kind="CROSS")
        )
    return node


def _split_long_array(node: Sql) -> Sql:
    if not isinstance(node, exp.Array) or len(node.expressions) <= _MAX_ARRAY_ITEMS:
        return node
    batches = in_batches(node.expressions, _MAX_ARRAY_ITEMS)
    return call("CONCAT", *(exp.Array(expressions=batch) for batch in batches))


TRINO = Engine(
    name="Trino",
    dialect="trino",
    rewrites=(_unnest_in_from, _split_long_array),
    least_release=(434,),
    double_text=_sql(_DIGITS),
    plain={
        Form.SINGLE: _sql(f"CAST({_DIGITS} AS DOUBLE)"),
        Form.ZONED: _sql("CAST(AT_TIMEZONE(:x, 'UTC') AS TIMESTAMP(6))"),
        Form.PADDED: _sql("RTRIM(CAST(:x AS VARCHAR), ' ')"),
        Form.BYTES: _sql("LOWER(TO_HEX(:x))"),
        Form.CLOCK: _without_zeros("CAST(:x AS TIME(6))"),
        Form.DURATION: _sql("TO_MILLISECONDS(:x) / 1e3"),
    },
    timestamp_text=_without_zeros(_TIME),
    instant=Template(":x || ' UTC'"),
    timestamp=_sql(_TIME),
    microseconds=_sql(_MICROSECONDS),
    days=_sql(f"({_MICROSECONDS}) / 86400e6"),
    is_zoned=_sql("TYPEOF(:x) LIKE '%zone'"),
    zoned=_sql("CAST(:x AS TIMESTAMP(6) WITH TIME ZONE)"),
    in_zone=_sql("CAST(AT_TIMEZONE(:x, :zone) AS TIMESTAMP(6))"),
    words=Words(
        compose=_sql("NORMALIZE(:x)"),
        split=_sql("ARRAY[''] || REGEXP_EXTRACT_ALL(:x, :pattern)"),
        distinct=_sql("ARRAY_DISTINCT(:words)"),
        each=_sql("UNNEST(:words)"),
    ),
    lists=Lists(
        doubles=_sql("CAST(SPLIT(:text, ',') AS ARRAY(DOUBLE))"),
        brackets=("", ""),
        sum_at=_sql("REDUCE(:places, 0e0, (total, i) -> total + ELEMENT_AT(:list, i), t -> t)"),
        count_up_to=_sql("WIDTH_BUCKET(:x, :list)"),
        each=_sql("UNNEST(:list)"),
    ),
    # One COUNT(DISTINCT) for each column would add a stage for each.
    count_distinct_in_sample=_sql("CARDINALITY(HISTOGRAM(:x))"),
    require=_sql("CASE WHEN :ok THEN 0e0 ELSE CAST(FAIL(:message) AS DOUBLE) END"),
    unpivot=unpivot_by_unnest,
    content_key=_sql("SHA256(TO_UTF8(JSON_FORMAT(CAST(ROW(0, :values_) AS JSON))))"),
    # Each join reads the model anew, in stages of its own, and a query may have 150.
    max_joins=12,
    max_parameters=300,
    work_tables=WorkTables(
        create=Command("CREATE TABLE :table AS :query"),
        are_temporary=False,
    ),
    writes=Writes(
        replace_view=steps("CREATE OR REPLACE VIEW :table :security AS :query"),
        # No two statements can be made one step.
        replace_rows=None,
        merges_rows=True,
    ),
    catalog=Catalog(
        columns=_sql("""
            SELECT c.table_schem AS table_schema, c.table_name, c.column_name,
                   c.table_schem = LOWER(CURRENT_SCHEMA) AS is_default
            FROM system.jdbc.columns AS c
            WHERE c.table_cat = LOWER(CURRENT_CATALOG)
              AND (CURRENT_SCHEMA IS NULL OR c.table_schem = LOWER(CURRENT_SCHEMA))
              AND c.table_schem <> 'information_schema'
        """),
        columns_of=_sql(f"SELECT t.column_name FROM :columns AS t WHERE {_IS_NAMED}"),
        find_view=_sql(f"SELECT 1 AS one FROM :views AS t WHERE {_IS_NAMED}"),
    ),
    search_path=_sql("SELECT CURRENT_CATALOG || '.' || CURRENT_SCHEMA"),
    max_statement=1_000_000,  # query.max-length, by default
)
