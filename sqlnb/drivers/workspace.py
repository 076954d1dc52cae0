"""One job's work tables. Each takes a statement to make, and on many engines one to drop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, islice

from sqlglot import exp

from sqlnb.drivers import jobs
from sqlnb.drivers.writing import create_work_table, drops, work_table
from sqlnb.syntax import Engine, Sql, Statement, TableName
from sqlnb.syntax.trees import text, written_length

_DROPPED_AT_ONCE = 3  # at least
_CLAIMED_AT_ONCE = 12
_FEW_VALUES, _SHORT_QUERY = 300_000, 50_000  # the second in characters


class Workspace:
    """Work tables, dropped when the work ends or fails."""

    def __init__(
        self, execute: Callable[[Statement], None], engine: Engine, purpose: TableName
    ) -> None:
        self._execute, self._engine, self._purpose = execute, engine, purpose
        self._numbers = count(1)
        self.job = jobs.new_job()
        self.tables: list[Sql] = []
        self._released: list[Sql] = []
        self._lasting: list[Sql] = []
        self._unused: list[Sql] = []

    def save(self, query: Sql, *, is_lasting: bool = False) -> Sql:
        """If it `is_lasting`, it outlives any `scope`."""
        engine = self._engine
        if len(self._released) >= _DROPPED_AT_ONCE:
            self._drop_released()
        table = self._new_table()
        self.tables.append(table)
        self._lasting += [table] * is_lasting
        parts = create_work_table(table, query, engine).parts
        if analyse := engine.work_tables.analyse:
            parts += (";", *analyse(table=table).parts)
        self._execute(Statement(parts))
        return table

    def save_if_large(self, query: Sql, values: float) -> Sql:
        """For a query that reads so many `values`, and is itself read only a few times. To repeat a
        small one costs less than the two statements that make and drop its table.
        """
        is_small = values <= _FEW_VALUES and written_length(query) <= _SHORT_QUERY
        return exp.Subquery(this=query) if is_small else self.save(query)

    def release(self, *tables: Sql) -> None:
        """They are no longer needed. They go with a few others, before a new one takes up room."""
        self._released += (x for x in self.tables if x in tables and x not in self._released)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Releases the tables that are saved inside it."""
        earlier = list(self.tables)
        yield
        self.release(*(x for x in self.tables if x not in (*earlier, *self._lasting)))

    def _new_table(self) -> Sql:
        """Where names must be claimed, one statement claims many."""
        engine = self._engine
        if not self._unused:
            claim = engine.work_tables.claim
            numbers = islice(self._numbers, _CLAIMED_AT_ONCE if claim else 1)
            self._unused = [
                work_table(self._purpose, jobs.suffix(self.job, n), engine) for n in numbers
            ]
            if claim:
                self._execute(claim([text(table.name) for table in self._unused]))
        return self._unused.pop(0)

    def _drop_released(self) -> None:
        for statement in drops(self._released, self._engine):
            self._execute(statement)
        self.tables = [table for table in self.tables if table not in self._released]
        self._released = []
