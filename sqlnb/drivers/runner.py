"""The one place where SQL is run."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from sqlnb.drivers import jobs
from sqlnb.drivers.base import STATEMENTS, Driver, Place, Row
from sqlnb.drivers.batching import Step, combined
from sqlnb.drivers.workspace import Workspace
from sqlnb.drivers.writing import WORK_PREFIX, drops, spare_name
from sqlnb.errors import DatabaseError, MissingTableError, SqlnbError, warned
from sqlnb.syntax import Column, Sql, Statement, TableName, Template, render
from sqlnb.syntax.trees import NULL_TEXT, RESERVED_PREFIX, text

if TYPE_CHECKING:
    import pandas as pd

_T = TypeVar("_T")
_EVERYTHING = Template("SELECT * FROM :relation AS src")
# What a generated query raises, inside whatever words the engine puts around it.
_OWN_MESSAGE = re.compile(r"sqlnb: ([^\"]*?[.!])(?:\"|'| SQLSTATE|$)")
ModelChange: TypeAlias = Callable[["Runner", TableName], AbstractContextManager[None]]


class Runner:
    def __init__(self, driver: Driver, changing_model: ModelChange | None = None) -> None:
        """`changing_model` is entered around each change to a model, and must hold its lock."""
        self.driver, self.engine = driver, driver.engine
        self.changing_model = changing_model or Runner.locking
        self.view_notes: list[str] = []  # on the views that could not follow the last change
        # In a dry run: the statements so far. Only those that fill work tables really run.
        self.recording: list[Sql | Statement] | None = None
        self._in_transaction = False
        self._remembered: dict[str, Any] | None = None  # by the statement's text

    @contextmanager
    def translating_errors(self, sql: str | None = None) -> Iterator[None]:
        """Turn the driver's errors into sqlnb's."""
        try:
            yield
        except SqlnbError:
            raise
        except Exception as error:
            translated = self.driver.translate_error(error)
            if translated is None:
                raise
            if own := _OWN_MESSAGE.search(str(translated)):
                translated = DatabaseError(own[1])
            translated.sql = sql
            raise translated from error

    @contextmanager
    def _running(self, sql: Sql | Statement) -> Iterator[str]:
        rendered = render(sql, self.engine)
        STATEMENTS.debug("%s", rendered)
        with self.translating_errors(rendered):
            yield rendered

    def _record(self, *statements: Sql | Statement) -> None:
        if self.recording is not None:
            self.recording += statements

    def execute(self, sql: Sql | Statement) -> None:
        """Run a statement that changes no table but a work table."""
        self._record(sql)
        if isinstance(sql, Statement):
            with self.translating_errors():
                self.driver.carry_out(sql, self._send)
        else:
            self._send(sql)

    def _send(self, sql: Sql | Statement) -> None:
        with self._running(sql) as rendered:
            self.driver.execute(rendered)

    def write(self, statements: Sequence[Statement]) -> None:
        """Change the user's database: all or nothing, as far as the engine allows."""
        if self._remembered:
            self._remembered.clear()
        with self.transaction():
            for statement in statements:
                (self.execute if self.recording is None else self._record)(statement)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._in_transaction:
            yield
            return
        words = [Statement((word,)) for word in self.engine.writes.transaction or ()]
        self._in_transaction = True
        try:
            with self.translating_errors(), self.driver.transaction():
                self._record(*words[:1])
                yield
                self._record(*words[1:])
        finally:
            self._in_transaction = False

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """A failure undoes only what is inside it, where the engine can."""
        with self.translating_errors(), self.driver.transaction():
            yield

    @contextmanager
    def locking(self, table: TableName) -> Iterator[None]:
        """A transaction in which no other job writes `table`, where the engine has locks."""
        lock, unlock = self.engine.writes.lock, self.engine.writes.unlock
        holes = {"table": table.tree, "key": text(spare_name("lock", table).name)}
        # A lock that outlives transactions is a name, which needs no table.
        if lock and not unlock and self.find(table) is None:
            lock = None
        with self.transaction():
            if lock:
                self.write([lock(**holes)])
            try:
                yield
            finally:
                if unlock:
                    with suppress(SqlnbError):
                        self.write([unlock(**holes)])

    def fetch_recorded(self, query: Sql) -> list[Row]:
        """As `fetch`, for a query that a dry run should show."""
        self._record(query)
        return self.fetch(query)

    def stream(self, query: Sql) -> Iterator[Row]:
        with self._running(query) as rendered:
            yield from self.driver.rows(rendered)

    def fetch(self, query: Sql | Statement) -> list[Row]:
        with self._running(query) as rendered:
            return self.driver.all_rows(rendered)

    def run(self, step: Step[_T]) -> _T:
        """Its result. The queries that it waits for at one time are sent together."""
        answers = None
        with closing(step):
            while True:
                try:
                    queries = step.send(answers)
                except StopIteration as end:
                    result: _T = end.value
                    return result
                answers = []
                for each in combined(queries):
                    answers += each.split(self.fetch(each.query(self.engine)))

    @contextmanager
    def remembering(self) -> Iterator[None]:
        """Around one job, which then opens a table or a file once, however often it is named."""
        earlier, self._remembered = self._remembered, {}
        try:
            yield
        finally:
            self._remembered = earlier

    def recall(self, query: Sql, ask: Callable[[Sql], _T]) -> _T:
        """What `ask` gives for the query, or gave earlier in this job and since its last write."""
        if self._remembered is None:
            return ask(query)
        if (sql := render(query, self.engine)) not in self._remembered:
            self._remembered[sql] = ask(query)
        found: _T = self._remembered[sql]
        return found

    def numbers(self, query: Sql) -> Sequence[Sequence[float]]:
        with self._running(query) as rendered:
            return self.driver.numbers(rendered)

    def frame(self, query: Sql, columns: list[str]) -> "pd.DataFrame":
        with self._running(query) as rendered:
            return self.driver.frame(rendered, columns)

    def arrow(self, query: Sql, columns: list[str]) -> Any:
        with self._running(query) as rendered:
            return self.driver.arrow(rendered, columns)

    def describe(self, relation: Sql) -> tuple[Column, ...]:
        with self._running(_EVERYTHING(relation=relation)) as rendered:
            return tuple(self.driver.describe(rendered))

    def columns(self, table: TableName) -> tuple[Column, ...] | None:
        """Of a table that a job only reads. None if trying it could do harm, as it is missing."""
        return self.recall(
            table.tree, lambda x: None if self.surely_lacks(table) else self.describe(x)
        )

    def find(self, table: TableName) -> tuple[Column, ...] | None:
        """The columns of a table or view; None if there is none."""
        if self.surely_lacks(table):
            return None
        try:
            with self._running(table.tree) as rendered:
                return tuple(self.driver.declared(rendered))
        except MissingTableError:
            return None

    def surely_lacks(self, table: TableName) -> bool:
        with self.translating_errors():
            return self.driver.surely_lacks(table)

    def locate(self, table: TableName) -> Place | None:
        with suppress(MissingTableError), self.translating_errors():
            return self.driver.locate(table)
        return None  # nor is there such a catalog

    def database_files(self) -> list[str]:
        query = self.engine.catalog and self.engine.catalog.files
        return [path for (path,) in self.fetch(query()) if path] if query else []

    def is_view(self, table: TableName) -> bool:
        with self.translating_errors():
            return self.driver.is_view(table)

    def views(self, table: TableName, marker: str = "") -> list[tuple[TableName, str]]:
        """Those whose text holds `marker` and that may read `table`, with their text."""
        with self.translating_errors():
            return [(view, sql) for view, sql in self.driver.views(table, marker) if marker in sql]

    def search_path(self) -> str | None:
        query = self.engine.search_path
        return None if query is None else str(self.fetch(query())[0][0])

    def tables(self, *, models_only: bool = False) -> list[TableName]:
        with self.translating_errors():
            found = self.driver.tables(models_only)
        return sorted({t for t in found if not t.name.lower().startswith(RESERVED_PREFIX)}, key=str)

    @contextmanager
    def workspace(self, purpose: TableName) -> Iterator[Workspace]:
        """For work toward the table `purpose`."""
        workspace, engine = Workspace(self.execute, self.engine, purpose), self.engine
        is_unclaimed = not (engine.work_tables.are_temporary or engine.work_tables.claim)
        with self.translating_errors(), self.driver.session(), ExitStack() as life:
            if is_unclaimed:
                self._drop_dead_jobs_tables(purpose)
                life.enter_context(jobs.alive(workspace.job))
            elif abandoned := engine.work_tables.abandoned:
                schema = text(purpose.schema) if purpose.schema else NULL_TEXT
                for parts in self.fetch(abandoned(schema=schema)):
                    self._drop_all([TableName(parts).tree])  # alone, as it may be another role's
            try:
                yield workspace
            finally:
                is_clean = self._drop_all(workspace.tables)
                if is_unclaimed:
                    life.close()
                    if is_clean:
                        jobs.forget(workspace.job)
            if not is_clean and not engine.work_tables.are_temporary:
                warned([f"Could not drop some work tables, named {WORK_PREFIX}*."])

    def _drop_dead_jobs_tables(self, beside: TableName) -> None:
        for job, tables in jobs.abandoned(self.driver.work_tables(beside)).items():
            if self._drop_all(beside.sibling(name).tree for name in tables):
                jobs.forget(job)

    def _drop_all(self, tables: Iterable[Sql]) -> bool:
        """Whether all went. Another role's may not; nor any if the connection broke, and then
        that error is the one to report.
        """
        went = True
        for statement in drops(list(tables), self.engine):
            try:
                self.execute(statement)
            except SqlnbError:
                went = False
        return went
