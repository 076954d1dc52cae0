"""A stored model."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sqlnb.drift import workflow as drift
from sqlnb.drift.result import Drift
from sqlnb.drivers import Runner
from sqlnb.errors import SqlnbError, as_list, needing, warned
from sqlnb.evaluation.comparison import Comparison, compare
from sqlnb.evaluation.gates import QualityGates
from sqlnb.evaluation.result import Evaluation
from sqlnb.evaluation.workflow import EvaluationOptions, EvaluationPlan, evaluate_model
from sqlnb.inspection import diff, importance, parameters, summary
from sqlnb.inspection.parameters import scorecard
from sqlnb.inspection.summary import VersionHistory
from sqlnb.models import StoredModel
from sqlnb.models.decisions import GivenCosts, GivenThreshold
from sqlnb.models.labels import positive_class
from sqlnb.models.scale import Scale
from sqlnb.models.table import all_rows
from sqlnb.query import Query
from sqlnb.questions.question import Question
from sqlnb.scoring.inputs import inputs
from sqlnb.scoring.options import ScoringOptions
from sqlnb.scoring.points import Card
from sqlnb.serving.calls import ModelCall
from sqlnb.serving.destinations import Rows, Session, gates_for
from sqlnb.serving.outcomes import OutcomesCall
from sqlnb.serving.resolving import resolve_rows
from sqlnb.sources.identity import require_unread
from sqlnb.sources.matching import reader_for
from sqlnb.storage import store, transfer
from sqlnb.syntax import TableName, render
from sqlnb.training import pipeline
from sqlnb.training.holdout import Holdout, request_holdout
from sqlnb.training.progress import Progress, reporting
from sqlnb.training.request import Training
from sqlnb.training.requesting import request_retraining
from sqlnb.updating import versions
from sqlnb.updating.batches import batch_name
from sqlnb.updating.forget import forget
from sqlnb.updating.update import update


class Model:
    """A handle on a model table. Every call reads the table as it is then."""

    def __init__(self, runner: Runner, table: TableName, version: int | None = None) -> None:
        self._runner, self._table, self._version = runner, table, version
        self.notes: list[str] = []
        """What the call that returned this model warned of."""
        self.holdout: Evaluation | None = None
        """How it did on the `holdout`, if `train` was given one."""

    @property
    def name(self) -> str:
        return str(self._table)

    @property
    def target(self) -> str:
        return self._read().spec.target.name

    @property
    def classes(self) -> list[Any]:
        """The labels in their own type, ascending."""
        return summary.classes(self._read())

    @property
    def features(self) -> dict[str, str]:
        """Each feature's kind: gaussian, categorical, binned, text or pair."""
        return {feature.name: feature.kind for feature in self._read().spec.features}

    @property
    def version(self) -> int:
        return self._read().ledger.newest.number

    @property
    def question(self) -> Question | None:
        """The one that it was trained on, if any."""
        stored = self._read().spec.question
        return Question.from_stored(stored, self._runner.engine) if stored else None

    def predict(
        self,
        source: Any = None,
        keep: Sequence[str] | None = None,
        *,
        as_of: Any = None,
        log: bool = False,
        top: int | None = None,
        prefix: str = "",
        reasons: int = 0,
        with_version: bool = False,
        check: bool = False,
        max_null_rise: float | None = None,
        max_unseen: float | None = None,
        max_psi: float | None = None,
        ignore: Sequence[str] | None = None,
        reasons_for: Any = None,
        points: bool | Scale = False,
        rank: bool = False,
        with_values: bool = False,
        within: str | None = None,
    ) -> Query:
        """The kept columns (default all), `prediction`, `probability` and each `p_<class>`.

        With no source, a question's model scores whom it asks about at the date `as_of`, or
        "today", which in a view is each day's own.

        `log` adds each `log_p_<class>`, and `with_version` adds `model_version`. `top=k` gives
        instead a row for each of the k most probable classes, with its `rank`. `prefix` goes
        before the name of every added column.

        `reasons=k` adds `reason_1` ... `reason_k`: the features that most favoured the prediction
        over the runner-up, or with `reasons_for` that class, whatever is predicted. `points` adds
        the sum of the row's lines on the `scorecard`.

        `rank` makes a list: at each time, 1 to n from the likeliest row of the positive class, with
        ties broken by key. Reasons are then for that class. With `within`, each time has a list for
        each value of that column. `with_values` words each reason as an input, its value and the
        usual one.

        Any of the limits of `check`, or with `check=True` all of them, are applied at once, and
        raise `GateError`. So does a related table that is empty or has stopped, unless `ignore`
        names it.
        """
        options = ScoringOptions.among(locals())
        call = ModelCall.to_predict(self._read(), source, options, Session(self._runner))
        warned(call.blind_spots)
        return Query(self._runner, call, call.source)

    def explain(
        self,
        source: Any = None,
        keep: Sequence[str] | None = None,
        *,
        as_of: Any = None,
        prefix: str = "",
        ignore: Sequence[str] | None = None,
    ) -> Query:
        """For each row, feature and class: `value`, `contribution` and `training_count`.

        With the row for the prior, a class's contributions add up to its log score, less a
        constant. Unless columns are kept, `row_number` tells the source's rows apart.
        """
        return self._query(
            self._checked_rows(source, ignore, as_of=as_of), "explain", keep, prefix=prefix
        )

    def inputs(
        self, source: Any = None, keep: Sequence[str] | None = None, *, as_of: Any = None
    ) -> Query:
        """The kept columns (default all), and every value derived from dates or related tables."""
        rows = self._rows(source, as_of=as_of)
        values = reader_for(rows.model, rows.source, self._runner, rows.model.spec.derived)
        kept = rows.source.columns if keep is None else rows.source.pick(keep)
        build = partial(inputs, rows.model, values, kept)
        build(False)  # so that no mistake waits until the query runs
        return Query(self._runner, build, rows.source, model=rows.model)

    def outcomes(self, source: Any) -> Query:
        """Rows with a key and `as_of`, such as stored scores, and the label that the model's
        question gives each. That is NULL while it is unfinished.

        Lists that were stored `with_version` are each judged by their own version's question.
        """
        call = OutcomesCall.of(self._runner, self._read(), source, {})
        build = call if call.follows_versions else call.build
        query = Query(self._runner, build, call.rows, model=call.model)
        warned(call.notes)
        return query

    def importance(self, *, levels: bool = False, positive: Any = None) -> Query:
        """The features, most telling first. For two classes, with their `information_value`;
        `levels=True` then gives each level's `weight_of_evidence` for the `positive` class,
        and for a boosted model the `log_odds` that it adds.
        """
        if levels:
            tree = importance.weights_of_evidence(self._read(), positive, self._runner.engine)
        else:
            tree = importance.importance(self._read(), self._runner.engine)
        return Query(self._runner, lambda _: tree, leading=importance.LEADING)

    def rules(self, source: Any, *, prefix: str = "", ignore: Sequence[str] | None = None) -> Query:
        """Each distinct combination of feature values, its `row_count` and its probabilities."""
        return self._query(self._checked_rows(source, ignore), "rules", prefix=prefix)

    def evaluate(
        self,
        source: Any,
        positive: Any = None,
        *,
        weight: str | None = None,
        costs: GivenCosts | None = None,
        curves: bool = False,
        min_accuracy: float | None = None,
        min_auc: float | None = None,
        max_log_loss: float | None = None,
        ignore: Sequence[str] | None = None,
        budget: int | None = None,
        top: int | None = None,
        within: str | None = None,
    ) -> Evaluation:
        """Score labelled rows and compare. With two classes, `positive` defaults to the model's.

        `costs` (by default the model's own) add the mean cost and the threshold of least cost.
        `curves` adds ROC, precision-recall, lift and calibration tables. A figure past one of the
        three limits raises `GateError`.

        `budget=n` adds precision, recall and lift among the n rows that rank highest at each time,
        or with `within` for each value of that column at each time.
        `top=k` adds how often a row's class is among its k likeliest.
        """
        gates = QualityGates(min_accuracy, min_auc, max_log_loss)
        asked = EvaluationOptions(positive, weight, costs, curves, budget, top, within)
        rows = self._checked_rows(source, ignore, weight)
        return gates.passed(evaluate_model(self._runner, rows.model, rows.source, asked))

    def evaluate_by(
        self,
        source: Any,
        by: str | Sequence[str],
        *,
        positive: Any = None,
        weight: str | None = None,
        ignore: Sequence[str] | None = None,
        budget: int | None = None,
        top: int | None = None,
        within: str | None = None,
    ) -> Query:
        """For each value of the columns `by`: `n`, `accuracy` and `log_loss`, and for two classes
        `prevalence`, `mean_probability`, `detection_prevalence`, `sensitivity`, `specificity` and
        `auc`. Rows with no label are left out. `budget`, `top` and `within` are as in `evaluate`:
        the lists are those of all rows, and `budget_share` is a group's share of them.
        """
        rows = self._checked_rows(source, ignore, weight, by)
        if positive is not None:
            positive = positive_class(positive, list(rows.model.classes), rows.model.spec.target)
        options = {"positive": positive, "weight": weight, "budget": budget, "top": top}
        return self._query(rows, "evaluate_by", by, **options, within=within)

    def compare(
        self,
        other: "Model | str",
        source: Any,
        *,
        weight: str | None = None,
        ignore: Sequence[str] | None = None,
    ) -> Comparison:
        """Both models' accuracy, log loss and AUC on the same labelled rows, each with a paired
        95% interval for this model's less the other's. `other` may be from another database.
        """
        rival = as_model(other, "other", self._runner)
        return compare(
            self._runner, self._read(), (rival._runner, rival._read()), source, weight, ignore
        )

    def scorecard(self, scale: Scale | None = None) -> Query:
        """For two classes: each level's training rows `n`, the positive class's `rate` in them, and
        whole `points`, after a row `(base)`. A value with no line gets no points.
        """
        card = Card(self._read(), Scale() if scale is None else Scale.of(scale, "scale"))
        tree = scorecard(card, self._runner.engine)
        return Query(self._runner, lambda _: tree)

    def evaluate_sql(self, source: Any, positive: Any = None, **options: Any) -> str:
        """The query behind `evaluate`."""
        asked = EvaluationOptions(positive, **options)
        rows = self._rows(source, asked.weight)
        plan = EvaluationPlan.of_model(self._runner, rows.model, rows.source, asked)
        return render(plan.query, self._runner.engine, pretty=True)

    def report(
        self,
        source: Any,
        output: str | os.PathLike[str],
        *,
        positive: Any = None,
        weight: str | None = None,
        replace: bool = False,
        by: str | Sequence[str] | None = None,
        scale: Scale | None = None,
        ignore: Sequence[str] | None = None,
        budget: int | None = None,
        scorecard: bool = False,
    ) -> None:
        """Write one HTML file about the model and how it does on these labelled rows.

        With a positive class, it opens with what the `budget` highest rows of each time give, or
        else the top tenth. `by` adds figures for each group of rows. The scorecard is there for a
        model trained with `max_bins`, or if `scorecard` or its `scale` is given.

        An earlier report is replaced; any other file only with `replace`.
        """
        with needing("Altair, vl-convert and Jinja", extra="report"):
            from sqlnb.report.page import Subject, write

        rows = self._checked_rows(source, ignore, weight, by)
        asked, groups = EvaluationOptions(positive, weight, budget=budget), rows.source.pick(by)
        subject = Subject(self._runner, rows.model, rows.source, asked, groups, scale, scorecard)
        require_unread(
            self._runner, path := Path(output).expanduser(), [rows.source, *rows.model.tables]
        )
        write(subject, path, replace)

    def check(
        self,
        source: Any = None,
        *,
        as_of: Any = None,
        max_null_rise: float | None = None,
        max_unseen: float | None = None,
        max_psi: float | None = None,
        ignore: Sequence[str] | None = None,
    ) -> Drift:
        """Compare each feature with the training rows. The source needs no labels.

        A feature fails if its NULL rate has risen by over `max_null_rise` (default 0.2), over
        `max_unseen` of its values are new (0.2), or its stability index is over `max_psi` (0.25).
        Those in `ignore` may drift.
        """
        options = ScoringOptions.among(locals() | {"check": True})
        gates, rows = gates_for(options), self._rows(source, as_of=as_of, ignore=ignore)
        rows.require_current()
        return drift.check(self._runner, rows.model, rows.source, gates)

    def retrain(
        self,
        source: Any = None,
        *,
        name: str | None = None,
        batch: object = None,
        holdout: Any = None,
        min_accuracy: float | None = None,
        min_auc: float | None = None,
        max_log_loss: float | None = None,
        if_better: bool = False,
        progress: Progress | None = None,
        **changes: Any,
    ) -> "Model":
        """Train on these rows with every option that shaped this model, and its decision rule.

        `changes` are options of `train`; None restores a default. The other arguments are as there,
        and are not remembered. With a `name`, this model stays as it is.

        With no source, or with a table of events, the model's question is asked again, and
        `changes` may be its arguments too. `if_better` then compares on finished times that the old
        model never saw.
        """
        if name is None:
            self._require_newest()
        gates = QualityGates(min_accuracy, min_auc, max_log_loss)
        old = store.read(self._runner, self._table, self._version, whole=False)
        with reporting(progress) as report, self._runner.remembering():
            training = request_retraining(self._runner, old, source, name, changes, report)
            return trained(training, request_holdout(training, holdout, gates, if_better), batch)

    def update(
        self,
        source: Any,
        batch: object = None,
        *,
        window: int | None = None,
        half_life: float | None = None,
        check: bool = False,
        max_null_rise: float | None = None,
        max_unseen: float | None = None,
        max_psi: float | None = None,
        ignore: Sequence[str] | None = None,
    ) -> "Model":
        """Learn from more rows, reading only those. Kinds, bins and a cut vocabulary stay frozen.

        A repeat of a `batch` replaces it. `window` keeps the latest so many batches, and
        `half_life` halves a batch's weight after so many newer ones. The model remembers both;
        0 switches one off. The limits are those of `predict`.
        """
        self._require_newest()
        options, rows = ScoringOptions.among(locals()), self._rows(source)
        Session(self._runner).check(rows, options)
        name, max_unseen = batch_name(batch), gates_for(options).max_unseen
        return self._changed(
            update(self._runner, rows.model, rows.source, name, window, half_life, max_unseen)
        )

    def forget(self, source: Any = None, batch: object = None, *, purge: bool = False) -> "Model":
        """Unlearn the source's rows, a whole `batch`, or with both, those rows of that batch.

        Older versions still hold what was forgotten, unless `purge` removes them all.
        """
        self._require_newest()
        model, rows = self._read(), None if source is None else self._rows(source).source
        return self._changed(forget(self._runner, model, rows, batch_name(batch), purge))

    def decide(
        self, *, threshold: GivenThreshold | None = None, costs: GivenCosts | None = None
    ) -> "Model":
        """Store the rule by which every route picks its prediction. With neither, clear it.

        `threshold={"bad": 0.3}` predicts that class from that probability up; a bare number is
        for the positive class. `costs={actual: {predicted: cost}}` minimises the expected cost.
        """
        self._require_newest()
        versions.decide(self._runner, self._table, threshold, costs)
        return self._changed()

    def history(self) -> VersionHistory:
        """The versions that are kept."""
        return VersionHistory(versions.kept(self._runner, self._table))

    def rollback(self, version: int | None = None) -> "Model":
        """Bring back a version, by default the one before, under a new number."""
        versions.rollback(self._runner, self._table, self._version if version is None else version)
        return self._changed()

    def prune(self, keep: int) -> "Model":
        """Remove all but the latest `keep` versions, for good."""
        versions.prune(self._runner, self._table, keep)
        return self._changed()

    def diff(self, old: int | None = None, new: int | None = None) -> Query:
        """The likelihoods, means or weights that moved most; by default in the last change."""
        tree = diff.diff(*versions.pair(self._runner, self._table, old, new), self._runner.engine)
        return Query(self._runner, lambda _: tree, leading=diff.LEADING)

    def show(self) -> Query:
        """The priors, counts, likelihoods, means and variances; if boosted, `log_weight` too."""
        tree = parameters.parameters(self._read())
        return Query(self._runner, lambda _: tree, leading=parameters.LEADING)

    def copy(self, to: Any = None, name: str | None = None, *, replace: bool = False) -> "Model":
        """Store this model in another `Database`, of any engine, or under another name."""
        runner = self._runner if to is None else getattr(to, "_runner", None)
        if not isinstance(runner, Runner):
            raise SqlnbError("`to` must be a database from sqlnb.connect().")
        table = transfer.copy(self._runner, self._read(), runner, name, replace)
        return Model(runner, table)._changed()

    def export(self, path: str | os.PathLike[str], *, replace: bool = False) -> None:
        """Write the model to one JSON file, which `Database.import_model` reads."""
        model, file = self._read(), Path(path).expanduser()
        require_unread(self._runner, file, model.tables)
        transfer.write_json(file, self._table, transfer.read_rows(self._runner, model), replace)

    def export_sql(self) -> str:
        """The query behind `export`."""
        return render(all_rows(self._read().rows), self._runner.engine, pretty=True)

    def to_dict(self) -> dict[str, Any]:
        """What was trained, and how each column was treated."""
        holdout = {"holdout": self.holdout.to_dict()} if self.holdout else {}
        return summary.facts(self._read()) | holdout | {"notes": self.notes}

    def __str__(self) -> str:
        return summary.as_text(self._runner, self._read(), self.holdout)

    def _repr_html_(self) -> str:
        return summary.as_html(self._runner, self._read(), self.holdout)

    def __repr__(self) -> str:
        return f"<sqlnb.Model {self.name!r}>"

    def _read(self) -> StoredModel:
        return store.read(self._runner, self._table, self._version)

    def _rows(self, source: Any, *used: Any, as_of: Any = None, ignore: Any = None) -> Rows:
        """`used` are the arguments that name more columns to compute with."""
        session = Session(self._runner, [name for each in used for name in as_list(each)])
        return resolve_rows(
            self._read(), source, ScoringOptions(as_of=as_of, ignore=as_list(ignore)), session
        )

    def _checked_rows(self, source: Any, ignore: Any, *used: Any, as_of: Any = None) -> Rows:
        rows = self._rows(source, *used, as_of=as_of, ignore=ignore)
        Session(self._runner).check(rows, ScoringOptions(ignore=rows.ignore))
        return rows

    def _query(self, rows: Rows, name: str, columns: Any = None, **options: Any) -> Query:
        keep = [column.name for column in rows.source.pick(columns)]
        call = ModelCall(
            self._runner, rows.model, rows.source, name, keep, options, ignore=rows.ignore
        )
        return Query(self._runner, call.checked(), rows.source)

    def _require_newest(self) -> None:
        if self._version is not None:
            raise SqlnbError(f"Version {self._version} cannot be changed; `rollback` to it first.")

    def _changed(self, notes: Sequence[str] = (), depth: int = 2) -> "Model":
        model = Model(self._runner, self._table)
        model.notes = warned([*notes, *self._runner.view_notes], depth)
        return model


def trained(training: Training, holdout: Holdout, batch: object) -> Model:
    notes, evaluation = pipeline.train(training, holdout, batch_name(batch))
    model = Model(training.runner, training.table)._changed(notes, depth=3)
    model.holdout = evaluation
    return model


def as_model(given: object, argument: str, runner: Runner) -> Model:
    if isinstance(given, str):
        return Model(runner, runner.engine.table(given))
    if not isinstance(given, Model):
        raise SqlnbError(f"`{argument}` must be a model or its name, not a {type(given).__name__}.")
    return given
