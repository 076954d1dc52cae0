"""Two tests for a column of a history whose values were written after its rows' times."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, floor
from statistics import median
from typing import Self, TypeAlias

from sqlglot import exp

from sqlnb.derived.tables import Path
from sqlnb.drift.measures import Stability, of_levels
from sqlnb.drivers import fetch
from sqlnb.sources.coverage import Covered
from sqlnb.spans import DAY, Span
from sqlnb.syntax import Engine, Family, Sql, Stages, Template
from sqlnb.syntax.reshape import constant_rows, unpivot
from sqlnb.syntax.trees import aliased, carried, cast, double, integer, ref, text
from sqlnb.training.related import tuning
from sqlnb.training.related.key_sample import KeySample

TableColumn: TypeAlias = tuple[str, str]
Cells: TypeAlias = Counter[int]  # how many values each bin has

_KEYS_A_REPEAT = 100  # with fewer repeats than 1 in so many, a table has a row for each key

_VISITS = Template("""
    SELECT r.*, MIN(r.t) OVER (
        PARTITION BY :groups ORDER BY r.t ROWS BETWEEN 1 FOLLOWING AND 1 FOLLOWING
    ) AS next_t
    FROM (SELECT :keys, r.t AS t, :values_ FROM :rows AS r GROUP BY :groups, r.t) AS r
""")
_IS_MIXED = Template("""
    CASE WHEN MIN(:x) < MAX(:x) OR COUNT(:x) NOT IN (0, COUNT(*)) THEN 1 ELSE 0 END
""")
_KEYS = Template("""
    SELECT COUNT(*) AS n, :values_ FROM :visits AS r GROUP BY :groups HAVING COUNT(*) > 1
""")
_REPEATS = Template("SELECT COUNT(*), COUNT(r.next_t) FROM :visits AS r")
_VARIES = Template("MAX(:is_mixed) + :varies")
# Of the keys whose value varies, and of those with one value throughout that is not the commonest.
_CONSTANCY = Template("""
    SELECT v.f, SUM(v.varying), SUM(CASE WHEN v.place > 1 THEN v.steady ELSE 0 END) FROM (
        SELECT v.*, ROW_NUMBER() OVER (PARTITION BY v.f ORDER BY v.steady_rows DESC, v.steady DESC)
                   AS place
        FROM (
            SELECT c.f AS f, SUM(CASE WHEN c.varies > 0 THEN 1 ELSE 0 END) AS varying,
                   SUM(CASE WHEN c.varies > 0 THEN 0 ELSE 1 END) AS steady,
                   SUM(CASE WHEN c.varies > 0 THEN 0 ELSE c.n END) AS steady_rows
            FROM :long AS c GROUP BY c.f, c.is_null, c.x, c.s
        ) AS v
    ) AS v
    GROUP BY v.f
""")
# What a key's latest row was on each day, and how old; and the rows of that step before those.
_WEEK, _STEP, _OLDER, _NOT_LATEST = range(4)
_SEEN = Template(f"""
    SELECT r.*, d.back AS back,
           CASE WHEN r.next_t < d.t THEN {_NOT_LATEST} WHEN r.t >= d.t - :week THEN {_WEEK}
                WHEN r.t >= d.t - :step THEN {_STEP} ELSE {_OLDER} END AS age
    FROM :visits AS r CROSS JOIN :days AS d
    WHERE r.t < d.t AND (COALESCE(r.next_t, d.t) >= d.t OR (d.back < 2 AND r.t >= d.t - :step))
""")
# The last day's commonest value has a bin of its own, as NULL has.
_COMMONEST, _NULL = -1, -2
_BINNED = Template(f"""
    SELECT c.f, c.back, c.age, c.cell, SUM(c.n) FROM (
        SELECT c.f AS f, c.back AS back, c.age AS age, c.n AS n, CASE
            WHEN DENSE_RANK() OVER (PARTITION BY c.f ORDER BY c.lately DESC, c.is_null, c.x, c.s)
                = 1 THEN CASE WHEN c.is_null = 1 THEN {_NULL} ELSE {_COMMONEST} END
            WHEN c.is_null = 1 THEN {_NULL - 1}
            ELSE FLOOR(:bins * (
                SUM(c.n) OVER (PARTITION BY c.f, c.is_null ORDER BY c.x, c.s) - c.size / 2
            ) / SUM(c.n) OVER (PARTITION BY c.f, c.is_null)) END AS cell
        FROM (
            SELECT c.*, SUM(c.n) OVER (PARTITION BY c.f, c.is_null, c.x, c.s) AS size,
                   SUM(CASE WHEN c.back = 0 AND c.age <= {_STEP} THEN c.n ELSE 0e0 END)
                       OVER (PARTITION BY c.f, c.is_null, c.x, c.s) AS lately
            FROM (
                SELECT c.f AS f, c.is_null AS is_null, c.x AS x, c.s AS s, c.back AS back,
                       c.age AS age, CAST(COUNT(*) AS DOUBLE) AS n
                FROM :long AS c GROUP BY c.f, c.is_null, c.x, c.s, c.back, c.age
            ) AS c
        ) AS c
    ) AS c
    GROUP BY c.f, c.back, c.age, c.cell
