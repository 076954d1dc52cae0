"""The GROUP BY queries of naive Bayes, and the few totals that Python reads from them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple

from sqlnb.counting import totals
from sqlnb.counting.pooling import pool
from sqlnb.counting.rows import Stratum, TrainingRows
from sqlnb.counting.statistics import statistics, together
from sqlnb.drivers import Workspace, at_once, fetch, only_if
from sqlnb.limits import MAX_CLASSES
from sqlnb.models import Spec
from sqlnb.models.labels import in_order
from sqlnb.models.methods import method_of
from sqlnb.syntax import Sql
from sqlnb.syntax.trees import limited
from sqlnb.training.columns import Draft
from sqlnb.training.plan import Plan
from sqlnb.training.selection import refuse_many_classes
from sqlnb.training.split import Split


class ClassMoments(NamedTuple):
    label: str
    n: float
    mean: float
    m2: float


class LevelTotals(NamedTuple):
    distinct: float
    values: float
    levels: float  # this and the next two are over labelled rows
    n: float
    majority: float
    distinct_if_folded: float
    longest_whole: float


@dataclass(frozen=True)
class Summary:
    classes: Mapping[str, float]  # each one's weight, in order
    labelled_rows: int
    unlabelled_rows: int
    moments: Mapping[str, Sequence[ClassMoments]]
    levels: Mapping[str, LevelTotals]

    def contents(self, spec: Spec) -> dict[str, bool]:
        """Whether each feature will have rows in the model table."""
        filled = {*self.moments, *(name for name, found in self.levels.items() if found.levels)}
        return {feature.name: feature.name in filled for feature in spec.features}


@dataclass(frozen=True)
class Counted:
    draft: Draft
    split: Split
    rows: TrainingRows
    statistics: Sql
    by_stratum: Sql | None  # the same, not yet added up over the strata, if there are any
    totals: Summary

    @property
    def spec(self) -> Spec:
        return self.draft.spec

    @property
    def classes(self) -> Mapping[str, float]:
        return self.totals.classes


async def count_statistics(
    plan: Plan, draft: Draft, workspace: Workspace, stratum: Stratum | None
) -> Counted:
    training, split = plan.training, plan.split
    # A fit needs only their summary. Counted weights read them many times.
    size = inf if method_of(draft.spec).pools else sum(plan.class_rows.values()) or inf
    values = size * len(draft.spec.features)
    runner, saved = training.runner, []
    rows = draft.rows(runner.engine)
    queries = statistics(draft.spec, replace(rows, stratum=stratum), draft.expected_levels)
    for done, query in enumerate(queries):
        training.progress("Counting", done, len(queries))
        saved.append(workspace.save_if_large(query, values))
    counts, by_stratum = runner.engine.gathered(query=together(saved)), None
    if stratum:
        counts, by_stratum = workspace.save(pool(counts)), counts
    return Counted(draft, split, rows, counts, by_stratum, await summarise(draft.spec, counts))


async def summarise(spec: Spec, counts: Sql) -> Summary:
    classes, of_curves, of_levels = await at_once(
        fetch(totals.classes(counts, MAX_CLASSES + 2)),
        only_if(
            spec.curves, fetch(limited(totals.moments(counts), len(spec.curves) * MAX_CLASSES))
        ),
        only_if(spec.lookups or spec.bags, fetch(totals.levels(counts))),
    )
    weights = {label: n for label, _, n in classes if label is not None}
    refuse_many_classes(spec.target, len(weights))
    moments = defaultdict(list)
    for feature, label, n, mean, m2 in of_curves or ():
        moments[feature].append(ClassMoments(label, n, mean or 0, m2 or 0))
    levels = {feature: LevelTotals(*map(float, numbers)) for feature, *numbers in of_levels or ()}
    return Summary(
        classes={label: weights[label] for label in in_order(list(weights), spec.target.family)},
        labelled_rows=sum(rows for label, rows, _ in classes if label is not None),
        unlabelled_rows=sum(rows for label, rows, _ in classes if label is None),
        moments=moments,
        levels=levels,
    )
