"""The `predict` and `rules` commands."""

from collections.abc import Collection
from typing import Annotated

import typer

from sqlnb.cli import options as shared
from sqlnb.cli.options import Format, csv_source, option
from sqlnb.cli.output import Destination
from sqlnb.cli.running import DEFAULT_DB, open_database


def predict(
    model: shared.ModelName,
    source: shared.OptionalSource = None,
    db: shared.Db = DEFAULT_DB,
    row: Annotated[
        list[str] | None,
        option("--row", "COLUMN=VALUE", "Score one row: once for each feature. COLUMN= is NULL."),
    ] = None,
    keep: Annotated[
        list[str] | None, option("--keep", "COLUMN", "Keep this column, not all. Repeatable.")
    ] = None,
    log: Annotated[bool, typer.Option("--log", help="Add each class's log-posterior.")] = False,
    top: Annotated[int | None, option("--top", "K", "The K best classes, as rows.", min=1)] = None,
    prefix: shared.Prefix = "",
    into: shared.Into = None,
    view: shared.View = None,
    output: shared.Output = None,
    replace: shared.Replace = False,
    limit: shared.Limit = None,
    format: shared.Formats = Format.TABLE,
    sql: shared.PrintSql = False,
    delimiter: shared.Delimiter = None,
    decimal: shared.DecimalMark = None,
    encoding: shared.Encoding = None,
    skip: shared.Skip = None,
    na: shared.Na = None,
) -> None:
    """Score rows: the predicted class, and each class's probability.

    \b
    sqlnb predict applications --model risk --keep loan_id --into scores
    sqlnb predict --model risk --row amount=5000 --row purpose=car
    """
    if (source is None) == (not row):
        raise typer.BadParameter("Give either a SOURCE or --row.")
    destination = Destination(into, view, output, replace, sql, format, limit)
    with open_database(db, writing=destination.writes) as database:
        stored = database.model(model)
        if source is None:
            rows = _typed_row(row or [], stored.features)
        else:
            rows = csv_source(source, delimiter, decimal, encoding, skip, na)
        destination.send(stored.predict(rows, keep, log=log, top=top, prefix=prefix))


def _typed_row(items: list[str], features: Collection[str]) -> dict[str, str | None]:
    row: dict[str, str | None] = {}
    for item in items:
        # Both a name and a value may hold '=', so a feature's own name is tried first.
        known = (name for name in features if item.startswith(f"{name}="))
        name = max(known, key=len, default=item.partition("=")[0])
        if not name or "=" not in item or name.casefold() in map(str.casefold, row):
            message = f"{item!r} is not COLUMN=VALUE, or repeats a column."
            raise typer.BadParameter(message, param_hint="--row")
        row[name] = item[len(name) + 1 :] or None
    return row


def rules(
    source: shared.SourceArgument,
    model: shared.ModelName,
    db: shared.Db = DEFAULT_DB,
    prefix: shared.Prefix = "",
    into: shared.Into = None,
    view: shared.View = None,
    output: shared.Output = None,
    replace: shared.Replace = False,
    limit: shared.Limit = None,
    format: shared.Formats = Format.TABLE,
    sql: shared.PrintSql = False,
    delimiter: shared.Delimiter = None,
    decimal: shared.DecimalMark = None,
    encoding: shared.Encoding = None,
    skip: shared.Skip = None,
    na: shared.Na = None,
) -> None:
    """List each combination of feature values with its probabilities.

    \b
    sqlnb rules loans --model risk
    """
    destination = Destination(into, view, output, replace, sql, format, limit)
    rows = csv_source(source, delimiter, decimal, encoding, skip, na)
    with open_database(db, writing=destination.writes) as database:
        destination.send(database.model(model).rules(rows, prefix=prefix))
