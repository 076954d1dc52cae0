"""Google's client against bqemulator, which is DuckDB underneath. It is not the service.

A front on loopback fills the emulator's gaps, keeps the jobs that it saw, and can be made to fail.
The emulator accepts SQL that BigQuery refuses, so ZetaSQL then resolves each statement too.
"""

import json
import os
import re
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from itertools import count

import pytest

from tests.support import servers
from tests.support.engines import as_escaped_text
from tests.support.harness import ROOT, Harness

PROJECT = "project"
BILLED = 10 * 2**20  # for each job: the service's least
_VIEW = re.compile(r"CREATE (?:OR REPLACE )?VIEW\s+`\w+`\.`(\w+)`\.`([^`]+)`\s+AS\s+(.*)", re.S)
_FROM_HEX = "SAFE_CONVERT_BYTES_TO_STRING(FROM_HEX('{}'))"
# What the emulator lacks, and what does the same there.
_GAPS = {
    r"INSERT ROW$": "INSERT *",
    # DuckDB's own text for a time has no zeros at the end of a fraction either.
    r"FORMAT_DATETIME\(\s*'%F %H:%M:%E\*S',": "CONCAT('',",
    r"(TYPEOF\([^()]*\)) = 'TIMESTAMP'": r"\1 LIKE '%ZONE'",  # it gives DuckDB's names
    # `BigQuery.run_script` drops such a table at the end.
    r"\bTEMP TABLE\b": "TABLE",
    r"\b_SESSION\.\s*": "",
}
_TEMPORARY = re.compile(r"TEMP TABLE\s+(\S+)")
_numbers = count()


@contextmanager
def logged_in(endpoint):
    """A client that is made inside it goes to `endpoint`, and looks for no credentials."""
    servers.need_module("google.cloud.bigquery")
    from google.auth.credentials import AnonymousCredentials

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BIGQUERY_EMULATOR_HOST", endpoint)
        patch.setattr("google.auth.default", lambda *_, **__: (AnonymousCredentials(), PROJECT))
        yield


