"""A walk forward through time: train on what was known and finished, test on what came next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

from sqlglot import exp

from sqlnb.drivers import Runner, Workspace, all_at_once, at_once, fetch
from sqlnb.errors import SqlnbError, counted
from sqlnb.evaluation.best_rule import SingleRule, best_on_lists, list_share, single_rules
from sqlnb.evaluation.outcomes import TENTH, Outcomes
from sqlnb.evaluation.periods import Performance, compared_lists, periods_of_lists
from sqlnb.evaluation.predictions import ModelPredictions
from sqlnb.evaluation.workflow import EvaluationOptions, truth_for
from sqlnb.features import Reader
from sqlnb.limits import MAX_SNAPSHOT_TIMES
from sqlnb.models import StoredModel
from sqlnb.models.labels import class_to_list, true_class
from sqlnb.report.findings import gather
from sqlnb.scoring.ranks import ListOrder, sortable
from sqlnb.sources.identity import files_read, require_unread
from sqlnb.sources.matching import reader_for
from sqlnb.storage import store
from sqlnb.syntax import Engine, Source, Sql, Stages, Template
from sqlnb.syntax.trees import select, union_all
from sqlnb.training.fitting import fit_weights
from sqlnb.training.holdout import require_training_rows
from sqlnb.training.partition import Partition, partition
from sqlnb.training.pipeline import Trial, prepare_folds
from sqlnb.training.progress import Progress
from sqlnb.training.reading import read_source
from sqlnb.training.request import Training
from sqlnb.training.requesting import describe_training
from sqlnb.training.split import Fold, Split
from sqlnb.training.statistics import Counted
from sqlnb.validation.backtest_result import Backtest, Stretch
from sqlnb.validation.baseline import compare_classes
from sqlnb.validation.folds import check_folds, class_sizes, look_at_source, notes_of_all

_LEAST_LIST = 3  # times with fewer rows than this on average are too small to rank within
_TIMES = Template("""
    SELECT MIN(:time_), MAX(:time_), COUNT(DISTINCT :time_), COUNT(*) FROM :rows AS src
