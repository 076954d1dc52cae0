"""Databricks' connector against a Spark session, over TLS on loopback. It is not the service.

The session is Sail's, which has Delta's writes but is not Spark, or else real Spark's, which lacks
those writes. The front imitates the statements that each one lacks.
"""

import re
import shutil
import ssl
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from uuid import uuid4

from tests.support import servers
from tests.support.engines import as_escaped_text
from tests.support.harness import Harness

TOKEN = "dapi-s3cr3t-w0rd"
PAGE_ROWS = 100
_SAIL = """
import sys
from pysail.spark import SparkConnectServer
SparkConnectServer("127.0.0.1", int(sys.argv[1])).start(background=False)
"""
_MERGE = re.compile(
    r"MERGE INTO (?P<table>\S+) AS src USING\s(?P<changes>.*) AS n ON (?P<same>.*) WHEN MATCHED "
    r"THEN DELETE WHEN NOT MATCHED AND (?P<is_new>.*) THEN INSERT .* VALUES \((?P<values>.*)\)",
    re.S,
)
_AS_OVERWRITE = """INSERT OVERWRITE TABLE {table} BY NAME
    SELECT src.* FROM {table} AS src LEFT ANTI JOIN {changes} AS n ON {same} UNION ALL
    SELECT {values} FROM {changes} AS n LEFT ANTI JOIN {table} AS src ON {same} WHERE {is_new}"""
# What Sail lacks or gets wrong, and what does the same there.
_SAILS_FAULTS = {
    "^ALTER VIEW": "CREATE OR REPLACE VIEW",
    # It casts a constant even in a branch that is not taken.
    r"CAST\((CAST\('[^']*' AS DOUBLE\) AS BIGINT)\)": r"TRY_CAST(\1)",
    # Its two planners disagree on whether such a CASE can be NULL.
    r"THEN (\w+\.\w+) ELSE 0e0 END AS": r"THEN \1 + 0e0 ELSE 0e0 END AS",
}
_numbers = count()


@contextmanager
def sail():
    servers.need_module("pyspark")
    from pyspark.sql.connect.session import SparkSession

    port = servers.free_port()
    command = [servers.python_of("databricks"), "-P", "-c", _SAIL, str(port)]
    with (
        tempfile.TemporaryDirectory(prefix="sqlnb-sail-") as folder,
        servers.listening(command, port, "Sail", cwd=folder),
    ):
        session = SparkSession(f"sc://127.0.0.1:{port}")
        session.client.set_retry_policies([])  # or it would wait ten minutes for a server that died
        try:
            yield session
        finally:
            session.stop()


