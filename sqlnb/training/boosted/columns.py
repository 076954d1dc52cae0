"""From the source's columns to their codes, and to the sample that the weights are fitted to."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sqlnb.counting.rows import TrainingRows
from sqlnb.drivers import Runner, Workspace, at_once
from sqlnb.features import Bag, Lookup
from sqlnb.syntax import Sql, Stages
from sqlnb.training.arrays import Array, rounded_sums
from sqlnb.training.boosted import repeats, tuning
from sqlnb.training.boosted.bins import binned, coincidence, histograms_of
from sqlnb.training.boosted.coded_rows import coded_rows
from sqlnb.training.boosted.coding import Coding
from sqlnb.training.boosted.levels import Levels, code_levels, count_levels
from sqlnb.training.boosted.sample import KEY, TIME, Design, Sample, draw
from sqlnb.training.boosted.tuning import Budget
from sqlnb.training.histograms import Histogram, medians
from sqlnb.training.progress import Progress
from sqlnb.training.statistics import Counted


@dataclass(frozen=True)
class Prepared:
    codings: list[Coding]  # of the strongest columns that vary or, if none does, of any one
    varied: int  # how many columns vary
    levels: Levels
    sample: Sample
    classes: Array  # each one's weight in the sample
    budget: Budget
    histograms: dict[int, Histogram]  # by the feature's number
    medians: dict[str, float]


def prepare(runner: Runner, workspace: Workspace, found: Counted, progress: Progress) -> Prepared:
    spec, rows = found.spec, replace(found.rows, classes=list(found.classes))
    totals = rounded_sums(list(found.classes.values()))
    budget = Budget(len(spec.features), len(totals), found.totals.labelled_rows)

    progress("Finding bins and levels", 0, 2)
    listed = {
        f: feature
        for f, feature in enumerate(spec.features)
        if isinstance(feature, Bag) or (isinstance(feature, Lookup) and not feature.bins)
    }
    numbers = {f: feature for f, feature in enumerate(spec.features) if f not in listed}
    unit = repeats.weight_of_a_row(runner, rows)
    levels = count_levels(runner, workspace, rows, found.statistics, listed, budget, unit)

    async def look_at_rows() -> tuple[dict[int, Histogram], float]:
        seen, shares = await histograms_of(rows, numbers, budget.buckets), totals / totals.sum()
        compared = [
            *((coincidence(seen[f]), x.read(rows.reader).finite()) for f, x in numbers.items()),
            *((levels.tallies[f].coincidence, _compared(x, rows)) for f, x in listed.items()),
        ]
        return seen, await repeats.copies_of_a_row(rows, compared, shares, unit)

    split = found.split
    validating = split.for_fitting(runner.engine, found.draft.source, 1 / tuning.VALIDATION_STRIDE)
    (histograms, copies), fold = runner.run(at_once(look_at_rows(), validating))
    copies = max(copies, split.overlap)
    every = [
        *code_levels(listed, levels, budget, unit * copies, runner.engine.max_joins),
        *(binned(f, x, histograms[f].in_rows(unit * copies), budget) for f, x in numbers.items()),
    ]
    varied = [coding for coding in every if np.count_nonzero(coding.axis.shares) > 1]
    codings = strongest(varied or every[:1], budget.columns, found.draft.constraints.paired)

    progress("Coding the rows", 1, 2)
    budget = replace(budget, words_per_row=sum(c.cells_per_row for c in codings if c.is_text))
    roles: dict[str, Sql] = {}
    if split.key:
        roles[KEY] = split.keys(runner.engine)
    if split.time:
        roles[TIME] = split.times(runner.engine)
    design = Design(
        found.totals.labelled_rows, float(totals.sum()), unit, copies, list(roles), fold
    )
    stages = Stages(runner.engine)
    coded = coded_rows(stages, rows, codings, levels, roles, design.rows)
    sample = draw(runner, workspace, stages, coded, codings, levels, design, budget)
    sampled = totals * sample.rates
    if roles:
        shares = sampled / sampled.sum()
        # Where labels persist, all of a key's rows are alike, and not only those of one time.
        clusters = [KEY] if split.persistence else list(roles)
        codings = repeats.with_design_effects(runner, sample, codings, clusters, shares)
    usual = medians((feature, histograms[f]) for f, feature in numbers.items())
    return Prepared(codings, len(varied), levels, sample, sampled, budget, histograms, usual)


def strongest(codings: Sequence[Coding], most: int, named: Collection[str] = ()) -> list[Coding]:
    """So many, and those that are `named`."""
    ranked = sorted(codings, key=lambda coding: (-round(coding.information_gain, 6), coding.number))
    kept = (c for place, c in enumerate(ranked) if place < most or c.feature.name in named)
    return sorted(kept, key=lambda coding: coding.number)


def _compared(feature: Lookup | Bag, rows: TrainingRows) -> Sql:
    if isinstance(feature, Lookup):
        return feature.group(rows.reader).sql
    return feature.value(rows.reader)
