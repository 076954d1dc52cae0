"""Histograms by class, many columns to a query, and the cuts that tell the classes apart.

Both methods find their bins here.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import log
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sqlnb.counting.rows import TrainingRows
from sqlnb.drivers import Row, fetch
from sqlnb.features import Feature
from sqlnb.syntax import Family, Sql, Stages, Template
from sqlnb.syntax.reshape import unpivot
from sqlnb.syntax.trees import carried, double, in_batches, integer, ref
from sqlnb.training.arrays import Array, entropy, rounded_sums

_WIDEST_MIDDLE = 0.1  # the share of the rows in a bucket within which a median is interpolated
_VALUES = Template("""
    SELECT r.f AS f, CASE WHEN r.spot IS NULL THEN 0 ELSE 1 END AS present, r.spot AS spot,
           r.label AS label, MIN(r.x) AS low, MAX(r.x) AS high, :size AS n
    FROM (SELECT r.f AS f, r.x AS x, :spot AS spot, :columns FROM :cells AS r) AS r
    WHERE r.label IS NOT NULL GROUP BY r.f, r.spot, r.label
""")
# The windows share their order, so one sort serves them all.
_RANKED = Template("""
    SELECT v.*, :rank_ AS value_rank, (
        SUM(v.n) OVER (PARTITION BY v.f, v.present ORDER BY v.spot)
        - SUM(v.n) OVER (
            PARTITION BY v.f, v.present ORDER BY v.spot RANGE BETWEEN CURRENT ROW AND CURRENT ROW
        ) / 2
    ) AS weight_below, SUM(v.n) OVER (
        PARTITION BY v.f, v.present ORDER BY v.spot
        ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
    ) AS weight
    FROM :values_ AS v
""")
_HISTOGRAM = Template("""
    SELECT b.f, CASE WHEN b.present = 1 THEN b.bucket ELSE -1 END, :class_text,
           COALESCE(MIN(b.low), 0e0), COALESCE(MAX(b.high), 0e0), SUM(b.n)
    FROM (SELECT v.*, :bucket AS bucket FROM :ranked AS v) AS b
    GROUP BY b.f, b.present, b.bucket, b.label
""")
# The offset keeps the two signs apart.
_ROUNDED = Template("""
    CASE WHEN r.x > 0 THEN FLOOR(LN(r.x) * :steps) + 1e6
         WHEN r.x < 0 THEN -1e6 - FLOOR(LN(-r.x) * :steps) WHEN r.x = 0 THEN 0e0 END
""")
# The nudge keeps a value that lies exactly on a boundary from depending on rounding.
_BY_WEIGHT = Template("FLOOR(:buckets * v.weight_below / v.weight + 1e-9)")
_DISTINCT_RANK = Template("DENSE_RANK() OVER (PARTITION BY v.f, v.present ORDER BY v.spot) - 1")
_BY_DISTINCT_RANK = Template("""
    :by_weight + FLOOR(
        :buckets * v.value_rank / (MAX(v.value_rank) OVER (PARTITION BY v.f, v.present) + 1)
    )
