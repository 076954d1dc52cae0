"""A harness for each engine. Each one starts with an empty database."""

import json
import re
import sqlite3
import subprocess
from contextlib import ExitStack
from datetime import date
from decimal import Decimal
from itertools import count
from uuid import uuid4

from tests.support.harness import Harness
from tests.support.servers import program
from tests.support.snowflake_rules import enforcing

_numbers = count()


def _pipe(script, *command):
    done = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)


class SQLite(Harness):
    name = "sqlite"
    has_nan = False

    def __init__(self, path):
        self.url = f"sqlite:///{path}"
        super().__init__(sqlite3.connect(path))

    def sql(self, statement):
        return self.connection.execute(statement).fetchall()

    def insert(self, name, rows, types):
        rows = [[self.stored(value) for value in row] for row in rows]
        self.connection.executemany(
            f"INSERT INTO {name} VALUES ({', '.join('?' * len(types))})", rows
        )
        self.connection.commit()

    def run_script(self, script):
        self.connection.executescript(script)

    def stored(self, value):
        return str(value) if isinstance(value, date | Decimal) else value

    def create_schema(self, name):
        self.sql(f"ATTACH ':memory:' AS {self.quote(name)}")

    def tables(self):
        return {
            row[0]
            for row in self.sql(
                "SELECT name FROM sqlite_master UNION SELECT name FROM sqlite_temp_master"
            )
        }