""")
_IS_NULL = Template("CASE WHEN :x IS NULL THEN 1 ELSE 0 END")
_OR = Template("COALESCE(:x, :otherwise)")
_ZERO = cast(double(0), exp.DType.DOUBLE)


@dataclass(frozen=True)
class Visits:
    """A row for each key and time, with each column's greatest value."""

    engine: Engine
    table: Sql
    keys: Sequence[str]
    is_text: Mapping[TableColumn, bool]  # in the order of the columns x0, x1 ...
    last: float  # the latest time from which a row counts
    covered: Covered
    horizon: Span | None

    @classmethod
    def of(
        cls, sample: KeySample, owner: Path | None, columns: Sequence[TableColumn]
    ) -> Self | None:
        """None if the rows have no times."""
        if (covered := sample.covered(owner)) is None:
            return None
        joins, values = sample.joins(), dict[str, Sql]()
        for f, column in enumerate(columns):
            x = ref("r", joins.field(*column))
            values |= {f"x{f}": exp.Max(this=x), f"is_mixed{f}": _IS_MIXED(x=x)}
        keys = joins.key_names(owner) if owner else ["k1"]
        query = _VISITS(
            rows=sample.rows(owner),
            values_=aliased(values),
            keys=carried("r", keys),
            groups=[ref("r", key) for key in keys],
        )
        types = {x: sample.tree.paths[x[0]].table.types[x[1]][0] for x in columns}
        is_text = {column: family == Family.TEXT for column, family in types.items()}
        last = covered.last
        if owner and owner.clock:
            last = Span(months=owner.clock.months).shift(last) + owner.clock.delay
        table = sample.workspace.save_if_large(
            query, min(covered.rows, tuning.SURVEYED_ROWS) * len(values)
        )
        return cls(sample.engine, table, keys, is_text, last, covered, sample.horizon)

    async def has_one_for_each_key(self) -> bool:
        """Whether hardly any key has rows at two times, so that no copy could be told."""
        [(visits, repeats)] = await fetch(_REPEATS(visits=self.table))
        return bool((repeats + 1) * _KEYS_A_REPEAT <= visits)

    async def copied(self, among: Sequence[TableColumn]) -> list[TableColumn]:
        """Those in which nearly every key that has any but the commonest value has only one."""
        if not among:
            return []
        values: dict[str, Sql] = {}
        for f in range(len(self.is_text)):
            x, is_mixed = ref("r", f"x{f}"), ref("r", f"is_mixed{f}")
            varies = _VARIES(is_mixed=is_mixed, varies=_IS_MIXED(x=x))
            values |= {f"x{f}": exp.Max(this=x), f"varies{f}": varies}
        groups = [ref("r", key) for key in self.keys]
        stages = Stages(self.engine)
        query = _KEYS(values_=aliased(values), visits=self.table, groups=groups)
        long = self._long(stages.add("keys", query, costly=True), ["n"], "varies")
        columns, found = list(self.is_text), await fetch(stages.finish(_CONSTANCY(long=long)))
        return [
            columns[f]
            for f, varying, steady in sorted(found)
            if columns[f] in among and steady and steady >= tuning.COPIED * float(steady + varying)
        ]

    async def fail_the_last_days_test(self) -> list[TableColumn] | None:
        """On a table's last day there is no future to know, so a column that knows it looks unlike
        it did on any earlier day. None if there are too few keys to tell.
        """
        step, week = self._step(), 7 * DAY
        end = self.last + step * 1e-9 if self.covered.is_number else self.last + 1
        days = [
            {"back": integer(back), "t": cast(double(end - back * step), exp.DType.DOUBLE)}
            for back in range(tuning.TESTED_DAYS)
        ]
        stages = Stages(self.engine)
        seen = _SEEN(
            visits=self.table,
            days=constant_rows(days, stages.engine),
            step=double(step),
            week=double(step / 4 if self.covered.is_number else min(week, step)),
        )
        long = self._long(stages.add("seen", seen, costly=True), ["back", "age"])
        found: dict[int, dict[tuple[int, int], Cells]] = defaultdict(lambda: defaultdict(Counter))
        query = _BINNED(long=long, bins=integer(tuning.TESTED_BINS))
        for f, back, age, cell, n in await fetch(stages.finish(query)):
            found[f][back, age][int(cell)] += int(n)
        verdicts = {column: _knows_the_future(found[f]) for f, column in enumerate(self.is_text)}
        if None in verdicts.values():
            return None
        return [column for column, verdict in verdicts.items() if verdict]

    def _step(self) -> float:
        """The horizon, or as long as it takes for enough rows, but at most an eighth of all."""
        length = self.covered.last - self.covered.first
        enough = length * tuning.ROWS_A_STEP / self.covered.rows
        step = min(max(self.horizon.longest, enough) if self.horizon else length, length / 8)
        if self.covered.is_number or step < DAY:
            return step
        return (ceil if step == enough else floor)(step / DAY) * DAY

    def _long(self, rows: Sql, shared: Sequence[str], *more: str) -> Sql:
        """A row for each column: its number `f`, and its value as a number `x` or a text `s`."""
        engine, each = self.engine, []
        empty = engine.exact(x=cast(text(""), exp.DType.TEXT))
        for f, is_text in enumerate(self.is_text.values()):
            x = ref("w", f"x{f}")
            values = {
                "f": integer(f),
                "is_null": _IS_NULL(x=x),
                "x": _ZERO if is_text else _OR(x=x, otherwise=_ZERO),
                "s": _OR(x=x, otherwise=empty) if is_text else empty,
            }
            each.append(values | {name: ref("w", f"{name}{f}") for name in more})
        return unpivot(rows, carried("w", shared), each, engine)


