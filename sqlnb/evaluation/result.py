"""An evaluation, as numbers and as a page of text."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from math import log
from typing import Any

from sqlnb.display import cell, html_table, printable, table
from sqlnb.evaluation import statistics
from sqlnb.evaluation.curves import Curves
from sqlnb.evaluation.statistics import Matrix, Statistics

_BY_CLASS = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "pos_pred_value": "Pos Pred Value",
    "neg_pred_value": "Neg Pred Value",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "prevalence": "Prevalence",
    "detection_rate": "Detection Rate",
    "detection_prevalence": "Detection Prevalence",
    "balanced_accuracy": "Balanced Accuracy",
}
_PROBABILISTIC = {"log_loss": "Log Loss", "brier": "Brier Score", "auc": "AUC"}
_COSTS = {
    "cost": "Mean Cost",
    "best_threshold": "Least-Cost Threshold",
    "best_cost": "Mean Cost There",
}


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Prints as R's caret would; `to_dict` has the numbers."""

    classes: Sequence[Any]
    confusion_matrix: Matrix  # rows are predictions, columns the truth
    positive: Any = None
    probabilistic: Statistics = field(default_factory=dict)
    auc_by_class: Mapping[Any, float | None] = field(default_factory=dict)
    remarks: Sequence[str] = ()
    curves: Mapping[Any, Curves] = field(default_factory=dict)  # by class, if they were asked for
    # Given costs: the mean `cost`, and for two classes `best_threshold` and its `best_cost`.
    costs: Statistics = field(default_factory=dict)
    is_classic: bool = False

    @cached_property
    def _overall(self) -> Statistics:
        return statistics.overall(self.confusion_matrix)

    @cached_property
    def _by_class(self) -> dict[Any, Statistics]:
        found = dict(zip(self.classes, statistics.by_class(self.confusion_matrix), strict=True))
        for label, auc in self.auc_by_class.items():
            found[label]["auc"] = auc
        return found

    @property
    def notes(self) -> list[str]:
        """What a reader should know beside the figures."""
        accuracy, blind, p = (
            self._overall[name] or 0.0
            for name in ("accuracy", "no_information_rate", "accuracy_p_value")
        )
        doubts = []
        # A model that minimises costs gives up accuracy on purpose.
        if (accuracy <= blind or p >= 0.05) and not self.costs:
            verdict = "no better" if accuracy <= blind else "not clearly better"
            doubts.append(
                f"These predictions are {verdict} than always guessing the largest class: "
                f"accuracy {accuracy:.4f} against {blind:.4f}."
            )
        shares = [found["prevalence"] for found in self._by_class.values()]
        blind_loss = -sum(x * log(x) for x in shares if x)
        if blind_loss and (self.probabilistic.get("log_loss") or 0) > blind_loss + 1e-9:
            doubts.append("The probabilities are too sure: the classes' shares have less log loss.")
        if doubts and blind_loss and self.is_classic:
            doubts.append("Training with the boosted `method` often does better.")
        return [*self.remarks, *doubts]

    def to_dict(self) -> dict[str, Any]:
        result: dict[str, Any] = {"n": sum(map(sum, self.confusion_matrix)), **self._overall}
        if len(self.classes) == 2:
            result |= {"positive": self.positive, **self._by_class[self.positive]}
        return {
            **result,
            **self.probabilistic,
            **self.costs,
            **(
                {"curves": {c: each.to_dict() for c, each in self.curves.items()}}
                if self.curves
                else {}
            ),
            "classes": list(self.classes),
            "confusion_matrix": [list(row) for row in self.confusion_matrix],
            "by_class": {label: dict(found) for label, found in self._by_class.items()},
            "notes": self.notes,
        }

    def table(self) -> str:
        """The figures as text, without the notes."""
        width = shutil.get_terminal_size((100, 24)).columns
        names = [cell(label) for label in self.classes]
        counts = ([name, *row] for name, row in zip(names, self.confusion_matrix, strict=True))
        matrix = table(["Prediction", *names], counts, width=width, labels=1)
        indent = " " * (max(map(len, ["Prediction", *names])) + 2)
        parts = ["Confusion Matrix and Statistics", f"{indent}Reference\n{matrix}"]
        groups = self._overall_lines()
        if len(self.classes) == 2:
            found = self._by_class[self.positive]
            groups.append({title: _figure(found[key]) for key, title in _BY_CLASS.items()})
            groups.append({"'Positive' Class": cell(self.positive)})
        parts += ["\n".join(f"{k:>23} : {v}" for k, v in g.items()) for g in groups if g]
        if len(self.classes) != 2:
            titles = _BY_CLASS | ({"auc": "AUC"} if self.auc_by_class else {})
            rows = (
                [title, *(_figure(found.get(key)) for found in self._by_class.values())]
                for key, title in titles.items()
            )
            by_class = table(["", *names], rows, width=width, labels=1, right=True)
            parts += ["Statistics by Class", by_class]
        return "\n\n".join(parts)

    def __str__(self) -> str:
        return "\n\n".join([self.table(), *map(printable, self.notes)])

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        names = [cell(label) for label in self.classes]
        counts = ([name, *row] for name, row in zip(names, self.confusion_matrix, strict=True))
        figures = [item for group in self._overall_lines() for item in group.items()]
        by_class = (
            [t, *(_figure(c[k]) for c in self._by_class.values())] for k, t in _BY_CLASS.items()
        )
        return "".join(
            [
                html_table(["Predicted \\ actual", *names], counts),
                html_table(["Statistic", "Value"], figures),
                html_table(["By class", *names], by_class),
                *(f"<p>{escape(note)}</p>" for note in self.notes),
            ]
        )

    def _overall_lines(self) -> list[dict[str, str]]:
        found = {key: _figure(value) for key, value in self._overall.items()}
        return [
            {
                "Accuracy": found["accuracy"],
                "95% CI": f"({found['accuracy_lower']}, {found['accuracy_upper']})",
                "No Information Rate": found["no_information_rate"],
                "P-Value [Acc > NIR]": _p_value(self._overall["accuracy_p_value"]),
                "Kappa": found["kappa"],
                "Mcnemar's Test P-Value": _p_value(self._overall["mcnemar_p_value"]),
            },
            {_PROBABILISTIC[key]: _figure(value) for key, value in self.probabilistic.items()},
            {
                _COSTS[key]: _figure(value)
                + f" for {cell(self.positive)}" * (key == "best_threshold")
                for key, value in self.costs.items()
            },
        ]


def _figure(value: float | None) -> str:
    return "NA" if value is None else f"{value:.4f}"


def _p_value(value: float | None) -> str:
    return "NA" if value is None else "< 2.2e-16" if value < 2.2e-16 else f"{value:.4g}"
