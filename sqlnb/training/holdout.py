"""A new model judged on rows that it has not seen, before it is stored."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, TypeAlias

from sqlglot import exp

from sqlnb.counting.estimate import Unsaved
from sqlnb.drivers import Workspace
from sqlnb.errors import DatabaseError, GateError, SqlnbError, counted, listing
from sqlnb.evaluation.gates import QualityGates
from sqlnb.evaluation.result import Evaluation
from sqlnb.evaluation.workflow import EvaluationOptions, evaluate_model
from sqlnb.models import StoredModel
from sqlnb.models.labels import class_to_list, label_value
from sqlnb.models.record import Figures
from sqlnb.sources import Expected, resolve
from sqlnb.storage import store
from sqlnb.syntax import Source
from sqlnb.training.fitting import Fitted
from sqlnb.training.overlap import first_time, seen_rows
from sqlnb.training.partition import FoldSizes, partition
from sqlnb.training.recording import figures_of
from sqlnb.training.request import Training
from sqlnb.training.split import Fold, Split

# Losses this close differ by rounding alone.
_SAME_LOSS = 1e-9
# A gate needs so many rows, and so many of the two largest classes and any with this share.
_GATE_ROWS, _GATE_CLASS_ROWS, _LARGE_CLASS = 20, 3, 0.05
_OWN_SHARE = 0.2  # of the rows, for figures that nobody gave a holdout for

BuildModel: TypeAlias = Callable[[Training, Workspace], Fitted]


@dataclass(frozen=True)
class Holdout:
    """What a new model must show before it is stored."""

    rows: Any = None  # a share of the training rows, or a source
    gates: QualityGates = field(default_factory=QualityGates)
    if_better: bool = False
    is_latest: bool = False  # whether the rows are the training source's own latest

    def __post_init__(self) -> None:
        is_share = isinstance(self.rows, Real)
        if is_share and not 0 < float(self.rows) < 1:
            raise SqlnbError(
                f"`holdout` must be a share between 0 and 1, or a source, not {self.rows!r}."
            )
        for name in self.gates.given if self.rows is None else ():
            raise SqlnbError(f"`{name}` needs a `holdout` to measure it on, such as 0.2.")
        if self.if_better and (is_share or self.rows is None):
            raise SqlnbError(
                "`if_better` needs a source as `holdout`, of rows that neither model has seen; "
                "the old model may have learned from a share of these."
            )

    @property
    def is_gate(self) -> bool:
        return bool(self.gates.given) or self.if_better


def request_holdout(training: Training, rows: Any, gates: QualityGates, if_better: bool) -> Holdout:
    """A source may have its own rows for `if_better`: those that are new to the old model."""
    if not (if_better and rows is None and training.unseen_by):
        return Holdout(rows, gates, if_better)
    if (rival := _rival(training)) is None:
        return Holdout(None, gates)
    return Holdout(training.unseen_by(rival), gates, if_better, is_latest=True)


def evaluate_on_holdout(
    model: Fitted, holdout: Holdout, training: Training, workspace: Workspace, build: BuildModel
) -> Evaluation | None:
    """Raises `GateError` if it falls short. `build` trains a model like it on fewer rows."""
    if holdout.rows is None:
        return None
    training.progress("Judging on the holdout", 0, 1)
    if isinstance(holdout.rows, Real):
        found = _on_share(model, float(holdout.rows), training, workspace, build)
    else:
        found = _on_source(model, holdout, training, workspace, build)
    if holdout.is_gate:
        _require_enough_rows(found, model)
    problems = list(holdout.gates.problems(found, " on the holdout"))
    loss = found.probabilistic.get("log_loss") or 0.0
    to_beat = _old_loss(training, holdout.rows) if holdout.if_better else None
    if to_beat is not None and loss > to_beat - _SAME_LOSS:
        problems.append(
            f"log loss on the holdout is {loss:.4f}, and no better than the old one's {to_beat:.4f}"
        )
    if problems:
        raise GateError(f"The new model's {'; its '.join(problems)}, so it was not stored.")
    return found


def unseen_figures(
    model: Fitted,
    found: Evaluation | None,
    training: Training,
    workspace: Workspace,
    build: BuildModel,
) -> Figures | None:
    """Those `found` on the holdout, or the fit's own, or else those of a holdout made for this."""
    if found is None and training.is_judged and not model.unseen:
        # Too few times to hold any out are no reason to refuse a model.
        try:
            found = _on_share(model, _OWN_SHARE, training, workspace, build)
        except DatabaseError:
            raise
        except SqlnbError:
            return None
    if found is None:
        return model.unseen
    spec, size = model.unsaved.spec, counted(round(sum(found.class_sizes)), "row")
    listed = label_value(class_to_list(model.counted.classes, spec.positive), spec.target)
    return figures_of(found, listed, " ".join([f"A holdout of {size}.", *found.remarks]))


def judge(
    model: Unsaved, rows: Source, training: Training, workspace: Workspace, curves: bool = False
) -> Evaluation:
    table = workspace.save(model.rows())
    found = _evaluate(
        store.read_from(training.runner, training.table, table), rows, training, curves
    )
    workspace.release(table)
    return found


def split_notes(split: Split) -> list[str]:
    if not split.key or split.time is None or not split.tests_other_keys:
        return []
    return [
        f"A {listing(column.name for column in split.key)} tends to keep its label from one row "
        "to the next, as it would if labels overlap. So the test rows are both later and of other "
        "keys than the training rows; `horizon` would use more of them."
    ]


