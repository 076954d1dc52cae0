"""Every value that a tree of related tables could give, by what a sample of their rows is like."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from sqlglot import exp

from sqlnb.derived import Derived, RelatedTree
from sqlnb.derived.aggregates import AGGREGATES, Aggregate
from sqlnb.derived.base import LAST, LOOKED_UP
from sqlnb.derived.joins import Joins
from sqlnb.derived.tables import Path, Role
from sqlnb.drivers import Workspace, all_at_once, at_once, fetch, only_if
from sqlnb.spans import DAY, Span
from sqlnb.syntax import Column, Family, Template
from sqlnb.syntax.trees import ref
from sqlnb.training.related import tuning
from sqlnb.training.related.levels import choose_levels
from sqlnb.training.related.sampling import LabelledSample, SampledTable
from sqlnb.training.related.schema import RelatedSchema
from sqlnb.training.related.wide_tables import Series, promising_series
from sqlnb.training.related.windows import choose_windows, in_days, median_gap
from sqlnb.training.survey import MANY_LEVELS

_GREATEST_AGE = Template("MAX(a.t - r.t)")
_ROWS_PER_VISIT = Template("""
    SELECT AVG(1e0 * v.n) FROM (SELECT COUNT(*) AS n FROM :rows AS r GROUP BY :keys, r.t) AS v
""")
_DISTINCT = Template("COUNT(DISTINCT :x)")


@dataclass(frozen=True)
class _Field:
    table: str
    column: Column
    title: str  # how the names of its values speak of it

    @property
    def family(self) -> Family:
        return Family.TEXT if self.column.family is Family.TEXT else Family.NUMBER

    @property
    def is_date(self) -> bool:
        return self.column.family.is_temporal


@dataclass(frozen=True)
class _Extent:
    """Of a table's rows that can count for the sample."""

    rows: int
    greatest_age: float
    values: Mapping[str, int]  # by field of text: how many are not NULL
    levels: Mapping[str, int]

    def is_free_text(self, name: str) -> bool:
        most = max(tuning.MAX_LAST_LEVELS, tuning.FREE_TEXT_SHARE * self.values[name])
        return self.levels[name] > most


@dataclass
class Candidates:
    left_out: dict[str, str]
    notes: list[str]
    trees: list[RelatedTree] = field(default_factory=list)
    values: dict[str, Derived] = field(default_factory=dict)  # of each table, the plainest first
    unpromising: set[str] = field(default_factory=set)  # values that are not worth trying


async def list_candidates(
    workspace: Workspace, schema: RelatedSchema, sample: LabelledSample
) -> Candidates:
    found = Candidates(dict(schema.left_out), list(schema.notes))
    listers = [_Lister(workspace, schema, tree, sample, found) for tree in schema.trees]
    surveys = await all_at_once(lister.survey() for lister in listers)
    for lister, surveyed in zip(listers, surveys, strict=True):
        values = {value.name: value for value in await lister.values(surveyed)}
        found.trees.append(replace(lister.tree, values=tuple(values.values())))
        found.values |= values
    return found


@dataclass(frozen=True)
class _Surveyed:
    """A table with many rows."""

    path: Path
    table: SampledTable
    fields: Mapping[str, _Field]  # by their names in its rows
    extent: _Extent
    gap: float | None  # the usual time between a key's rows
    has_visits: bool
    levels: Mapping[str, list[str]]