""")


class _Times(NamedTuple):
    first: Any
    last: Any
    distinct: int
    rows: int


def backtest(
    runner: Runner,
    source: Any,
    target: str | None,
    options: Mapping[str, Any],
    progress: Progress,
    folds: int,
    lists: EvaluationOptions,
) -> Backtest:
    check_folds(folds, least=1)
    training = replace(describe_training(runner, source, target, options), progress=progress)
    if training.options.time is None:
        raise SqlnbError(
            "A backtest walks forward through time, so name the column `time`, or put a question. "
            "Rows with no time can be judged by `cross_validate`."
        )

    with runner.workspace(training.table) as workspace:
        walk = _Walk.plan(training, workspace, lists, int(folds))
        stretches, compared, notes = list[Stretch](), list[Sql](), list[Sequence[str]]()
        folded = prepare_folds(training, walk.rows, list(walk.folds), workspace)
        for trial, times in zip(folded, walk.folds.values(), strict=True):
            fitted = fit_weights(trial.counted, trial.training, workspace)
            trial.training.progress("Testing", 0, 1)
            model = store.read_from(runner, training.table, workspace.save(fitted.unsaved.rows()))
            model = store.with_weights(runner, model)
            if len(stretches) == len(walk.folds) - 1:
                findings = gather(runner, model, trial.test_rows, walk.options)
            stretch, rows = walk.test(trial, model, *times)
            stretches.append(stretch)
            compared.append(rows)
            notes.append(list(fitted.notes))
        periods = [period for stretch in stretches for period in stretch.periods]
        keys = ListOrder.of(model.spec, walk.rows.rows).keys("o")
        stages = Stages(runner.engine)
        rows = stages.add("compared", union_all(compared))
        performance = Performance.of(runner, periods, stages, rows, keys)
    files = files_read(runner, [training.source, *model.tables])
    guard = partial(require_unread, runner.engine, sources=files)
    return Backtest(stretches, performance, findings, notes_of_all(walk.notes, notes), guard)


@dataclass(frozen=True)
class _Walk:
    training: Training
    workspace: Workspace
    options: EvaluationOptions
    split: Split
    rows: Partition
    folds: Mapping[Fold, tuple[_Times, _Times]]  # in order, with the times that train and test
    classes: Sequence[str]
    is_pooled: bool  # whether each fold is one list, as its times are too fine for a list at each
    notes: Sequence[str]

    @classmethod
    def plan(
        cls, training: Training, workspace: Workspace, lists: EvaluationOptions, count: int
    ) -> Self:
        runner, source = training.runner, training.source
        more = list(filter(None, [lists.within_column(source, source.column(training.target))]))
        draft = read_source(training, workspace, more)
        draft = replace(draft, columns=tuple(dict.fromkeys([*draft.columns, *more])))
        draft, split, notes = look_at_source(draft, training, workspace)
        rows = partition(runner, workspace, draft, split, count)
        walking = split.walk_forward(runner.engine, rows.rows, count)
        sizes, found = runner.run(at_once(class_sizes(rows, split), walking))
        lists.require_fits(len(sizes))
        _require_enough(found, split, count)
        folds = runner.run(_with_times(found, rows, split, runner.engine))
        is_pooled = _are_too_fine([tested for _, tested in folds.values()])

        positive = training.options.positive
        if len(sizes) == 2 and positive is None:
            positive = class_to_list(sizes)
            rarer = ", the rarer class" * (true_class(sizes) is None)
            notes.append(f"The lists are of {positive!r}{rarer}; `positive` names the other.")
        if is_pooled:
            notes.append(
                f"Column {training.options.time!r} has too many different values for a list at "
                "each, so each fold is one list. For one a week, give a SELECT that rounds the "
                "times down."
            )
        options = replace(lists, positive=positive, weight=training.options.weight)
        return cls(training, workspace, options, split, rows, folds, list(sizes), is_pooled, notes)

    def test(
        self, trial: Trial, model: StoredModel, trained: _Times, tested: _Times
    ) -> tuple[Stretch, Sql]:
        """With a query of its compared rows."""
        runner, rows = self.training.runner, trial.test_rows
        judged = self._predictions(model, rows, reader_for(model, rows, runner))
        if len(self.classes) > 2:
            periods, compared = compare_classes(
                runner, self.workspace, judged, self.rows.rows, self.split, self.classes
            )
        else:
            rule = self._best_rule(trial.counted, model, trained, tested)
            stages = Stages(runner.engine)
            query = compared_lists(stages, self._lists(judged, self.options.budget), rule)
            table = self.workspace.save(stages.finish(query), is_lasting=True)
            periods = periods_of_lists(runner, Stages(runner.engine), table, rule)
            compared = select([exp.Star()], table, "s")
        if self.is_pooled:
            periods = [replace(period, as_of=tested.first) for period in periods]
        return Stretch(trained.last, periods), compared

    def _best_rule(
        self, found: Counted, model: StoredModel, trained: _Times, tested: _Times
    ) -> SingleRule | None:
        """Chosen on lists of the training rows that are like the tested ones."""
        runner, rows, row = self.training.runner, found.draft.source, found.rows.reader
        budget, lists = self.options.budget, 1 if self.is_pooled else tested.distinct
        within = self.options.within_column(rows, model.spec.target)
        share = list_share(None if within else budget, tested.rows, lists)
        profiles = store.read_profiles(runner, model).values()
        rules = single_rules(model, profiles, model.positive(self.options.positive), share)
        if len(rules) < 2:
            return next(iter(rules), None)
        if budget and self.is_pooled and not within:
            budget = max(round(share * trained.rows), 1)
        outcomes = self._lists(self._predictions(model, rows, row), budget)
        return best_on_lists(runner, rules, outcomes, row)

    def _predictions(self, model: StoredModel, rows: Source, row: Reader) -> ModelPredictions:
        truth = truth_for(self.training.runner, model, rows, self.options.weight)
        judged = ModelPredictions.of(model, row, truth)
        order = replace(judged.order, within=self.options.within_column(rows, truth.actual))
        return replace(judged, order=replace(order, time=None) if self.is_pooled else order)

    def _lists(self, judged: ModelPredictions, budget: int | None) -> Outcomes:
        return Outcomes(judged, [judged.model.positive(self.options.positive)], budget or TENTH)


def _require_enough(folds: Sequence[Fold], split: Split, count: int) -> None:
    if len(folds) < count:
        waiting = f", once {split.horizon} have passed for the first labels" * bool(split.horizon)
        way_out = "ask for fewer `folds`" if folds else "give a longer history"
        way_out += ", or for a question a shorter `every`"
        raise SqlnbError(
            f"There is too little history for {counted(count, 'fold')}: "
            f"{counted(len(folds), 'time')} can be tested{waiting}; {way_out}."
        )


async def _with_times(
    folds: Sequence[Fold], dealt: Partition, split: Split, engine: Engine
) -> dict[Fold, tuple[_Times, _Times]]:
    """Refuses a fold that has too few rows."""
    every, trained, tested = await at_once(
        dealt.sizes(folds),
        all_at_once(_times(dealt.training_rows(fold), split, engine) for fold in folds),
        all_at_once(_times(dealt.test_rows(fold), split, engine) for fold in folds),
    )
    for number, sizes in enumerate(every, 1):
        require_training_rows(sizes, split, f"Fold {number}", "use fewer `folds`")
        if not sizes.tested:
            raise SqlnbError(f"Fold {number} would have no rows to test; use fewer `folds`.")
    return dict(zip(folds, zip(trained, tested, strict=True), strict=True))


async def _times(rows: Source, split: Split, engine: Engine) -> _Times:
    assert split.time is not None
    [found] = await fetch(_TIMES(time_=sortable(split.time, engine), rows=rows.relation))
    return _Times(*found)


def _are_too_fine(tested: Sequence[_Times]) -> bool:
    times, rows = sum(each.distinct for each in tested), sum(each.rows for each in tested)
    return times > min(MAX_SNAPSHOT_TIMES, max(rows / _LEAST_LIST, len(tested)))
