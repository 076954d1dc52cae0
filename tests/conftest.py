"""`db` repeats a test on every engine. An engine that is not installed is skipped, unless
SQLNB_REQUIRE_ENGINES is set: then that is a failure.
"""

import os
from contextlib import closing

import pytest

from sqlnb.scoring import layouts
from tests.support import bigquery, databricks, engines, servers, shell
from tests.support.harness import ROOT, DuckDB

# Snowflake's connector would otherwise ask cloud providers' hosts where it runs.
os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] = "true"

ENGINES = ["duckdb", "sqlite", "postgres", "mysql", "clickhouse", "spark"]
# These run the tests marked `contract`.
HOSTED = ["pgbouncer", "mysql_generating_keys", "mysql_requiring_keys", "trino", "snowflake"]
WAREHOUSES = ["databricks", "bigquery"]
# Databricks' client on real Spark. It runs those too if SQLNB_FULL_SPARK is set.
ON_SPARK = "spark_as_databricks"
# Under pytest-xdist one worker runs all tests of each group, so that one server starts.
GROUPS = {name: name for name in ["spark", "trino", *WAREHOUSES]} | {ON_SPARK: "spark"}
ALL = [*ENGINES, *HOSTED, *WAREHOUSES, ON_SPARK]


def pytest_addoption(parser):
    parser.addoption("--engine", choices=ALL, help="leave out the tests that need another engine")


def pytest_collection_modifyitems(config, items):
    if engine := config.getoption("engine"):
        others = {item for item in items if _engines_of(item) - {engine}}
        config.hook.pytest_deselected(items=list(others))
        items[:] = [item for item in items if item not in others]


def _engines_of(item):
    served = {name.removesuffix("_server") for name in item.fixturenames if "_server" in name}
    cases = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return served | {case for case in cases if isinstance(case, str) and case in ALL}


def pytest_generate_tests(metafunc):
    if "db" in metafunc.fixturenames:
        chosen = metafunc.definition.get_closest_marker("engines")
        names = chosen.args if chosen else ENGINES
        marks = {mark.name for mark in metafunc.definition.iter_markers()}
        is_full = os.environ.get("SQLNB_FULL_SPARK")
        if "smoke" not in marks and not (is_full and (chosen or "core" in marks)):
            names = [name for name in names if name != "spark"]
        if not chosen and os.environ.get("SQLNB_FULL_HOSTED"):
            names = [*names, *HOSTED]
        elif not chosen and (contract := metafunc.definition.get_closest_marker("contract")):
            more = HOSTED + WAREHOUSES + [ON_SPARK] * bool(is_full)
            names = [*names, *(n for n in more if n not in contract.kwargs.get("but", ()))]
        cases = [
            pytest.param(n, marks=[pytest.mark.xdist_group(GROUPS[n])] if n in GROUPS else [])
            for n in names
        ]
        metafunc.parametrize("db", cases, indirect=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    missing = call.excinfo and call.excinfo.errisinstance(servers.NotInstalled)
    if missing and not os.environ.get("SQLNB_REQUIRE_ENGINES"):
        skip = pytest.skip.Exception(str(call.excinfo.value))
        call.excinfo = pytest.CallInfo.from_call(lambda: _raise(skip), call.when).excinfo
    return (yield)


def _raise(error):
    raise error


@pytest.fixture(scope="session")
def postgres_server():
    with servers.postgres("fsync=off") as folder:
        yield folder


@pytest.fixture(scope="session")
def pgbouncer_server(postgres_server):
    with servers.pgbouncer(postgres_server) as folder:
        yield folder


@pytest.fixture(scope="session")
def mysql_server():
    with servers.mysql() as socket:
        yield socket


@pytest.fixture(scope="session")
def clickhouse_server():
    """chdb stops its engine when the last session closes, so one is held open."""
    servers.need_module("chdb")
    import chdb.session

    with closing(chdb.session.Session()):
        yield


@pytest.fixture(scope="session")
def spark_server():
    # On tiny tables, compiling code costs far more than running it.
    quick = {
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.sql.adaptive.enabled": "false",
        "spark.locality.wait": "0",
    }
    with servers.spark(**quick) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def trino_server():
    with servers.trino() as port:
        yield port


@pytest.fixture(scope="session")
def snowflake_server():
    with servers.fakesnow() as port:
        yield port


@pytest.fixture(scope="session")
def databricks_server():
    with databricks.sail() as session, databricks.warehouse(session, is_sail=True) as front:
        yield front


@pytest.fixture(scope="session")
def spark_as_databricks_server(spark_server):
    with databricks.warehouse(spark_server[0].newSession(), is_sail=False) as front:
        yield front


@pytest.fixture(scope="session")
def bigquery_server():
    with bigquery.service() as service:
        yield service


@pytest.fixture
def db(request, tmp_path_factory):
    def server():
        return request.getfixturevalue(f"{request.param.partition('_')[0]}_server")

    makers = {
        "duckdb": DuckDB,
        "sqlite": lambda: engines.SQLite(tmp_path_factory.mktemp("engine") / "test.sqlite"),
        "postgres": lambda: engines.Postgres(server()),
        "mysql": lambda: engines.MySQL(server()),
        "pgbouncer": lambda: engines.PooledPostgres(server()),
        "mysql_generating_keys": lambda: engines.RuledMySQL(
            server(), "sql_generate_invisible_primary_key"
        ),
        "mysql_requiring_keys": lambda: engines.RuledMySQL(server(), "sql_require_primary_key"),
        "clickhouse": lambda: server() or engines.ClickHouse(),
        "trino": lambda: engines.Trino(server()),
        "snowflake": lambda: engines.Snowflake(server()),
        "bigquery": lambda: bigquery.BigQuery(server()),
        "databricks": lambda: databricks.Databricks(server()),
        ON_SPARK: lambda: databricks.Databricks(request.getfixturevalue(f"{ON_SPARK}_server")),
        "spark": lambda: engines.Spark(server()),
    }
    with closing(makers[request.param]()) as harness:
        yield harness


@pytest.fixture
def duck():
    with closing(DuckDB()) as harness:
        yield harness


class _Unsuited(layouts.Layout):
    def __init__(self, name):
        self.name = name

    def scores(self, stages, terms):
        pytest.skip(f"The layout {self.name} does not suit this query.")


@pytest.fixture(params=layouts.LAYOUTS, ids=lambda layout: type(layout).__name__.lower())
def layout(request, monkeypatch):
    """Repeats a test in each scoring layout, and skips it where the layout does not suit."""
    unsuited = _Unsuited(type(request.param).__name__)
    monkeypatch.setattr(layouts, "LAYOUTS", [request.param, unsuited])


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder that has data/ and sql/."""
    for folder in ("data", "sql"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SQLNB_DB", raising=False)
    monkeypatch.setenv("COLUMNS", "100")
    return lambda command: shell.run(command, capsys)
