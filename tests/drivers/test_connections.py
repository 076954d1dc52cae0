"""URLs, schemas, transactions and rights; and models that move between engines."""

import json
import sys

import pandas as pd
import pytest

import sqlnb
from sqlnb import SqlnbError
from tests.support import oracle
from tests.support.harness import close, probabilities
from tests.support.servers import free_port, need_module
from tests.support.tables import features, mixed, numbers

TRAIN, ROWS = mixed(0), features(mixed(1, rows=10))
EXPECTED = oracle.posteriors(TRAIN, "y", ROWS, gaussian=numbers(TRAIN))
SECRET = "s3cr3t-w0rd"


@pytest.mark.core
@pytest.mark.contract(but=["trino"])
def test_names_may_have_a_schema(db):
    takes_spaces = db.name not in ("spark", "databricks", "bigquery")
    schema = f"Other {id(db)}" if takes_spaces else f"other_{id(db)}"
    db.create_schema(schema)
    db.load("t", {"decoy": [1]})
    db.load("t", TRAIN, schema=schema)
    model = db.train(f"{schema}.t", "y", name=f"{schema}.m", batch="a").update(f"{schema}.t", "a")
    close(probabilities(db.score(model, ROWS)), EXPECTED)
    for replace in (False, True):
        model.predict(f"{schema}.t").to_table(f"{schema}.scores", replace)
    assert db.sql(f"SELECT COUNT(*) FROM {db.quote(schema)}.scores") == [(60,)]
    assert db.tables() == {"t", "to_score"}


@pytest.mark.engines("duckdb", "sqlite", "postgres")
def test_a_callers_transaction_is_neither_committed_nor_aborted(db):
    db.load("t", TRAIN)
    db.sql("BEGIN")
    db.sql("DELETE FROM t WHERE y = 'k002'")
    with pytest.raises(SqlnbError, match="no table 'typo'"):
        db.train("typo", "y")
    db.train("t", "y").update("t").predict("t").to_table("scores")
    db.sql("ROLLBACK")
    assert (db.tables(), db.sql("SELECT COUNT(*) FROM t")) == ({"t"}, [(60,)])


@pytest.mark.engines("mysql")
def test_mysql_refuses_to_write_inside_a_callers_transaction(db):
    model = db.train(db.load("t", TRAIN), "y")
    db.sql("BEGIN")
    db.sql("DELETE FROM t WHERE y = 'k002'")
    assert len(model.predict("t").df()) == 60 - TRAIN["y"].count("k002") < 60
    for job in (
        lambda: db.train("t", "y"),
        lambda: model.predict("t").to_table("s"),
        lambda: db.drop("y_model"),
    ):
        with pytest.raises(SqlnbError, match="commit or roll back first"):
            job()
    db.sql("ROLLBACK")
    assert db.sql("SELECT COUNT(*) FROM t") == [(60,)]


@pytest.mark.engines("sqlite", "postgres", "mysql", "spark")
@pytest.mark.smoke
def test_the_command_line_reaches_an_engine_by_url(db, cli):
    db.load("t", TRAIN)
    place = f"{db.database}." if db.name == "spark" else ""
    at = f"--model {place}m --db '{db.url}'"
    assert cli(f"train {place}t --target y {at} --sql").status == 0
    assert db.tables() == {"t"}
    assert cli(f"train {place}t --target y {at}").status == 0
    db.load("fresh", ROWS | {"id": range(10)})
    scored = pd.DataFrame(json.loads(cli(f"predict {place}fresh {at} --format json").out))
    close(probabilities(scored.sort_values("id")), EXPECTED)


def add_reader(db):
    db.sql("DROP USER IF EXISTS guarded" if db.name == "mysql" else "SELECT 1")
    if db.name == "mysql":
        db.sql(f"CREATE USER guarded IDENTIFIED BY '{SECRET}'")
        db.sql(f"GRANT SELECT ON {db.database}.* TO guarded")
        return
    if not db.sql("SELECT 1 FROM pg_roles WHERE rolname = 'guarded'"):
        db.sql(f"CREATE ROLE guarded LOGIN PASSWORD '{SECRET}'")
    db.sql(f"REVOKE TEMPORARY ON DATABASE {db.database} FROM PUBLIC")
    db.sql("GRANT SELECT ON ALL TABLES IN SCHEMA public TO guarded")