@dataclass
class _Lister:
    """Lists one tree's values, and adds what else it learns to `found`."""

    workspace: Workspace
    schema: RelatedSchema
    tree: RelatedTree
    sample: LabelledSample
    found: Candidates
    windows: dict[str, Sequence[Span]] = field(default_factory=dict)  # by table

    async def survey(self) -> list[_Surveyed]:
        owners = (path for path in self.tree.paths.values() if path.owner == path)
        return await all_at_once(map(self._survey, owners))

    async def values(self, surveyed: Sequence[_Surveyed]) -> list[Derived]:
        values = [
            Derived(f"{x.table}: {x.title}", x.family, LOOKED_UP, x.column.name, table=x.table)
            for x in _fields(self.tree, self.schema, None)
        ]
        for each in surveyed:
            is_for_labels = each.path.table.name in self.schema.labels_only
            values += (x for x in await self._values_of(each) if x.column or not is_for_labels)
        return values

    async def _survey(self, path: Path) -> _Surveyed:
        """Measure it, and choose its levels."""
        joins, name = self.schema.joins(self.tree, self.sample.row), path.table.name
        table = SampledTable.of(joins, path, self.sample.saved_rows[joins.saved_as(path)])
        reached = replace(table, rows=joins.rows(path))
        every = _fields(self.tree, self.schema, path)
        fields = {joins.field(each.table, each.column.name): each for each in every}
        texts = [name for name, each in fields.items() if each.family is Family.TEXT]
        is_history = path.table.role is Role.HISTORY
        extent, gap, has_visits = await at_once(
            _measure(table, texts),
            only_if(is_history and name not in self.schema.windows, median_gap(reached)),
            only_if(is_history, _has_visits(reached)),
        )
        texts, levels = [name for name in texts if not extent.is_free_text(name)], {}
        if texts:
            thinned = table.thinned_for(sum(extent.values[name] for name in texts))
            levels = await choose_levels(thinned, texts, self.sample)
        return _Surveyed(path, table, fields, extent, gap, bool(has_visits), levels)

    async def _values_of(self, surveyed: _Surveyed) -> list[Derived]:
        path, extent, fields = surveyed.path, surveyed.extent, dict(surveyed.fields)
        if not extent.rows:
            self._note_no_rows(path)
        for free in (fields.pop(name) for name in extent.levels if extent.is_free_text(name)):
            self.found.left_out[f"{free.table}: {free.column.name}"] = MANY_LEVELS

        windows = self.windows[path.table.name] = self._windows(surveyed)
        few = (name for name in fields if extent.levels.get(name, 0) <= tuning.MAX_LAST_LEVELS)
        recipe = _Recipe(
            path,
            unit="days" if self.tree.unit == DAY else str(path.clock and path.clock.time),
            levels={each: surveyed.levels.get(name, []) for name, each in fields.items()},
            has_last=[fields[name] for name in few],
            has_visits=surveyed.has_visits,
        )
        values = list(recipe.values(windows))
        if len(fields) <= tuning.WIDE_COLUMNS:
            return values
        if summed := _series(values, self.schema.joins(self.tree, self.sample.row)):
            series = list(dict.fromkeys(summed.values()))
            thinned = surveyed.table.thinned_for(extent.rows * len(series))
            kept = await promising_series(self.workspace, self.sample, thinned, series, windows)
            self.found.unpromising |= {name for name, each in summed.items() if each not in kept}
        return values

    def _note_no_rows(self, path: Path) -> None:
        if not (path.table.name in self.schema.own and path.clock):
            before = " before that row's time" if path.clock else ""
            causes = "`on`" + " and its condition" * bool(path.table.where)
            self.found.notes.append(
                f"{path.table.name!r} has no row for any row of the source{before}; check {causes}."
            )

    def _windows(self, surveyed: _Surveyed) -> Sequence[Span]:
        path, is_number = surveyed.path, self.tree.unit != DAY
        if (given := self.schema.windows.get(path.table.name)) is not None:
            return [*dict.fromkeys(map(in_days, given))]
        if path.table.time:
            return choose_windows(surveyed.gap, surveyed.extent.greatest_age, is_number)
        return self.windows[path.above.table.name] if path.above else []


def _fields(tree: RelatedTree, schema: RelatedSchema, owner: Path | None) -> list[_Field]:
    """The columns of a table with many rows, or for None the source's, and of their look-ups."""
    tables = [name for name, path in tree.paths.items() if path.owner == owner]
    uses = Counter(column.name for table in tables for column in schema.columns[table])
    fields = []
    for table, column in ((t, column) for t in tables for column in schema.columns[t]):
        is_plain = owner is None or table == owner.table.name or uses[column.name] == 1
        title = column.name if is_plain else f"{table} {column.name}"
        fields.append(_Field(table, column, "days since " * column.family.is_temporal + title))
    return fields


