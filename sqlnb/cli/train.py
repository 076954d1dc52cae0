"""The `train` command."""

from typing import Annotated, Any

from sqlnb.cli import options as shared
from sqlnb.cli.options import Format, csv_source, option, pairs
from sqlnb.cli.output import print_rows, to_json
from sqlnb.cli.running import DEFAULT_DB, open_database, progress, tell


def _columns(flag: str, help: str) -> Any:
    return option(flag, "COLUMN", f"{help} Repeatable.")


Names = list[str] | None


def train(
    source: shared.SourceArgument,
    target: Annotated[str, option("--target", "COLUMN", "The column to predict.")],
    model: Annotated[
        str | None, option("--model", "NAME", "The model's table. [default: TARGET_model]")
    ] = None,
    db: shared.Db = DEFAULT_DB,
    features: Annotated[Names, _columns("--features", "Use only these.")] = None,
    exclude: Annotated[Names, _columns("--exclude", "Do not use this.")] = None,
    categorical: Annotated[Names, _columns("--categorical", "Each value is a level.")] = None,
    gaussian: Annotated[Names, _columns("--gaussian", "Fit a normal curve.")] = None,
    binned: Annotated[Names, _columns("--binned", "Cut where the classes differ.")] = None,
    bins: Annotated[
        Names,
        option("--bins", "[COLUMN=]N", "N quantile bins: for all of --binned, or one column."),
    ] = None,
    edges: Annotated[Names, option("--edges", "COLUMN=A,B,...", "Cut at these edges.")] = None,
    null_level: Annotated[Names, _columns("--null-level", "NULL is a level here.")] = None,
    alpha: Annotated[float, option("--alpha", "X", "Laplace smoothing.")] = 1,
    priors: Annotated[
        Names, option("--priors", "CLASS=P", "Once for each class, or the word 'uniform'.")
    ] = None,
    weight: shared.Weight = None,
    var_smoothing: Annotated[
        float, option("--var-smoothing", "X", "scikit-learn's addition to every variance.")
    ] = 0,
    ddof: Annotated[int, option("--ddof", "0|1", "1 for the sample variance, as in R.")] = 0,
    method: Annotated[str, option("--method", "NAME", "How to fit.")] = "classic",
    format: shared.Formats = Format.TABLE,
    sql: shared.PrintSql = False,
    delimiter: shared.Delimiter = None,
    decimal: shared.DecimalMark = None,
    encoding: shared.Encoding = None,
    skip: shared.Skip = None,
    na: shared.Na = None,
) -> None:
    """Learn to predict a column, and store the model as a table.

    \b
    sqlnb train data/iris.csv --target Species --model iris
    sqlnb train loans --target default --exclude loan_id --binned amount --db bank.duckdb
    """
    settings: dict[str, Any] = {
        "name": model,
        "features": features,
        "exclude": exclude,
        "categorical": categorical,
        "gaussian": gaussian,
        "binned": binned,
        "bins": _bins(bins or []),
        "edges": pairs("--edges", edges or [], lambda v: [float(x) for x in v.split(",")]),
        "null_level": null_level,
        "alpha": alpha,
        "priors": "uniform"
        if priors == ["uniform"]
        else pairs("--priors", priors or [], float) or None,
        "weight": weight,
        "var_smoothing": var_smoothing,
        "ddof": ddof,
        "method": method,
    }
    rows = csv_source(source, delimiter, decimal, encoding, skip, na)
    with open_database(db, writing=not sql, optional=True) as database:
        if sql:
            print(database.train_sql(rows, target, **settings))
            return
        with progress("Reading the source") as report:
            trained = database.train(rows, target, progress=report, **settings)
        if format is Format.TABLE:
            print(trained, flush=True)
        elif format is Format.JSON:
            print(to_json(trained.to_dict()))
        else:
            columns = trained.to_dict()["columns"]
            print_rows(list(columns[0]), (list(column.values()) for column in columns), format)
        for note in trained.notes:
            tell(f"Warning: {note}")


def _bins(given: list[str]) -> int | dict[str, int] | None:
    if len(given) == 1 and given[0].isdecimal():
        return int(given[0])
    return pairs("--bins", given, int) or None
