"""What was known when: the related columns that may have been overwritten are left out.

None of this reads a label, so it is done once for a training and all of its folds.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from sqlnb.derived.tables import Path, RelatedTable, Role
from sqlnb.drivers import Workspace, all_at_once, at_once
from sqlnb.errors import Doubt, listing
from sqlnb.models import Spec, StoredModel
from sqlnb.training.columns import NOT_FIXED, THE_END, Draft
from sqlnb.training.related.key_sample import KeySample
from sqlnb.training.related.overwritten import TableColumn, Visits
from sqlnb.training.related.schema import RelatedSchema
from sqlnb.training.related.tables import describe_related
from sqlnb.training.request import Training

COPIED, LEAKS = "copied from today's values", "seems to know the future"
UNKNOWN = (NOT_FIXED, COPIED, LEAKS)
_EXPLANATIONS = {
    NOT_FIXED: "as a table with a row for each key, or for a few, holds today's values",
    COPIED: "as nearly every key has one value throughout, like a copy of today's",
    LEAKS: (
        "as the latest values look unlike any earlier ones, which is how a column looks that is "
        "filled in later"
    ),
}


async def survey_related(
    draft: Draft, training: Training, workspace: Workspace
) -> RelatedSchema | None:
    """The tables, if there are any, with only the columns that were known at each row's time."""
    if draft.related or not training.options.related:
        return draft.related
    schema = await describe_related(draft, training)
    samples = []
    for tree in schema.trees:
        overwritten = (x for x in tree.top.on if training.unusable.get(x) in (NOT_FIXED, THE_END))
        if column := next(overwritten, None):
            _drop_table(schema, tree.top, column)
        else:
            engine = training.runner.engine
            samples.append(
                (tree, KeySample(engine, workspace, draft, tree, schema, training.owner))
            )
    training.progress("Checking the related tables", 0, 1)
    untested: dict[str, bool] = {}
    found = await all_at_once(_unknown(sample, untested) for _, sample in samples)
    unknown = {column: why for each in found for column, why in each.items()}

    # What one use of a table shows holds for its other uses, which may have too few keys to tell.
    tables = {name: path.table for tree, _ in samples for name, path in tree.paths.items()}
    shown = {(tables[x].label, col): why for (x, col), why in unknown.items() if why != NOT_FIXED}
    for name, table in tables.items():
        for column in (x for x in schema.unvouched(table) if (table.label, x) in shown):
            unknown.setdefault((name, column), shown[table.label, column])
    schema.trees = []
    for tree, sample in samples:
        top = next(_without(tree.top, unknown, schema), None)
        schema.trees += [replace(tree, top=top)] if top else []
        schema.saved_rows |= sample.hand_over(top)
    for label in dict.fromkeys(x.label for x in tables.values() if untested.get(x.label)):
        note = f"The last day's test was not made of {label!r}, as too few keys have recent rows."
        schema.notes.append(Doubt(f"{note} A column that is filled in later would go unnoticed."))
    return schema


async def _unknown(sample: KeySample, untested: dict[str, bool]) -> dict[TableColumn, str]:
    """One tree's columns that were not known, and why. Notes by label if a test was not made."""
    await sample.refuse_shared_histories()
    if not sample.tree.time:
        return {}
    paths = sample.tree.paths.values()
    of_today = await all_at_once(_of_today(sample, path) for path in paths)
    unknown = {column: NOT_FIXED for columns in of_today for column in columns}
    by_owner = defaultdict(list)
    for path in paths:
        by_owner[_name(path.owner)].append(path)
    later = (_written_later(sample, each, unknown, untested) for each in by_owner.values())
    return unknown | {x: why for found in await all_at_once(later) for x, why in found.items()}


async def _of_today(sample: KeySample, path: Path) -> list[TableColumn]:
    """The columns of the entities, or of a look-up that is like them."""
    table, doubted = path.table, sample.schema.unvouched(path.table)
    is_of_today = table.name in sample.schema.overwritten or (
        doubted and table.role is Role.LOOKUP and not await sample.is_shared(path)
    )
    return [(table.name, column) for column in doubted if is_of_today]


