"""The steps of training, in order. Each is in the file that it is imported from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlnb.counting.rows import Stratum
from sqlnb.drivers import Workspace, all_at_once, at_once
from sqlnb.evaluation.result import Evaluation
from sqlnb.syntax import Source
from sqlnb.syntax.trees import in_batches
from sqlnb.training.binning import find_bins
from sqlnb.training.deriving import choose_values, derive_values, measure_values, with_features
from sqlnb.training.fitting import Fitted, fit_weights
from sqlnb.training.holdout import Holdout, evaluate_on_holdout, unseen_figures
from sqlnb.training.partition import Partition
from sqlnb.training.plan import Plan, count_class_rows
from sqlnb.training.progress import within
from sqlnb.training.reading import read_source
from sqlnb.training.recording import training_record
from sqlnb.training.related.known import lost_columns, survey_related
from sqlnb.training.request import Training
from sqlnb.training.review import review_statistics
from sqlnb.training.selection import select_columns
from sqlnb.training.split import Fold, choose_split
from sqlnb.training.statistics import Counted, count_statistics
from sqlnb.training.storing import store_model

_FOLDS_AT_ONCE = 3  # the values of more would make their copy of the source too wide


def train(
    training: Training, holdout: Holdout, batch: str | None
) -> tuple[list[str], Evaluation | None]:
    """Store the model if it passes. Returns its notes, and how it did on the holdout."""
    with training.runner.workspace(training.table) as workspace:
        is_judged = training.is_judged and holdout.rows is None
        model = build_model(replace(training, is_judged=is_judged), workspace)
        evaluation = evaluate_on_holdout(model, holdout, training, workspace, build_model)
        unseen = unseen_figures(model, evaluation, training, workspace, build_model)
        record = training_record(model.counted, unseen)
        notes = [
            *training.notes,
            *model.notes,
            *lost_columns(training.previous, model.unsaved.spec),
        ]
        store_model(model, training, batch, notes, record)
    return notes, evaluation and replace(evaluation, curves={})


def build_model(training: Training, workspace: Workspace) -> Fitted:
    """All that learns from labels. A holdout or a fold does all of it again, on its own rows."""
    counted = prepare_statistics(training, workspace)
    return fit_weights(counted, training, workspace)


def prepare_statistics(
    training: Training, workspace: Workspace, stratum: Stratum | None = None
) -> Counted:
    [plan] = _plan_models([training], workspace)
    kept = [column.name for column in plan.draft.columns]
    source = derive_values([plan], plan.draft.source, kept, workspace)
    return _count(plan, source, workspace, stratum)


class Trial(NamedTuple):
    """One fold's model, before it is fitted."""

    training: Training
    counted: Counted
    test_rows: Source


def prepare_folds(
    training: Training, rows: Partition, folds: Sequence[Fold], workspace: Workspace
) -> Iterator[Trial]:
    """As `prepare_statistics`. Each fold chooses its own values, but a few share one copy that has
    them all. A fold's work tables last until the next is asked for.
    """
    for numbers in in_batches(range(len(folds)), _FOLDS_AT_ONCE):
        steps = [within(training.progress, "Fold", number, len(folds)) for number in numbers]
        trials = [rows.trial(replace(training, progress=steps[0]), folds[i]) for i in numbers]
        with workspace.scope():
            plans = _plan_models(trials, workspace)
            copy = replace(rows, rows=derive_values(plans, rows.rows, rows.names, workspace))
            for number, step, plan in zip(numbers, steps, plans, strict=True):
                fold, trial = folds[number], replace(plan.training, progress=step)
                with workspace.scope():
                    own = copy.training_rows(fold)
                    counted = _count(replace(plan, training=trial), own, workspace, None)
                    yield Trial(trial, counted, copy.test_rows(fold))


def _plan_models(trainings: Sequence[Training], workspace: Workspace) -> list[Plan]:
    plans = trainings[0].runner.run(all_at_once(_look(each, workspace) for each in trainings))
    with workspace.scope():
        return choose_values(plans, workspace)


async def _look(training: Training, workspace: Workspace) -> Plan:
    draft = read_source(training, workspace)
    related, draft, split, class_rows = await at_once(
        survey_related(draft, training, workspace),
        select_columns(draft, training),
        choose_split(draft, training),
        count_class_rows(draft, training),
    )
    notes = [] if training.is_trial else split.undated_notes
    return Plan(training, replace(draft, related=related).noting(*notes), split, class_rows)


def _count(plan: Plan, source: Source, workspace: Workspace, stratum: Stratum | None) -> Counted:
    training = plan.training
    draft = find_bins(with_features(plan, source), training)
    counting = count_statistics(plan, draft, workspace, stratum)
    counted, draft = training.runner.run(at_once(counting, measure_values(plan, draft)))
    return review_statistics(replace(counted, draft=draft), training)
