from dataclasses import replace
from functools import partial
from typing import Any

from sqlnb.syntax import Command, Form, Template
from sqlnb.syntax.engine import Ability, Catalog, Engine, Filters, WorkTables, Writes, steps
from sqlnb.syntax.template import Statement
from sqlnb.syntax.trees import total

_sql = partial(Template, dialect="mysql")
_VIEW = """
    information_schema.views AS v
    WHERE v.table_name = :name AND v.table_schema = COALESCE(:schema, DATABASE())
"""
_LOCK = _sql("GET_LOCK(:name, 0)")


def _rounded(digits: int) -> str:
    return f"ROUND(CAST(:x AS DOUBLE), {digits - 1} - FLOOR(LOG10(ABS(:x))))"


def _if_enough(digits: int) -> str:
    return f"WHEN CAST({_rounded(digits)} AS FLOAT) = :x THEN {_rounded(digits)}"


def _without_zeros(sql_type: str) -> str:
    return f"TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM CAST(CAST(:x AS {sql_type}) AS CHAR)))"


def _making_tables(key: str | None) -> dict[str, Any]:
    columns = f"({key})" if key else ""
    writes = Writes(
        create_table=steps(f"CREATE TABLE :table {columns} AS :query"),
        create_missing=steps(f"CREATE TABLE IF NOT EXISTS :table {columns} AS :query"),
        # DROP does not roll back, but one RENAME swaps in a single step.
        replace_table=steps(
            "DROP TABLE IF EXISTS :staging , :retired",
            f"CREATE TABLE :staging {columns} AS :query",
            "CREATE TABLE IF NOT EXISTS :table LIKE :staging",
            "RENAME TABLE :table TO :retired , :staging TO :table",
            "DROP TABLE :retired",
        ),
        replace_view=steps("CREATE OR REPLACE :security VIEW :table AS :query"),
        # DDL commits, so the transaction starts after it.
        store_model=steps(
            "CREATE TABLE IF NOT EXISTS :table :columns",
            "START TRANSACTION",
            "DELETE FROM :table",
            "INSERT INTO :table :query",
            "COMMIT",
        ),
        model_text_type="LONGTEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin",
        hidden_key=key,
        # A named lock outlasts the commits that DDL makes.
        lock=Command("DO GET_LOCK( :key , -1)"),
        unlock=Command("DO RELEASE_LOCK( :key )"),
        replace_rows=steps(
            "START TRANSACTION",
            "DELETE FROM :table WHERE :condition",
            "INSERT INTO :table :names :query",
            "COMMIT",
        ),
    )
    work_tables = WorkTables(
        create=Command(f"CREATE TABLE :table {columns} AS :query"),
        drop_next=Command(", :table"),
        are_temporary=False,  # a query may not read a TEMPORARY table twice
        claim=lambda names: Statement(("DO", total([_LOCK(name=name) for name in names]))),
        abandoned=_sql("""
            SELECT t.table_schema, t.table_name FROM information_schema.tables AS t
            WHERE t.table_schema = COALESCE(:schema, DATABASE()) AND CASE
                WHEN t.table_name REGEXP '^sqlnb_work_[0-9a-f]{12}_[0-9a-f]{12}[0-9a-f_]*$'
                THEN IS_FREE_LOCK(t.table_name) END
        """),
    )
    return {"writes": writes, "work_tables": work_tables}


MYSQL = Engine(
    name="MySQL",
    dialect="mysql",
    least_release=(8, 0, 17),
    gained_in={Ability.HIDDEN_KEYS: (8, 0, 23)},
    # The default collation takes 'a', 'A', 'a ' and 'á' for one value.
    exact=_sql("CAST(:x AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_0900_bin"),
    plain={
        # As text a FLOAT has six digits, and it can need nine.
        Form.SINGLE: _sql(
            f"CASE WHEN :x = 0 THEN 0e0 {_if_enough(6)} {_if_enough(7)} {_if_enough(8)} "
            f"ELSE {_rounded(9)} END"
        ),
        Form.ZONED: _sql(
            "CAST('1970-01-01' AS DATETIME(6)) + INTERVAL (UNIX_TIMESTAMP(:x)) SECOND"
        ),
        Form.BYTES: _sql("LOWER(HEX(:x))"),
        Form.CLOCK: _sql(_without_zeros("TIME(6)")),
    },
    timestamp_text=_sql(_without_zeros("DATETIME(6)")),
    instant=Template(":x"),
    timestamp=_sql("CAST(:x AS DATETIME)"),
    # No `in_zone`: CONVERT_TZ gives NULL unless the server's time zone tables have been loaded.
    microseconds=_sql("TIMESTAMPDIFF(MICROSECOND, '1970-01-01', :x)"),
    days=_sql("(TO_SECONDS(:x) - 62167219200) / 86400e0"),
    # Plain SQL cannot raise, but a bad UUID is quoted in the error.
    require=Template("COALESCE(LENGTH(UUID_TO_BIN(CASE WHEN NOT :ok THEN :message END)), 0)"),
    barrier=Template("SELECT 1 LIMIT 9223372036854775807"),
    view_filters=Filters(barrier=Template("SELECT 1 HAVING TRUE")),
    # Each stage is a table, and InnoDB's have at most 1,017 columns.
    max_parameters=900,
    # A server may insist on primary keys, and a script cannot ask.
    **_making_tables("sqlnb_row_id BIGINT UNSIGNED AUTO_INCREMENT INVISIBLE PRIMARY KEY"),
    catalog=Catalog(
        columns=_sql("""
            SELECT c.table_schema AS table_schema, c.table_name AS table_name,
                   c.column_name AS column_name, c.table_schema = DATABASE() AS is_default
            FROM information_schema.columns AS c
            WHERE c.table_schema = COALESCE(DATABASE(), c.table_schema)
        """),
        views=_sql("""
            SELECT v.table_schema, v.table_name, v.view_definition
            FROM information_schema.views AS v
            WHERE (:of_any_owner OR v.definer = CURRENT_USER()) AND v.view_definition LIKE :marker
              AND LOCATE(
                  CONCAT('`', REPLACE(COALESCE(:schema, DATABASE()), '`', '``'), '`.`'),
                  v.view_definition
              ) > 0
        """),
        locate=_sql("""
            SELECT t.table_schema, t.table_name, v.view_definition
            FROM information_schema.tables AS t LEFT JOIN information_schema.views AS v
                ON v.table_schema = t.table_schema AND v.table_name = t.table_name
            WHERE t.table_name = :name AND t.table_schema = COALESCE(:schema, DATABASE())
        """),
        columns_of=_sql("""
            SELECT c.column_name AS column_name FROM information_schema.columns AS c
            WHERE c.table_name = :name AND c.table_schema = COALESCE(:schema, DATABASE())
        """),
        find_view=_sql(f"SELECT 1 FROM {_VIEW}"),
        view_security=_sql(
            f"SELECT 'SQL SECURITY INVOKER' AS words FROM {_VIEW} AND v.security_type = 'INVOKER'"
        ),
    ),
    search_path=_sql("SELECT DATABASE()"),
    max_name_bytes=64,
    max_columns=1_000,
)
MYSQL_WITHOUT_KEYS = replace(MYSQL, **_making_tables(None))
