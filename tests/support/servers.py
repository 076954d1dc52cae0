"""Throwaway database servers, on a socket in a temporary folder or on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from functools import partial
from glob import glob
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path
from threading import Thread

from tests.support.harness import ROOT


class NotInstalled(Exception):
    pass


def need_module(name):
    if find_spec(name) is None:
        raise NotInstalled(f"the Python package {name} is not installed")


def program(name):
    """On PATH, or where Debian keeps PostgreSQL's and PgBouncer."""
    elsewhere = glob(f"/usr/lib/postgresql/*/bin/{name}") + glob(f"/usr/sbin/{name}")
    found = shutil.which(name) or max(elsewhere, default=None)
    if found is None:
        raise NotInstalled(f"{name} is not on PATH")
    return found


def _wait_for(is_ready, process, what):
    for _ in range(1800):
        if is_ready():
            return
        if process.poll() is not None:
            break
        time.sleep(0.1)
    raise RuntimeError(f"{what} did not start")


@contextmanager
def postgres(*settings):
    """Yields the folder of its socket. The superuser is `postgres`."""
    need_module("psycopg")
    initdb = Path(program("initdb")).resolve()
    with tempfile.TemporaryDirectory(prefix="sqlnb-pg-") as folder:
        # PostgreSQL refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)

        def run(*command):
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        # A collation that does not sort by code point, as most real databases have.
        locale = ["--locale=C", "--locale-provider=icu", "--icu-locale=en"]
        run(initdb, "-D", "data", "-U", "postgres", "-E", "UTF8", "-A", "trust", "-N", *locale)
        rules = "local all guarded scram-sha-256\nlocal all all trust\n"
        Path(folder, "data", "pg_hba.conf").write_text(rules)
        options = " ".join(["-h ''", f"-k {folder}", *(f"-c {s}" for s in settings)])
        control = [initdb.with_name("pg_ctl"), "-D", "data", "-w"]
        run(*control, "-l", "log", "-o", options, "start")
        try:
            yield folder
        finally:
            run(*control, "-m", "immediate", "stop")


@contextmanager
def pgbouncer(server):
    """Yields the folder of its socket. Each transaction meets another session of `server`."""
    pool = program("pgbouncer")
    with tempfile.TemporaryDirectory(prefix="sqlnb-pool-") as folder:
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)
        Path(folder, "pool.ini").write_text(
            f"[databases]\n* = host={server} user=postgres\n"
            f"[pgbouncer]\nunix_socket_dir = {folder}\nlisten_port = 5432\nauth_type = any\n"
            "pool_mode = transaction\nserver_round_robin = 1\nserver_idle_timeout = 20\n"
        )
        with subprocess.Popen([pool, "--quiet", "pool.ini"], user=user, cwd=folder) as process:
            try:
                _wait_for(Path(folder, ".s.PGSQL.5432").exists, process, "pgbouncer")
                yield folder
            finally:
                process.kill()


@contextmanager
def mysql():
    """Yields the path of its socket. The superuser is `root`."""
    need_module("pymysql")
    server = [program("mysqld"), "--no-defaults", *(["--user=root"] if os.geteuid() == 0 else [])]
    with tempfile.TemporaryDirectory(prefix="sqlnb-my-") as folder:
        server += [f"--datadir={folder}/data", f"--log-error={folder}/log"]
        subprocess.run([*server, "--initialize-insecure"], check=True)
        path = f"{folder}/socket"
        quick = [
            "--skip-log-bin",
            "--innodb-flush-log-at-trx-commit=0",
            "--innodb-file-per-table=0",
        ]
        local = [f"--socket={path}", "--skip-networking", "--mysqlx=OFF"]
        with subprocess.Popen([*server, *local, *quick]) as process:
            try:
                _wait_for(Path(path).exists, process, "mysqld")
                yield path
            finally:
                process.kill()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def spark(memory=1024, **settings):
    """Yields a session on two executors, and the Spark Connect URL of the same cluster."""
    need_module("pyspark")
    program("java")
    import pyspark
    from pyspark.sql import SparkSession

    os.environ["SPARK_HOME"] = str(Path(pyspark.__file__).parent)
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["PYSPARK_PYTHON"] = sys.executable
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="sqlnb-spark-") as folder:
        config = {
            "spark.sql.warehouse.dir": folder,
            "spark.executor.memory": f"{memory}m",
            "spark.sql.shuffle.partitions": 2,
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.log.level": "OFF",
            "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
            "spark.connect.grpc.binding.address": "127.0.0.1",
            "spark.connect.grpc.binding.port": port,
        }
        builder = SparkSession.builder.master(f"local-cluster[2,1,{memory}]")
        session = builder.config(map=config | settings).getOrCreate()
        try:
            yield session, f"sc://127.0.0.1:{port}"
        finally:
            session.stop()


