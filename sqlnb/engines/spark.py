import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from sqlglot import exp

from sqlnb.errors import SqlnbError
from sqlnb.syntax import Command, Form, Sql, Template
from sqlnb.syntax.engine import (
    Catalog,
    DbtAdapter,
    Engine,
    InlineWeights,
    Lists,
    Rows,
    Words,
    WorkTables,
    Writes,
    steps,
)
from sqlnb.syntax.stages import lift_stages
from sqlnb.syntax.trees import call, select, text

_sql = partial(Template, dialect="spark")
# TIMESTAMPDIFF goes through the session's time zone, where an hour may not exist.
_SECONDS = "CAST(CAST(:x AS TIMESTAMP_NTZ) - TIMESTAMP_NTZ '1970-01-01' AS DECIMAL(19, 6))"
_IN_UTC = """
    TIMESTAMP_NTZ '1970-01-01'
    + MAKE_DT_INTERVAL(0, 0, 0, CAST(UNIX_MICROS(:x) AS DECIMAL(19, 0)) / 1000000)
"""


def _stages_at_the_top(node: Sql) -> Sql:
    """sqlglot would move them there for Spark, but would leave two with one name."""
    return lift_stages(node) if node.parent is None and isinstance(node, exp.Query) else node


def _hide_variables(node: Sql) -> Sql:
    """${env:HOME} is substituted even inside quotes, so 'a${b' becomes CONCAT('a$', '{b')."""
    if isinstance(node, exp.Identifier) and "${" in node.name:
        raise SqlnbError(f"This engine cannot quote the ${{ in {node.name!r}; rename it.")
    if isinstance(node, exp.Literal) and "${" in node.name:
        return call("CONCAT", *map(text, re.split(r"(?<=\$)(?=\{)", node.name)))
    return node


def _drop_repeated_name(node: Sql) -> Sql:
    """The optimiser loses track of `t.a AS a` under a UNION and a sort."""
    if isinstance(node, exp.Alias) and isinstance(column := node.this, exp.Column):
        return column if column.name == node.alias else node
    return node


def _call_current_catalog(node: Sql) -> Sql:
    """Without parentheses, as sqlglot writes it, it is a column."""
    return call("CURRENT_CATALOG") if isinstance(node, exp.CurrentCatalog) else node


def _unpivot_by_inline(relation: Sql, shared: Sequence[Sql], rows: Rows) -> Sql:
    structs = [
        call("NAMED_STRUCT", *(x for name in rows[0] for x in (text(name), row[name])))
        for row in rows
    ]
    return select([*shared, call("INLINE", exp.Array(expressions=structs))], relation, "w")


