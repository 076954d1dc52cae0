"""The arguments that several commands share."""

from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Annotated, Any, TypeVar

import typer

import sqlnb

_T = TypeVar("_T")


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def option(flag: str, metavar: str, help: str, **more: Any) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, **more)


_SOURCE = "A table, a view or a SELECT; on DuckDB also a CSV, Parquet or JSON file."
SourceArgument = Annotated[str, typer.Argument(metavar="SOURCE", help=_SOURCE)]
OptionalSource = Annotated[str | None, typer.Argument(metavar="[SOURCE]", help=_SOURCE)]
Db = Annotated[
    str, option("--db", "PATH_OR_URL", "The database that holds the models.", envvar="SQLNB_DB")
]
ModelName = Annotated[str, option("--model", "NAME", "The model's table.")]
Formats = Annotated[Format, typer.Option("--format", help="What is printed.")]
PrintSql = Annotated[bool, typer.Option("--sql", help="Print the SQL, and change nothing.")]
Weight = Annotated[str | None, option("--weight", "COLUMN", "How many rows each row stands for.")]

Into = Annotated[str | None, option("--into", "TABLE", "Write the result into a new table.")]
View = Annotated[str | None, option("--view", "NAME", "Save the query as a view.")]
Output = Annotated[str | None, option("--output", "FILE", "Write a .csv or .parquet file.")]
Replace = Annotated[bool, typer.Option("--replace", help="Replace that table, view or file.")]
Prefix = Annotated[str, option("--prefix", "TEXT", "Put this before each added column's name.")]
Limit = Annotated[
    int | None, option("--limit", "N", "Print only N rows. A table shows 20 by default.", min=0)
]

Delimiter = Annotated[str | None, option("--delimiter", "CHAR", "CSV: between the fields.")]
DecimalMark = Annotated[str | None, option("--decimal", "CHAR", "CSV: '.' or ','.")]
Encoding = Annotated[str | None, option("--encoding", "NAME", "CSV: utf-8, utf-16 or latin-1.")]
Skip = Annotated[int | None, option("--skip", "N", "CSV: lines above the header.", min=0)]
Na = Annotated[list[str] | None, option("--na", "TEXT", "CSV: this means missing. Repeatable.")]


def csv_source(
    source: str,
    delimiter: str | None,
    decimal: str | None,
    encoding: str | None,
    skip: int | None,
    na: list[str] | None,
) -> Any:
    if (delimiter, decimal, encoding, skip) == (None,) * 4 and not na:
        return source
    delimiter = "\t" if delimiter in (r"\t", "tab") else delimiter
    return sqlnb.Csv(source, delimiter, decimal, encoding or "utf-8", skip, na or ())


def pairs(flag: str, items: Iterable[str], parse: Callable[[str], _T]) -> dict[str, _T]:
    """NAME=VALUE arguments whose values hold no '=', though their names may."""
    found = {}
    for item in items:
        name, equals, value = item.rpartition("=")
        try:
            if not equals or name in found:
                raise ValueError(item)
            found[name] = parse(value)
        except ValueError:
            message = f"{item!r} is not NAME=VALUE with a valid value, or repeats a name."
            raise typer.BadParameter(message, param_hint=flag) from None
    return found
