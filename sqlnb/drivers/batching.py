"""Independent queries in one statement, as a warehouse takes a second or two to start each.

A step that looks at the data is a coroutine, which awaits `fetch`. Steps that do not depend on each
other are awaited `at_once`, and `Runner.run` sends the queries that they wait for as one. There
is no event loop, and nothing runs at the same time.
"""

from collections.abc import Coroutine, Generator, Iterable, Sequence
from itertools import accumulate, islice
from types import coroutine
from typing import Any, TypeAlias, TypeVar, cast, overload

from sqlglot import exp

from sqlnb.drivers.base import Row
from sqlnb.syntax import Engine, Sql, Stages
from sqlnb.syntax.trees import aliased, integer, named, ref, select, union_all, written_length

_A = TypeVar("_A")
_B = TypeVar("_B")
_C = TypeVar("_C")
_D = TypeVar("_D")
Step: TypeAlias = Coroutine[Any, Any, _A]
# Of one statement. ClickHouse takes 256 KiB, Trino plans 150 stages, and PostgreSQL 1,664 columns.
_MOST_CHARACTERS, _MOST_QUERIES, _MOST_COLUMNS = 150_000, 12, 400


@coroutine
def _answered(queries: list[Sql]) -> Generator[list[Sql], list[list[Row]], list[list[Row]]]:
    return (yield queries)


async def fetch(query: Sql) -> list[Row]:
    """The rows of a SELECT that lists its columns, in no order."""
    [rows] = await _answered([query])
    return rows


def all_at_once(steps: Iterable[Step[_A]]) -> Step[list[_A]]:
    """Their results. They take turns, each until it next waits for a query."""
    turns = _in_turns(list(steps))
    next(turns)
    return cast(Step[list[_A]], turns)


@coroutine
def _in_turns(steps: Sequence[Step[_A]]) -> Generator[list[Sql], list[list[Row]], list[_A]]:
    results: dict[int, _A] = {}
    replies: dict[int, Any] = dict.fromkeys(range(len(steps)))
    try:
        # From here on they are closed with this, or Python would warn of any that never began.
        yield []
        while True:
            waiting: dict[int, list[Sql]] = {}
            for i, reply in replies.items():
                try:
                    waiting[i] = steps[i].send(reply)
                except StopIteration as end:
                    results[i] = end.value
            if not waiting:
                return [results[i] for i in range(len(steps))]
            answers = iter((yield [x for queries in waiting.values() for x in queries]))
            replies = {i: list(islice(answers, len(queries))) for i, queries in waiting.items()}
    finally:
        for step in steps:
            step.close()


@overload
def at_once(a: Step[_A], b: Step[_B], /) -> Step[tuple[_A, _B]]: ...
@overload
def at_once(a: Step[_A], b: Step[_B], c: Step[_C], /) -> Step[tuple[_A, _B, _C]]: ...
@overload
def at_once(
    a: Step[_A], b: Step[_B], c: Step[_C], d: Step[_D], /
) -> Step[tuple[_A, _B, _C, _D]]: ...
def at_once(*steps: Step[Any]) -> Step[Any]:
    """As `all_at_once`, for steps with different sorts of result."""
    return all_at_once(steps)


def only_if(is_needed: object, step: Step[_A]) -> Step[_A | None]:
    """For one of several steps at once."""

    async def nothing() -> None:
        return None

    if not is_needed:
        step.close()
    return step if is_needed else nothing()


def combined(queries: Sequence[Sql]) -> list["CombinedQuery"]:
    """In order, as many to a statement as every engine takes."""
    if len(queries) == 1:
        return [CombinedQuery(queries)]
    found: list[list[Sql]] = []
    length = columns = 0
    for query in queries:
        size, width = written_length(query), len(query.expressions)
        length, columns = length + size, columns + width
        is_full = not found or len(found[-1]) == _MOST_QUERIES
        if is_full or length > _MOST_CHARACTERS or columns > _MOST_COLUMNS:
            found.append([])
            length, columns = size, width
        found[-1].append(query)
    return list(map(CombinedQuery, found))


class CombinedQuery:
    """Each query has columns of its own, which are NULL in the rows of the others."""

    def __init__(self, queries: Sequence[Sql]) -> None:
        self._queries = queries
        self._starts = list(accumulate((len(x.expressions) for x in queries), initial=1))

    def query(self, engine: Engine) -> Sql:
        if len(self._queries) == 1:
            return self._queries[0]
        stages = Stages(engine)
        return stages.finish(self._united(stages, 0, len(self._queries)))

    def split(self, rows: list[Row]) -> list[list[Row]]:
        """The statement's rows as those of each query."""
        if len(self._queries) == 1:
            return [rows]
        found: list[list[Row]] = [[] for _ in self._queries]
        for row in rows:
            part = int(row[0])
            found[part].append(row[self._starts[part] : self._starts[part + 1]])
        return found

    def _united(self, stages: Stages, first: int, end: int) -> Sql:
        """Two at a time, as PostgreSQL takes a column that is NULL in the first two for text. In
        stages, as SQLite's parser bears only a few subqueries inside each other.
        """
        names = self._columns(first, end)
        if end - first == 1:
            query = _with_names(self._queries[first])
            own = zip(names, (ref("q", x.alias) for x in query.expressions), strict=True)
            rows = stages.add(f"query_{first}", query)
            return select(aliased({"part": integer(first), **dict(own)}), rows, "q")
        halves, middle = [], (first + end) // 2
        for half in ((first, middle), (middle, end)):
            filled = {name: ref("q", name) for name in ("part", *self._columns(*half))}
            values = {name: filled.get(name) or exp.Null() for name in ("part", *names)}
            rows = stages.add(f"answers_{half[0]}_{half[1]}", self._united(stages, *half))
            halves.append(select(aliased(values), rows, "q"))
        return union_all(halves)

    def _columns(self, first: int, end: int) -> list[str]:
        return [f"answer_{i}" for i in range(self._starts[first], self._starts[end])]


def _with_names(query: Sql) -> Sql:
    assert isinstance(query, exp.Select)
    columns = [
        x if isinstance(x, exp.Alias) else named(x, f"column_{i}")
        for i, x in enumerate(query.expressions, 1)
    ]
    return exp.Select(**{**query.args, "expressions": columns})
