"""Which of the source's own columns are features."""

from dataclasses import replace

from sqlnb.errors import SqlnbError, listing
from sqlnb.limits import MAX_CLASSES
from sqlnb.models.methods import method_of
from sqlnb.syntax import Column
from sqlnb.training import keys
from sqlnb.training.columns import Draft
from sqlnb.training.request import Training
from sqlnb.training.survey import SAMPLE_ROWS, survey


async def select_columns(draft: Draft, training: Training) -> Draft:
    """Without identifiers, and with a note of any column that looks like a key or a code."""
    spec, seen = draft.spec, await survey(draft, training.runner.engine)
    classes = seen.levels[spec.target.name]
    refuse_many_classes(spec.target, classes)
    if not spec.weight:  # which may take a class away
        draft.constraints.check_classes(spec.target.name, classes)
    if seen.codes and method_of(spec).fits_curves:
        draft = draft.noting(
            f"The whole numbers in {listing(seen.codes)} look like codes, but were treated as "
            "amounts. Name a column in `categorical` if it is a code, or `gaussian` if not."
        )
    if not training.is_trial:
        draft = draft.noting(
            *await keys.unnamed_key_notes(draft, training.runner.engine, seen.counted)
        )
    levels = seen.levels if seen.sample_rows >= SAMPLE_ROWS else None
    return replace(draft.without(seen.identifiers), sampled_levels=levels)


def refuse_many_classes(target: Column, classes: int) -> None:
    if classes > MAX_CLASSES:
        raise SqlnbError(
            f"Target {target.name!r} has over {MAX_CLASSES:,} different values, so it is "
            "continuous or an identifier; group it into classes, or choose another column."
        )
