"""Which rows train and which test. Holdouts, folds, backtests and the boosted fit all ask here."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from math import e, inf, sqrt, ulp

from sqlglot import exp

from sqlnb.derived.times import UTC, as_number
from sqlnb.drivers import at_once, fetch
from sqlnb.errors import counted
from sqlnb.features import Value
from sqlnb.limits import MAX_CLASSES
from sqlnb.spans import Span
from sqlnb.syntax import Column, Engine, Source, Sql, Stages, Template
from sqlnb.syntax.trees import aliased, all_of, double, equal, integer, select, source_ref
from sqlnb.training.columns import Draft
from sqlnb.training.request import Training

# Labels persist if so many keys repeat, and a key's consecutive labels agree beyond chance by so
# many standard errors and by so much (Cohen's kappa).
_MANY_KEYS, _CLEAR_AGREEMENT, _LEAST_KAPPA = 20, 4, 0.25
_LEAST_FITTED_SHARE = 0.5  # of the rows, that must be finished before a fit's validation begins
_FINE_PERIODS = 1_000  # from which a backtest's stretches are put together

_TIMES = Template("""
    SELECT r.t AS t, COUNT(*) AS n FROM :rows AS r
    WHERE r.t IS NOT NULL AND r.label IS NOT NULL GROUP BY r.t
""")
_PLACES = Template("""
    SELECT r.t AS t, r.n AS n, SUM(r.n) OVER (ORDER BY r.t) - r.n AS earlier,
           SUM(r.n) OVER () AS total, ROW_NUMBER() OVER (ORDER BY r.t) AS place,
           COUNT(*) OVER () AS places
    FROM :times AS r
""")
# The first time always trains, and the last always tests.
_IS_LATEST = Template("""
    CASE WHEN r.place = 1 THEN 0
         WHEN r.place = r.places OR r.earlier >= (1 - :share) * r.total - 1e-6 THEN 1 ELSE 0 END
""")
# Periods have equal shares of the rows, as far as that skips none and leaves a time for each.
_SHARES = Template("""
    SELECT r.t AS t, r.n AS n, r.place + :periods - 1e0 - r.places AS at_least,
           r.place + MIN(FLOOR(r.earlier * 1e0 * :periods / r.total) - r.place)
               OVER (ORDER BY r.place) AS unskipped
    FROM :places AS r
""")
_PERIOD = Template("CASE WHEN r.at_least > r.unskipped THEN r.at_least ELSE r.unskipped END")
_STARTS = Template("""
    SELECT MIN(p.t), SUM(p.n)
    FROM (SELECT r.t AS t, r.n AS n, :period AS stretch FROM :times AS r) AS p GROUP BY p.stretch
""")
_AGREEMENT = Template("""
    SELECT COUNT(CASE WHEN p.place > 1 THEN 1 END), COUNT(CASE WHEN p.place < p.places THEN 1 END),
           COUNT(CASE WHEN p.place > 1 AND p.label = p.previous THEN 1 END),
           COUNT(CASE WHEN p.place = 2 THEN 1 END),
           SUM(CASE WHEN p.place > 1 THEN LN(p.gap) ELSE 0e0 END)
    FROM (
        SELECT r.label AS label, LAG(r.label) OVER (PARTITION BY r.k ORDER BY r.t) AS previous,
               NULLIF(r.t - LAG(r.t) OVER (PARTITION BY r.k ORDER BY r.t), 0) AS gap,
               ROW_NUMBER() OVER (PARTITION BY r.k ORDER BY r.t) AS place,
               COUNT(*) OVER (PARTITION BY r.k) AS places
        FROM (
            SELECT r.k AS k, r.t AS t, MIN(r.label) AS label FROM :rows AS r
            WHERE r.k IS NOT NULL AND r.t IS NOT NULL AND r.label IS NOT NULL GROUP BY r.k, r.t
        ) AS r
    ) AS p
    WHERE p.places > 1 GROUP BY p.label LIMIT :most