@contextmanager
def trino():
    """Yields its port. The catalogs are `lake`, on Iceberg, and `memory`. `guarded` only reads."""
    need_module("trino")
    home = ROOT / ".venv-trino"
    if not home.exists():
        raise NotInstalled("Trino is not in .venv-trino; see .ci/run")
    server, port = home / "opt" / "trino-server", free_port()
    with tempfile.TemporaryDirectory(prefix="sqlnb-trino-") as folder:
        rights = [{"user": "guarded", "allow": "read-only"}, {"allow": "all"}]
        files = {
            "config.properties": [
                "node.environment=test",
                "node.bind-ip=127.0.0.1",
                "node.internal-address=127.0.0.1",
                f"http-server.http.port={port}",
                "http-server.log.enabled=false",
                f"discovery.uri=http://127.0.0.1:{port}",
                "log.levels-file=etc/log.properties",
                "task.concurrency=1",
            ],
            "log.properties": ["io=WARN", "Bootstrap=WARN"],
            "catalog/lake.properties": [
                "connector.name=iceberg",
                "iceberg.catalog.type=TESTING_FILE_METASTORE",
                f"hive.metastore.catalog.dir=file://{folder}/lake",
                "iceberg.table-statistics-enabled=false",
                "iceberg.extended-statistics.enabled=false",
            ],
            "catalog/memory.properties": ["connector.name=memory"],
            "access-control.properties": [
                "access-control.name=file",
                "security.config-file=etc/rights.json",
            ],
            "rights.json": [json.dumps({"catalogs": rights})],
        }
        for name in ("etc/catalog", "plugin"):
            Path(folder, name).mkdir(parents=True)
        for name, lines in files.items():
            Path(folder, "etc", name).write_text("\n".join(lines))
        for name in ("iceberg", "memory"):
            Path(folder, "plugin", name).symlink_to(server / "plugin" / name)
        # On tiny tables, compiling code costs far more than running it.
        quick = [
            "-Xmx2g",
            "-XX:+UseParallelGC",
            "-XX:TieredStopAtLevel=1",
            "-XX:ReservedCodeCacheSize=400m",
        ]
        java = [home / "bin" / "java", *quick, "-cp", f"{server}/lib/*"]
        command = [*java, "-Dconfig=etc/config.properties", "io.trino.server.TrinoServer"]
        with (
            Path(folder, "log").open("w") as log,
            subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process,
        ):
            try:
                _wait_for(partial(_trino_answers, port), process, "Trino")
                yield port
            finally:
                process.kill()


def _trino_answers(port):
    import trino

    with closing(trino.dbapi.connect("127.0.0.1", port, "test", max_attempts=1)) as connection:
        try:
            return connection.cursor().execute("SHOW SCHEMAS FROM lake").fetchall()
        except (trino.exceptions.Error, trino.exceptions.HttpError):
            return False


@contextmanager
def fakesnow():
    """Yields the port of a stand-in for Snowflake, which runs on DuckDB."""
    need_module("snowflake")
    port = free_port()
    server = [ROOT / "tests/support/snowflake_emulator.py", str(port)]
    with listening([python_of("warehouses"), "-P", *server], port, "fakesnow"):
        yield port


def python_of(venv):
    python = ROOT / f".venv-{venv}" / "bin" / "python"
    if not python.exists():
        raise NotInstalled(f"there is no .venv-{venv}; run `make drivers`")
    return python


@contextmanager
def listening(command, port, what, **settings):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **quiet, **settings) as process:
        try:
            _wait_for(partial(_listens, port), process, what)
            yield
        finally:
            process.kill()


@contextmanager
def answering(respond, tls=None):
    """Yields the port of an HTTP server. `respond` takes a request, whose `body` has been read,
    and gives a status and a body, or None to hang up.
    """

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def answer(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if (response := respond(self)) is None:
                self.close_connection = True
                return
            self.send_response(response[0])
            self.send_header("Content-Length", len(response[1]))
            self.end_headers()
            self.wfile.write(response[1])

        do_GET = do_POST = do_PATCH = do_DELETE = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
