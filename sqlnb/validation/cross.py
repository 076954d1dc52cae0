"""Cross-validation."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlnb.counting.pooling import pool
from sqlnb.drivers import Runner, Workspace
from sqlnb.errors import SqlnbError, check_amount, check_whole, counted
from sqlnb.evaluation.result import Evaluation
from sqlnb.limits import MAX_FOLDS
from sqlnb.models.methods import method_of
from sqlnb.training.fitting import fit_weights
from sqlnb.training.holdout import judge, require_training_rows
from sqlnb.training.partition import BY_GROUP, Partition, partition
from sqlnb.training.pipeline import Trial, prepare_folds, prepare_statistics
from sqlnb.training.progress import Progress
from sqlnb.training.reading import read_source
from sqlnb.training.request import Training
from sqlnb.training.requesting import describe_training
from sqlnb.training.split import Fold, Split
from sqlnb.validation.folds import check_folds, class_sizes, look_at_source, notes_of_all
from sqlnb.validation.result import CrossValidation, combine


def cross_validate(
    runner: Runner,
    source: Any,
    target: str | None,
    options: Mapping[str, Any],
    progress: Progress,
    *,
    folds: int,
    fold: str | None,
    seed: int,
    alpha: float | Sequence[float],
) -> CrossValidation:
    check_folds(folds, least=2)
    check_whole("seed", seed, 0)
    alphas = list(dict.fromkeys(alpha)) if isinstance(alpha, Iterable) else [alpha]
    for each in alphas or [None]:  # type: ignore[list-item]
        check_amount("`alpha`", each)
    training = describe_training(runner, source, target, {**options, "alpha": alphas[0]})
    rows, asked = training.source, training.options
    if fold is not None and (asked.key or asked.time):
        raise SqlnbError("Give only one of `fold`, or `key` and `time`, to decide the folds.")
    by_column = None if fold is None else rows.column(fold)
    if by_column:
        asked = replace(asked, exclude=[*asked.exclude, by_column.name])
    training = replace(training, options=asked, progress=progress)

    results: dict[float, list[Evaluation]] = {each: [] for each in alphas}
    notes: list[Sequence[str]] = []
    with runner.workspace(training.table) as workspace:
        draft = read_source(training, workspace, [by_column] if by_column else [])
        draft, split, of_source = look_at_source(draft, training, workspace)
        progress("Dealing the folds", 0, 1)
        dealt = partition(runner, workspace, draft, split, by_column or int(folds), seed)
        rounds = _folds(runner, dealt, split, None if by_column else folds)
        for done, (trial, found, held) in enumerate(_trials(training, workspace, dealt, rounds)):
            progress(f"Fold {done + 1} of {len(rounds)}", done, len(rounds))
            for each in alphas:
                smoothed = replace(found.draft, spec=replace(found.spec, alpha=float(each)))
                fitted = fit_weights(replace(found, draft=smoothed), trial, workspace)
                results[each].append(judge(fitted.unsaved, held, training, workspace))
            notes.append(fitted.notes)
    return combine(results, notes_of_all(of_source, notes))


def _folds(runner: Runner, dealt: Partition, split: Split, wanted: int | None) -> list[Fold]:
    """So many, or for None one for each group that a column gives."""
    classes = runner.run(class_sizes(dealt, split))
    count = wanted or dealt.group_count(runner)
    if not 2 <= count <= MAX_FOLDS:
        raise SqlnbError(f"The `fold` column must have from 2 to {MAX_FOLDS} different values.")
    label, fewest = min(classes.items(), key=lambda item: (item[1], item[0]))
    if wanted and not (split.time or split.key) and fewest < count:
        raise SqlnbError(
            f"Class {label!r} has only {counted(fewest, 'row')}, too few for {count} `folds`; use "
            "fewer, or leave that class out."
        )
    folds = runner.run(split.folds(runner.engine, dealt.rows, count))
    sizes = runner.run(dealt.sizes(folds)) if folds else []
    if (found := sum(bool(each.tested) for each in sizes)) < count:
        column = split.time or next(iter(split.key), split.label)
        raise SqlnbError(
            f"Column {column.name!r} has too few different values for {count} `folds`; only "
            f"{found} would have rows to test, so ask for fewer."
        )
    for number, each in enumerate(sizes, 1):
        require_training_rows(each, split, f"Fold {number}", "use fewer `folds`")
    return folds


def _trials(
    training: Training, workspace: Workspace, dealt: Partition, folds: Sequence[Fold]
) -> Iterator[Trial]:
    """Where nothing is learned from labels but counts, one scan serves every fold."""
    draft = training.draft()
    learns_more = draft.derives or None in draft.to_cut.values()
    if learns_more or draft.spec.time or not method_of(draft.spec).pools:
        yield from prepare_folds(training, dealt, folds, workspace)
        return
    found = prepare_statistics(trial := dealt.trial(training, None), workspace, BY_GROUP)
    assert found.by_stratum is not None
    for fold in folds:
        others = [group for group in range(len(folds)) if group != fold.group]
        pooled = pool(BY_GROUP.only(found.by_stratum, others))
        yield Trial(trial, replace(found, statistics=workspace.save(pooled)), dealt.test_rows(fold))
