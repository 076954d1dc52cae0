"""The `evaluate`, `check` and `report` commands."""

from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sqlnb.cli import options as shared
from sqlnb.cli.call import Call
from sqlnb.cli.options import CsvOptions, Format, Limits, option
from sqlnb.cli.output import print_rows
from sqlnb.cli.running import progress

if TYPE_CHECKING:
    from sqlnb import Evaluation


class Curve(StrEnum):
    ROC = "roc"
    PRECISION_RECALL = "precision-recall"
    LIFT = "lift"
    CALIBRATION = "calibration"


def evaluate(
    *,
    source: shared.SourceArgument,
    model: Annotated[str | None, option("--model", "NAME", "Score with this model.")] = None,
    actual: Annotated[str | None, option("--actual", "COLUMN", "Or compare this...")] = None,
    predicted: Annotated[str | None, option("--predicted", "COLUMN", "...with this.")] = None,
    call: Call,
    version: shared.Version = None,
    positive: shared.Positive = None,
    weight: shared.Weight = None,
    costs: shared.Costs = None,
    curve: Annotated[
        Curve | None, typer.Option("--curve", help="Print this table instead.")
    ] = None,
    csv: CsvOptions,
) -> None:
    """Print the confusion matrix and its statistics.

    \b
    sqlnb evaluate holdout --model risk
    sqlnb evaluate scores --actual default --predicted prediction --curve roc
    """
    if [actual, predicted].count(None) != (0 if model is None else 2):
        raise typer.BadParameter("Give either --model, or both --actual and --predicted.")
    settings: dict[str, Any] = {"positive": positive, "weight": weight}
    settings |= {"costs": shared.costs_of(costs), "curves": curve is not None}
    if model is None:
        settings |= {"actual": actual, "predicted": predicted}
    with call.open(optional=model is None) as database:
        judge = database if model is None else database.model(model, version)
        if call.sql:
            print(f"{judge.evaluate_sql(csv.source(source), **settings)};")
            return
        with progress("Evaluating"):
            evaluation = judge.evaluate(csv.source(source), **settings)
    if curve and evaluation.curves:
        name = curve.name.lower()
        each = evaluation.curves.items()
        call.print_records(
            [{"class": c, **row} for c, found in each for row in getattr(found, name)]
        )
        call.warn(evaluation.notes, "Note")
    else:
        print_evaluation(evaluation, call)


def print_evaluation(evaluation: "Evaluation", call: Call) -> None:
    if call.format is Format.TABLE:
        print(evaluation.table(), flush=True)
    elif call.format is Format.JSON:
        call.print_json(evaluation.to_dict())
    else:
        header = ["statistic", "class", "predicted", "value"]
        print_rows(header, _long(evaluation.to_dict()), call.format)
    call.warn(evaluation.notes, "Note")


def _long(found: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    for name, value in found.items():
        if not isinstance(value, list | dict):
            yield name, None, None, value
    for summary in ("mean", "std"):
        yield from ((f"{summary}_{k}", None, None, v) for k, v in found.get(summary, {}).items())
    for label, statistics in found["by_class"].items():
        yield from ((name, label, None, value) for name, value in statistics.items())
    for predicted, row in zip(found["classes"], found["confusion_matrix"], strict=True):
        yield from (("count", a, predicted, n) for a, n in zip(found["classes"], row, strict=True))


def check(
    *,
    source: shared.SourceArgument,
    model: shared.ModelName,
    call: Call,
    version: shared.Version = None,
    limits: Limits,
    csv: CsvOptions,
) -> None:
    """Compare rows with those in training. Exit status 3 if they differ.

    By default a feature fails if its NULL rate is up by over 0.2, over 0.2 of its values are new,
    or its stability index is over 0.25.

    \b
    sqlnb check applications --model risk
    """
    with call.open() as database, progress("Checking"):
        drift = database.model(model, version).check(csv.source(source), **vars(limits))
    if call.sql:
        return
    if call.format is Format.JSON:
        call.print_json(drift.to_dict())
    else:
        call.print_records(drift.records())
    drift.require()


def report(
    *,
    source: shared.SourceArgument,
    model: shared.ModelName,
    output: Annotated[str, option("--output", "FILE", "The HTML file to write.")],
    call: Call,
    version: shared.Version = None,
    positive: shared.Positive = None,
    weight: shared.Weight = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a file that is no report.")
    ] = False,
    csv: CsvOptions,
) -> None:
    """Write one HTML page about a model and how it does on labelled rows.

    \b
    sqlnb report holdout --model risk --output risk.html
    """
    with call.open() as database, progress("Drawing"):
        stored = database.model(model, version)
        stored.report(csv.source(source), output, positive=positive, weight=weight, replace=replace)
    call.done(f"Wrote the file {output!r}.", {"file": output})
