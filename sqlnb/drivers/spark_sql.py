"""What Spark and Databricks answer alike in SQL, whatever the client."""

import re
from collections.abc import Iterator

from sqlnb.drivers import catalog
from sqlnb.drivers.base import Driver, Row, first_line
from sqlnb.drivers.writing import WORK_PREFIX
from sqlnb.errors import DatabaseError, MissingTableError
from sqlnb.models.format import is_model
from sqlnb.syntax import Column, Family, Sql, TableName, Template

_NO_SUCH_LIST = re.compile("_NOT_FOUND|NO_SUCH_CATALOG|SINGLE_PART_NAMESPACE|UC_NOT_ENABLED")
_POLICIES = {"a row filter": r"\bWITH ROW FILTER\b", "a column mask": r"\S MASK \S*\."}
_COLUMN_TAGS = Template(
    """
    SELECT 1 FROM system.information_schema.column_tags AS t
    WHERE t.table_name = LOWER(:name) AND t.schema_name = LOWER(COALESCE(:schema, CURRENT_SCHEMA()))
      AND t.catalog_name = LOWER(COALESCE(:catalog, CURRENT_CATALOG()))
""",
    "spark",
)


class SparkSqlDriver(Driver):
    def protections(self, table: TableName) -> list[str]:
        """Unity Catalog's."""
        definition = re.sub(r"'(\\.|[^'\\])*'|`[^`]*`", "_", self._definition(table))
        found = [name for name, words in _POLICIES.items() if re.search(words, definition)]
        tags = self._from_unity_catalog(catalog.find(_COLUMN_TAGS, table))
        return found + ["tags on columns"] * bool(tags)

    def _from_unity_catalog(self, query: Sql) -> list[Row] | None:
        """None from another catalog, which has no information schema."""
        try:
            return self.fetch(query)
        except Exception as error:
            if _NO_SUCH_LIST.search(str(error)):
                return None
            raise

    def tables(self, models_only: bool) -> list[TableName]:
        found = [TableName((row[1],)) for row in self.all_rows("SHOW TABLES")]
        return [table for table in found if not models_only or self._is_model(table)]

    def _is_model(self, table: TableName) -> bool:
        try:
            return is_model(self.declared(table.tree.sql("spark")))
        except Exception as error:  # as a view that has lost its table
            if self.translate_error(error) is None:
                raise
            return False

    def work_tables(self, beside: TableName) -> list[str]:
        place = _in_schema(beside.parts[:-1])
        return [row[1] for row in self.rows(f"SHOW TABLES {place} LIKE '{WORK_PREFIX}*'")]

    def views(self, beside: TableName, marker: str) -> Iterator[tuple[TableName, str]]:
        """Those in its schema and in the default one."""
        default = self.all_rows("SELECT CURRENT_SCHEMA()")[0][0] if beside.schema else None
        for place in {(), beside.parts[:-1]}:
            for schema, name, is_temporary, *_ in self.all_rows(f"SHOW VIEWS {_in_schema(place)}"):
                if not is_temporary and (not place or schema != default):
                    view = TableName((*place, name))
                    yield view, self._definition(view)

    def _definition(self, table: TableName) -> str:
        return str(self.all_rows(f"SHOW CREATE TABLE {table.tree.sql('spark')}")[0][0])

    def _explained(self, message: str) -> DatabaseError:
        cause = re.search(r"\[[A-Z_.]{6,}\] .*|\w+Exception: .*", message)
        detail = first_line(re.sub(r" SQLSTATE: .*", "", cause[0] if cause else message))
        if re.search(r"\[(TABLE_OR_VIEW|SCHEMA)_NOT_FOUND\]", message):
            return MissingTableError(f"{self.engine.name}: {detail}")
        if re.search("SPARK_JOB_CANCELLED|OPERATION_CANCELED", message):
            return self.cancelled(detail)
        if re.search("(?i)permission.denied|AccessDenied|INSUFFICIENT_PERMISSIONS", message):
            return self.denied(detail)
        if "DELTA_CONCURRENT" in message:
            return self.failed(f"{detail}; another job changed the table, so run this again.")
        return self.failed(detail)


def _in_schema(parts: tuple[str, ...]) -> str:
    return f"IN {TableName(parts).tree.sql('spark')}" if parts else ""


def typed_column(name: str, sql_type: str) -> Column:
    # A collated string is cast, which gives it the default, binary, collation.
    if sql_type == "void" or sql_type.startswith("string collate"):
        return Column(name, Family.TEXT, "STRING")
    return Column.of_type(name, sql_type, "spark")
