"""The gate that fails when a related table is empty, has stopped, or has lost its history."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from sqlnb.derived import Derivation, RelatedTree
from sqlnb.derived.freshness import Freshness, Problem, has_times
from sqlnb.derived.tables import Path, RelatedTable
from sqlnb.drivers import Runner, fetch
from sqlnb.errors import GateError, counted
from sqlnb.features import Reader
from sqlnb.models import Spec, StoredModel
from sqlnb.sources.matching import tables_for
from sqlnb.spans import DAY, EPOCH, Span
from sqlnb.syntax import Source, Sql

_SPELLING = ", so check that both are spelt alike"
_WORDS = {
    Problem.EMPTY: "is empty",
    Problem.FALLEN: "has had under half of its usual rows in its last week",
    Problem.LOST: "has lost over half of the rows that it had in training",
    Problem.THIN: "has far less history for these keys than it had in training",
}


async def with_usual_history(
    derivation: Derivation, row: Reader, used: Collection[str], horizon: Span | None
) -> Derivation:
    """With what the gate compares against, measured on the training rows."""
    if not isinstance(tree := derivation, RelatedTree):
        return derivation
    if not (paths := tree.used(tree.among(used))):
        return tree
    found = {name: x for name, *x in await fetch(Freshness(tree, paths, row, horizon).usual())}

    def measured(table: RelatedTable) -> RelatedTable:
        if table.name not in found:
            return table
        depth, *in_time = found[table.name]
        nested = tuple(map(measured, table.related))
        table = replace(table, depth=round(float(depth or 0), 6), related=nested)
        if not has_times(tree.paths[table.name]):
            return table
        rows, seen, *pauses = in_time
        longest = max((float(x) for x in pauses if x is not None and x > 0), default=None)
        return replace(
            table, rows=float(rows or 0), seen_until=seen and float(seen), longest_pause=longest
        )

    return replace(tree, top=measured(tree.top))


def require_history(
    runner: Runner, model: StoredModel, source: Source, ignore: Sequence[str] = ()
) -> None:
    if problems := list(history_problems(runner, model, source, ignore)):
        is_misspelt = all(_SPELLING in problem for problem in problems)
        way_out = "" if is_misspelt else " If that is as it should be, name the table in `ignore`."
        raise GateError(f"The scores would be wrong, as {'; and '.join(problems)}.{way_out}")


def history_problems(
    runner: Runner, model: StoredModel, source: Source, ignore: Sequence[str]
) -> Iterator[str]:
    """A table that is in `ignore`, or has a problem, stands for those under it too."""
    spec, passed_over = model.spec, list[str]()
    row = tables_for(model, source, runner) if spec.related else None
    for tree in spec.related:
        if not (row and (paths := checked_paths(spec, tree, ignore))):
            continue
        found = {name: rest for name, *rest in runner.fetch(problems_query(spec, tree, paths, row))}
        for path in paths:
            problem, *figures = found[path.table.name]
            if problem and not path.is_under(passed_over):
                passed_over.append(path.table.name)
                words = _WORDS.get(problem) or _silence(
                    tree, path, problem, *(float(x or 0) for x in figures)
                )
                if problem == Problem.THIN and not path.above:
                    words += _other_keys(runner, Freshness(tree, [path], row, spec.horizon))
                yield f"related table {path.table.name!r} {words}"


def checked_paths(spec: Spec, tree: RelatedTree, ignore: Sequence[str]) -> list[Path]:
    return [path for path in tree.used(tree.among(spec.values)) if not path.is_under(ignore)]


def problems_query(spec: Spec, tree: RelatedTree, paths: Sequence[Path], row: Reader) -> Sql:
    """Of a row for each table, whose `problem` is NULL if all is well."""
    trusted = [Path((*path.tables[:-1], spec.as_checked(path.table))) for path in paths]
    return Freshness(tree, trusted, row, spec.horizon).problems()


def _silence(
    tree: RelatedTree, path: Path, problem: str, latest: float, allowed: float, silence: float
) -> str:
    def shown(time: float) -> str:
        if tree.unit != DAY:
            return f"{time:.15g}"
        moment = EPOCH + timedelta(seconds=round(time / 1e6))
        return f"{moment:%Y-%m-%d %H:%M}".removesuffix(" 00:00")

    if problem == Problem.GAP:
        length = counted(round(silence / DAY), "day") if tree.unit == DAY else f"{silence:.15g}"
        return f"has lately had no rows for {length}, which looks like a missed load"
    delay = path.clock.delay if path.clock else 0
    return (
        f"has no row after {shown(latest - delay)}, strays aside, so the latest time that can be "
        f"scored is {shown(latest + allowed)}"
    )


def _other_keys(runner: Runner, table: Freshness) -> str:
    """Keys that never match may be spelt in two ways, as 42 and 00042 are."""
    [(ours, theirs, shared)] = runner.fetch(table.examples())
    if ours is None or theirs is None:
        return ""
    how_many, advice = ("few", "") if shared else ("none", _SPELLING)
    return (
        f": {how_many} of the source's keys, such as {ours!r}, are among its own, such as "
        f"{theirs!r}{advice}"
    )