async def _written_later(
    sample: KeySample,
    paths: Sequence[Path],
    known_already: Collection[TableColumn],
    untested: dict[str, bool],
) -> dict[TableColumn, str]:
    """Of a table and its look-ups: the copies, and those that fail the last day's test."""
    schema, tree, owner = sample.schema, sample.tree, paths[0].owner
    doubted = [(path.table.name, x) for path in paths for x in schema.unvouched(path.table)]
    if not (doubted := [each for each in doubted if each not in known_already]):
        return {}
    label, own = paths[0].table.label, [each for each in doubted if each[0] == _name(owner)]
    if (visits := Visits.of(sample, owner, doubted)) is None:
        untested.setdefault(label, True)
        return {}

    async def is_of_entities() -> bool:
        """Customers are no history for having a day on which they signed up."""
        if not (own and owner) or owner.above or owner.table.name in schema.own:
            return False
        return await visits.has_one_for_each_key() and await sample.has_nearly_all_keys(owner)

    leaks, copies, has_todays_values = await at_once(
        visits.fail_the_last_days_test(), visits.copied(own), is_of_entities()
    )
    sample.workspace.release(visits.table)
    untested[label] = leaks is None and untested.get(label, True)
    # A column that only joins may well be new each day. What it leads to is tested itself.
    unknown = {x: LEAKS for x in leaks or () if x[1] in schema.read(tree.paths[x[0]].table)}
    unknown |= dict.fromkeys(copies, COPIED)
    return unknown | dict.fromkeys(own if has_todays_values else (), NOT_FIXED)


def _name(owner: Path | None) -> str | None:
    return owner.table.name if owner else None


def _without(
    table: RelatedTable, unknown: Mapping[TableColumn, str], schema: RelatedSchema
) -> Iterator[RelatedTable]:
    """A table goes whole if one of those columns decides which of its rows count."""
    own = {column: why for (name, column), why in unknown.items() if name == table.name}
    schema.leave_out(table.name, own)
    schema.notes += _notes(table, own, schema)
    if deciding := [column for column in table.conditioned if column in own]:
        _drop_table(schema, table, deciding[0])
        return
    nested = list[RelatedTable]()
    for child in table.related:
        if deciding := [column for column in child.on if column in own]:
            _drop_table(schema, child, deciding[0])
        else:
            nested += _without(child, unknown, schema)
    waiting = [
        column.name
        for column in schema.columns[table.name]
        if column.family.is_temporal and column.name in schema.unvouched(table)
    ]
    yield replace(table, related=tuple(nested), waiting=tuple(waiting))


def _drop_table(schema: RelatedSchema, table: RelatedTable, column: str) -> None:
    for path in table.paths():
        names = (each.name for each in schema.columns[path.table.name])
        schema.leave_out(path.table.name, dict.fromkeys(names, NOT_FIXED))
    schema.notes.append(
        f"Left out all of {table.name!r}, as {column!r} decides which of its rows count, and that "
        "column is not `fixed`."
    )


def _notes(table: RelatedTable, unknown: Mapping[str, str], schema: RelatedSchema) -> Iterator[str]:
    for why in dict.fromkeys(unknown.values()):
        names = [name for name, reason in unknown.items() if reason == why]
        whose = "`fixed`" if table.name in schema.own else "that table's `fixed=`"
        note = (
            f"Left out {listing(names, len(names))} of {table.name!r}, {_EXPLANATIONS[why]}. If a "
            f"column was known at each row's time and has not changed, name it in {whose}."
        )
        if why == NOT_FIXED and (dated := schema.dates.get(table.name)):
            note += f" If each row is an event, give the table's `time`, such as {dated!r}."
        yield note


def lost_columns(old: StoredModel | None, new: Spec) -> Iterator[str]:
    """A note on those that the old model used, and that are now taken for overwritten."""
    if old is None:
        return
    values = (old.spec.derived[name] for name in old.spec.values if name in old.spec.derived)
    used = [*old.spec.inputs, *(f"{x.table}: {x.column}" for x in values if x.table and x.column)]
    if lost := [name for name in dict.fromkeys(used) if new.left_out.get(name) in UNKNOWN]:
        yield (
            f"The old model used {listing(lost, len(lost))}, and this one does not, as such a "
            "column may have been overwritten. To keep one that has not, name it in `fixed`."
        )
