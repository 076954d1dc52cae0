"""A stored model."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlnb import store, transfer
from sqlnb.compiler.parameters import all_rows, parameters
from sqlnb.compiler.predict import Prediction, column_names, predict
from sqlnb.compiler.rules import rules
from sqlnb.compiler.scoring.inputs import feature_values
from sqlnb.display import printable, table
from sqlnb.errors import SqlnbError, counted, listing
from sqlnb.evaluation import workflow as evaluation
from sqlnb.evaluation.result import Evaluation
from sqlnb.labels import label_value
from sqlnb.query import Query
from sqlnb.runner import Runner
from sqlnb.schema import Source, TableName
from sqlnb.sources import resolve
from sqlnb.sources.matching import expected_families, feature_columns
from sqlnb.spec import StoredModel
from sqlnb.stages import render

if TYPE_CHECKING:
    from sqlnb.database import Database


class Model:
    """A handle on a model table. Every call reads the table as it is then."""

    def __init__(self, runner: Runner, table: TableName, notes: Sequence[str] = ()) -> None:
        self._runner, self._table = runner, table
        self.notes = list(notes)
        """What training warned of. Empty for a model that was opened and not just trained."""

    @property
    def name(self) -> str:
        return str(self._table)

    @property
    def target(self) -> str:
        return self._read().spec.target.name

    @property
    def classes(self) -> list[Any]:
        """The labels in their own type, ascending."""
        return _classes(self._read())

    @property
    def features(self) -> dict[str, str]:
        """Each feature's kind: gaussian, categorical or binned."""
        return {feature.name: feature.kind.name for feature in self._read().spec.features}

    def predict(
        self,
        source: Any,
        keep: Sequence[str] | None = None,
        *,
        log: bool = False,
        top: int | None = None,
        prefix: str = "",
    ) -> Query:
        """The kept columns (default all), `prediction`, `probability` and each `p_<class>`.

        `log` adds each `log_p_<class>`. `top=k` gives instead a row for each of the k best
        classes, with its `rank`. `prefix` goes before the name of every added column.
        """
        if top is not None and (not isinstance(top, int) or top < 1):
            raise SqlnbError(f"`top` must be a whole number, 1 or more, not {top!r}.")
        model, rows = self._with(source)
        engine = self._runner.engine
        values = feature_values(model, feature_columns(self._runner, model, rows), engine)
        kept = rows.columns if keep is None else rows.pick(keep)
        request = Prediction(model, rows.relation, values, kept, prefix, log, top)
        column_names(request, engine)  # a clash is reported now, not when the query runs
        return Query(self._runner, partial(predict, request, engine), rows)

    def rules(self, source: Any, *, prefix: str = "") -> Query:
        """Each distinct combination of feature values, its `row_count` and its probabilities."""
        model, rows = self._with(source)
        columns = feature_columns(self._runner, model, rows)
        tree = rules(model, rows.relation, columns, prefix, self._runner.engine)
        return Query(self._runner, lambda _: tree, rows)

    def evaluate(
        self, source: Any, positive: Any = None, *, weight: str | None = None
    ) -> Evaluation:
        """Score labelled rows and compare. With two classes, `positive` defaults to the first."""
        plan = evaluation.plan_for_model(self._runner, *self._with(source), positive, weight)
        return evaluation.run(self._runner, plan)

    def evaluate_sql(self, source: Any, positive: Any = None, *, weight: str | None = None) -> str:
        """The query behind `evaluate`."""
        plan = evaluation.plan_for_model(self._runner, *self._with(source), positive, weight)
        return render(plan.query, self._runner.engine, pretty=True)

    def show(self) -> Query:
        """The priors, counts, likelihoods, means and variances."""
        tree = parameters(self._read())
        return Query(self._runner, lambda _: tree)

    def copy(
        self, to: "Database | None" = None, name: str | None = None, *, replace: bool = False
    ) -> "Model":
        """Store this model in another database, of any engine, or under another name."""
        runner, table = self._place(to, name)
        transfer.write_rows(runner, table, transfer.read_rows(self._runner, self._table), replace)
        return Model(runner, table)

    def copy_sql(
        self, to: "Database | None" = None, name: str | None = None, *, replace: bool = False
    ) -> str:
        """What `copy` would run in the other database."""
        rows = transfer.read_rows(self._runner, self._table)
        return transfer.write_rows_script(*self._place(to, name), rows, replace)

    def _place(self, to: "Database | None", name: str | None) -> tuple[Runner, TableName]:
        table = TableName((self._table.name,)) if name is None else TableName.parse(name)
        if to is not None and not hasattr(to, "_runner"):
            raise SqlnbError("`to` must be a database from sqlnb.connect().")
        return self._runner if to is None else to._runner, table

    def export(self, path: str | os.PathLike[str], *, replace: bool = False) -> None:
        """Write the model to one JSON file, which `Database.import_model` reads."""
        rows = transfer.read_rows(self._runner, self._table)
        transfer.write_json(Path(path).expanduser(), self._table, rows, replace)

    def export_sql(self) -> str:
        """The query behind `export`."""
        return render(all_rows(self._table.tree), self._runner.engine, pretty=True)

    def to_dict(self) -> dict[str, Any]:
        """What was trained, and how each column was treated."""
        model = self._read()
        spec = model.spec
        columns = [
            {
                "column": f.name,
                "kind": f.kind.name,
                "why": f.reason + "; NULL is a level" * f.null_level,
            }
            for f in spec.features
        ]
        columns += [
            {"column": c, "kind": "left out", "why": why} for c, why in spec.left_out.items()
        ]
        return {
            "name": self.name,
            "target": spec.target.name,
            "classes": _classes(model),
            "n": sum(model.classes.values()),
            "weight": spec.weight,
            "alpha": spec.alpha,
            "ddof": spec.ddof,
            "var_smoothing": spec.var_smoothing,
            "columns": columns,
            "notes": self.notes,
        }

    def __str__(self) -> str:
        found = self.to_dict()
        size = (
            f"a total weight of {found['n']:,.10g}"
            if found["weight"]
            else counted(found["n"], "row")
        )
        headline = (
            f"Model {self.name!r} predicts {found['target']!r} from {size}.\n"
            f"{counted(len(found['classes']), 'class')}: "
            + printable(
                listing(c if isinstance(c, int | float) else str(c) for c in found["classes"])
            )
        )
        rows = (list(column.values()) for column in found["columns"])
        return f"{headline}\n\n{table(['column', 'kind', 'why'], rows)}"

    def __repr__(self) -> str:
        return f"<sqlnb.Model {self.name!r}>"

    def _read(self) -> StoredModel:
        return store.read(self._runner, self._table)

    def _with(self, source: Any) -> tuple[StoredModel, Source]:
        model = self._read()
        return model, resolve(self._runner, source, expected_families(model))


def _classes(model: StoredModel) -> list[Any]:
    return [label_value(level, model.spec.target) for level in model.classes]