@pytest.mark.engines("postgres", "mysql")
def test_a_read_only_role_can_score_and_no_password_is_shown(db, cli):
    db.train(db.load("t", TRAIN), "y", name="m")
    add_reader(db)
    db.train("t", "y", name="m")  # which must keep the grant
    url = db.url_for(f"guarded:{SECRET}")
    for command in (
        "predict t",
        "evaluate t",
        "explain t",
        "check t",
        "rules t",
        "history",
        "show",
    ):
        assert cli(f"{command} --model m --db '{url}'").status == 0
    for command, expected, message in [
        (f"train t --target y --model m --db '{url}'", 1, "ask for that right"),
        (f"models --db '{db.url_for(f'guarded:{SECRET}x')}'", 1, "Cannot connect"),
        (f"models --db '{db.url_for(f'guarded:{SECRET}/%zz#')}'", 1, "Error: "),
        (f"models '{url}'", 2, "***"),
    ]:
        status, out, err = cli(command)
        assert status == expected
        assert message in err
        assert SECRET not in out + err


@pytest.mark.parametrize(
    ("scheme", "package"),
    [("postgresql", "psycopg"), ("mysql", "pymysql"), ("clickhouse", "clickhouse_connect")],
)
def test_a_server_that_is_not_there(cli, scheme, package):
    need_module(package)
    status, _, err = cli(f"models --db {scheme}://ann:{SECRET}@127.0.0.1:{free_port()}/bank")
    assert (status, err[:24], err.count("\n")) == (1, "Error: Cannot connect to", 1)
    assert SECRET not in err


def test_a_missing_driver_gets_the_install_command(monkeypatch):
    monkeypatch.delitem(sys.modules, "sqlnb.drivers.postgres", raising=False)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(SqlnbError, match=r'pip install "\.\[postgres\]"'):
        sqlnb.connect("postgresql:///bank")


@pytest.mark.engines("postgres", "mysql")
def test_a_query_that_the_server_cancels(db):
    db.train(db.load("t", TRAIN), "y", name="m")
    db.sql(
        "SET statement_timeout = 300" if db.name == "postgres" else "SET max_execution_time = 300"
    )
    slow = "SELECT a.* FROM t AS a, t AS b, t AS c, t AS d, t AS e"
    with pytest.raises(SqlnbError, match="cancelled the query"):
        db.model("m").evaluate(slow)


@pytest.mark.smoke
@pytest.mark.contract(but=["trino", "snowflake"])
def test_a_model_moves_between_engines(db, tmp_path):
    table = TRAIN | {"f": [[1e-07, 0.1, 1e22][i % 3] for i in range(60)]}
    rows = ROWS | {"f": table["f"][:10]}
    expected = oracle.posteriors(table, "y", rows, gaussian=numbers(table))
    with sqlnb.connect() as home:
        copied = home.train(pd.DataFrame(table), "y", categorical=["f"]).copy(db.db)
        close(probabilities(db.score(copied, rows)), expected)
        # Its levels are spelt as at home, and must still pool with those counted here.
        copied.update(db.load("t", table)).forget("t").export(tmp_path / "m.json")
        with pytest.raises(SqlnbError, match="exists; use `replace`"):
            home.import_model(tmp_path / "m.json")
        back = home.import_model(tmp_path / "m.json", "back")
        close(probabilities(back.predict(pd.DataFrame(rows)).df()), expected)


@pytest.mark.engines("clickhouse")
def test_clickhouse_connects_client(db):
    """Its own in-process backend stands in for a server."""
    import clickhouse_connect

    db.load("t", TRAIN)
    db.load("fresh", ROWS)
    with clickhouse_connect.get_client(interface="chdb", database=db.database) as client:
        model = sqlnb.connect(client).train("t", "y")
        close(probabilities(model.predict("fresh").df()), EXPECTED)