@contextmanager
def service():
    servers.need_module("google.cloud.bigquery")
    port, pipes = servers.free_port(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    analysis = [servers.python_of("warehouses"), "-P", ROOT / "tests/support/zetasql_analysis.py"]
    start = ["start", f"--project={PROJECT}", f"--rest-port={port}", "--grpc-port=0"]
    emulator = [servers.python_of("bigquery"), "-P", ROOT / "tests/support/bigquery_emulator.py"]
    command = [*emulator, *start, "--log-level=critical"]
    with ExitStack() as stack:
        zetasql = stack.enter_context(subprocess.Popen(analysis, text=True, **pipes))
        stack.callback(zetasql.kill)
        home = stack.enter_context(tempfile.TemporaryDirectory(prefix="sqlnb-bigquery-"))
        settings = os.environ | {"BQEMU_ENABLE_FORMAT_EXTENSIONS": "false", "HOME": home}
        stack.enter_context(servers.listening(command, port, "bqemulator", env=settings))
        front = Front(port, zetasql)
        front.endpoint = f"http://127.0.0.1:{stack.enter_context(servers.answering(front.respond))}"
        yield front


class Front:
    def __init__(self, port, zetasql):
        self._port, self._zetasql = port, zetasql
        self._views = {}  # by dataset and name: its query, which the emulator never shows
        self.reset()

    def reset(self):
        self.jobs, self.statements, self.paths = [], [], []
        # Given a request and a function that passes it on, it gives the response.
        self.interfere = lambda request, forward: forward()

    def refused_by_zetasql(self):
        print(json.dumps(self.statements), file=self._zetasql.stdin, flush=True)
        return json.loads(self._zetasql.stdout.readline())

    def respond(self, request):
        request.json = json.loads(request.body or "{}")
        request.sql = request.json.get("configuration", {}).get("query", {}).get("query", "")
        self.paths.append(request.path)
        self.jobs += [request.json] * bool(request.sql)
        try:
            response = self.interfere(request, lambda: self._forward(request))
        except Exception as error:  # if this hung up, the client would retry for ten minutes
            response = 400, {"error": {"message": f"The front broke: {error!r}"}}
        return response and (response[0], json.dumps(response[1]).encode())

    def _forward(self, request):
        if ":getIamPolicy" in request.path:
            return 200, {}
        body = json.loads(request.body or "{}")
        if request.sql:
            job = body["configuration"]["query"]
            job["query"] = self._for_emulator(request.sql, job.get("defaultDataset", {}))
        response = self._send(request.command, request.path, body or None)
        answer = response.json() if response.content else {}
        if response.status_code == 500:  # which the client would retry for ten minutes
            return 400, {"error": {"message": f"The emulator broke on {request.sql[:2000]}"}}
        if response.ok and "errorResult" not in answer.get("status", {}):
            self.statements += [request.sql] * bool(request.sql)
            if "view" in body:  # the emulator would only note the new query
                name = "`{projectId}`.`{datasetId}`.`{tableId}`".format(**answer["tableReference"])
                self.statements.append(f"CREATE OR REPLACE VIEW {name} AS {body['view']['query']}")
                job = {"query": self.statements[-1], "useLegacySql": False}
                self._send(
                    "POST", f"/bigquery/v2/projects/{PROJECT}/queries", job
                ).raise_for_status()
            if made := _VIEW.fullmatch(
                self.statements[-1] if request.sql or "view" in body else ""
            ):
                self._views[made[1], made[2]] = made[3]
            if answer.get("type") == "VIEW":
                name = answer["tableReference"]
                answer["view"] = {"query": self._views[name["datasetId"], name["tableId"]]}
            if "statistics" in answer and not answer["configuration"].get("dryRun"):
                answer["statistics"].setdefault("query", {})["totalBytesBilled"] = str(BILLED)
        return response.status_code, answer

    def _for_emulator(self, sql, default):
        """It cannot give an alias to a view of the information schema."""

        def listed(match):
            dataset, rows = match[1] or default["datasetId"], [("",) * 3]
            path = f"/bigquery/v2/projects/{PROJECT}/datasets/{dataset}/tables"
            for each in self._send("GET", path).json().get("tables", []):
                name = each["tableReference"]["tableId"]
                table = self._send("GET", f"{path}/{name}").json()
                if match[2] == "COLUMNS":
                    rows += [(dataset, name, x["name"]) for x in table["schema"]["fields"]]
                elif table["type"] == "VIEW":
                    rows.append((dataset, name, self._views[dataset, name]))
            last = "column_name" if match[2] == "COLUMNS" else "view_definition"
            # In hex, so that the emulator does not rewrite the names inside a view's text.
            select = f"SELECT '{{}}' AS table_schema, '{{}}' AS table_name, {_FROM_HEX} AS {last}"
            union = " UNION ALL ".join(select.format(*r[:2], r[2].encode().hex()) for r in rows)
            return f"(SELECT * FROM ({union}) WHERE table_name <> '')"

        sql = re.sub(r"(?:`\w+`\.`(\w+)`\.)?INFORMATION_SCHEMA\.(\w+)", listed, sql)
        for lacking, alike in _GAPS.items():
            sql = re.sub(lacking, alike, sql)
        return sql

    def _send(self, method, path, body=None):
        import requests

        return requests.request(method, f"http://127.0.0.1:{self._port}{path}", json=body)


class BigQuery(Harness):
    name = "bigquery"
    quote_mark = "`"
    types = {
        "BIGINT": "INT64",
        "DOUBLE": "FLOAT64",
        "VARCHAR": "STRING",
        "BOOLEAN": "BOOL",
        "TIMESTAMP": "DATETIME",
        "DECIMAL(12,2)": "NUMERIC",
    }

    def __init__(self, front):
        from google.cloud import bigquery

        self.front, self.dataset = front, f"test_{next(_numbers)}"
        self.url = f"bigquery://{PROJECT}/{self.dataset}"
        self._stack = ExitStack()
        self._stack.enter_context(logged_in(front.endpoint))
        front.reset()
        config = bigquery.QueryJobConfig(
            default_dataset=f"{PROJECT}.{self.dataset}", labels={"team": "risk"}
        )
        super().__init__(bigquery.Client(PROJECT, default_query_job_config=config))
        self.create_schema(self.dataset)

    def sql(self, statement):
        """A view's name gets its dataset, by which the front knows it."""
        statement = re.sub(
            r"^CREATE VIEW `?(\w+)`? ",
            rf"CREATE VIEW `{PROJECT}`.`{self.dataset}`.`\1` ",
            statement,
        )
        return [tuple(row) for row in self.connection.query(statement).result()]

    def create(self, name, types, nullable):
        """ZetaSQL lacks INT, which is BigQuery's other name for INT64."""
        super().create(name, {c: "INT64" if t == "INT" else t for c, t in types.items()}, nullable)

    def run_script(self, script):
        try:
            super().run_script(script)
        finally:
            for name in set(_TEMPORARY.findall(script)):
                self.sql(f"DROP TABLE IF EXISTS {name}")

    def insert(self, name, rows, types):
        casts = [f"CAST(r.c{i} AS {self.types.get(t, t)})" for i, t in enumerate(types)]
        structs = (
            ", ".join(f"CAST({as_escaped_text(x)} AS STRING) AS c{i}" for i, x in enumerate(row))
            for row in rows
        )
        listed = ", ".join(f"STRUCT({each})" for each in structs)
        self.sql(f"INSERT INTO {name} SELECT {', '.join(casts)} FROM UNNEST([{listed}]) AS r")
        self.front.statements.pop()  # long, and not sqlnb's

    def create_schema(self, name):
        self.connection.create_dataset(name, exists_ok=True)

    def tables(self):
        return {table.table_id for table in self.connection.list_tables(self.dataset)}

    def close(self):
        super().close()
        self._stack.close()
        assert not (refused := self.front.refused_by_zetasql()), "\n\n".join(refused[:3])
