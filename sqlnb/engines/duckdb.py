from functools import partial

from sqlnb.syntax import Command, Form, Template
from sqlnb.syntax.engine import (
    Catalog,
    Engine,
    InlineWeights,
    Lists,
    Offsets,
    Words,
    WorkTables,
    Writes,
)
from sqlnb.syntax.reshape import unpivot_by_unnest

_sql = partial(Template, dialect="duckdb")
_HAS_OFFSET = "REGEXP_MATCHES(:level, ':.*[-+][0-9:]+$')"

DUCKDB = Engine(
    name="DuckDB",
    dialect="duckdb",
    # A column may be declared COLLATE NOCASE.
    exact=_sql(":x COLLATE C"),
    work_tables=WorkTables(drop_next=Command("; DROP TABLE IF EXISTS :table")),
    microseconds=_sql("EPOCH_US(CAST(:x AS TIMESTAMP))"),
    epoch=_sql("EPOCH_US(:x)"),
    in_zone=_sql("TIMEZONE(:zone, :x)"),
    is_zoned=_sql("TYPEOF(:x) LIKE '%ZONE'"),
    days=_sql("EPOCH(:x) / 86400e0"),
    plain={
        Form.SINGLE: Template("CAST(CAST(:x AS TEXT) AS DOUBLE)"),
        Form.ZONED: _sql("MAKE_TIMESTAMP(EPOCH_US(:x))"),
        Form.BYTES: _sql("LOWER(HEX(:x))"),
        Form.DURATION: _sql("EPOCH(:x)"),
    },
    timestamp_text=_sql("CAST(CAST(:x AS TIMESTAMP) AS TEXT)"),
    casts_timestamps_alike=True,
    offsets=Offsets(
        time_level=_sql(f"""
            CASE WHEN {_HAS_OFFSET}
                 THEN CAST(MAKE_TIMESTAMP(EPOCH_US(CAST(:level AS TIMESTAMPTZ))) AS TEXT)
                 ELSE :level END
        """),
        has_offset=_sql(_HAS_OFFSET),
        with_offset=_sql("CAST(CAST(:level || '+00' AS TIMESTAMPTZ) AS TEXT)"),
    ),
    words=Words(
        compose=_sql("NFC_NORMALIZE(:x)"),
        split=_sql("LIST_CONCAT([''], REGEXP_EXTRACT_ALL(:x, :pattern))"),
        distinct=_sql("LIST_DISTINCT(:words)"),
        each=_sql("UNNEST(:words)"),
    ),
    lists=Lists(
        doubles=_sql("CAST(:text AS DOUBLE[])"),
        brackets=("[", "]"),
        sum_at=_sql("LIST_SUM(LIST_SELECT(:list, :places))"),
        count_up_to=_sql("LEN(LIST_FILTER(:list, LAMBDA item : item <= :x))"),
        each=_sql("UNNEST(:list)"),
    ),
    # Compensated summation does not drift, and costs less than MIN and MAX.
    mean=Template("FAVG(:x)"),
    variance=Template("VAR_POP(:x)"),
    # Each COUNT(DISTINCT) sets up its own hash table, at 4 ms a column.
    count_distinct_in_sample=_sql("LIST_UNIQUE(LIST(:x))"),
    require=Template("CASE WHEN :ok THEN 0e0 ELSE ERROR(:message) END"),
    unpivot=unpivot_by_unnest,
    constants=InlineWeights(
        integers=_sql("CAST(:text AS BIGINT[])"),
        item=Template("LIST_EXTRACT(:list, :index)"),
        dictionary=Template("""
            SELECT UNNEST(l.levels) AS level, GENERATE_SUBSCRIPTS(l.levels, 1) AS code
            FROM (SELECT FROM_JSON(:text, '["VARCHAR"]') AS levels) AS l
        """),
        digest=_sql("MD5(STRING_AGG(:x, ',' ORDER BY :x))"),
    ),
    marks_materialized=True,
    writes=Writes(
        transaction=("BEGIN", "COMMIT"),
    ),
    reads_files=True,
    catalog=Catalog(
        columns=Template("""
            SELECT c.schema_name AS table_schema, c.table_name, c.column_name,
                   c.schema_name = CURRENT_SCHEMA() AS is_default
            FROM DUCKDB_COLUMNS() AS c
            WHERE NOT c.internal AND c.database_name IN (CURRENT_DATABASE(), 'temp')
        """),
        locate=Template("""
            SELECT t.d, t.s, t.n, t.query FROM (
                SELECT t.database_name AS d, t.schema_name AS s, t.table_name AS n, NULL AS query
                FROM DUCKDB_TABLES() AS t
                UNION ALL
                SELECT v.database_name, v.schema_name, v.view_name, v.sql FROM DUCKDB_VIEWS() AS v
            ) AS t
            WHERE LOWER(t.n) = LOWER(:name) AND CASE
                WHEN :schema IS NULL THEN IN_SEARCH_PATH(t.d, t.s)
                WHEN :catalog IS NULL THEN LOWER(t.d) = LOWER(:schema) AND IN_SEARCH_PATH(t.d, t.s)
                    OR LOWER(t.d) = LOWER(:schema) AND t.s = 'main'
                    OR LOWER(t.s) = LOWER(:schema) AND t.d IN (CURRENT_DATABASE(), 'temp', 'system')
                ELSE LOWER(t.d) = LOWER(:catalog) AND LOWER(t.s) = LOWER(:schema) END
            ORDER BY t.d <> 'temp', t.d <> CURRENT_DATABASE(), t.s <> CURRENT_SCHEMA()
        """),
        columns_of=Template("""
            SELECT c.column_name FROM DUCKDB_COLUMNS() AS c
            WHERE LOWER(c.table_name) = LOWER(:name)
              AND LOWER(COALESCE(:catalog, c.database_name)) = LOWER(c.database_name)
              AND CASE WHEN :schema IS NULL THEN IN_SEARCH_PATH(c.database_name, c.schema_name)
                       ELSE LOWER(:schema) IN (LOWER(c.schema_name), LOWER(c.database_name)) END
        """),
        files=Template("SELECT d.path FROM DUCKDB_DATABASES() AS d"),
        views=Template("""
            SELECT v.schema_name, v.view_name, v.sql FROM DUCKDB_VIEWS() AS v
            WHERE NOT v.internal AND v.database_name = CURRENT_DATABASE() AND v.sql LIKE :marker
        """),
        find_view=Template("""
            SELECT 1 FROM DUCKDB_VIEWS() AS v
            WHERE LOWER(v.view_name) = LOWER(:name)
              AND LOWER(COALESCE(:schema, CURRENT_SCHEMA()))
                  IN (LOWER(v.schema_name), LOWER(v.database_name))
        """),
    ),
    views_search_own_schema="first",
    search_path=Template("SELECT CURRENT_SCHEMA()"),
)
