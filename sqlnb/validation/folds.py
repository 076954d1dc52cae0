"""What cross-validation and a backtest both ask of their folds."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sqlnb.drivers import Workspace, at_once
from sqlnb.errors import SqlnbError, check_whole, listing, split_doubts
from sqlnb.limits import MAX_FOLDS
from sqlnb.training.columns import Draft
from sqlnb.training.holdout import split_notes
from sqlnb.training.keys import unnamed_key_notes
from sqlnb.training.partition import Partition
from sqlnb.training.related.known import survey_related
from sqlnb.training.request import Training
from sqlnb.training.selection import refuse_many_classes
from sqlnb.training.split import Fold, Split, choose_split

# Quoted text is a user's name, and is passed over.
_QUOTE_OR_FIGURE = re.compile(r"""((?<!\w)'[^']*'|"[^"]*")|\d[\d,.]*(?: \w+)?""")


def check_folds(folds: int, least: int) -> None:
    check_whole("folds", folds, least)
    if folds > MAX_FOLDS:
        raise SqlnbError(f"`folds` may be at most {MAX_FOLDS}.")


async def class_sizes(dealt: Partition, split: Split) -> dict[str, int]:
    """The rows of each class in all folds, if there are classes to tell apart."""
    [everything] = await dealt.sizes([Fold(group=-1)])
    classes, label = everything.trained, split.label.name
    refuse_many_classes(split.label, len(classes))
    if not classes:
        raise SqlnbError(f"{dealt.rows.title} has no rows with a value in {label!r}.")
    if len(classes) == 1:
        raise SqlnbError(
            f"Target {label!r} has only one class, {listing(classes)}; train on rows of two "
            "classes or more."
        )
    return classes


def notes_of_all(of_source: Sequence[str], by_fold: Sequence[Sequence[str]]) -> list[str]:
    """Each note once, doubts first. Of those that differ only in their figures, the source's own
    stands for all, or else that of the last fold.
    """
    latest: dict[str, list[str]] = {}
    folds: Counter[str] = Counter()
    for notes in by_fold:
        latest |= (own := _by_wording(notes))
        folds.update(own.keys())
    found, general = list(of_source), _by_wording(of_source)
    for wording in (wording for wording in latest if wording not in general):
        start = "In some folds: " * (folds[wording] < len(by_fold))
        found += [type(note)(start + note) for note in latest[wording]]
    doubts, others = split_doubts(found)
    return list(dict.fromkeys([*doubts, *others]))


def _by_wording(notes: Sequence[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for note in notes:
        found[_QUOTE_OR_FIGURE.sub(lambda match: match[1] or "", note)].append(note)
    return found


def look_at_source(
    draft: Draft, training: Training, workspace: Workspace
) -> tuple[Draft, Split, list[str]]:
    """What all folds share: the related tables, how rows may be split, and notes on the source."""
    looking = at_once(
        survey_related(draft, training, workspace),
        choose_split(draft, training),
        unnamed_key_notes(draft, training.runner.engine, {}),
    )
    related, split, of_keys = training.runner.run(looking)
    notes = [*training.notes, *split.undated_notes, *of_keys, *split_notes(split)]
    return replace(draft, related=related), split, notes
