"""The one place where SQL is run."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING
from uuid import uuid4

from sqlnb.compiler import catalog
from sqlnb.drivers import Driver, Row
from sqlnb.errors import DatabaseError, MissingTableError, SqlnbError
from sqlnb.schema import Column, TableName
from sqlnb.stages import render
from sqlnb.syntax import RESERVED_PREFIX
from sqlnb.template import Sql, Statement, Template

if TYPE_CHECKING:
    import pandas as pd

_log = logging.getLogger("sqlnb")
_EVERYTHING = Template("SELECT * FROM :relation AS src")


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

    def frame(self, query: Sql) -> "pd.DataFrame":
        with self._running(query) as text:
            return self.driver.frame(text)

    def describe(self, relation: Sql) -> tuple[Column, ...]:
        with self._running(_EVERYTHING(relation=relation)) as text:
            return tuple(self.driver.describe(text))

    def find(self, table: TableName) -> tuple[Column, ...] | None:
        """The columns of a table or view; None if there is none."""
        try:
            return self.describe(table.tree)
        except MissingTableError:
            return None

    def is_view(self, table: TableName) -> bool:
        return bool(self.fetch(catalog.find_view(table, self.engine)))

    def tables(self, *, models_only: bool = False) -> list[TableName]:
        found = {
            TableName((name,) if is_default else (schema, name))
            for schema, name, is_default, is_model in self.fetch(catalog.tables(self.engine))
            if (is_model or not models_only) and not name.startswith(RESERVED_PREFIX)
        }
        return sorted(found, key=str)

    @contextmanager
    def workspace(self) -> Iterator["Workspace"]:
        workspace = Workspace(self)
        try:
            yield workspace
        finally:
            for table in workspace.tables:
                # If the connection broke, that error is the one to report.
                with suppress(DatabaseError):
                    self.execute(self.engine.drop_work_table(table=table))


class Workspace:
    """Work tables, dropped when the work ends or fails."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.tables: list[Sql] = []

    def save(self, query: Sql) -> Sql:
        table = TableName((f"{RESERVED_PREFIX}work_{uuid4().hex[:12]}",)).tree
        self.tables.append(table)
        for step in self._runner.engine.create_work_table:
            self._runner.execute(step(table=table, query=query))
        return table
