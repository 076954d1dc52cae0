"""The `install` command."""

from sqlnb.cli.call import Call

_ROUTINES = ["nb_train", "nb_predict", "nb_predict_sql", "nb_evaluate", "nb_rules", "nb_explain"]


def install(*, call: Call) -> None:
    """Put nb_train, nb_predict and the rest into DuckDB or PostgreSQL.

    \b
    sqlnb install --db bank.duckdb
    """
    with call.open(writing=True, optional=True) as database:
        if call.sql:
            print(database.install_sql(), end="")
        else:
            database.install()
    call.done(f"Installed {', '.join(_ROUTINES)}.", {"installed": _ROUTINES})
