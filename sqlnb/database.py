"""A connection to the place where the data and the models live."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, Self

from sqlnb.doctor.result import Checkup
from sqlnb.doctor.trial import examine
from sqlnb.drivers import Runner, catalog, open_driver
from sqlnb.errors import as_list
from sqlnb.evaluation.gates import QualityGates
from sqlnb.evaluation.result import Evaluation
from sqlnb.evaluation.workflow import EvaluationOptions, EvaluationPlan
from sqlnb.model import Model, trained
from sqlnb.models.decisions import GivenCosts, GivenThreshold
from sqlnb.query import Query
from sqlnb.questions.question import Question, question_rows, require_same_label
from sqlnb.questions.resolved import in_time_order
from sqlnb.serving import views
from sqlnb.sources.related import Related
from sqlnb.storage import install, store, transfer
from sqlnb.syntax import Sql, Statement
from sqlnb.syntax.stages import Script, render
from sqlnb.training.checks import options_among
from sqlnb.training.holdout import request_holdout
from sqlnb.training.progress import Progress, reporting, silent
from sqlnb.training.requesting import request_training
from sqlnb.updating.merge import merge
from sqlnb.validation.backtest import backtest
from sqlnb.validation.backtest_result import Backtest
from sqlnb.validation.cross import cross_validate
from sqlnb.validation.result import CrossValidation


def connect(target: Any = None, *, read_only: bool = False) -> "Database":
    """Open a path or a URL, or wrap an open connection. With nothing: in-memory DuckDB."""
    return Database(Runner(open_driver(target, read_only), views.following))


class Database:
    """Made by `sqlnb.connect`."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    @property
    def connection(self) -> Any:
        """The driver's own connection, for SQL of your own."""
        return self._runner.driver.connection

    @property
    def bytes_billed(self) -> int | None:
        """For all that sqlnb has run on BigQuery since `connect`. None on other engines."""
        return self._runner.driver.bytes_billed

    def train(
        self,
        source: Any,
        target: str | None = None,
        *,
        name: str | None = None,
        features: Sequence[str] | None = None,
        exclude: Sequence[str] | None = None,
        categorical: Sequence[str] | None = None,
        gaussian: Sequence[str] | None = None,
        binned: Sequence[str] | None = None,
        text: Sequence[str] | None = None,
        bins: int | Mapping[str, int] | None = None,
        edges: Mapping[str, Sequence[float]] | None = None,
        null_level: Sequence[str] | None = None,
        alpha: float = 1,
        priors: Mapping[Any, float] | Literal["uniform"] | None = None,
        weight: str | None = None,
        var_smoothing: float = 0,
        ddof: int = 0,
        method: str | None = None,
        text_variant: str = "multinomial",
        min_count: int = 1,
        max_words: int = 100_000,
        threshold: GivenThreshold | None = None,
        costs: GivenCosts | None = None,
        batch: object = None,
        holdout: Any = None,
        min_accuracy: float | None = None,
        progress: Progress | None = None,
        kinds: Mapping[str, str] | None = None,
        key: str | Sequence[str] | None = None,
        time: str | None = None,
        dates: Sequence[str] | None = None,
        timezone: str = "UTC",
        related: Sequence[Related] | None = None,
        positive: Any = None,
        pairs: int | Sequence[Sequence[str]] | None = None,
        increasing: Sequence[str] | None = None,
        decreasing: Sequence[str] | None = None,
        max_bins: int | None = None,
        min_auc: float | None = None,
        max_log_loss: float | None = None,
        if_better: bool = False,
        horizon: str | timedelta | float | None = None,
        fixed: Sequence[str] | bool | None = None,
    ) -> Model:
        """Learn to predict `target`, and store the model as the table `name`.

        Args:
            source: A table, a view or a SELECT; on DuckDB also a file or a DataFrame. Or a
                `Question`, which settles the target, `key`, `time` and `horizon`.
            target: The column of labels.
            name: Defaults to `<target>_model`. A model of that name gets a new version.
            features: Use only these columns, and any that another option names.
            exclude: Do not use these columns.
            categorical: Count each value of these columns as a level, as for integer codes.
            gaussian: Fit a normal curve to these columns.
            binned: Cut these columns into bins, where the classes differ most.
            text: Count the words in these columns.
            bins: So many quantile bins instead: for all of `binned`, or by column.
            edges: By column, the bins' edges. A value on an edge falls below it.
            null_level: In these columns NULL is a level, and not just missing.
            alpha: Laplace smoothing: what is added to every count.
            priors: Each class's probability, in place of its share of the rows.
            weight: A column that says how many rows each row stands for.
            var_smoothing: scikit-learn's addition to every variance.
            ddof: 1 for the sample variance, as in R's e1071.
            method: "classic", or "boosted" for weights fitted to log loss. The default is
                "classic", and for a question "boosted".
            text_variant: "multinomial", "complement" or "bernoulli".
            min_count: Leave out words seen fewer times than this.
            max_words: Keep only so many of a column's commonest words.
            threshold: With `costs`, a decision rule, as in `Model.decide`.
            batch: A name for these rows, so that `update` can replace them.
            holdout: A share of the rows, or another source, to measure the model on.
            min_accuracy: Below this on the holdout, raise `GateError` and store nothing.
            min_auc: The same for AUC.
            max_log_loss: The same, above this log loss.
            if_better: The same, unless the log loss is below the old model's. Needs a source as
                `holdout`, or a question.
            progress: Called with a description, the steps done and the steps in all. By default
                a terminal or a notebook shows them.
            kinds: By column, the name of its kind: the same as listing it under that name.
            pairs: Boosted: at most so many pairs of columns, or exactly the pairs listed.
            increasing: Boosted: as these rise, the positive class never gets less likely.
            decreasing: Boosted: as these rise, it never gets more likely.
            max_bins: At most so many bins, at round edges, or groups of levels in a column.
            key: The column that says whose row it is, or several. Alone, it keeps a key's rows on
                one side of every split.
            time: The column that says when each row was known. Every split tests on later rows.
            horizon: How long after its `time` a row's label is known, such as "60 days". Every
                split trains only on the labels that were finished before its test rows.
            dates: Use these columns' month, weekday, hour, trend and so on, as far as they help.
            timezone: Where a zoned timestamp is read.
            related: Tables to build features from, as of each row's `time`.
            fixed: Columns of a question's entities or events, or True for all, whose values were
                known at each row's time and have not changed. Any other is left out if it may
                hold today's values.
            positive: Of two classes, the one of interest: the default wherever one is asked for.
        """
        options = options_among(locals())
        gates = QualityGates(min_accuracy, min_auc, max_log_loss)
        with reporting(progress) as report, self._runner.remembering():
            training = request_training(self._runner, source, target, name, options, report)
            return trained(training, request_holdout(training, holdout, gates, if_better), batch)

    def snapshots(self, question: Question, as_of: Any = None, *, timezone: str = "UTC") -> Query:
        """The question's rows: the key, `as_of`, the entity's columns and the label.

        By default they are those of every finished time. At one date `as_of`, or "today", the
        label is NULL while it is unfinished. Midnights are those of `timezone`.
        """
        rows = question_rows(self._runner, question, as_of, timezone)
        return Query(self._runner, in_time_order(rows, question.keys), rows)

    def cross_validate(
        self,
        source: Any,
        target: str | None = None,
        folds: int = 5,
        *,
        key: str | Sequence[str] | None = None,
        time: str | None = None,
        horizon: str | timedelta | float | None = None,
        fold: str | None = None,
        seed: int = 0,
        alpha: float | Sequence[float] = 1,
        positive: Any = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> CrossValidation:
        """Train on all folds but one and evaluate on that, for each in turn. Nothing is stored.

        Folds are stratified by class, unless a column gives each row's `fold`, or there is a `key`
        or a `time`, which split the rows as in `train`. `alpha` may be a list to compare. Other
        options are those of `train`.
        """
        options |= {"key": key, "time": time, "horizon": horizon, "positive": positive}
        dealing: dict[str, Any] = {"folds": folds, "fold": fold, "seed": seed, "alpha": alpha}
        with reporting(progress) as report, self._runner.remembering():
            return cross_validate(self._runner, source, target, options, report, **dealing)

    def backtest(
        self,
        source: Any,
        target: str | None = None,
        *,
        folds: int = 3,
        budget: int | None = None,
        within: str | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Backtest:
        """Walk forward through a question, or a table with a `time`. Nothing is stored.

        Before each of `folds` stretches a model is trained anew, on the labels that were finished
        by then. At each tested time its list of the `budget` highest rows (default: the top tenth)
        is compared with that of the best single input. `within` makes a list for each value of
        that column. Other options are those of `train`.
        """
        lists = EvaluationOptions(budget=budget, within=within)
        with reporting(progress) as report, self._runner.remembering():
            return backtest(self._runner, source, target, options, report, folds, lists)

    def model(self, name: str, version: int | None = None) -> Model:
        """Open a model: the newest version, whichever that is, or always the one given."""
        table = self._runner.engine.table(name)
        store.read(self._runner, table, version, whole=False)  # a damaged one can still roll back
        return Model(self._runner, table, version)

    def merge(self, names: Sequence[str | Model], name: str) -> Model:
        """Pool models of different rows into one. A `Model` may be from another database."""
        models = [each if isinstance(each, Model) else self.model(each) for each in as_list(names)]
        table = self._runner.engine.table(name)
        read = [(model._runner, model._read()) for model in models]
        for _, other in read[1:]:
            require_same_label(read[0][1], other, self._runner.engine, "they cannot be merged")
        merge(self._runner, read, table)
        return Model(self._runner, table)._changed()

    @contextmanager
    def dry_run(self) -> Iterator[Script]:
        """Inside this block nothing is stored or dropped. The script has what would have run."""
        self._runner.recording = statements = list[Sql | Statement]()
        try:
            yield Script(statements, self._runner.engine)
        finally:
            self._runner.recording = None

    def models(self) -> list[Model]:
        """Every model in the database, by name."""
        return [Model(self._runner, table) for table in self._runner.tables(models_only=True)]

    def models_sql(self) -> str:
        """The query behind `models`."""
        if self._runner.engine.catalog is None:
            return "SHOW TABLES"
        return render(catalog.tables(self._runner.engine), self._runner.engine, pretty=True)

    def import_model(
        self, path: str | os.PathLike[str], name: str | None = None, *, replace: bool = False
    ) -> Model:
        """Store the model from a file that `Model.export` wrote, by default under its old name."""
        table, rows = transfer.read_json(Path(path).expanduser(), name, self._runner.engine)
        transfer.write_rows(self._runner, table, rows, replace)
        return Model(self._runner, table)._changed()

    def drop(self, name: str, *, cascade: bool = False) -> None:
        """Remove a model and its history. Any other table is refused.

        So is a model that a view reads, unless `cascade` drops those views too.
        """
        store.drop(self._runner, self._runner.engine.table(name), cascade)

    def evaluate(
        self,
        source: Any,
        *,
        actual: str,
        predicted: str,
        positive: Any = None,
        weight: str | None = None,
        costs: GivenCosts | None = None,
        curves: bool = False,
        min_accuracy: float | None = None,
        min_auc: float | None = None,
        max_log_loss: float | None = None,
        budget: int | None = None,
        top: int | None = None,
        within: str | None = None,
    ) -> Evaluation:
        """Compare two columns. A `p_<class>` column for each class adds log loss, Brier and AUC.

        A figure past one of the three limits raises `GateError`. `budget`, `top` and `within` are
        as in `Model.evaluate`; the times are those of a column `as_of`, if there is one.
        """
        gates = QualityGates(min_accuracy, min_auc, max_log_loss)
        asked = EvaluationOptions(positive, weight, costs, curves, budget, top, within)
        plan = EvaluationPlan.of_table(self._runner, source, actual, predicted, asked)
        return gates.passed(plan.run(self._runner))

    def evaluate_by(
        self,
        source: Any,
        by: str | Sequence[str],
        *,
        actual: str,
        predicted: str,
        positive: Any = None,
        weight: str | None = None,
        budget: int | None = None,
        top: int | None = None,
        within: str | None = None,
    ) -> Query:
        """As `Model.evaluate_by`, for predictions that were stored. Of a boolean, true is the
        `positive` class unless another is given.
        """
        asked = EvaluationOptions(positive, weight, budget=budget, top=top, within=within)
        plan = EvaluationPlan.of_table(self._runner, source, actual, predicted, asked, by)
        tree = plan.query_by(by)
        return Query(self._runner, lambda _: tree, plan.judged.truth.source)

    def evaluate_sql(self, source: Any, *, actual: str, predicted: str, **options: Any) -> str:
        """The query behind `evaluate`."""
        asked = EvaluationOptions(**options)
        plan = EvaluationPlan.of_table(self._runner, source, actual, predicted, asked)
        return render(plan.query, self._runner.engine, pretty=True)

    def install(self) -> None:
        """Create `nb_train`, `nb_predict` and the rest, in DuckDB or PostgreSQL."""
        install.install(self._runner)

    def install_sql(self) -> str:
        """What `install` would run."""
        return install.script(self._runner.engine)

    def doctor(self, schema: str | None = None, *, progress: Progress | None = None) -> Checkup:
        """Train, score, update and drop a tiny model in `schema`, and compare with the known
        answers. The result says what works and which right is missing. Nothing is left behind.
        """
        return examine(self, self._runner, schema, progress or silent)

    def close(self) -> None:
        """Close the connection, unless it was the caller's."""
        self._runner.driver.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
