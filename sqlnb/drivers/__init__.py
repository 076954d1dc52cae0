"""One file a client library. This one picks the driver for a path, a URL or a connection."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, NamedTuple

from sqlnb.drivers.base import Driver, Row
from sqlnb.drivers.batching import all_at_once, at_once, fetch, only_if
from sqlnb.drivers.runner import Runner
from sqlnb.drivers.urls import check_path, check_url
from sqlnb.drivers.workspace import Workspace
from sqlnb.errors import SqlnbError, listing, needing

__all__ = [
    "Driver",
    "Row",
    "Runner",
    "Workspace",
    "all_at_once",
    "at_once",
    "fetch",
    "only_if",
    "open_driver",
]


class _Entry(NamedTuple):
    module: str
    name: str
    schemes: tuple[str, ...]
    types: tuple[str, ...]  # of its connections
    is_path: bool = False  # whether what follows :/// is a path


_CHDB = ("chdb.session.state.Session", "chdb.state.sqlitelike.Connection")
_CLICKHOUSE = ("clickhouse_connect.driver.client.Client",)
_SPARK = ("pyspark.sql.session.SparkSession", "pyspark.sql.connect.session.SparkSession")
_SNOWFLAKE = ("snowflake.connector.SnowflakeConnection",)
_DATABRICKS = ("databricks.sql.client.Connection",)
_DRIVERS = (
    _Entry("duckdb", "DuckDBDriver", ("duckdb",), ("duckdb.DuckDBPyConnection",), is_path=True),
    _Entry("sqlite", "SQLiteDriver", ("sqlite",), ("sqlite3.Connection",), is_path=True),
    _Entry("postgres", "PostgresDriver", ("postgresql", "postgres"), ("psycopg.Connection",)),
    _Entry("mysql", "MySQLDriver", ("mysql",), ("pymysql.connections.Connection",)),
    _Entry("clickhouse", "ChdbDriver", ("chdb",), _CHDB, is_path=True),
    _Entry("clickhouse", "ClickHouseServerDriver", ("clickhouse", "clickhouses"), _CLICKHOUSE),
    _Entry("spark", "SparkDriver", ("sc",), _SPARK),
    _Entry("trino", "TrinoDriver", ("trino", "trinos"), ("trino.dbapi.Connection",)),
    _Entry("snowflake", "SnowflakeDriver", ("snowflake",), _SNOWFLAKE),
    _Entry("databricks", "DatabricksDriver", ("databricks",), _DATABRICKS),
    _Entry("bigquery", "BigQueryDriver", ("bigquery",), ("google.cloud.bigquery.Client",)),
)


def open_driver(target: Any, read_only: bool) -> Driver:
    if target is not None and not isinstance(target, str | os.PathLike):
        return _wrap(target)
    address = os.fspath(target or ":memory:")
    # SQLAlchemy's URLs may name a client library after a +, which is of no concern here.
    url = re.match(r"(\w+)(?:\+\w+)?://(.*)", address, re.S)
    scheme = url[1].lower() if url else _scheme_of_file(os.path.expanduser(address))
    entry = next((entry for entry in _DRIVERS if scheme in entry.schemes), None)
    if entry is None:
        schemes = listing((f"{entry.schemes[0]}://" for entry in _DRIVERS), len(_DRIVERS))
        raise SqlnbError(f"sqlnb cannot connect to {scheme}://; it knows {schemes}.")
    if url:
        address = (
            url[2].removeprefix("/") or ":memory:" if entry.is_path else f"{scheme}://{url[2]}"
        )
    (check_path if entry.is_path else check_url)(address)
    with _loading(entry) as driver:
        return driver.open(os.path.expanduser(address), read_only)


def _scheme_of_file(path: str) -> str:
    with suppress(OSError), open(path, "rb") as file:
        if start := file.read(16):
            return "sqlite" if start == b"SQLite format 3\0" else "duckdb"
    return "sqlite" if path.endswith((".sqlite", ".sqlite3")) else "duckdb"


def _is_instance(connection: Any, path: str) -> bool:
    """A library that has not been imported has made no connection, so none is imported here."""
    module, _, name = path.rpartition(".")
    return isinstance(connection, getattr(sys.modules.get(module), name, ()))


def _wrap(connection: Any) -> Driver:
    for entry in _DRIVERS:
        if any(_is_instance(connection, path) for path in entry.types):
            with _loading(entry) as driver:
                return driver(connection, owned=False)
    raise SqlnbError(
        f"Cannot use a {type(connection).__name__} as a database; give a path, a URL, or a "
        "connection from duckdb, sqlite3, psycopg 3, PyMySQL, chdb, clickhouse-connect, PySpark, "
        "trino, or the official client of Snowflake, Databricks or BigQuery."
    )


@contextmanager
def _loading(entry: _Entry) -> Iterator[type[Driver]]:
    with needing("the driver for this database", extra=entry.module):
        yield getattr(import_module(f"sqlnb.drivers.{entry.module}"), entry.name)
