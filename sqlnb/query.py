"""A result that has not been computed yet, and the places it can go."""

import os
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from sqlnb import export, store
from sqlnb.compiler import writing
from sqlnb.errors import SqlnbError
from sqlnb.model_format import is_model
from sqlnb.runner import Runner
from sqlnb.schema import Source, TableName
from sqlnb.stages import in_transaction, render, script
from sqlnb.syntax import integer
from sqlnb.template import Command, Sql, Statement

if TYPE_CHECKING:
    import pandas as pd

_CREATE_VIEW = (Command("CREATE VIEW :table AS :query"),)


class Query:
    """Lazy: nothing runs until the rows are asked for or written."""

    def __init__(
        self, runner: Runner, build: Callable[[bool], Sql], source: Source | None = None
    ) -> None:
        """`build(in_order)` makes the tree. Tables and views skip the sort."""
        self._runner, self._build, self._source = runner, build, source

    @cached_property
    def _ordered(self) -> Sql:
        return self._build(True)

    @property
    def sql(self) -> str:
        """The SELECT, in named stages."""
        return render(self._ordered, self._runner.engine, pretty=True)

    @property
    def columns(self) -> list[str]:
        assert isinstance(self._ordered, exp.Select)
        return [column.alias_or_name for column in self._ordered.expressions]

    def df(self) -> "pd.DataFrame":
        return self._runner.frame(self._ordered, self.columns)

    def rows(self, limit: int | None = None) -> Iterator[tuple[Any, ...]]:
        """The rows as tuples, read in batches. Finish reading before the next call to sqlnb."""
        query = self._ordered
        if limit is not None:
            query = exp.Select(**{**query.args, "limit": exp.Limit(expression=integer(limit))})
        return self._runner.stream(query)

    def to_table(self, name: str, replace: bool = False) -> None:
        self._runner.execute_together(self._statements(name, replace, as_view=False))

    def to_view(self, name: str, replace: bool = False) -> None:
        """Save the query itself. It follows the source, and the model when that is retrained."""
        self._runner.execute_together(self._statements(name, replace, as_view=True))

    def to_table_sql(self, name: str, replace: bool = False) -> str:
        """What `to_table` would run."""
        return self._script(self._statements(name, replace, as_view=False))

    def to_view_sql(self, name: str, replace: bool = False) -> str:
        """What `to_view` would run."""
        return self._script(self._statements(name, replace, as_view=True))

    def to_file(self, path: str | os.PathLike[str], replace: bool = False) -> None:
        """Write CSV or Parquet, by the file's suffix."""
        target, source = Path(path).expanduser(), self._source and self._source.path
        if source and source.exists() and target.exists() and target.samefile(source):
            raise SqlnbError(f"{str(path)!r} is the source; write the result to another file.")
        export.write_file(self._runner, self._ordered, self.columns, target, replace)

    def _script(self, statements: list[Statement]) -> str:
        return script(in_transaction(statements, self._runner.engine), self._runner.engine)

    def _statements(self, name: str, replace: bool, as_view: bool) -> list[Statement]:
        engine, table = self._runner.engine, TableName.parse(name)
        store.check_name(table, engine)
        if as_view and self._source and not self._source.lasting:
            raise SqlnbError(f"{self._source.title} would not outlast a view; use `to_table`.")
        query = self._build(False)
        steps = _CREATE_VIEW if as_view else engine.create_table
        if (columns := self._runner.find(table)) is not None:
            if is_model(columns):
                raise SqlnbError(f"{name!r} is a model; write the result under another name.")
            self._check_replace(table, replace, as_view)
            steps = engine.replace_view if as_view else engine.replace_table
            refill = engine.refill_view if as_view else engine.refill_table
            if refill and self._runner.describe(query) == columns:
                steps = refill
        return writing.write(steps, table, query, engine)

    def _check_replace(self, table: TableName, replace: bool, as_view: bool) -> None:
        name, is_view = str(table), self._runner.is_view(table)
        sort = "view" if is_view else "table"
        if self._source and str(self._source.table).casefold() == name.casefold():
            raise SqlnbError(f"{name!r} is the source; write the result under another name.")
        if is_view != as_view:
            raise SqlnbError(f"{name!r} is already a {sort}; drop it, or choose another name.")
        if not replace:
            raise SqlnbError(f"The {sort} {name!r} exists; use `replace`, or choose another name.")

    def __repr__(self) -> str:
        return f"<sqlnb.Query: {', '.join(self.columns)}>"
