"""Of all the values that the related tables could give, the few that a model keeps."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from sqlnb.derived import Derived, RelatedTree
from sqlnb.drivers import Workspace, all_at_once
from sqlnb.limits import MAX_RELATED_VALUES
from sqlnb.models.methods import method_of
from sqlnb.training.columns import ADDS_NOTHING, EXCLUDED
from sqlnb.training.plan import Plan
from sqlnb.training.related.candidates import Candidates, list_candidates
from sqlnb.training.related.sampling import LabelledSample, draw_sample, with_related_rows
from sqlnb.training.related.schema import RelatedSchema
from sqlnb.training.related.screening import screen_values


def choose_related_values(plans: Sequence[Plan], workspace: Workspace) -> list[Plan]:
    """The steps of listing and choosing, in order. Each plan gains its trees, with the chosen
    values and some plain ones to look at. The plans are of one source, and share its statements.

    A boosted fit may still drop a chosen value, once it has seen all the rows.
    """
    training, schema = plans[0].training, plans[0].draft.related
    # With fewer than two classes, the review will say what is wrong with the labels.
    sound = [i for i, plan in enumerate(plans) if len(plan.class_rows) > 1]
    if not (schema and sound):
        return list(plans)
    training.progress("Looking at the related tables", 0, 1)
    samples = with_related_rows(
        workspace, schema, [draw_sample(workspace, plans[i]) for i in sound]
    )
    steps = (_choose(plans[i], x, schema, workspace) for i, x in zip(sound, samples, strict=True))
    chosen = dict(zip(sound, training.runner.run(all_at_once(steps)), strict=True))
    return [chosen.get(i, plan) for i, plan in enumerate(plans)]


async def _choose(
    plan: Plan, sample: LabelledSample, schema: RelatedSchema, workspace: Workspace
) -> Plan:
    draft, dates = plan.draft, plan.derivations
    found = await list_candidates(workspace, schema, sample)
    required = [name for name in draft.constraints.columns if name in found.values]
    excluded = schema.excluded_among(found.values, plan.training.options)
    skipped = {*excluded, *found.unpromising.difference(required)}
    tried = [value for name, value in found.values.items() if name not in skipped]

    helping = await screen_values(plan, workspace, sample, [*dates, *found.trees], tried)
    if method_of(draft.spec).fits_log_loss:
        helping += [value.name for value in tried if _is_basic(value, found.trees)]
    chosen = _filled(required, helping)
    if not chosen and not (draft.spec.features or dates):
        chosen = [value.name for value in tried[:1]]  # a model needs a feature

    shown = _filled(chosen, _plainest_first(tried))
    trees = [replace(tree, values=tuple(tree.among(shown))) for tree in found.trees]
    draft = draft.without(_left_out(found, excluded, chosen)).noting(*found.notes)
    return replace(plan, draft=draft, derivations=[*dates, *trees])


def _filled(first: Sequence[str], more: Sequence[str]) -> list[str]:
    """All of the `first`, and `more` while a model has room."""
    return list(dict.fromkeys([*first, *more]))[: max(MAX_RELATED_VALUES, len(first))]


def _is_basic(value: Derived, trees: Sequence[RelatedTree]) -> bool:
    """Frequency, recency and tenure help so often that the fit judges them, on all the rows."""
    is_of_top = any(value.table == tree.top.name for tree in trees)
    return is_of_top and value.column is None and not (value.window or value.is_of_last_parent)


def _plainest_first(values: Sequence[Derived]) -> list[str]:
    """The tables take turns."""
    by_table = defaultdict(list)
    for value in values:
        by_table[value.table].append(value.name)
    return [name for turn in zip_longest(*by_table.values()) for name in turn if name]


def _left_out(found: Candidates, excluded: Sequence[str], chosen: Sequence[str]) -> dict[str, str]:
    reasons = found.left_out | dict.fromkeys(found.values, ADDS_NOTHING)
    reasons |= dict.fromkeys(excluded, EXCLUDED)
    return {name: why for name, why in reasons.items() if name not in chosen}
