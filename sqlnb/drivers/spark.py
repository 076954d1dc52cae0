import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self
from uuid import uuid4

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from sqlnb.drivers.base import Driver, Row, first_line
from sqlnb.engines.spark import SPARK
from sqlnb.errors import DatabaseError, MissingTableError
from sqlnb.schema import Column, Family, TableName


class SparkDriver(Driver):
    engine = SPARK

    @classmethod
    def open(cls, address: str, read_only: bool) -> Self:
        from pyspark.sql.connect.session import SparkSession as RemoteSession

        try:
            session = RemoteSession(address)
            policies = session.client.get_retry_policies()
            # By default an address where nothing listens is retried for ten minutes.
            session.client.set_retry_policies([])
            session.catalog.currentDatabase()
            session.client.set_retry_policies(policies)
        except Exception as error:
            raise cls.unreachable(
                re.sub(r'(?s).*details = "(.*?)"\n.*', r"\1", str(error))
            ) from None
        return cls(session, owned=True)

    @contextmanager
    def _cancellable(self) -> Iterator[SparkSession]:
        tag = f"sqlnb-{uuid4().hex}"
        self.connection.addTag(tag)
        try:
            yield self.connection
        except KeyboardInterrupt:
            self.connection.interruptTag(tag)
            raise
        finally:
            self.connection.removeTag(tag)

    def execute(self, sql: str) -> None:
        with self._cancellable() as session:
            session.sql(sql)

    def rows(self, sql: str) -> Iterator[Row]:
        with self._cancellable() as session:
            yield from map(tuple, session.sql(sql).toLocalIterator(prefetchPartitions=True))

    def describe(self, sql: str) -> list[Column]:
        return [_column(field.name, field.dataType) for field in self.connection.sql(sql).schema]

    def tables(self) -> list[TableName]:
        return [TableName((row[1],)) for row in self.connection.sql("SHOW TABLES").collect()]

    def is_view(self, table: TableName) -> bool:
        found = self.connection.catalog.getTable(table.tree.sql("spark"))
        return found.tableType in ("VIEW", "TEMPORARY")

    def close(self) -> None:
        if self.owned:
            self.connection.stop()

    def explain(self, error: Exception) -> DatabaseError | None:
        if not isinstance(error, PySparkException) and not type(error).__module__.startswith(
            "py4j"
        ):
            return None
        message = str(error)
        cause = re.search(r"\[[A-Z_.]{6,}\] .*|\w+Exception: .*", message)
        detail = first_line(re.sub(r" SQLSTATE: .*", "", cause[0] if cause else message))
        if re.search(r"\[(TABLE_OR_VIEW|SCHEMA)_NOT_FOUND\]", message):
            return MissingTableError(f"Spark: {detail}")
        if re.search("SPARK_JOB_CANCELLED|OPERATION_CANCELED", message):
            return self.cancelled(detail)
        if re.search("(?i)permission.denied|AccessDenied|INSUFFICIENT_PERMISSIONS", message):
            return self.denied(detail)
        return self.failed(detail)


def _column(name: str, data_type: Any) -> Column:
    spelt = data_type.simpleString()
    # A collated string is cast, which gives it the default, binary, collation.
    if spelt == "void" or spelt.startswith("string collate"):
        return Column(name, Family.TEXT, "STRING")
    return Column.of_type(name, spelt, "spark")
