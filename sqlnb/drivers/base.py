"""What sqlnb needs from a connection."""

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

from sqlglot import exp

from sqlnb.drivers import catalog, frames
from sqlnb.errors import DatabaseError, DeniedError, SqlnbError
from sqlnb.syntax import Column, Engine, Family, Sql, Statement, TableName, render
from sqlnb.syntax.schema import parse_type
from sqlnb.syntax.trees import text

if TYPE_CHECKING:
    import pandas as pd

Row: TypeAlias = tuple[Any, ...]
BATCH_ROWS = 10_000
STATEMENTS = logging.getLogger("sqlnb")


class Place(NamedTuple):
    """Where a database keeps a table."""

    table: TableName  # in full, and spelt as it is stored
    query: str | None  # that gives its rows: a view's, or one that reads its partitions


class Driver(ABC):
    """Runs SQL text. A connection that the caller opened is never closed or reconfigured.

    A driver sets `engine` and implements the five abstract methods. The others have defaults.
    """

    engine: Engine
    bytes_billed: int | None = None  # so far, where the service charges by them

    def __init__(self, connection: Any, *, owned: bool) -> None:
        self.connection, self.owned = connection, owned
        self._folders: list[TemporaryDirectory[str]] = []

    @classmethod
    @abstractmethod
    def open(cls, address: str, read_only: bool) -> Self:
        """Connect to a path or URL, or raise `unreachable`."""

    @abstractmethod
    def execute(self, sql: str) -> None:
        """Run a statement that gives no rows."""

    @abstractmethod
    def rows(self, sql: str) -> Iterator[Row]:
        """The result of a query, read in batches."""

    @abstractmethod
    def describe(self, sql: str) -> list[Column]:
        """The columns of a SELECT."""

    @abstractmethod
    def translate_error(self, error: Exception) -> DatabaseError | None:
        """The error in a user's words, or None if it did not come from the database."""

    # Reading: to override where the client has a faster way

    def all_rows(self, sql: str) -> list[Row]:
        """A small result, at once."""
        return list(self.rows(sql))

    def fetch(self, query: Sql) -> list[Row]:
        STATEMENTS.debug("%s", sql := render(query, self.engine))
        return self.all_rows(sql)

    def numbers(self, sql: str) -> Sequence[Sequence[float]]:
        """A small result that holds only numbers, by column."""
        return list(zip(*self.all_rows(sql), strict=True))

    def frame(self, sql: str, columns: list[str]) -> "pd.DataFrame":
        return frames.to_frame(self.rows(sql), columns)

    def arrow(self, sql: str, columns: list[str]) -> Any:
        return frames.to_arrow(self.rows(sql), columns)

    def register(self, frame: Any) -> TableName:
        """Make a DataFrame readable for as long as the returned name is held."""
        raise SqlnbError(f"{self.engine.name} cannot read a DataFrame; load it into a table first.")

    # Writing

    def transaction(self) -> AbstractContextManager[Any]:
        """All or nothing, if the engine can. Inside the caller's own, it commits nothing."""
        return nullcontext()

    def session(self) -> AbstractContextManager[Any]:
        """Inside it, all statements see the same temporary tables."""
        return nullcontext()

    def carry_out(self, statement: Statement, send: Callable[[Statement], None]) -> None:
        """A driver may `send` others in its place, where only the server can tell what will do."""
        send(statement)

    def holds(self, column: Column, values: Column) -> bool:
        """Whether `column` stores any of `values` unchanged, or else refuses it."""
        if column.family is values.family is Family.TEXT:
            return True
        first, second = (
            parse_type(c.sql_type or "TEXT", self.engine.dialect) for c in (column, values)
        )
        return first == second

    # The catalog: to override where the engine's `Catalog` has no query

    def tables(self, models_only: bool) -> list[TableName]:
        return [
            TableName((name,) if is_default else (schema, name), self.engine.folds_names)
            for schema, name, is_default, is_model in self.fetch(catalog.tables(self.engine))
            if is_model or not models_only
        ]

    def locate(self, table: TableName) -> Place | None:
        query = self.engine.catalog.locate if self.engine.catalog else None
        for *parts, sql in self.fetch(catalog.find(query, table)):
            return Place(TableName(tuple(parts), self.engine.folds_names), sql or None)
        return None

    def is_view(self, table: TableName) -> bool:
        query = self.engine.catalog.find_view if self.engine.catalog else None
        return bool(self.fetch(catalog.find(query, table)))

    def views(self, beside: TableName, marker: str) -> Iterator[tuple[TableName, str]]:
        """Each view that may read that table, and its text.

        With a `marker`, only this role's own are wanted, and any that lack it can be skipped.
        """
        query = self.engine.catalog.views if self.engine.catalog else None
        holes = {"marker": text(f"%{marker}%"), "of_any_owner": exp.Boolean(this=not marker)}
        found = self.fetch(catalog.find(query, beside, **holes))
        return ((TableName((schema, name)), sql) for schema, name, sql in found)

    def view_security(self, view: TableName) -> str:
        query = self.engine.catalog.view_security if self.engine.catalog else None
        return "".join(row[0] for row in self.fetch(catalog.find(query, view))) if query else ""

    def protections(self, table: TableName) -> list[str]:
        query = self.engine.catalog.protections if self.engine.catalog else None
        return [row[0] for row in self.fetch(catalog.find(query, table))] if query else []

    def misread_in(self, view: TableName, bare_names: Collection[str]) -> list[str]:
        """Those that would mean another table inside that view than they do in this session."""
        return []

    def declared(self, table: str) -> list[Column]:
        """A table's or view's columns, even if reading it would fail."""
        return self.describe(f"SELECT * FROM {table}")

    def surely_lacks(self, table: TableName) -> bool:
        """Needed only where a failed attempt to read a table would abort a transaction."""
        return False

    def work_tables(self, beside: TableName) -> list[str]:
        """The names of those in that table's schema, if they outlast a session unclaimed."""
        return []

    def scratch_folder(self) -> Path:
        """An empty folder that lasts until the driver is closed."""
        self._folders.append(TemporaryDirectory(prefix="sqlnb_"))
        return Path(self._folders[-1].name)

    def close(self) -> None:
        while self._folders:
            self._folders.pop().cleanup()
        if self.owned:
            self.connection.close()

    def _note_release(self, version: str) -> None:
        """Tells the engine the server's release: the numbers with which `version` starts."""
        if numbers := re.match(r"\d+(\.\d+){0,2}", version):
            self.engine = replace(self.engine, release=tuple(map(int, numbers[0].split("."))))

    def denied(self, detail: str, right: str | None = None) -> DatabaseError:
        message = f"{self.engine.name} refused: {detail}; ask for that right."
        return DeniedError(message, right=right)

    def cancelled(self, detail: str) -> DatabaseError:
        return DatabaseError(f"{self.engine.name} cancelled the query ({detail}); run it again.")

    def failed(self, detail: str) -> DatabaseError:
        engine = self.engine
        if too_old := engine.too_old(engine.least_release, "this"):
            return DatabaseError(f"{too_old} It said: {detail}")
        return DatabaseError(f"{engine.name}: {detail}")

    @classmethod
    def unreachable(cls, detail: object) -> SqlnbError:
        return SqlnbError(
            f"Cannot connect to {cls.engine.name}: {first_line(detail)}; check the address, the "
            "credentials, and that the server is running."
        )


class CommittingDriver(Driver):
    """For an engine on which making a table commits, and so would end the caller's transaction."""

    _is_writing = False

    @abstractmethod
    def _in_callers_transaction(self) -> bool: ...

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._is_writing:
            yield
            return
        if self._in_callers_transaction():
            raise SqlnbError(
                f"This {self.engine.name} connection has a transaction open, which making a table "
                "would commit; commit or roll back first."
            )
        self._is_writing = True
        try:
            yield
            self.connection.commit()  # without autocommit, an INSERT has begun a transaction
        except BaseException:
            with suppress(Exception):  # the first error is the one to report
                self.connection.rollback()
            raise
        finally:
            self._is_writing = False


def fetch_in_batches(cursor: Any) -> Iterator[Row]:
    while batch := cursor.fetchmany(BATCH_ROWS):
        yield from batch


def first_line(error: object) -> str:
    return " ".join(str(error).strip().partition("\n")[0].split()).rstrip(".")