@contextmanager
def warehouse(session, *, is_sail):
    servers.need_module("databricks")
    with tempfile.TemporaryDirectory(prefix="sqlnb-databricks-") as folder:
        key, certificate = Path(folder, "key.pem"), Path(folder, "certificate.pem")
        make = (
            "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        )
        files = ["-keyout", key, "-out", certificate]
        subprocess.run(
            [servers.program("openssl"), *make.split(), *files], check=True, capture_output=True
        )
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        front = Front((OnSail if is_sail else OnSpark)(session, Path(folder)), certificate)
        with servers.answering(front.respond, tls) as front.port:
            yield front


class OnSpark:
    """With no information schema, like the catalog `hive_metastore`."""

    def __init__(self, session, folder):
        self.session, self.folder = session, folder

    def run(self, sql):
        sql = self._dropping_first(sql)
        if merge := _MERGE.fullmatch(sql):
            sql = _AS_OVERWRITE.format(**merge.groupdict())
        if overwrite := re.fullmatch(r"(INSERT OVERWRITE TABLE \S+ BY NAME)\s(.*)", sql, re.S):
            # A table of plain files cannot be overwritten from itself.
            rows = self.session.sql(overwrite[2]).localCheckpoint()
            rows.createOrReplaceTempView("overwriting")
            self.session.sql(f"{overwrite[1]} SELECT * FROM overwriting")
            sql = "DROP VIEW overwriting"
        return self._plain(sql)

    def _dropping_first(self, sql):
        """Plain files cannot be replaced, and Sail would keep the old columns."""
        if replacing := re.fullmatch(r"CREATE OR REPLACE TABLE (\S+) (.*)", sql, re.S):
            self.run(f"DROP TABLE IF EXISTS {replacing[1]}")
            return f"CREATE TABLE {replacing[1]} {replacing[2]}"
        return sql

    def _plain(self, sql):
        return self.session.sql(sql).toArrow()


class OnSail(OnSpark):
    """With an information schema, like Unity Catalog."""

    def run(self, sql):
        import pyarrow as pa

        if query := re.fullmatch("DESCRIBE QUERY (.*)", sql, re.S):
            fields = self.session.sql(query[1]).schema
            types = [field.dataType.simpleString() for field in fields]
            return pa.table({"col_name": fields.names, "data_type": types})
        if sql.startswith("SHOW CREATE TABLE"):
            return pa.table({"statement": ["CREATE TABLE t (a INT)"]})
        sql = self._dropping_first(sql)
        if dropping := re.fullmatch(r"DROP TABLE (?:IF EXISTS )?(\S+)( PURGE)?", sql):
            self._delete_files(dropping[1])
        if "AGGREGATE(" in sql and (stage := re.search(r"SELECT s\.\*, AGGREGATE.*? AS s\b", sql)):
            # Sail's planner can lose the list's column.
            sql = sql.replace(stage[0], f"SELECT * FROM {self._computed(stage[0])}")
        # In an evaluation it would paste each stage into the next, which takes minutes.
        for model in re.findall(r"(sqlnb_\w*)losses AS \(", sql):
            if stages := re.search(rf"(WITH .*), {model}best AS", sql):
                scores = self._computed(f"{stages[1]} SELECT * FROM {model}scores")
                sql = sql.replace(f"FROM {model}scores AS", f"FROM {scores} AS")
        if "sqlnb_ranked AS" in sql:  # it cannot plan a window that is ordered by an ABS
            sql = re.sub(r"ABS\((CAST\(\S+ AS DOUBLE\))\) <= (\S+)", r"\1 BETWEEN -\2 AND \2", sql)
        for faulty, alike in _SAILS_FAULTS.items():
            sql = re.sub(faulty, alike, sql)
        sql = re.sub(
            r"^(CREATE TABLE (IF NOT EXISTS )?(`[^`]*`\.?)+( \([^;]*\)$)?)", r"\1 USING delta", sql
        )
        sql = re.sub(r"(?i)\S*information_schema`?\.`?(views|columns)`?", self._listed, sql)
        return self._plain(sql)

    def _plain(self, sql):
        """`toArrow` would cast a union to the types of its first part, which Sail reports."""
        return self.session.sql(sql)._to_table()[0]

    def _computed(self, query):
        rows = f"rows_{uuid4().hex}"
        place = f"LOCATION '{self.folder / rows}'"
        self._plain(f"CREATE TABLE default.{rows} USING parquet {place} AS {query}")
        return f"default.{rows}"

    def _delete_files(self, name):
        """Sail leaves them, and a new table of that name would have the old one's rows."""
        *schema, table = name.replace("`", "").split(".")
        shutil.rmtree(self.folder / [self.schema, *schema][-1] / table, ignore_errors=True)

    def _listed(self, match):
        rows = []
        for table in (t for s in self.schemas for t in self.session.catalog.listTables(s)):
            parts = (table.catalog, *table.namespace, table.name)
            name = ".".join(f"`{part}`" for part in parts)
            if match[1].lower() == "columns":
                rows += [(*parts, column) for column in self.session.table(name).columns]
            elif table.tableType == "VIEW":
                details = self.session.sql(f"DESCRIBE TABLE EXTENDED {name}").collect()
                rows += [(*parts, row[1]) for row in details if row[0] == "View Text"]
        last = "column_name" if match[1].lower() == "columns" else "view_definition"
        values = ", ".join(
            f"({', '.join(map(as_escaped_text, row))})" for row in [("",) * 4, *rows]
        )
        names = f"table_catalog, table_schema, table_name, {last}"
        return f"(SELECT * FROM VALUES {values} AS t({names}) WHERE table_name <> '')"


class Front:
    """The connector's own Thrift types, with a result's first page sent at once."""

    def __init__(self, engine, certificate):
        from databricks.sql.thrift_api.TCLIService import TCLIService, ttypes

        self.engine, self.certificate = engine, certificate
        self._types, self._processor = ttypes, TCLIService.Processor(self)
        self._ok = ttypes.TStatus(ttypes.TStatusCode.SUCCESS_STATUS)
        self._pages = {}
        self.reset()

    def reset(self):
        self.statements, self.paths, self.cancelled, self.engine.schemas = [], set(), [], []
        # Given a request and a function that passes it on, it gives the response.
        self.interfere = lambda request, forward: forward()
        # By a part of a statement: its result, its error's text, or the state that it stays in.
        self.answers = {}

    def respond(self, request):
        from thrift.protocol.TBinaryProtocol import TBinaryProtocol
        from thrift.transport.TTransport import TMemoryBuffer

        def forward():
            asked, answer = TMemoryBuffer(request.body), TMemoryBuffer()
            self._processor.process(TBinaryProtocol(asked), TBinaryProtocol(answer))
            return 200, answer.getvalue()

        self.paths.add(request.path)
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return 403, b"Invalid access token."
        return self.interfere(request, forward)

    def _handle(self):
        return self._types.THandleIdentifier(uuid4().bytes, uuid4().bytes)

    def OpenSession(self, request):
        t, place = self._types, request.initialNamespace
        if place:
            self.engine.run(f"USE DATABASE `{place.schemaName}`")
            self.engine.schema = place.schemaName
        return t.TOpenSessionResp(
            status=self._ok,
            serverProtocolVersion=t.TProtocolVersion.SPARK_CLI_SERVICE_PROTOCOL_V7,
            sessionHandle=t.TSessionHandle(self._handle()),
            initialNamespace=place,
            canUseMultipleCatalogs=True,
        )

    def ExecuteStatement(self, request):
        import pyarrow as pa

        t, sql = self._types, request.statement
        self.statements.append(sql)
        handle = t.TOperationHandle(self._handle(), t.TOperationType.EXECUTE_STATEMENT, True)
        table = next((answer for part, answer in self.answers.items() if part in sql), None)
        try:
            table = self.engine.run(sql) if table is None else table
        except Exception as error:
            table = str(error)
        status = t.TGetOperationStatusResp(self._ok, t.TOperationState.FINISHED_STATE)
        if isinstance(table, str):
            status.operationState, status.displayMessage = t.TOperationState.ERROR_STATE, table
        elif isinstance(table, int):
            status.operationState = table
        if not isinstance(table, pa.Table) or not table.column_names:
            table = pa.table({"result": pa.array([], pa.string())})
        self._pages[handle.operationId.guid] = table, 0
        page = self.FetchResults(t.TFetchResultsReq(handle))
        results = t.TSparkDirectResults(status, page.resultSetMetadata, page)
        return t.TExecuteStatementResp(self._ok, handle, results)

    def FetchResults(self, request):
        t, key = self._types, request.operationHandle.operationId.guid
        table, start = self._pages[key]
        self._pages[key] = table, start + PAGE_ROWS
        batches = [
            t.TSparkArrowBatch(batch.serialize().to_pybytes(), len(batch))
            for batch in table.slice(start, PAGE_ROWS).to_batches()
        ]
        # The types that count are those of the Arrow schema.
        text = t.TTypeDesc([t.TTypeEntry(t.TPrimitiveTypeEntry(t.TTypeId.STRING_TYPE))])
        columns = [t.TColumnDesc(name, text, i) for i, name in enumerate(table.column_names)]
        metadata = t.TGetResultSetMetadataResp(
            status=self._ok,
            schema=t.TTableSchema(columns),
            resultFormat=t.TSparkRowSetType.ARROW_BASED_SET,
            arrowSchema=table.schema.serialize().to_pybytes(),
        )
        rows = t.TRowSet(startRowOffset=start, rows=[], arrowBatches=batches)
        return t.TFetchResultsResp(self._ok, start + PAGE_ROWS < len(table), rows, metadata)

    def GetOperationStatus(self, request):
        return self._types.TGetOperationStatusResp(
            self._ok, self._types.TOperationState.RUNNING_STATE
        )

    def CancelOperation(self, request):
        self.cancelled.append(request.operationHandle)
        return self._types.TCancelOperationResp(self._ok)

    def CloseOperation(self, request):
        self._pages.pop(request.operationHandle.operationId.guid, None)
        return self._types.TCloseOperationResp(self._ok)

    def CloseSession(self, request):
        return self._types.TCloseSessionResp(self._ok)


class Databricks(Harness):
    name = "databricks"
    quote_mark = "`"
    types = {"VARCHAR": "STRING", "TIMESTAMP": "TIMESTAMP_NTZ"}

    def __init__(self, front):
        import databricks.sql

        front.reset()
        self.front, self.database = front, f"warehouse_{next(_numbers)}"
        self.create_schema(self.database)
        self.url = self.url_for(f"token:{TOKEN}")
        connection = databricks.sql.connect(
            "127.0.0.1",
            "/sql/1.0/warehouses/test",
            TOKEN,
            schema=self.database,
            _port=front.port,
            _tls_trusted_ca_file=str(front.certificate),
            # Each of these two would call other addresses.
            enable_telemetry=False,
            use_cloud_fetch=False,
        )
        super().__init__(connection)

    def url_for(self, credentials):
        options = f"http_path=/sql/1.0/warehouses/test&ca_cert={self.front.certificate}"
        place = f"127.0.0.1:{self.front.port}"
        return f"databricks://{credentials}@{place}?{options}&schema={self.database}"

    def sql(self, statement):
        columns = self.front.engine.run(re.sub(r"^(--.*\n|\n)*", "", statement)).columns
        return list(zip(*(column.to_pylist() for column in columns), strict=True))

    def insert(self, name, rows, types):
        casts = (f"CAST(c{i} AS {self.types.get(t, t)})" for i, t in enumerate(types))
        values = ", ".join(f"({', '.join(map(as_escaped_text, row))})" for row in rows)
        names = ", ".join(f"c{i}" for i in range(len(types)))
        self.sql(f"INSERT INTO {name} SELECT {', '.join(casts)} FROM VALUES {values} AS v({names})")

    def create_schema(self, name):
        folder = self.front.engine.folder / name
        self.sql(f"CREATE DATABASE {self.quote(name)} LOCATION '{folder}'")
        self.front.engine.schemas.append(name)

    def tables(self):
        return {row[1] for row in self.sql("SHOW TABLES")}
