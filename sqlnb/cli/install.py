"""The `install` command."""

from sqlnb.cli import options as shared
from sqlnb.cli.options import Format
from sqlnb.cli.output import report
from sqlnb.cli.running import DEFAULT_DB, open_database


def install(
    db: shared.Db = DEFAULT_DB,
    format: shared.Formats = Format.TABLE,
    sql: shared.PrintSql = False,
) -> None:
    """Put nb_train, nb_predict and the rest into DuckDB or PostgreSQL.

    \b
    sqlnb install --db bank.duckdb
    """
    with open_database(db, writing=not sql, optional=True) as database:
        if sql:
            print(database.install_sql(), end="")
            return
        database.install()
        names = [
            "nb_train",
            "nb_predict",
            "nb_predict_sql",
            "nb_evaluate",
            "nb_rules",
            "nb_explain",
        ]
        report(f"Installed {', '.join(names)}.", {"installed": " ".join(names)}, format)