SPARK = Engine(
    name="Spark",
    dialect="spark",
    rewrites=(_stages_at_the_top, _hide_variables, _drop_repeated_name, _call_current_catalog),
    least_release=(4,),
    microseconds=_sql(f"{_SECONDS} * 1000000"),
    in_zone=_sql(f"CONVERT_TIMEZONE('UTC', :zone, {_IN_UTC})"),
    timestamp=_sql("CAST(:x AS TIMESTAMP_NTZ)"),
    is_zoned=_sql("TYPEOF(:x) = 'timestamp'"),
    days=_sql(f"CAST({_SECONDS} AS DOUBLE) / 86400e0"),
    plain={
        Form.SINGLE: _sql("CAST(CAST(:x AS STRING) AS DOUBLE)"),
        Form.ZONED: _sql(_IN_UTC),
        Form.PADDED: _sql("RTRIM(:x)"),
        Form.BYTES: _sql("LOWER(HEX(:x))"),
    },
    casts_timestamps_alike=True,
    words=Words(
        # Spark has no function for this, but ships ICU.
        compose=_sql("REFLECT('com.ibm.icu.text.Normalizer', 'compose', :x, FALSE)"),
        split=_sql("ARRAY_PREPEND(REGEXP_EXTRACT_ALL(:x, :pattern, 0), '')"),
        distinct=_sql("ARRAY_DISTINCT(:words)"),
        each=_sql("EXPLODE(:words)"),
    ),
    lists=Lists(
        doubles=_sql("CAST(SPLIT(:text, ',') AS ARRAY<DOUBLE>)"),
        brackets=("", ""),
        sum_at=_sql("AGGREGATE(:places, 0e0, (total, place) -> total + ELEMENT_AT(:list, place))"),
        count_up_to=_sql("SIZE(FILTER(:list, item -> item <= :x))"),
        each=_sql("EXPLODE(:list)"),
    ),
    constants=InlineWeights(
        integers=_sql("CAST(SPLIT(:text, ',') AS ARRAY<INT>)"),
        item=_sql("ELEMENT_AT(:list, :index)"),
        dictionary=_sql("""
            SELECT l.col AS level, l.pos + 1 AS code
            FROM POSEXPLODE(FROM_JSON(:text, 'ARRAY<STRING>')) AS l
        """),
        # A repeated expression gets a method of its own. The JVM only interprets one of over
        # 8,000 bytes, which a whole model's would be.
        isolated=Template("GREATEST(:x, :x)"),
        max_comparisons=8,
    ),
    gathered=_sql("SELECT /*+ COALESCE(1) */ g.* FROM :query AS g"),
    # One COUNT(DISTINCT) for each column would copy every row that many times.
    count_distinct_in_sample=_sql("SIZE(COLLECT_SET(:x))"),
    require=Template("CASE WHEN :ok THEN 0e0 ELSE RAISE_ERROR(:message) END"),
    unpivot=_unpivot_by_inline,
    # ROW_NUMBER() OVER () would move every row to one executor.
    row_number=Template("MONOTONICALLY_INCREASING_ID()"),
    content_key=_sql("SHA2(TO_JSON((0, :values_)), 256)"),
    # Past these, Spark gives up generating code for the plan.
    max_joins=20,
    max_parameters=300,
    work_tables=WorkTables(
        # A cached view still depends on the tables that it read, which then cannot be overwritten.
        create=Command("CREATE TABLE :table :properties AS :query"),
        drop=Command("DROP TABLE IF EXISTS :table PURGE"),
        are_temporary=False,
    ),
    properties_for_names=(r"[ ,;{}()=\n\t]", "TBLPROPERTIES ('delta.columnMapping.mode' = 'name')"),
    writes=Writes(
        create_table=steps("CREATE TABLE :table :properties AS :query"),
        replace_table=steps("CREATE OR REPLACE TABLE :table :properties AS :query"),
        # On Databricks, a view that is replaced loses its grants and tags.
        replace_view=steps(
            "CREATE VIEW IF NOT EXISTS :table AS :query", "ALTER VIEW :table AS :query"
        ),
        # Atomic on Delta and Iceberg. On plain files the old ones go first, so the rows are staged
        # beforehand and only the write is left to fail.
        refill_table=steps(
            "DROP TABLE IF EXISTS :staging",
            "CREATE TABLE :staging :properties AS :query",
            "CREATE TABLE IF NOT EXISTS :table :properties AS SELECT * FROM :staging WHERE FALSE",
            "INSERT OVERWRITE TABLE :table BY NAME SELECT * FROM :staging",
            "DROP TABLE :staging",
        ),
        scripts_refill=True,
        store_model=steps(
            "DROP TABLE IF EXISTS :staging",
            "CREATE TABLE :staging AS :query",
            "CREATE TABLE IF NOT EXISTS :table :columns",
            "INSERT OVERWRITE TABLE :table SELECT /*+ COALESCE(1) */ * FROM :staging",
            "DROP TABLE :staging",
        ),
        model_text_type="STRING",
        # Plain files have no DELETE.
        replace_rows=None,
    ),
    dbt=DbtAdapter(
        for_odd_names={"tblproperties": {"delta.columnMapping.mode": "name"}},
        has_catalogs=False,
        selects_old_columns=True,
        # dbt-spark has no delete+insert.
        by_time=lambda column, _: {
            "incremental_strategy": "insert_overwrite",
            "partition_by": [column],
        },
    ),
    search_path=_sql("SELECT CURRENT_SCHEMA()"),
)
# Databricks SQL has no REFLECT, and Unity Catalog no PURGE.
DATABRICKS = replace(
    SPARK,
    name="Databricks",
    words=None,
    # Before dbt-databricks 1.11, insert_overwrite on a SQL warehouse replaced every partition.
    dbt=DbtAdapter(for_odd_names=SPARK.dbt.for_odd_names, selects_old_columns=True),
    work_tables=replace(SPARK.work_tables, drop=Command("DROP TABLE IF EXISTS :table")),
)
# Tables there are Delta's, where one statement is all or nothing and may read its own target.
_OVERWRITE = steps(
    "CREATE TABLE IF NOT EXISTS :table :properties AS :query",
    "INSERT OVERWRITE TABLE :table BY NAME :query",
)
# For the driver.
DATABRICKS_SQL = replace(
    DATABRICKS,
    writes=replace(
        SPARK.writes, refill_table=_OVERWRITE[1:], store_model=_OVERWRITE, merges_rows=True
    ),
    catalog=Catalog(
        columns=_sql("""
            SELECT c.table_schema, c.table_name, c.column_name, TRUE AS is_default
            FROM information_schema.columns AS c WHERE c.table_schema = CURRENT_SCHEMA()
        """)
    ),
    search_path=Template("SELECT CURRENT_CATALOG() || '.' || CURRENT_SCHEMA()"),
)