""")
_SHARE_OF_ROWS = Template("SELECT AVG(CASE WHEN :wanted THEN 1e0 ELSE 0e0 END) FROM :source AS src")
_EXTENT = Template("SELECT MIN(:time_), MAX(:time_), COUNT(*) - COUNT(:column) FROM :rows AS src")
_BESIDE = Template(":a || :b || '|' || :length")
_FROM, _BEFORE = Template(":time_ >= :limit_"), Template(":time_ < :limit_")


@dataclass(frozen=True)
class Fold:
    """One round of training and testing. Rows have a time, and are dealt into numbered groups."""

    group: int | None = None  # the one that tests, while the others train
    trains_before: float = inf
    tests_from: float = -inf
    tests_before: float = inf

    def trains(self, time: Sql, group: Sql) -> Sql:
        others = [] if self.group is None else [exp.NEQ(this=group, expression=integer(self.group))]
        return all_of([*others, *_within(time, -inf, self.trains_before)])

    def tests(self, time: Sql, group: Sql) -> Sql:
        own = [] if self.group is None else [equal(group, integer(self.group))]
        return all_of([*own, *_within(time, self.tests_from, self.tests_before)])


def _within(time: Sql, start: float, end: float) -> list[Sql]:
    limits = ((_FROM, start), (_BEFORE, end))
    return [test(time_=time, limit_=double(x)) for test, x in limits if abs(x) < inf]


@dataclass(frozen=True)
class Split:
    """With a time, test rows are later than the end of every training label. With a key alone,
    they are of other keys. Where labels persist and nobody has said for how long, they are both.
    """

    label: Column
    key: Sequence[Column] = ()
    time: Column | None = None
    horizon: Span | None = None
    persistence: float = 0  # Cohen's kappa of a key's consecutive labels, if it is clear
    gap: float = inf  # the usual time between those
    ends: Sequence[float] = ()  # the source's first and last time
    undated_rows: int = 0

    @property
    def undated_notes(self) -> list[str]:
        if not (self.time and self.undated_rows):
            return []
        rows = counted(self.undated_rows, "row")
        return [f"Splits by time pass over {rows} with no {self.time.name!r}."]

    @property
    def tests_other_keys(self) -> bool:
        if self.time is None:
            return bool(self.key)
        return bool(self.persistence) and self.horizon is None

    @property
    def overlap(self) -> float:
        """How many of a key's rows say as much as one: those within half a horizon."""
        # A label that looks over n rows keeps all but 1 / n of what decided the last one.
        by_agreement = 1 / max(1 - self.persistence, 1e-2)
        by_horizon = self.horizon.longest / self.gap if self.horizon else inf
        return max(1, min(by_agreement, by_horizon) / 2)

    def times(self, engine: Engine) -> Sql:
        """Each of the source's times, as folds compare them."""
        assert self.time is not None
        return as_number(Value.of(self.time, engine), UTC)

    def keys(self, engine: Engine) -> Sql:
        """One value for each of the source's keys, however many columns those have."""
        first, *others = (Value.of(column, engine) for column in self.key)
        joined = first.level() if others else first.group().sql
        for other in others:
            joined = _BESIDE(
                a=joined, b=other.level(), length=engine.text(x=exp.Length(this=joined))
            )
        return joined

    async def holdout(self, engine: Engine, source: Source, share: float) -> Fold | None:
        """By groups, group 1 tests. None if all rows have the same time."""
        if self.time is None:
            return Fold(group=1)
        stages = Stages(engine)
        places, is_latest = self._places(stages, source), _IS_LATEST(share=double(share))
        starts = list(await _periods(stages, places, is_latest))
        return next(iter(self._forward(starts[1:])), None)

    async def for_fitting(self, engine: Engine, source: Source, share: float) -> Fold:
        """A holdout by which a fit tunes itself. It is by key if time leaves too little."""
        if self.tests_other_keys or (fold := await self.holdout(engine, source, share)) is None:
            return Fold(group=1)
        if fold.trains_before < fold.tests_from:
            trains = fold.trains(self.times(engine), integer(0))
            [(trained,)] = await fetch(_SHARE_OF_ROWS(wanted=trains, source=source.relation))
            if trained < _LEAST_FITTED_SHARE:
                return Fold(group=1)
        return fold

    async def folds(self, engine: Engine, source: Source, count: int) -> list[Fold]:
        """Fewer than `count`, if there are too few times."""
        if self.time is None:
            return [Fold(group) for group in range(count)]
        return self._forward([*await self._even_periods(engine, source, count + 1)][1:])

    async def walk_forward(self, engine: Engine, source: Source, count: int) -> list[Fold]:
        """As `folds` by time, but the first waits until it has as many finished rows to train on
        as each has to test, however long the horizon is.
        """
        periods = await self._even_periods(engine, source, _FINE_PERIODS)
        starts, before = list(periods), [0, *accumulate(periods.values())]
        finished = [before[bisect_left(starts, self.testing_from(t).trains_before)] for t in starts]
        testable = [i for i, rows in enumerate(finished) if rows]
        if len(testable) <= count:
            return self._forward([starts[i] for i in testable])
        *earlier, latest = testable[: len(testable) - count + 1]
        places = [
            next((i for i in earlier if finished[i] * count >= before[-1] - before[i]), latest)
        ]
        for left in range(count - 1, 0, -1):
            end = before[places[-1]] + (before[-1] - before[places[-1]]) / (left + 1)
            choices = range(places[-1] + 1, len(starts) - left + 1)
            places.append(min((abs(before[i] - end), i) for i in choices)[1])
        return self._forward([starts[i] for i in places])

    def testing_from(self, first: float) -> Fold:
        """The fold that tests from the time `first` on, and trains on what was finished by then."""
        margin = 4 * ulp(first or 1)  # so that no engine's rounding decides
        finished = self.horizon.shift(first, -1) + margin if self.horizon else inf
        return Fold(trains_before=min(first - margin, finished), tests_from=first - margin)

    def _forward(self, starts: Sequence[float]) -> list[Fold]:
        """A fold for each of the periods that start at these times."""
        folds = [self.testing_from(first) for first in starts]
        ends = [*(fold.tests_from for fold in folds[1:]), inf]
        return [
            replace(fold, tests_before=end, group=(i + 1) % 2 if self.tests_other_keys else None)
            for i, (fold, end) in enumerate(zip(folds, ends, strict=False))
        ]

    async def _even_periods(self, engine: Engine, source: Source, count: int) -> dict[float, int]:
        stages = Stages(engine)
        shares = _SHARES(places=self._places(stages, source), periods=integer(count))
        return await _periods(stages, stages.add("shares", shares), _PERIOD())

    def _places(self, stages: Stages, source: Source) -> Sql:
        engine = stages.engine
        values = {"t": self.times(engine), "label": Value.of(self.label, engine).group().sql}
        times = stages.add("times", _TIMES(rows=select(aliased(values), source.relation, "src")))
        return stages.add("places", _PLACES(times=times))


