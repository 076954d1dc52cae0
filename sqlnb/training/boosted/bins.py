"""A histogram into bins: equal shares of the rows, and extra edges where the classes change."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sqlnb.counting.rows import TrainingRows
from sqlnb.drivers import at_once
from sqlnb.errors import counted
from sqlnb.features import Feature, Lookup
from sqlnb.features.kinds.pair import NULL, NamedSide
from sqlnb.training.arrays import Array
from sqlnb.training.boosted import tuning
from sqlnb.training.boosted.coding import Axis, Coding
from sqlnb.training.histograms import Buckets, Histogram, find_histograms, supervised_cuts


async def histograms_of(
    rows: TrainingRows, features: Mapping[int, Feature], buckets: int
) -> dict[int, Histogram]:
    """By the feature's number. One that has bins already gets a bucket for each that has rows."""
    free, given = {}, {}
    for f, feature in features.items():
        value = feature.read(rows.reader)
        if isinstance(feature, Lookup) and feature.bins:
            given[f] = {"x": value.finite(), "spot": feature.bins.position(value)}
        else:
            free[f] = {"x": value.finite()}
    found, of_given = await at_once(
        find_histograms(rows, free, Buckets.rough(buckets, tuning.HISTOGRAM_RESOLUTION)),
        find_histograms(rows, given, Buckets.given()),
    )
    blurred = {f: x for f, x in free.items() if _is_blurred(found[f], buckets)}
    return found | await find_histograms(rows, blurred, Buckets.rough(buckets, None)) | of_given


def coincidence(found: Histogram) -> float:
    """The chance that two rows are in the same bucket."""
    weights = np.append(found.weights, found.nulls.sum())
    return float(((weights / weights.sum()) ** 2).sum())


def _is_blurred(found: Histogram, buckets: int) -> bool:
    """Whether rounding ran many rows' values together, as it does those of a timestamp."""
    is_overfull = found.weights * buckets > tuning.OVERFULL_BUCKET * found.weights.sum()
    return bool((is_overfull & (found.low < found.high)).any())


def binned(number: int, feature: Feature, found: Histogram, budget: tuning.Budget) -> Coding:
    if isinstance(feature, Lookup) and feature.bins:
        edges = feature.bins.edges
        counts = np.zeros((len(edges) + 1, budget.classes))
        counts[found.buckets] = found.counts
        values = np.arange(len(counts), dtype=float)
    elif len(found.counts):
        starts = [0, *_cuts(found.counts, budget.bins, budget.bins)]
        edges = tuple(_between(found.high[i - 1], found.low[i]) for i in starts[1:])
        middles = found.low / 2 + found.high / 2
        counts = np.add.reduceat(found.counts, starts)
        middles /= max(np.abs(middles).max(), 1e-300)
        values = np.add.reduceat(middles * found.counts.sum(axis=1), starts) / counts.sum(axis=1)
        feature = replace(feature, reason=counted(len(starts), "bin"))
    else:
        edges, counts, values = (), np.zeros((1, budget.classes)), np.zeros(1)

    # Halfway between rank and value: neither a long tail nor a crowded middle takes over.
    weights = counts.sum(axis=1) + 1e-12
    ranks = _standardised(np.arange(len(counts), dtype=float), weights)
    z_scores = np.clip(_standardised(values, weights), -tuning.MAX_Z_SCORE, tuning.MAX_Z_SCORE)
    positions, by_entropy = (ranks + z_scores) / 2, budget.groups // tuning.ENTROPY_GROUP_DIVISOR
    cuts = _cuts(counts, budget.groups - by_entropy, by_entropy)
    side = NamedSide(feature.cut(tuple(edges[i - 1] for i in cuts)))
    groups = np.searchsorted(cuts, np.arange(len(counts)), side="right").tolist()
    lookup = replace(feature.cut(edges), null_level=True)
    assert lookup.bins
    levels: list[str | None] = [*lookup.bins.levels]
    names = side.names
    if found.nulls.any():
        counts, positions = np.vstack([counts, found.nulls]), np.append(positions, np.nan)
        levels, groups, names = [*levels, None], [*groups, len(names)], [*names, NULL]
    axis = Axis(counts, positions)
    return Coding(number, lookup, axis, tuple(levels), side, tuple(groups), tuple(names))


def _cuts(counts: Array, quantiles: int, by_entropy: int) -> list[int]:
    """The rows of `counts` at which a bin starts: at quantiles, and where entropy falls most."""
    if len(counts) <= quantiles + min(by_entropy, quantiles // tuning.SPARE_BIN_DIVISOR):
        return list(range(1, len(counts)))
    best = [
        cut for _, cut in sorted(supervised_cuts(counts, _least_gain), reverse=True)[:by_entropy]
    ]
    weights = counts.sum(axis=1) + 1e-12
    # A frequent value takes one bin, and the others share the rest.
    size = weights.sum() / quantiles
    for _ in range(tuning.FIXED_POINT_ITERATIONS):
        size = np.minimum(weights, size).sum() / quantiles
    weights = np.minimum(weights, size)
    bins = np.minimum(np.floor((np.cumsum(weights) - weights / 2) / size + 1e-9), quantiles - 1)
    return sorted({*best, *(np.flatnonzero(np.diff(bins)) + 1).tolist()})


def _least_gain(below: Array, above: Array) -> float:
    return tuning.MIN_CUT_GAIN + int(np.count_nonzero(below + above))


def _standardised(values: Array, weights: Array) -> Array:
    centred = values - float(np.average(values, weights=weights))
    return centred / max(float(np.sqrt(np.average(centred**2, weights=weights))), 1e-300)


def _between(below: float, above: float) -> float:
    """A short number near the middle of the gap."""
    low, high = float(below), float(above)
    middle, tolerance = low / 2 + high / 2, high / 8 - low / 8
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next((x for x in rounded if abs(x - middle) <= tolerance and low <= x < high), low)