def _knows_the_future(found: Mapping[tuple[int, int], Cells]) -> bool | None:
    """From a column's values by the steps back and the age. The latest rows of the last week know
    least of the future, and all keys' latest rows are the most.
    """
    verdicts = []
    for oldest in (_WEEK, _STEP, _OLDER):
        days = [
            sum((found[back, age] for age in range(oldest + 1)), Counter[int]())
            for back in range(tuning.TESTED_DAYS)
        ]
        last = _change(*days[:2])
        if last.index is None or (has_jumped := _has_jumped(days)) is None:
            continue
        # Values that move on with time, as the next order's day does, would hide a jump in NULLs.
        nulls = [Counter({_NULL: x[_NULL], 0: x.total() - x[_NULL]}) for x in days]
        has_jumped = has_jumped or bool(days[0][_NULL] and _has_jumped(nulls))
        others = _change(found[0, _NOT_LATEST], found[1, _NOT_LATEST]).index
        # A season or a new price moves all recent rows alike, and leaves their values as varied.
        is_strong = oldest != _WEEK and last.index > tuning.STRONG_INDEX
        moves_alone = is_strong and others is not None and others < last.index / tuning.LEAST_RATIO
        verdicts.append(has_jumped and (moves_alone or _has_collapsed(*days[:2])))
    return any(verdicts) and not _has_switched(found) if verdicts else None


def _has_switched(found: Mapping[tuple[int, int], Cells]) -> bool:
    """Whether all rows of a time have one value, as with the year or a list price."""
    weeks = [found[back, _WEEK] for back in range(1, tuning.TESTED_DAYS)]
    others = found[0, _NOT_LATEST]
    is_for_all = 2 * others[_COMMONEST] > others.total()
    return is_for_all and 2 * sum(len(week) == 1 for week in weeks) > len(weeks)


def _has_jumped(days: Sequence[Cells]) -> bool | None:
    """Whether the last step changed far more than the earlier ones. None if those are too few."""
    last, *earlier = (_change(a, b) for a, b in pairwise(days))
    usual = [change.index for change in earlier if change.index is not None]
    if last.index is None or len(usual) < 2:
        return None
    least = max(tuning.LEAST_INDEX, tuning.LEAST_RATIO * (median(usual) + tuning.INDEX_FLOOR))
    return last.index > least and last.is_beyond_chance


def _change(later: Cells, earlier: Cells) -> Stability:
    sizes = (earlier.total(), later.total())
    if min(sizes) < tuning.LEAST_TESTED_KEYS:
        return Stability()
    return of_levels([(earlier[cell], later[cell]) for cell in earlier | later], sizes)


def _has_collapsed(last: Cells, before: Cells) -> bool:
    """Whether nearly all have become NULL, or another value that stood for "nothing yet"."""
    now, then = ((x[_COMMONEST] + x[_NULL]) / x.total() for x in (last, before))
    return bool(last[_NULL] or then) and 1 - now < (1 - then) * tuning.COLLAPSE
