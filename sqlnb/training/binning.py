"""The edges of the bins that are counted. The boosted method cuts its other numbers as it fits."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from sqlnb.errors import counted
from sqlnb.models.methods import method_of
from sqlnb.training.columns import Draft
from sqlnb.training.request import Training
from sqlnb.training.round_edges import round_edges

# Up to this many distinct values, every boundary between two of them is a candidate cut.
RESOLUTION = 128


def find_bins(draft: Draft, training: Training) -> Draft:
    """So many quantile bins as were asked for, or supervised cuts. `max_bins` makes them round."""
    features = [feature for feature in draft.spec.features if feature.name in draft.to_cut]
    if not features:
        return draft
    # Imported here, as it brings NumPy, which is slow to load.
    from sqlnb.training.histograms import (
        Buckets,
        description_cost,
        find_histograms,
        medians,
        supervised_cuts,
    )

    training.progress("Finding bins", 0, 1)
    rows, max_bins, cut = draft.rows(training.runner.engine), draft.constraints.max_bins, []
    usual: dict[str, float] = {}
    for quantiles in dict.fromkeys(draft.to_cut[feature.name] for feature in features):
        alike = [feature for feature in features if draft.to_cut[feature.name] == quantiles]
        values = [feature.read(rows.reader) for feature in alike]
        # With nothing to round, the buckets are the quantile bins themselves.
        direct = quantiles if quantiles and not max_bins else 0
        buckets = Buckets.exact(direct, 0) if direct else Buckets.exact(RESOLUTION, RESOLUTION)
        numbers = {f: {"x": value.finite()} for f, value in enumerate(values)}
        histograms = training.runner.run(find_histograms(rows, numbers, buckets))
        usual |= medians((alike[f], found) for f, found in histograms.items())
        for f, found in histograms.items():
            weights = found.weights.tolist()
            if direct:
                starts = list(range(1, len(weights)))
            elif quantiles:
                starts = _quantile_cuts(weights, quantiles)
            else:
                most = max_bins - 1 if max_bins else None
                starts = sorted(i for _, i in supervised_cuts(found.counts, description_cost, most))
            low, high = found.low.tolist(), found.high.tolist()
            edges = tuple(_between(high[i - 1], low[i]) for i in starts)
            if max_bins:
                edges = round_edges(starts, low, high, weights, values[f].column.family)
            reason = counted(len(edges) + 1, "quantile bin" if quantiles else "supervised bin")
            cut.append(replace(alike[f].cut(edges), reason=reason))
    # A model that `nb_train` could count is the very table that it would write, with no medians.
    is_plain = method_of(draft.spec).pools and not (draft.spec.derivations or max_bins)
    return replace(
        draft, spec=replace(draft.spec.replacing(cut), medians={} if is_plain else usual)
    )


def _quantile_cuts(weights: Sequence[float], bins: int) -> list[int]:
    middles = [below - w / 2 for below, w in zip(accumulate(weights), weights, strict=True)]
    starts = {bisect_left(middles, sum(weights) * (i / bins - 1e-9)) for i in range(1, bins)}
    return sorted(starts - {0, len(weights)})


def _between(below: float, above: float) -> float:
    """The midpoint, without the digits that only rounding put there."""
    middle = below / 2 + above / 2
    return next((x for x in (float(f"{middle:.14g}"), middle) if below <= x < above), below)
