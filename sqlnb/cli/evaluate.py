"""The `evaluate` command."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from sqlnb.cli import options as shared
from sqlnb.cli.options import Format, csv_source, option
from sqlnb.cli.output import print_rows, to_json
from sqlnb.cli.running import DEFAULT_DB, open_database, progress, tell, with_flags


def evaluate(
    source: shared.SourceArgument,
    model: Annotated[str | None, option("--model", "NAME", "Score with this model.")] = None,
    actual: Annotated[str | None, option("--actual", "COLUMN", "Or compare this...")] = None,
    predicted: Annotated[str | None, option("--predicted", "COLUMN", "...with this.")] = None,
    db: shared.Db = DEFAULT_DB,
    positive: Annotated[
        str | None, option("--positive", "CLASS", "Of two classes. [default: the first]")
    ] = None,
    weight: shared.Weight = None,
    format: shared.Formats = Format.TABLE,
    sql: shared.PrintSql = False,
    delimiter: shared.Delimiter = None,
    decimal: shared.DecimalMark = None,
    encoding: shared.Encoding = None,
    skip: shared.Skip = None,
    na: shared.Na = None,
) -> None:
    """Print the confusion matrix and its statistics.

    \b
    sqlnb evaluate holdout --model risk
    sqlnb evaluate scores --actual default --predicted prediction
    """
    if [actual, predicted].count(None) != (0 if model is None else 2):
        raise typer.BadParameter("Give either --model, or both --actual and --predicted.")
    rows = csv_source(source, delimiter, decimal, encoding, skip, na)
    settings: dict[str, Any] = {"positive": positive, "weight": weight}
    if model is None:
        settings |= {"actual": actual, "predicted": predicted}
    with open_database(db, writing=False, optional=model is None) as database:
        judge = database if model is None else database.model(model)
        if sql:
            print(f"{judge.evaluate_sql(rows, **settings)};")
            return
        with progress("Evaluating"):
            evaluation = judge.evaluate(rows, **settings)
    if format is Format.TABLE:
        print(evaluation.table(), flush=True)
    elif format is Format.JSON:
        found = evaluation.to_dict()
        print(to_json(found | {"notes": [with_flags(note) for note in found["notes"]]}))
    else:
        print_rows(
            ["statistic", "class", "predicted", "value"], _long(evaluation.to_dict()), format
        )
    for note in evaluation.notes:
        tell(f"Note: {note}")


def _long(found: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    for name, value in found.items():
        if not isinstance(value, list | dict):
            yield name, None, None, value
    for label, statistics in found["by_class"].items():
        yield from ((name, label, None, value) for name, value in statistics.items())
    for predicted, row in zip(found["classes"], found["confusion_matrix"], strict=True):
        yield from (("count", a, predicted, n) for a, n in zip(found["classes"], row, strict=True))