async def _periods(stages: Stages, times: Sql, period: Sql) -> dict[float, int]:
    """In order: each one's first time, and its rows."""
    found = await fetch(stages.finish(_STARTS(times=times, period=period)))
    return dict(sorted((float(first), int(rows)) for first, rows in found))


async def choose_split(draft: Draft, training: Training) -> Split:
    spec, source, engine = draft.spec, draft.source, training.runner.engine
    key, time = source.pick(spec.key), source.column(spec.time) if spec.time else None
    split = Split(spec.target, key, time, training.options.span)
    if time is None:
        return split
    if split.horizon:
        split.horizon.require_fits(time.name, time.family.is_numeric)
    extent = _EXTENT(time_=split.times(engine), column=source_ref(time.name), rows=source.relation)
    split, [(*ends, undated)] = await at_once(
        _with_persistence(split, source, engine), fetch(extent)
    )
    return replace(split, ends=[float(x) for x in ends if x is not None], undated_rows=undated)


async def _with_persistence(split: Split, source: Source, engine: Engine) -> Split:
    if not split.key:
        return split
    values = {
        "k": split.keys(engine),
        "t": split.times(engine),
        "label": Value.of(split.label, engine).level(),
    }
    query = _AGREEMENT(
        rows=select(aliased(values), source.relation, "src"), most=integer(MAX_CLASSES)
    )
    by_class = [[float(x) for x in row] for row in await fetch(query)]
    if len(by_class) < 2:
        return split
    pairs, _, agreeing, repeating_keys, log_gaps = map(sum, zip(*by_class, strict=True))
    chance = sum(later * earlier for later, earlier, *_ in by_class) / pairs**2
    kappa = round((agreeing / pairs - chance) / (1 - chance), 9)
    standard_error = 1 / sqrt(pairs)
    if repeating_keys < _MANY_KEYS or kappa < max(_LEAST_KAPPA, _CLEAR_AGREEMENT * standard_error):
        return split
    return replace(split, persistence=kappa, gap=e ** round(log_gaps / pairs, 6))