def require_training_rows(sizes: FoldSizes, split: Split, what: str, way_out: str) -> None:
    if len(sizes.trained) > 1:
        return
    found = "one class" if sizes.trained else "no rows"
    if split.horizon and split.horizon.longest:
        found += f", as a label must be finished, {split.horizon} after its time, before the test"
    raise SqlnbError(f"{what} would be trained on {found}; {way_out}.")


def _on_share(
    model: Fitted, share: float, training: Training, workspace: Workspace, build: BuildModel
) -> Evaluation:
    runner, split, draft = training.runner, model.counted.split, model.counted.draft
    fold = runner.run(split.holdout(runner.engine, draft.source, share)) or Fold(group=1)
    rows = partition(runner, workspace, draft, split, share)
    [sizes] = runner.run(rows.sizes([fold]))
    if not sizes.tested and (column := split.time or next(iter(split.key), None)):
        raise SqlnbError(
            f"Column {column.name!r} has too few different values for a `holdout` of {share:g}; "
            "give a source to hold out."
        )
    require_training_rows(sizes, split, "The `holdout`'s model", "hold out less, or give more rows")
    trial = build(rows.trial(training, fold), workspace)
    held = replace(rows.test_rows(fold), title="The holdout")
    found = judge(trial.unsaved, held, training, workspace, curves=True)
    return replace(found, remarks=[*found.remarks, *split_notes(split)])


def _on_source(
    model: Fitted, holdout: Holdout, training: Training, workspace: Workspace, build: BuildModel
) -> Evaluation:
    runner, split, draft = training.runner, model.counted.split, model.counted.draft
    unsaved, remarks = model.unsaved, []
    expected = Expected.by(unsaved.spec, exp.Subquery(this=unsaved.rows()), runner)
    held = resolve(runner, holdout.rows, expected.using(c.name for c in training.source.columns))
    if seen := not holdout.is_latest and seen_rows(runner, training.source, held, split.label):
        overlap = f"About {counted(seen, 'row')} of the `holdout` are among the training rows"
        if holdout.is_gate:
            raise SqlnbError(
                f"{overlap}, so a gate on it would mean nothing; take them out of the source."
            )
        remarks.append(f"{overlap}, so these figures are too good.")
    elif split.horizon and (first := first_time(runner, held, split)) is not None:
        fold, rows = split.testing_from(first), partition(runner, workspace, draft, split, 1)
        [sizes] = runner.run(rows.sizes([fold]))
        if sum(sizes.trained.values()) < model.counted.totals.labelled_rows:
            require_training_rows(sizes, split, "The `holdout`'s model", "hold out later rows")
            unsaved = build(rows.trial(training, fold), workspace).unsaved
            remarks.append(
                "These figures are of a model of the labels finished before the holdout."
            )
    found = judge(unsaved, held, training, workspace, curves=True)
    return replace(found, remarks=[*found.remarks, *remarks])


def _require_enough_rows(found: Evaluation, model: Fitted) -> None:
    trained: Mapping[str, float] = model.counted.classes
    tested = dict(
        zip(found.classes, map(sum, zip(*found.confusion_matrix, strict=True)), strict=True)
    )
    # Weights may be on any scale, so they are counted in average rows.
    unit = sum(trained.values()) / model.counted.totals.labelled_rows
    rows, way_out = sum(tested.values()) / min(unit, 1), "hold out more rows"
    if rows < _GATE_ROWS:
        raise SqlnbError(
            f"The `holdout` has only {counted(round(rows), 'row')}, and a gate needs "
            f"{_GATE_ROWS}; {way_out}."
        )
    least_size = min(sorted(trained.values())[-2], _LARGE_CLASS * sum(trained.values()))
    for label in (label for label, size in trained.items() if size >= least_size):
        rows = tested.get(label_value(label, model.unsaved.spec.target), 0) / min(unit, 1)
        if rows < _GATE_CLASS_ROWS:
            raise SqlnbError(
                f"The `holdout` has only {counted(round(rows), 'row')} of class {label!r}, and a "
                f"gate needs {_GATE_CLASS_ROWS}; {way_out}."
            )


def _rival(training: Training) -> StoredModel | None:
    return store.replaceable(training.runner, training.table) or training.previous


def _old_loss(training: Training, holdout: Any) -> float | None:
    """That of the model which would be replaced, with rows weighted as for the new one."""
    runner, target = training.runner, training.source.column(training.target).name
    if (rival := _rival(training)) is None:
        return None
    old = store.read(runner, rival.table)
    if old.spec.target.name.casefold() != target.casefold():
        raise SqlnbError(
            f"Model {str(old.table)!r} predicts {old.spec.target.name!r}, not {target!r}, so "
            "`if_better` cannot compare the two; leave that out, or give the model another name."
        )
    training.progress("Judging the old model", 0, 1)
    expected = Expected.by(old.spec, old.rows, runner, training.options.weight)
    return _evaluate(old, resolve(runner, holdout, expected), training).probabilistic["log_loss"]


def _evaluate(
    model: StoredModel, rows: Source, training: Training, curves: bool = False
) -> Evaluation:
    weight = training.options.weight
    asked = EvaluationOptions(
        weight=weight if weight and rows.find(weight) else None,
        curves=curves and len(model.classes) == 2,
    )
    return evaluate_model(training.runner, model, rows, asked)
