"""Whose rows these are: what a key's columns are for, and warnings."""

from collections.abc import Mapping
from dataclasses import replace

from sqlnb.errors import Doubt, is_among
from sqlnb.syntax import Column, Engine, Family, Source
from sqlnb.training.columns import EXCLUDED, ROW_INDEX, Draft, is_named_like_a_key
from sqlnb.training.request import Training
from sqlnb.training.survey import count_levels, find_ranges

# A key has at least so many values if its name says what it is, and so many if not.
_NAMED_KEYS, _UNNAMED_KEYS = 20, 100
_FEW_LEVELS = 500  # a column of the key with no more is a category
# Fewer rows for each value are chance repeats, as in free text. More make it a category.
_FEWEST_ROWS, _MOST_ROWS = 1.2, 200


def with_key_roles(training: Training, table: Source) -> Training:
    """Of a key such as a customer and a category, the column with most values is the row's owner,
    and another with few is a feature. `table` has all of the keys.
    """
    options, runner = training.options, training.runner
    if len(columns := table.pick(options.key)) < 2:
        return training
    _, found = runner.run(count_levels(table, columns, runner.engine))
    owner, *others = sorted(columns, key=lambda column: -found[column][1])
    decided = [*options.exclude, *options.named_as_features]
    features = [
        column.name
        for column in (others if options.features is None else ())
        if found[column][1] <= _FEW_LEVELS and not is_among(column.name, decided)
    ]
    return replace(training, owner=training.source.column(owner.name).name, key_features=features)


def suspects(draft: Draft) -> list[Column]:
    """The columns that may be a key which nobody named."""
    spec = draft.spec
    return [
        column
        for column in draft.source.columns
        if column.family in (Family.TEXT, Family.INTEGER)
        and column.name in draft.unnamed - {spec.target.name, spec.weight}
        and (is_named_like_a_key(column) or spec.left_out.get(column.name) == EXCLUDED)
        and spec.left_out.get(column.name) != ROW_INDEX
        and not spec.key
        and "horizon" not in (spec.options or {})
    ]


async def unnamed_key_notes(
    draft: Draft, engine: Engine, known: Mapping[Column, tuple[int, int]]
) -> list[str]:
    """`known` has the values and levels of the identifiers that have been counted already."""
    if draft.spec.key:
        return []
    source, others = draft.source, [column for column in suspects(draft) if column not in known]
    # Row numbers are told by their range, which costs far less than counting them.
    rows, spans = await find_ranges(source, [c for c in others if c.family is Family.INTEGER])
    others = [c for c in others if c not in spans or spans[c][1] - spans[c][0] + 1 != rows]
    _, found = await count_levels(source, others, engine)
    for column, (values, levels) in {**found, **known}.items():
        if await _repeats(source, column, values, levels):
            note = Doubt(
                f"Column {column.name!r} repeats like a key, with {values / levels:.3g} rows "
                "for each value. If those rows are of one person or thing, name it as the "
                "`key`; otherwise a holdout or a fold tests on rows like those it trained on."
            )
            return [note]
    return []


async def _repeats(source: Source, column: Column, values: int, levels: int) -> bool:
    is_named = is_named_like_a_key(column)
    if levels < (_NAMED_KEYS if is_named else _UNNAMED_KEYS):
        return False
    return _FEWEST_ROWS <= values / levels <= _MOST_ROWS and (
        is_named or await _is_numbering(source, column, levels)
    )


async def _is_numbering(source: Source, column: Column, levels: int) -> bool:
    """Whole numbers with wide gaps between them are amounts."""
    if column.family is Family.TEXT:
        return True
    least, greatest = (await find_ranges(source, [column]))[1][column]
    return greatest - least < 2 * levels
