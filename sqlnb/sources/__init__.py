"""Whatever a user calls a source, as a relation with known columns."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlglot import exp

from sqlnb.drivers import Runner
from sqlnb.errors import DatabaseError, MissingTableError, SqlnbError, suggestion
from sqlnb.sources import files, frames, rows, select
from sqlnb.sources.csv_layout import Csv
from sqlnb.sources.digit_times import with_digit_times
from sqlnb.sources.expected import Expected
from sqlnb.syntax import Source, render

__all__ = ["ComputedSource", "Csv", "Expected", "resolve"]


class ComputedSource(ABC):
    """A source whose rows sqlnb computes from others, as a question's or a `Query`'s are."""

    @abstractmethod
    def _as_source(self, runner: Runner, expected: Expected) -> Source: ...


def resolve(runner: Runner, given: Any, expected: Expected | None = None) -> Source:
    expected = expected or Expected()
    if isinstance(given, Source):
        return given
    if isinstance(given, ComputedSource):
        # As text, like a user's SELECT, so that its stages' names stay its own on every engine.
        found = given._as_source(runner, expected)
        written = exp.Var(this=render(found.relation.this, runner.engine))
        written.meta["tree"] = found.relation  # which keeps the frames that it reads alive
        return replace(found, relation=exp.Subquery(this=written))
    if isinstance(given, Mapping):
        return rows.typed_row(given, expected.families, runner.engine)
    return with_digit_times(runner, _stored(runner, given, expected), expected)


def _stored(runner: Runner, given: Any, expected: Expected) -> Source:
    if isinstance(given, str) and select.is_select(given):
        given = Csv(given)
    if isinstance(given, Csv) and select.is_select(os.fspath(given.path)):
        return select.source(runner, given, expected)
    if isinstance(given, str) and not files.is_file(given):
        return _table(runner, given)
    if isinstance(given, str | os.PathLike | Csv):
        return files.source(runner, given, expected)
    if hasattr(given, "columns") and hasattr(given, "shape"):
        return frames.source(runner, given)
    raise SqlnbError(
        f"A {type(given).__name__} is not a source; give a table's name, a SELECT, a file's path "
        "or a DataFrame."
    )


def _table(runner: Runner, name: str) -> Source:
    table = runner.engine.table(name)
    is_file = runner.engine.reads_files and os.path.isfile(name)
    try:
        if (columns := runner.columns(table)) is not None:
            return Source(f"Table {name!r}", table.tree, columns, table=table)
    except DatabaseError as error:
        # A table that is listed may be a view that has lost a table of its own.
        if not (is_file or isinstance(error, MissingTableError)) or table in runner.tables():
            raise
    if is_file:
        raise SqlnbError(
            f"There is no table {name!r}. To read that file as CSV, give its `delimiter`."
        )
    hint = suggestion(name, [str(known) for known in runner.tables()])
    raise SqlnbError(f"There is no table {name!r}. {hint}")
