"""From a source to the one aggregate query, and from its rows to an `Evaluation`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from sqlnb.compiler import evaluate as queries
from sqlnb.compiler.evaluate import Truth
from sqlnb.compiler.outputs import class_columns
from sqlnb.compiler.scoring.inputs import feature_values
from sqlnb.errors import SqlnbError, counted, listing
from sqlnb.evaluation.result import Evaluation
from sqlnb.evaluation.statistics import Statistics
from sqlnb.labels import find_class, in_order, label_value
from sqlnb.limits import MAX_CLASSES
from sqlnb.runner import Runner
from sqlnb.schema import Column, Source
from sqlnb.sources.matching import check_types, check_weights, feature_columns
from sqlnb.spec import StoredModel
from sqlnb.template import Sql


@dataclass(frozen=True)
class Plan:
    query: Sql
    source: Source
    label: Column
    classes: Sequence[str]  # those that have probabilities, or all there are
    positive: str
    remarks: Sequence[str] = ()


def plan_for_model(
    runner: Runner, model: StoredModel, source: Source, positive: object, weight: str | None
) -> Plan:
    label, classes = model.spec.target, list(model.classes)
    if source.find(label.name) is None:
        raise SqlnbError(
            f"{source.title} has no column {label.name!r} to compare predictions with; "
            "evaluate on labelled rows, or use `predict`."
        )
    truth = replace(_truth(runner, source, label.name, weight), family=label.family)
    expectation = f"model {str(model.table)!r} was trained on"
    if check_types(runner, source, [(label.family, truth.actual)], expectation):
        raise _nothing_to_compare(source, label)
    values = feature_values(model, feature_columns(runner, model, source), runner.engine)
    chosen, ranked = _positive(positive, classes, label)
    remarks = []
    if weight is None and model.spec.weight and source.find(model.spec.weight):
        remarks = [
            f"Each row counted once. To count by {model.spec.weight!r}, give it as `weight`."
        ]
    query = queries.evaluate_model(model, values, truth, ranked, runner.engine)
    return Plan(query, source, label, classes, chosen, remarks)


def plan_for_table(
    runner: Runner,
    source: Source,
    actual: str,
    predicted: str,
    positive: object,
    weight: str | None,
) -> Plan:
    truth, guess = _truth(runner, source, actual, weight), source.column(predicted)
    label = truth.actual
    if check_types(runner, source, [(label.family, guess)], f"{label.name!r} has"):
        raise _nothing_to_compare(source, label)
    found = runner.fetch(
        queries.distinct_labels(truth, [label, guess], MAX_CLASSES + 1, runner.engine)
    )
    if not found:
        raise _nothing_to_compare(source, label)
    classes = _ordered([level for (level,) in found], label, f"{label.name!r} and {guess.name!r}")
    chosen, ranked = _positive(positive, classes, label)
    # `predict` puts one prefix on all of its columns.
    prefix = guess.name.removesuffix("prediction") if guess.name.endswith("prediction") else ""
    names = class_columns(f"{prefix}p_", classes, runner.engine)
    columns = {level: source.find(name) for level, name in zip(classes, names, strict=True)}
    shares = {level: c for level, c in columns.items() if c and c.family.is_numeric}
    shares = shares if len(shares) == len(classes) > 1 else {}
    query = queries.evaluate_table(truth, guess, shares, ranked, runner.engine)
    return Plan(query, source, label, classes, chosen)


def _truth(runner: Runner, source: Source, actual: str, weight: str | None) -> Truth:
    label = source.column(actual)
    weights = None if weight is None else source.column(weight)
    if weights:
        check_weights(runner, source, weights, label)
    return Truth(source, label, weights, label.family)


def _positive(given: object, classes: Sequence[str], label: Column) -> tuple[str, Sequence[str]]:
    """The positive class, and the classes that need an AUC."""
    if given is not None and len(classes) > 2:
        raise SqlnbError(f"`positive` is for two classes, and there are {len(classes)}; drop it.")
    positive = classes[0] if given is None else find_class(given, classes, label)
    return positive, [positive] if len(classes) == 2 else classes


def _ordered(levels: Sequence[str], label: Column, columns: str) -> list[str]:
    if len(levels) > MAX_CLASSES:
        raise SqlnbError(f"There are over {MAX_CLASSES:,} classes in {columns}; are they labels?")
    return in_order(levels, label.family)


def _nothing_to_compare(source: Source, label: Column) -> SqlnbError:
    return SqlnbError(
        f"{source.title} has no row with both a {label.name!r} and a prediction to compare."
    )


def run(runner: Runner, plan: Plan) -> Evaluation:
    label, rows = plan.label, runner.fetch(plan.query)
    cells = [row[1:] for row in rows if row[0] == "cell"]
    scored = [cell for cell in cells if cell[0] is not None and cell[1] is not None]
    if not scored:
        raise _nothing_to_compare(plan.source, label)
    known = {label_value(level, label) for level in plan.classes}
    unseen = sorted({cell[0] for cell in scored if label_value(cell[0], label) not in known})
    levels = _ordered([*plan.classes, *unseen], label, repr(label.name))
    place = {label_value(level, label): i for i, level in enumerate(levels)}
    matrix: list[list[float]] = [[0] * len(place) for _ in place]
    for actual, predicted, n, *_ in scored:
        row, column = (place[label_value(level, label)] for level in (predicted, actual))
        matrix[row][column] += int(n) if n == int(n) else n

    remarks = list(plan.remarks)
    if unlabelled := sum(n for actual, _, n, *_ in cells if actual is None):
        remarks.append(f"Left out {counted(unlabelled, 'row')} with no {label.name!r}.")
    if blank := sum(n for actual, guess, n, *_ in cells if actual is not None and guess is None):
        remarks.append(f"Left out {counted(blank, 'row')} with no prediction.")
    if unseen:
        remarks.append(f"The model has never seen {listing(unseen)}, so it cannot predict that.")

    aucs = {label_value(row[1], label): row[3] for row in rows if row[0] == "auc"}
    probabilistic: Statistics = {}
    if any(cell[5] for cell in scored):
        remarks.append("Some probabilities are missing or not from 0 to 1, so none were judged.")
    elif aucs:
        n = sum(map(sum, matrix))
        defined = [auc for auc in aucs.values() if auc is not None]
        probabilistic = {
            "log_loss": sum(cell[3] for cell in scored) / n,
            # With two classes each error shows in both probabilities, and counts once.
            "brier": sum(cell[4] for cell in scored) / n / (2 if len(place) == 2 else 1),
            "auc": fmean(defined) if defined else None,
        }
    positive = label_value(plan.positive, label) if len(place) == 2 else None
    by_class = aucs if probabilistic else {}
    return Evaluation(list(place), matrix, positive, probabilistic, by_class, remarks)
