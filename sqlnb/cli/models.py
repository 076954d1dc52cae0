"""The `show`, `models` and `drop` commands."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Annotated, Any

import typer

from sqlnb.cli import options as shared
from sqlnb.cli.options import Format, option
from sqlnb.cli.output import print_query, print_rows, report, screen_width
from sqlnb.cli.running import DEFAULT_DB, open_database, tell
from sqlnb.errors import SqlnbError

_LEVELS_SHOWN = 30
NameArgument = Annotated[str | None, typer.Argument(metavar="[NAME]", help="The model's table.")]
NameOption = Annotated[str | None, option("--model", "NAME", "The same, as an option.")]


def one_name(name: str | None, model: str | None) -> str:
    if (name is None) == (model is None):
        raise typer.BadParameter("Give the model's name, once.")
    return name or model or ""


def show(
    name: NameArgument = None,
    model: NameOption = None,
    db: shared.Db = DEFAULT_DB,
    format: shared.Formats = Format.TABLE,
    sql: shared.PrintSql = False,
) -> None:
    """Print a model's priors, likelihoods, means and variances.

    \b
    sqlnb show risk
    """
    name = one_name(name, model)
    with open_database(db, writing=False) as database:
        stored = database.model(name)
        if sql:
            print(f"{stored.show().sql};")
        elif format is Format.TABLE:
            print(stored, *_sections(stored.show().rows()), sep="\n\n")
        else:
            print_query(stored.show(), format, None)


def _sections(rows: Iterable[tuple[Any, ...]]) -> Iterator[str]:
    """A small table for each feature, with a column for each class."""
    from sqlnb.display import printable, table

    classes: list[str] = []
    for (kind, feature), group in groupby(rows, key=lambda row: row[:2]):
        levels = [list(cells) for _, cells in groupby(group, key=lambda row: row[2])]
        classes = classes or [row[3] for row in levels[0]]
        if kind in ("prior", "gaussian"):
            title = "Priors" if kind == "prior" else printable(feature)
            fields = {"n": 4, "prior": 5} if kind == "prior" else {"mean": 6, "variance": 7}
            lines = [[field, *(row[i] for row in levels[0])] for field, i in fields.items()]
        else:
            title = f"P({printable(feature)} | class)"
            lines = [[level[0][2], *(row[5] for row in level)] for level in levels[:_LEVELS_SHOWN]]
        more = len(levels) - _LEVELS_SHOWN
        footer = f"\n... and {more:,} more; --format csv has them all" if more > 0 else ""
        yield table([title, *classes], lines, width=screen_width(), labels=1) + footer


def models(
    db: shared.Db = DEFAULT_DB, format: shared.Formats = Format.TABLE, sql: shared.PrintSql = False
) -> None:
    """List the models in the database."""
    with open_database(db, writing=False, optional=db == DEFAULT_DB) as database:
        if sql:
            print(f"{database.models_sql()};")
            return
        rows = []
        for model in database.models():
            try:
                found = model.to_dict()
            except SqlnbError as error:
                tell(f"Warning: {error}")
                continue
            features = sum(column["kind"] != "left out" for column in found["columns"])
            rows.append([model.name, found["target"], len(found["classes"]), features, found["n"]])
        print_rows(["name", "target", "classes", "features", "n"], rows, format)


def drop(
    name: NameArgument = None,
    model: NameOption = None,
    db: shared.Db = DEFAULT_DB,
    format: shared.Formats = Format.TABLE,
    sql: shared.PrintSql = False,
) -> None:
    """Remove a model. Any other table is refused.

    \b
    sqlnb drop risk
    """
    name = one_name(name, model)
    with open_database(db, writing=not sql) as database:
        if sql:
            print(database.drop_sql(name))
            return
        database.drop(name)
        report(f"Dropped the model {name!r}.", {"dropped": name}, format)