""")
_PERCENT_RANK = Template("PERCENT_RANK() OVER (PARTITION BY v.f, v.present ORDER BY v.spot)")
_BY_PERCENT_RANK = Template(":by_weight + FLOOR(:buckets * v.value_rank + 1e-9)")


@dataclass(frozen=True)
class Buckets:
    """How values are gathered: equal `spot`s first, and those into numbered buckets.

    A bucket starts at each quantile of the rows, and at each quantile of the values, which resolves
    the tail of a column that is mostly one value.
    """

    spot: Sql
    value_rank: Sql
    number: Sql
    columns_a_query: int = 100

    @classmethod
    def exact(cls, by_weight: int, by_value: int) -> Self:
        """As the SQL routines have them. Every distinct value is sorted, so few columns at once."""
        weight = _BY_WEIGHT(buckets=double(by_weight))
        number = _BY_DISTINCT_RANK(by_weight=weight, buckets=double(by_value))
        return cls(ref("r", "x"), _DISTINCT_RANK(), number, columns_a_query=8)

    @classmethod
    def rough(cls, buckets: int, resolution: int | None) -> Self:
        """Values are rounded to so many steps in each unit of ln|x|, which spares a large sort."""
        spot = _ROUNDED(steps=double(resolution)) if resolution else ref("r", "x")
        weight = _BY_WEIGHT(buckets=double(buckets))
        return cls(
            spot, _PERCENT_RANK(), _BY_PERCENT_RANK(by_weight=weight, buckets=double(buckets))
        )

    @classmethod
    def given(cls) -> Self:
        """One for each `spot` that comes with the values."""
        return cls(ref("r", "spot"), integer(0), ref("v", "spot"))


@dataclass(frozen=True)
class Histogram:
    buckets: NDArray[np.int64]  # the numbers of those that have rows
    low: Array
    high: Array
    counts: Array  # by bucket and class
    nulls: Array

    @property
    def weights(self) -> Array:
        weights: Array = self.counts.sum(axis=1)
        return weights

    def median(self, is_whole: bool) -> float | None:
        """None if the buckets are too wide to tell."""
        weights = self.weights
        if not weights.any():
            return None
        below = np.cumsum(weights)
        i = int(np.searchsorted(below, below[-1] / 2 * (1 - 1e-9)))
        if self.low[i] == self.high[i]:
            return float(self.low[i])
        if weights[i] > _WIDEST_MIDDLE * below[-1]:
            return None
        part = (below[i] - below[-1] / 2) / weights[i]
        median = float(f"{part * self.low[i] + (1 - part) * self.high[i]:.8g}")
        return float(round(median)) if is_whole else median

    def in_rows(self, unit: float) -> Self:
        """With `unit` of weight counted as one row."""
        return replace(self, counts=self.counts / unit, nulls=self.nulls / unit)


async def find_histograms(
    rows: TrainingRows, values: Mapping[int, Mapping[str, Sql]], buckets: Buckets
) -> dict[int, Histogram]:
    """By number, for each of `values`, which has the finite double `x`, and perhaps its `spot`."""
    cells: dict[int, list[Row]] = defaultdict(list)
    for batch in in_batches(list(values), buckets.columns_a_query):
        stages = Stages(rows.engine)
        grouped = _VALUES(
            cells=long_rows(stages, rows, {f: values[f] for f in batch}),
            spot=buckets.spot,
            columns=carried("r", rows.columns),
            size=rows.size("r"),
        )
        ranked = _RANKED(values_=stages.add("values", grouped), rank_=buckets.value_rank)
        query = _HISTOGRAM(
            ranked=stages.add("ranked", ranked),
            bucket=buckets.number,
            class_text=rows.class_text("b"),
        )
        for row in await fetch(stages.finish(query)):
            cells[row[0]].append(row[1:])
    classes = rows.classes or sorted({row[1] for found in cells.values() for row in found})
    return {f: _histogram(cells[f], classes) for f in values}


def medians(found: Iterable[tuple[Feature, Histogram]]) -> dict[str, float]:
    each = {f.name: histogram.median(f.family is Family.INTEGER) for f, histogram in found}
    return {name: x for name, x in each.items() if x is not None}


def long_rows(stages: Stages, rows: TrainingRows, values: Mapping[int, Mapping[str, Sql]]) -> Sql:
    """A row for each row and key of `values`: label, weight, that key as f, and its values."""
    columns = {f"{name}{f}": x for f, each in values.items() for name, x in each.items()}
    wide = stages.add("wide", rows.select(columns), costly=True)
    long = [
        {"f": integer(f)} | {name: ref("w", f"{name}{f}") for name in each}
        for f, each in values.items()
    ]
    query = unpivot(wide, carried("w", rows.columns), long, rows.engine)
    return stages.add("cells", query, costly=True)


def _histogram(cells: Sequence[Row], classes: Sequence[str]) -> Histogram:
    """From rows of bucket (-1 for NULL), class, least value, greatest value and weight."""
    number = {label: y for y, label in enumerate(classes)}
    numbers = [(bucket, number[label], *rest) for bucket, label, *rest in cells]
    bucket, y, least, greatest, weight = np.array(numbers, float).reshape(-1, 5).T
    keys = np.union1d(bucket, [-1])
    place, counts = np.searchsorted(keys, bucket), np.zeros((len(keys), len(classes)))
    counts[place, y.astype(int)] = rounded_sums(weight)
    low, high = np.full(len(keys), np.inf), np.full(len(keys), -np.inf)
    np.minimum.at(low, place, least)
    np.maximum.at(high, place, greatest)
    return Histogram(keys[1:].astype(int), low[1:], high[1:], counts[1:], counts[0])


def supervised_cuts(
    counts: Array, least_gain: Callable[[Array, Array], float], most: int | None = None
) -> list[tuple[float, int]]:
    """Split where the class's entropy falls most, for as long as it falls by more than `least_gain`
    of the counts below and above. Gives each cut's gain in nats, and the row of `counts` above it.
    """

    def best_cut(start: int, end: int) -> list[tuple[float, int, int, int]]:
        if end - start < 2:
            return []
        below = np.cumsum(counts[start:end], axis=0)
        above = np.cumsum(counts[start:end][::-1], axis=0)[::-1]
        gains = entropy(below[-1]) - entropy(below[:-1]) - entropy(above[1:])
        # Rounded, so that equally good cuts are told apart by position and not by rounding error.
        best = int((gains / below[-1].sum()).round(12).argmax())
        if gains[best] <= least_gain(below[best], above[best + 1]):
            return []
        return [(round(gains[best], 6), start, start + best + 1, end)]

    cuts, waiting = list[tuple[float, int]](), best_cut(0, len(counts))
    while waiting and len(cuts) != most:
        waiting.sort()
        gain, start, cut, end = waiting.pop()
        cuts.append((gain, cut))
        waiting += [*best_cut(start, cut), *best_cut(cut, end)]
    return cuts


def description_cost(below: Array, above: Array) -> float:
    """What a cut adds to the shortest description of the labels (Fayyad and Irani's MDL rule)."""

    def spelling(counts: Array) -> float:
        return float(np.count_nonzero(counts) * entropy(counts) / counts.sum())

    whole = below + above
    rows, classes = whole.sum(), int(np.count_nonzero(whole))
    cost = log(max(rows - 1, 1)) + log(3**classes - 2)
    return float(max(cost - spelling(whole) + spelling(below) + spelling(above), 1e-9 * rows))
