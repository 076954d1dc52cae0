"""The `copy`, `export` and `import` commands."""

from contextlib import ExitStack
from typing import Annotated

import typer

from sqlnb.cli import options as shared
from sqlnb.cli.models import NameArgument, NameOption, one_name
from sqlnb.cli.options import Format, option
from sqlnb.cli.output import report
from sqlnb.cli.running import DEFAULT_DB, open_database

Replace = Annotated[bool, typer.Option("--replace", help="Replace what has that name.")]


def copy(
    name: NameArgument = None,
    model: NameOption = None,
    db: shared.Db = DEFAULT_DB,
    to: Annotated[
        str | None, option("--to", "PATH_OR_URL", "The other database. [default: the same]")
    ] = None,
    new_name: Annotated[str | None, option("--name", "NAME", "The copy's name.")] = None,
    replace: Replace = False,
    format: shared.Formats = Format.TABLE,
    sql: shared.PrintSql = False,
) -> None:
    """Copy a model to another database, of any engine.

    \b
    sqlnb copy risk --db sample.duckdb --to postgresql://localhost/bank
    """
    name, same = one_name(name, model), to in (None, db)
    with ExitStack() as stack:
        origin = stack.enter_context(open_database(db, writing=same and not sql))
        other = origin
        if not same:
            other = stack.enter_context(open_database(to or db, writing=not sql, optional=True))
        if sql:
            print(origin.model(name).copy_sql(other, new_name, replace=replace))
            return
        copied = origin.model(name).copy(other, new_name, replace=replace)
        report(f"Wrote the model {copied.name!r}.", {"model": copied.name}, format)


def export(
    output: Annotated[str, option("--output", "FILE", "The JSON file to write.")],
    name: NameArgument = None,
    model: NameOption = None,
    db: shared.Db = DEFAULT_DB,
    replace: Replace = False,
    format: shared.Formats = Format.TABLE,
    sql: shared.PrintSql = False,
) -> None:
    """Write a model to one JSON file.

    \b
    sqlnb export risk --output risk.json
    """
    name = one_name(name, model)
    with open_database(db, writing=False) as database:
        if sql:
            print(f"{database.model(name).export_sql()};")
            return
        database.model(name).export(output, replace=replace)
        report(f"Wrote the file {output!r}.", {"file": output}, format)


def import_(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A file from 'sqlnb export'.")],
    model: Annotated[str | None, option("--model", "NAME", "[default: its old name]")] = None,
    db: shared.Db = DEFAULT_DB,
    replace: Replace = False,
    format: shared.Formats = Format.TABLE,
    sql: shared.PrintSql = False,
) -> None:
    """Store the model from a JSON file.

    \b
    sqlnb import risk.json --db bank.sqlite
    """
    with open_database(db, writing=not sql, optional=True) as database:
        if sql:
            print(database.import_model_sql(file, model, replace=replace))
            return
        stored = database.import_model(file, model, replace=replace)
        report(f"Wrote the model {stored.name!r}.", {"model": stored.name}, format)
