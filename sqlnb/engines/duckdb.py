from sqlnb.engines.base import Engine, Unpivot
from sqlnb.template import Template

DUCKDB = Engine(
    name="DuckDB",
    dialect="duckdb",
    # A column may be declared COLLATE NOCASE.
    exact=Template(":x COLLATE C", "duckdb"),
    days=Template("EPOCH(:x) / 86400e0", "duckdb"),
    # Compensated summation does not drift, and costs less than MIN and MAX.
    mean=Template("FAVG(:x)"),
    variance=Template("VAR_POP(:x)"),
    # Each COUNT(DISTINCT) sets up its own hash table, at 4 ms a column.
    count_distinct_in_sample=Template("LIST_UNIQUE(LIST(:x))", "duckdb"),
    require=Template("CASE WHEN :ok THEN 0e0 ELSE ERROR(:message) END"),
    unpivot=Unpivot.UNNEST,
    marks_materialized=True,
    reads_files=True,
    catalog=Template("""
        SELECT c.schema_name AS table_schema, c.table_name, c.column_name,
               c.schema_name = CURRENT_SCHEMA() AS is_default
        FROM DUCKDB_COLUMNS() AS c
        WHERE NOT c.internal AND c.database_name IN (CURRENT_DATABASE(), 'temp')
    """),
    find_view=Template("""
        SELECT 1 FROM DUCKDB_VIEWS() AS v
        WHERE LOWER(v.view_name) = LOWER(:name)
          AND LOWER(COALESCE(:schema, CURRENT_SCHEMA()))
              IN (LOWER(v.schema_name), LOWER(v.database_name))
    """),
)
