"""The one place where SQL is run."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING
from uuid import uuid4

from sqlnb.compiler import catalog
from sqlnb.compiler.writing import work_table
from sqlnb.drivers import Driver, Row
from sqlnb.errors import DatabaseError, MissingTableError, SqlnbError
from sqlnb.model_format import is_model
from sqlnb.schema import Column, TableName
from sqlnb.stages import render
from sqlnb.syntax import RESERVED_PREFIX
from sqlnb.template import Sql, Statement, Template

if TYPE_CHECKING:
    import pandas as pd

_log = logging.getLogger("sqlnb")
_EVERYTHING = Template("SELECT * FROM :relation AS src")
# What a generated query raises, inside whatever words the engine puts around it.
_OWN_MESSAGE = re.compile(r"sqlnb: ([^\"]*?[.!])(?:\"|'| SQLSTATE|$)")


class Runner:
    def __init__(self, driver: Driver) -> None:
        self.driver, self.engine = driver, driver.engine

    @contextmanager
    def explaining(self, sql: str | None = None) -> Iterator[None]:
        """Turn the driver's errors into sqlnb's."""
        try:
            yield
        except SqlnbError:
            raise
        except Exception as error:
            explained = self.driver.explain(error)
            if explained is None:
                raise
            if own := _OWN_MESSAGE.search(str(explained)):
                explained = DatabaseError(own[1])
            explained.sql = sql
            raise explained from error

    @contextmanager
    def _running(self, sql: Sql | Statement) -> Iterator[str]:
        text = render(sql, self.engine)
        _log.debug("%s", text)
        with self.explaining(text):
            yield text

    def execute(self, sql: Sql | Statement) -> None:
        with self._running(sql) as text:
            self.driver.execute(text)

    def execute_together(self, statements: Sequence[Sql | Statement]) -> None:
        """All or nothing, as far as the engine allows."""
        with self.explaining(), self.driver.transaction():
            for statement in statements:
                self.execute(statement)

    def stream(self, query: Sql) -> Iterator[Row]:
        with self._running(query) as text:
            yield from self.driver.rows(text)

    def fetch(self, query: Sql) -> list[Row]:
        return list(self.stream(query))

    def frame(self, query: Sql, columns: list[str]) -> "pd.DataFrame":
        with self._running(query) as text:
            return self.driver.frame(text, columns)

    def describe(self, relation: Sql) -> tuple[Column, ...]:
        with self._running(_EVERYTHING(relation=relation)) as text:
            return tuple(self.driver.describe(text))

    def find(self, table: TableName) -> tuple[Column, ...] | None:
        """The columns of a table or view; None if there is none."""
        try:
            with self._running(table.tree) as text:
                return tuple(self.driver.declared(text))
        except MissingTableError:
            return None

    def is_view(self, table: TableName) -> bool:
        if self.engine.find_view:
            return bool(self.fetch(catalog.find_view(table, self.engine)))
        with self.explaining():
            return self.driver.is_view(table)

    def tables(self, *, models_only: bool = False) -> list[TableName]:
        if self.engine.catalog:
            found = [
                TableName((name,) if is_default else (schema, name))
                for schema, name, is_default, has_shape in self.fetch(catalog.tables(self.engine))
                if has_shape or not models_only
            ]
        else:
            with self.explaining():
                found = self.driver.tables()
            found = [
                table for table in found if not models_only or is_model(self.find(table) or ())
            ]
        return sorted({t for t in found if not t.name.startswith(RESERVED_PREFIX)}, key=str)

    @contextmanager
    def workspace(self, purpose: TableName) -> Iterator["Workspace"]:
        """For work toward the table `purpose`."""
        workspace = Workspace(self, purpose)
        try:
            yield workspace
        finally:
            for table in workspace.tables:
                # If the connection broke, that error is the one to report.
                with suppress(SqlnbError):
                    self.execute(self.engine.drop_work_table(table=table))


class Workspace:
    """Work tables, dropped when the work ends or fails."""

    def __init__(self, runner: Runner, purpose: TableName) -> None:
        self._runner, self._purpose = runner, purpose
        self.tables: list[Sql] = []

    def save(self, query: Sql) -> Sql:
        engine = self._runner.engine
        table = work_table(self._purpose, uuid4().hex[:12], engine)
        self.tables.append(table)
        self._runner.execute(engine.create_work_table(table=table, query=query))
        return table

    def drop(self, table: Sql) -> None:
        """Free one table before the work ends."""
        self._runner.execute(self._runner.engine.drop_work_table(table=table))
        self.tables.remove(table)