def _series(values: Sequence[Derived], joins: Joins) -> dict[str, Series]:
    """By name, what each value adds up, if it does."""
    return {
        x.name: (joins.field(str(x.table), x.column), x.level)
        for x in values
        if x.column and x.statistic != LAST
    }


async def _measure(table: SampledTable, texts: Sequence[str]) -> _Extent:
    columns = [ref("r", name) for name in texts]
    counts = [*(exp.Count(this=x) for x in columns), *(_DISTINCT(x=x) for x in columns)]
    query = table.reached([exp.Count(this=exp.Star()), _GREATEST_AGE(), *counts])
    [(rows, age, *numbers)] = await fetch(query)
    values, levels = numbers[: len(texts)], numbers[len(texts) :]
    by_field = (dict(zip(texts, each, strict=True)) for each in (values, levels))
    return _Extent(rows, age or 0, *by_field)


async def _has_visits(table: SampledTable) -> bool:
    """Whether many of a key's rows share a time, as the lines of an order do."""
    [(mean,)] = await fetch(_ROWS_PER_VISIT(rows=table.rows, keys=table.key_columns))
    return bool((mean or 0) >= tuning.MIN_ROWS_PER_VISIT)


@dataclass(frozen=True)
class _Recipe:
    """Of one table with many rows."""

    path: Path
    unit: str
    levels: Mapping[_Field, Sequence[str]]  # for every field; a number has none
    has_last: Sequence[_Field]
    has_visits: bool

    def values(self, windows: Sequence[Span]) -> Iterator[Derived]:
        is_part = self.path.table.role is Role.PART and self.path.above is not None
        aggregates = [
            each
            for each in AGGREGATES.values()
            if (self.path.clock or not each.needs_time)
            and (self.has_visits or not each.needs_visits)
            and not (each.is_age if is_part else each.needs_parent)
        ]
        for aggregate in aggregates:
            yield from self._of(aggregate, "")
        windowed = [aggregate for aggregate in aggregates if aggregate.has_windows]
        for aggregate, span in product(windowed, windows):
            yield from self._of(aggregate, f", last {str(span).removeprefix('1 ')}", span.length)
        if self.has_visits or (is_part and self.path.clock):
            for aggregate in (each for each in windowed if not each.needs_visits):
                yield from self._of(aggregate, f", last {self._parent}", is_of_last_parent=True)

    @property
    def _parent(self) -> str:
        """What holds several of its rows, in a word: a visit, or one row of the table above."""
        if self.has_visits:
            return "visit"
        label = self.path.above.table.label if self.path.above else ""
        return re.sub(r"(?<![sui])s$", "", re.sub(r"ies$", "y", label), flags=re.IGNORECASE)

    def _of(
        self, aggregate: Aggregate, over: str, window: float | None = None, **more: bool
    ) -> Iterator[Derived]:
        table = self.path.table.name

        def value(of: _Field | None = None, level: str | None = None) -> Derived:
            words = {"unit": self.unit, "parent": self._parent, "level": level}
            title = aggregate.title.format(column=of and of.title, **words)
            return Derived(
                f"{table}: {title}{over}",
                of.family if of and not aggregate.by_level else Family.NUMBER,
                aggregate.name,
                of.column.name if of else None,
                level,
                window,
                follows_the_clock=aggregate.drifts and bool(self.path.clock) and not over,
                table=of.table if of else table,
                **more,
            )

        if not aggregate.takes:
            yield value()
        for each in (each for each in self.levels if each.family in aggregate.takes):
            if aggregate.by_level:
                yield from (value(each, level) for level in self.levels[each])
            elif each in self.has_last and not (aggregate.adds_up and each.is_date):
                yield value(each)