class Postgres(Harness):
    name = "postgres"
    types = {"DOUBLE": "DOUBLE PRECISION"}

    def __init__(self, folder):
        import psycopg

        self.database = f"test_{next(_numbers)}"
        with psycopg.connect(host=folder, user="postgres", autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {self.database}")
        self.folder, self.url = folder, self.url_for("postgres", folder)
        super().__init__(psycopg.connect(self.url, autocommit=True))

    def url_for(self, credentials, folder=None):
        return f"postgresql://{credentials}@/{self.database}?host={folder or self.folder}"

    def sql(self, statement):
        cursor = self.connection.execute(statement)
        return cursor.fetchall() if cursor.description else []

    def run_client(self, script):
        _pipe(script, program("psql"), "-Xq", "-v", "ON_ERROR_STOP=1", self.url)

    def insert(self, name, rows, types):
        with self.connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def tables(self):
        query = "SELECT table_name FROM information_schema.tables"
        query += " WHERE table_schema ~ '^(public|pg_temp)'"
        return {row[0] for row in self.sql(query)}


class PooledPostgres(Postgres):
    def __init__(self, folder):
        import psycopg

        super().__init__(folder)
        with ExitStack() as held:  # which makes the pool open several sessions
            for _ in range(3):
                held.enter_context(psycopg.connect(self.url)).execute("SELECT 1")
        assert len({self.sql("SELECT pg_backend_pid()")[0] for _ in range(3)}) > 1

    def sql(self, statement):
        self.connection.prepare_threshold, default = None, self.connection.prepare_threshold
        try:
            return super().sql(statement)
        finally:
            self.connection.prepare_threshold = default


class MySQL(Harness):
    name = "mysql"
    quote_mark = "`"
    types = {"VARCHAR": "TEXT", "TIMESTAMP": "DATETIME"}
    has_nan = False

    def __init__(self, socket):
        import pymysql

        connection = pymysql.connect(unix_socket=socket, user="root", autocommit=True)
        self.socket, self.database = socket, f"test_{next(_numbers)}"
        connection.query(f"CREATE DATABASE {self.database}")
        connection.select_db(self.database)
        self.url = self.url_for("root")
        super().__init__(connection)

    def url_for(self, credentials):
        return f"mysql://{credentials}@localhost/{self.database}?unix_socket={self.socket}"

    def sql(self, statement):
        with self.connection.cursor() as cursor:
            cursor.execute(statement)
            return list(cursor.fetchall())

    def run_client(self, script):
        _pipe(
            script, program("mysql"), "--no-defaults", "-uroot", f"-S{self.socket}", self.database
        )

    def insert(self, name, rows, types):
        with self.connection.cursor() as cursor:
            cursor.executemany(
                f"INSERT INTO {name} VALUES ({', '.join(['%s'] * len(types))})", rows
            )


class RuledMySQL(MySQL):
    """With one of the rules on primary keys that providers switch on."""

    def __init__(self, socket, rule):
        import pymysql

        self.rule = rule
        with pymysql.connect(unix_socket=socket, user="root") as admin:
            admin.query(f"SET GLOBAL {rule} = ON")
        super().__init__(socket)

    def create(self, name, types, nullable):
        key = {"own_key": "INT AUTO_INCREMENT INVISIBLE PRIMARY KEY"}
        super().create(name, types | (key if "require" in self.rule else {}), nullable)

    def close(self):
        self.sql(f"SET GLOBAL {self.rule} = OFF")
        super().close()


class ClickHouse(Harness):
    """Columns are Nullable only if they hold a NULL, as in real tables."""

    name = "clickhouse"
    quote_mark = "`"
    types = {
        "BIGINT": "Int64",
        "DOUBLE": "Float64",
        "VARCHAR": "String",
        "BOOLEAN": "Bool",
        "TIMESTAMP": "DateTime",
        "DECIMAL(12,2)": "Decimal(12, 2)",
        "DATE": "Date",
    }

    def __init__(self):
        import chdb.session

        super().__init__(chdb.session.Session())
        self.database = f"test_{next(_numbers)}"
        self.databases = [self.database]
        self.sql(f"CREATE DATABASE {self.database} ENGINE = Atomic")
        self.sql(f"USE {self.database}")

    def quote(self, name):
        return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"

    def sql(self, statement):
        lines = self.connection.query(statement, "JSONCompactEachRow").bytes().splitlines()
        return [tuple(json.loads(line)) for line in lines]

    def create(self, name, types, nullable):
        columns = [
            f"{c} Nullable({t})" if null else f"{c} {t}"
            for (c, t), null in zip(types.items(), nullable, strict=True)
        ]
        self.sql(f"CREATE TABLE {name} ({', '.join(columns)}) ENGINE = Memory")

    def insert(self, name, rows, types):
        def literal(value):
            if value is None or isinstance(value, bool | int | float):
                return "NULL" if value is None else repr(value).lower()
            return "'" + str(value).replace("\\", "\\\\").replace("'", "\\'") + "'"

        values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
        self.sql(f"INSERT INTO {name} SETTINGS precise_float_parsing = 1 VALUES {values}")

    def create_schema(self, name):
        self.sql(f"CREATE DATABASE {self.quote(name)}")
        self.databases.append(name)

    def tables(self):
        return {row[0] for row in self.sql("SHOW TABLES") + self.sql("SHOW TEMPORARY TABLES")}

    def close(self):
        for name in self.databases:
            self.sql(f"DROP DATABASE {self.quote(name)} SYNC")
        super().close()


class Spark(Harness):
    name = "spark"
    quote_mark = "`"
    types = {"VARCHAR": "STRING"}

    def __init__(self, cluster):
        session, self.url = cluster
        super().__init__(session)
        self.database = f"test_{next(_numbers)}"
        self.sql(f"CREATE DATABASE {self.database}")
        self.sql(f"USE {self.database}")

    def sql(self, statement):
        return [tuple(row) for row in self.connection.sql(statement).collect()]

    def insert(self, name, rows, types):
        import pyarrow as pa

        columns = {f"c{i}": pa.array(values) for i, values in enumerate(zip(*rows, strict=True))}
        self.connection.createDataFrame(pa.table(columns)).coalesce(2).write.insertInto(name)

    def tables(self):
        return {row[1] for row in self.sql("SHOW TABLES")}

    def close(self):
        self.sql("USE default")


class Trino(Harness):
    name = "trino"
    types = {"TIMESTAMP": "TIMESTAMP(6)"}

    def __init__(self, port, catalog="lake"):
        import trino

        self.port, self.catalog, self.database = port, catalog, f"test_{uuid4().hex[:8]}"
        self.url = self.url_for("ann")
        super().__init__(
            trino.dbapi.connect("127.0.0.1", port, "ann", catalog=catalog, schema=self.database)
        )
        self.create_schema(self.database)

    def url_for(self, credentials):
        return f"trino://{credentials}@127.0.0.1:{self.port}/{self.catalog}/{self.database}"

    def sql(self, statement):
        return [tuple(row) for row in self.connection.cursor().execute(statement).fetchall()]

    def insert(self, name, rows, types):
        """As text, which reads as any type."""
        casts = (f"CAST(c{i} AS {self.types.get(t, t)})" for i, t in enumerate(types))
        values = (f"ROW({', '.join(map(_as_text, row))})" for row in rows)
        self.sql(
            f"INSERT INTO {name} SELECT {', '.join(casts)} FROM (VALUES {', '.join(values)})"
            f" AS v({', '.join(f'c{i}' for i in range(len(types)))})"
        )


class Snowflake(Harness):
    """On fakesnow. Tables are stored in upper case; columns keep the case that a test gives."""

    name = "snowflake"
    types = {"TIMESTAMP": "TIMESTAMP_NTZ"}

    def __init__(self, port):
        self.port, self.database = port, f"test_{next(_numbers)}"
        self.url = self.url_for("ann:pw")
        super().__init__(self.open())
        driver = self.db._runner.driver
        driver.execute, driver.rows = (
            enforcing(run, self.connection) for run in (driver.execute, driver.rows)
        )

    def open(self, **settings):
        import snowflake.connector

        return snowflake.connector.connect(
            host="127.0.0.1",
            port=self.port,
            protocol="http",
            account="test",
            user="ann",
            password="pw",
            database=self.database,
            schema="public",
            network_timeout=5,  # or it would retry the stand-in's own errors for ever
            # Each of these three would call other hosts.
            platform_detection_timeout_seconds=0.0,
            disable_ocsp_checks=True,
            session_parameters={"CLIENT_TELEMETRY_ENABLED": False},
            **settings,
        )

    def url_for(self, credentials):
        place = f"127.0.0.1:{self.port}/{self.database}/public"
        return f"snowflake://{credentials}@{place}?protocol=http"

    def quote_table(self, name):
        return self.quote(name.upper() if name.isidentifier() else name)

    def sql(self, statement):
        return self.connection.cursor().execute(statement).fetchall()

    def run_script(self, script):
        """fakesnow gives DuckDB's names for types, and none for what a variant holds."""
        asking = r"TYPEOF\(TO_VARIANT\(([^()]*)\)\)\s+IN \('TIMESTAMP_LTZ',\s+'TIMESTAMP_TZ'\)"
        super().run_script(re.sub(asking, r"TYPEOF(\1) LIKE '%ZONE'", script))

    def insert(self, name, rows, types):
        casts = (f"CAST(column{i} AS {self.types.get(t, t)})" for i, t in enumerate(types, 1))
        values = ", ".join(f"({', '.join(map(_as_text, row))})" for row in rows)
        values = values.replace("\\", "\\\\")
        self.sql(f"INSERT INTO {name} SELECT {', '.join(casts)} FROM (VALUES {values})")

    def create_schema(self, name):
        super().create_schema(name)
        self.sql("USE SCHEMA public")

    def tables(self):
        """In lower case, if that is a way to write them."""
        names = (row[1] for row in self.sql("SHOW OBJECTS IN SCHEMA public"))
        return {name.lower() if name.isupper() else f'"{name}"' for name in names}


def _as_text(value):
    if value is None:
        return "NULL"
    spelt = str(value)
    if isinstance(value, float):
        spelt = spelt.replace("nan", "NaN").replace("inf", "Infinity")
    return "'" + spelt.replace("'", "''") + "'"


def as_escaped_text(value):
    """For an engine that escapes with backslashes."""
    spelt = _as_text(value).replace("\\", "\\\\").replace("\n", "\\n")
    return spelt if value is None else "'" + spelt[1:-1].replace("''", "\\'") + "'"
