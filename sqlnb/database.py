"""A connection to the place where the data and the models live."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from sqlnb import install, store, transfer
from sqlnb.compiler import catalog
from sqlnb.drivers import open_driver
from sqlnb.errors import SqlnbWarning
from sqlnb.evaluation import workflow as evaluation
from sqlnb.evaluation.result import Evaluation
from sqlnb.model import Model
from sqlnb.progress import Progress, silent
from sqlnb.runner import Runner
from sqlnb.schema import TableName
from sqlnb.sources import resolve
from sqlnb.stages import render, script
from sqlnb.training.options import Options
from sqlnb.training.workflow import Training


def connect(target: Any = None, *, read_only: bool = False) -> "Database":
    """Open a path or a URL, or wrap an open connection. With nothing: in-memory DuckDB."""
    return Database(Runner(open_driver(target, read_only)))


class Database:
    """Made by `sqlnb.connect`."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    @property
    def connection(self) -> Any:
        """The driver's own connection, for SQL of your own."""
        return self._runner.driver.connection

    def train(
        self,
        source: Any,
        target: str,
        *,
        name: str | None = None,
        features: Sequence[str] | None = None,
        exclude: Sequence[str] | None = None,
        categorical: Sequence[str] | None = None,
        gaussian: Sequence[str] | None = None,
        binned: Sequence[str] | None = None,
        bins: int | Mapping[str, int] | None = None,
        edges: Mapping[str, Sequence[float]] | None = None,
        null_level: Sequence[str] | None = None,
        alpha: float = 1,
        priors: Mapping[Any, float] | Literal["uniform"] | None = None,
        weight: str | None = None,
        var_smoothing: float = 0,
        ddof: int = 0,
        method: str = "classic",
        progress: Progress | None = None,
    ) -> Model:
        """Learn to predict `target`, and store the model as the table `name`.

        Args:
            source: A table, a view or a SELECT; on DuckDB also a file or a DataFrame.
            target: The column of labels.
            name: Defaults to `<target>_model`. A model of that name is replaced.
            features: Use only these columns, and any that another option names.
            exclude: Do not use these columns.
            categorical: Count each value of these columns as a level, as for integer codes.
            gaussian: Fit a normal curve to these columns.
            binned: Cut these columns into bins, where the classes differ most.
            bins: So many quantile bins instead: for all of `binned`, or by column.
            edges: By column, the bins' edges. A value on an edge falls below it.
            null_level: In these columns NULL is a level, and not just missing.
            alpha: Laplace smoothing: what is added to every count.
            priors: Each class's probability, in place of its share of the rows.
            weight: A column that says how many rows each row stands for.
            var_smoothing: scikit-learn's addition to every variance.
            ddof: 1 for the sample variance, as in R's e1071.
            method: "classic".
            progress: Called with a description, the steps done and the steps in all.
        """
        options = Options(
            features=features,
            exclude=exclude,
            categorical=categorical,
            gaussian=gaussian,
            binned=binned,
            bins=bins,
            edges=edges,
            null_level=null_level,
            alpha=alpha,
            priors=priors,
            weight=weight,
            var_smoothing=var_smoothing,
            ddof=ddof,
            method=method,
        )
        rows = resolve(self._runner, source)
        trained = Training(self._runner, rows, target, name, options, progress or silent).run()
        for note in trained.notes:
            warnings.warn(note, SqlnbWarning, stacklevel=2)
        return Model(self._runner, trained.table, trained.notes)

    def train_sql(
        self, source: Any, target: str, *, name: str | None = None, **options: Any
    ) -> str:
        """The statements that `train` would run. This reads the source, and stores nothing."""
        rows = resolve(self._runner, source)
        return Training(self._runner, rows, target, name, Options(**options)).script()

    def model(self, name: str) -> Model:
        table = TableName.parse(name)
        store.read(self._runner, table)
        return Model(self._runner, table)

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
        table, rows = transfer.read_json(Path(path).expanduser(), name)
        transfer.write_rows(self._runner, table, rows, replace)
        return Model(self._runner, table)

    def import_model_sql(
        self, path: str | os.PathLike[str], name: str | None = None, *, replace: bool = False
    ) -> str:
        """What `import_model` would run."""
        table, rows = transfer.read_json(Path(path).expanduser(), name)
        return transfer.write_rows_script(self._runner, table, rows, replace)

    def drop(self, name: str) -> None:
        """Remove a model. Any other table is refused."""
        self._runner.execute_together([store.drop_statement(self._runner, TableName.parse(name))])

    def drop_sql(self, name: str) -> str:
        """What `drop` would run."""
        return script(
            [store.drop_statement(self._runner, TableName.parse(name))], self._runner.engine
        )

    def evaluate(
        self,
        source: Any,
        *,
        actual: str,
        predicted: str,
        positive: Any = None,
        weight: str | None = None,
    ) -> Evaluation:
        """Compare two columns. A `p_<class>` column for each class adds log loss, Brier and AUC."""
        rows = resolve(self._runner, source)
        plan = evaluation.plan_for_table(self._runner, rows, actual, predicted, positive, weight)
        return evaluation.run(self._runner, plan)

    def evaluate_sql(
        self,
        source: Any,
        *,
        actual: str,
        predicted: str,
        positive: Any = None,
        weight: str | None = None,
    ) -> str:
        """The query behind `evaluate`."""
        rows = resolve(self._runner, source)
        plan = evaluation.plan_for_table(self._runner, rows, actual, predicted, positive, weight)
        return render(plan.query, self._runner.engine, pretty=True)

    def install(self) -> None:
        """Create `nb_train`, `nb_predict` and the rest, in DuckDB or PostgreSQL."""
        install.install(self._runner)

    def install_sql(self) -> str:
        """What `install` would run."""
        return install.script(self._runner.engine)

    def close(self) -> None:
        """Close the connection, unless it was the caller's."""
        self._runner.driver.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
