from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from sqlglot import exp

from sqlnb.errors import SqlnbError
from sqlnb.syntax import Command, Form, Sql, Template
from sqlnb.syntax.engine import Catalog, DbtAdapter, Engine, Rows, WorkTables, Writes, steps
from sqlnb.syntax.reshape import values_list
from sqlnb.syntax.trees import NULL_DOUBLE, NULL_TEXT

_sql = partial(Template, dialect="bigquery")
# A cast to TIMESTAMP would read a date in the default time zone.
_MICROSECONDS = "UNIX_MICROS(TIMESTAMP(CAST(:x AS DATETIME), 'UTC'))"
# CREATE OR REPLACE and TRUNCATE would both remove the table's row access policies.
_REFILL = steps(
    "CREATE OR REPLACE TEMP TABLE :work AS :query",
    "CREATE TABLE IF NOT EXISTS :table AS SELECT * FROM :work",
    "BEGIN TRANSACTION",
    "DELETE FROM :table WHERE TRUE",
    "INSERT INTO :table :names SELECT * FROM :work",
    "COMMIT TRANSACTION",
    "DROP TABLE _SESSION. :work",
)
_IS_NULL = Template(":x IS NULL")
_CENTURY = 36_525  # days, in place of any expiry that the dataset gives to partitions


def _with_typed_nulls(rows: Rows) -> Sql:
    """In a STRUCT a bare NULL is an integer."""
    nulls: dict[str, Sql] = {}
    for name in rows[0]:
        present = [row[name] for row in rows if not isinstance(row[name], exp.Null)]
        if not all(x.is_int for x in present):
            nulls[name] = NULL_TEXT if any(x.is_string for x in present) else NULL_DOUBLE
    return values_list(
        [{n: nulls.get(n, x) if isinstance(x, exp.Null) else x for n, x in r.items()} for r in rows]
    )


def _overwrite_partition(column: str, is_number: bool) -> Mapping[str, Any]:
    """dbt-bigquery has no delete+insert."""
    if is_number:
        raise SqlnbError(
            "On BigQuery dbt replaces a time's rows as a partition, which a list whose times "
            "are numbers cannot have; give a `source`, or use `compile predict`."
        )
    partition = {"field": column, "data_type": "date"}
    config = {"incremental_strategy": "insert_overwrite", "partition_by": partition}
    return config | {"partition_expiration_days": _CENTURY}


BIGQUERY = Engine(
    name="BigQuery",
    dialect="bigquery",
    # The empty collation undoes a column's 'und:ci'.
    exact=_sql("COLLATE(:x, '')"),
    microseconds=_sql(_MICROSECONDS),
    in_zone=_sql("DATETIME(:x, :zone)"),
    is_zoned=_sql("TYPEOF(:x) = 'TIMESTAMP'"),
    days=_sql(f"{_MICROSECONDS} / 86400e6"),
    plain={
        Form.ZONED: _sql("DATETIME(:x, 'UTC')"),
        Form.BYTES: _sql("TO_HEX(:x)"),
    },
    timestamp_text=_sql("FORMAT_DATETIME('%Y-%m-%d %H:%M:%E*S', CAST(:x AS DATETIME))"),
    # How VAR_POP rounds is not documented, and two passes are right everywhere.
    variance=None,
    require=Template("CASE WHEN :ok THEN 0e0 ELSE ERROR(:message) END"),
    partitionable=_sql("CAST(:x AS STRING)"),
    constant_rows=_with_typed_nulls,
    content_key=_sql("SHA256(TO_JSON_STRING(STRUCT(:values_)))"),
    work_tables=WorkTables(
        create=Command("CREATE OR REPLACE TEMP TABLE :table AS :query"),
        # An unqualified name that is not yet a temporary table would be looked for in a dataset.
        drop=Command("DROP TABLE IF EXISTS _SESSION. :table"),
    ),
    writes=Writes(
        replace_table=_REFILL,
        store_model=_REFILL,
        replace_rows=None,
        merges_rows=True,
    ),
    dbt=DbtAdapter(by_time=_overwrite_partition),
    barred_in_columns=r"""[!"$()*,./;?@\[\\\]^`{}~\x00-\x1f]""",
    splits_quoted_names=True,
    needs_schema=True,
    max_statement=1_024_000,
    max_view=256_000,
    max_name_bytes=300,
    max_columns=10_000,
)


def _acceptable_window(node: Sql) -> Sql:
    """A window cannot be partitioned by a double, nor a running sum be told where NULLs go."""
    if not isinstance(node, exp.Window):
        return node
    keys = node.args.get("partition_by") or ()
    node.set("partition_by", [BIGQUERY.partitionable(x=key) for key in keys])
    if order := node.args.get("order"):
        ordering = []
        for key in order.expressions:
            is_falling = bool(key.args.get("desc"))
            if bool(key.args.get("nulls_first")) == is_falling:
                key.set("nulls_first", not is_falling)
                ordering.append(exp.Ordered(**key.args | {"this": _IS_NULL(x=key.this.copy())}))
            ordering.append(key)
        order.set("expressions", ordering)
    return node


# One statement, so that readers see the old rows or the new, and the table keeps its policies.
_MERGE_ALL = steps(
    "CREATE TABLE IF NOT EXISTS :table AS :query",
    """MERGE INTO :table AS src USING ( :query ) AS n ON FALSE
       WHEN NOT MATCHED BY SOURCE THEN DELETE WHEN NOT MATCHED THEN INSERT ROW""",
)
_EXPIRY = "expiration_timestamp = TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL 24 HOUR)"
# For the driver. Its statements are separate jobs, which share no temporary table or transaction.
BIGQUERY_JOBS = replace(
    BIGQUERY,
    rewrites=(*BIGQUERY.rewrites, _acceptable_window),
    # Bytes could not be cast for a window.
    content_key=_sql("TO_HEX(SHA256(TO_JSON_STRING(STRUCT(:values_))))"),
    work_tables=WorkTables(
        create=Command(f"CREATE TABLE :table OPTIONS ({_EXPIRY}) AS :query"), are_temporary=False
    ),
    writes=Writes(
        refill_table=_MERGE_ALL[1:], store_model=_MERGE_ALL, replace_rows=None, merges_rows=True
    ),
    catalog=Catalog(
        columns=Template("""
            SELECT c.table_schema, c.table_name, c.column_name, TRUE AS is_default
            FROM INFORMATION_SCHEMA.COLUMNS AS c
        """)
    ),
    search_path=Template("SELECT CURRENT_CATALOG() || '.' || CURRENT_SCHEMA()"),
)
