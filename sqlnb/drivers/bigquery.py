import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self
from uuid import uuid4

from google.api_core.exceptions import Conflict, GoogleAPIError, NotFound
from google.auth.exceptions import GoogleAuthError
from google.cloud import bigquery
from requests import RequestException
from sqlglot import exp

from sqlnb.drivers import catalog
from sqlnb.drivers.base import BATCH_ROWS, Driver, Place, Row, first_line
from sqlnb.drivers.urls import split_url
from sqlnb.engines.bigquery import BIGQUERY_JOBS
from sqlnb.errors import DatabaseError, MissingTableError, SqlnbError
from sqlnb.syntax import Column, Family, Sql, Statement, TableName, Template, render
from sqlnb.syntax.reading import with_schema
from sqlnb.syntax.trees import quoted, text, verbatim

_LABELS = {"application": "sqlnb"}
_RATE_LIMITED = ("rateLimitExceeded", "jobRateLimitExceeded")
# In seconds. A table takes five changes in ten seconds.
_PAUSES = (2, 4, 8, 16, 32)
_ADVICE = {
    "bytesBilledLimitExceeded": "raise maximum_bytes_billed, or read fewer rows",
    "resourcesExceeded": "use fewer features",
}
# The API has the names of legacy SQL.
_TYPES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}
_VIEW_LIST = exp.Var(this="INFORMATION_SCHEMA.VIEWS")
_VIEWS = Template("SELECT v.table_name, v.view_definition FROM :views AS v")


class BigQueryDriver(Driver):
    """Each statement is one job, which takes effect whole or not at all."""

    engine = BIGQUERY_JOBS
    bytes_billed: int

    def __init__(self, connection: Any, *, owned: bool) -> None:
        super().__init__(connection, owned=owned)
        defaults = connection.default_query_job_config or bigquery.QueryJobConfig()
        home = defaults.default_dataset
        self._home = (home.project, home.dataset_id) if home else (connection.project, None)
        self._labels = defaults.labels | _LABELS
        self.bytes_billed = 0
        self.engine = replace(self.engine, rewrites=(self._qualified, *self.engine.rewrites))

    @classmethod
    def open(cls, address: str, read_only: bool) -> Self:
        url = split_url(address, ("location", "maximum_bytes_billed"))
        if url.user or url.password or url.port or not url.host or "/" in (url.database or ""):
            raise SqlnbError(
                "Write the URL as bigquery://project/dataset. The login comes from Google's "
                "default credentials."
            )
        config = bigquery.QueryJobConfig()
        if url.database:
            config.default_dataset = bigquery.DatasetReference(url.host, url.database)
        if limit := url.options.get("maximum_bytes_billed"):
            if not limit.isdecimal() or not int(limit):  # to the service, 0 is no limit
                raise SqlnbError("In the URL, maximum_bytes_billed must be a whole number over 0.")
            config.maximum_bytes_billed = int(limit)
        try:
            client = bigquery.Client(
                url.host, location=url.options.get("location"), default_query_job_config=config
            )
        except GoogleAuthError as error:
            raise cls._logged_out(error) from None
        return cls(client, owned=True)

    def _start(self, sql: str, **settings: bool) -> Any:
        """The client repeats a lost request under the same job ID, which cannot run twice. With
        `job_retry` it might also start another job, beside one whose fate it does not know.
        """
        config = bigquery.QueryJobConfig(labels=self._labels, use_legacy_sql=False, **settings)
        job_id = f"sqlnb_{uuid4()}"
        try:
            return self.connection.query(sql, config, job_id=job_id, job_retry=None)
        except Conflict:  # the lost request had arrived
            return self.connection.get_job(job_id)
        except KeyboardInterrupt:  # and so may this one have
            with suppress(GoogleAPIError):
                self.connection.cancel_job(job_id, retry=None)
            raise

    def _run(self, sql: str) -> Any:
        pauses = list(_PAUSES)
        while True:
            job = self._start(sql)
            try:
                return job.result(page_size=BATCH_ROWS, job_retry=None)
            except KeyboardInterrupt:
                with suppress(GoogleAPIError):
                    job.cancel(retry=None)
                raise
            except GoogleAPIError:
                with suppress(GoogleAPIError):
                    job.done(retry=None)  # if it failed while it was awaited, this fetches why
                if not pauses or (job.error_result or {}).get("reason") not in _RATE_LIMITED:
                    raise
            finally:
                self.bytes_billed += job.total_bytes_billed or 0
            time.sleep(pauses.pop(0))

    def execute(self, sql: str) -> None:
        self._run(sql)

    def rows(self, sql: str) -> Iterator[Row]:
        yield from map(tuple, self._run(sql))

    def describe(self, sql: str) -> list[Column]:
        """A dry run is free."""
        return [_column(field) for field in self._start(sql, dry_run=True).schema]

    def declared(self, table: str) -> list[Column]:
        if found := self._find(self.engine.table(table)):
            return [_column(field) for field in found.schema]
        raise MissingTableError(f"BigQuery has no table {table}.")

    def carry_out(self, statement: Statement, send: Callable[[Statement], None]) -> None:
        match statement.parts:
            case ("CREATE", *words, "VIEW", exp.Table() as name, "AS", exp.Expr() as query):
                sql, (project, dataset) = render(query, self.engine), self._home
                if dataset:  # for the names in a user's own SELECT
                    sql = with_schema(sql, TableName((project, dataset)), self.engine)
                if "REPLACE" in words and (view := self._find(TableName.of(name))):
                    # Changed in place, it keeps its grants and stays an authorized view.
                    view.view_query = sql
                    self.connection.update_table(view, ["view_query"])
                else:
                    send(Statement((*statement.parts[:-1], verbatim(sql).this)))
            case _:
                send(statement)

    def _qualified(self, node: Sql) -> Sql:
        """A view has no default dataset, and no function gives a job's."""
        if isinstance(node, exp.CurrentCatalog | exp.CurrentSchema):
            return text(self._home[isinstance(node, exp.CurrentSchema)] or "")
        return catalog.qualified(node, *self._home)

    def _dataset(self, table: TableName) -> tuple[Any, ...]:
        return self._home[: 3 - len(table.parts)] + table.parts[:-1]

    def _find(self, table: TableName) -> Any:
        project, dataset = self._dataset(table)
        with suppress(NotFound):
            return dataset and self.connection.get_table(
                bigquery.DatasetReference(project, dataset).table(table.name)
            )
        return None

    def tables(self, models_only: bool) -> list[TableName]:
        return super().tables(models_only) if self._home[1] else []

    def locate(self, table: TableName) -> Place | None:
        if not (found := self._find(table)):
            return None
        full = TableName((found.project, found.dataset_id, found.table_id))
        return Place(full, found.view_query or found.mview_query)

    def is_view(self, table: TableName) -> bool:
        return bool((found := self._find(table)) and found.table_type == "VIEW")

    def views(self, beside: TableName, marker: str) -> Iterator[tuple[TableName, str]]:
        """Those in its dataset and in the default one."""
        for project, dataset in dict.fromkeys([self._dataset(beside), self._home]):
            if dataset:
                views = exp.Table(this=_VIEW_LIST, db=quoted(dataset), catalog=quoted(project))
                for name, sql in self.fetch(_VIEWS(views=views)):
                    yield TableName((project, dataset, name)), sql

    def protections(self, table: TableName) -> list[str]:
        found = self._find(table)
        if not found or found.table_type == "VIEW":
            return []
        # The client has no method for these.
        policies = self.connection._connection.api_request("GET", f"{found.path}/rowAccessPolicies")
        columns = str([field.to_api_repr() for field in found.schema])
        has = {
            "a row access policy": policies.get("rowAccessPolicies"),
            "a policy on a column": re.search(r"'(names|dataPolicies)': \[[^\]]", columns),
            "tags": found.resource_tags,
            "grants of its own": self.connection.get_iam_policy(found).bindings,
        }
        return [name for name, is_there in has.items() if is_there]

    def translate_error(self, error: Exception) -> DatabaseError | None:
        if isinstance(error, GoogleAuthError):
            return self._logged_out(error)
        if not isinstance(error, GoogleAPIError | RequestException):
            return None
        cause = getattr(error, "cause", None) or error  # after the client's last retry
        first: dict[str, str] = next(iter(getattr(cause, "errors", ())), {})
        reason, detail = first.get("reason"), first_line(first.get("message") or cause)
        if reason == "notFound" or "must be qualified with a dataset" in detail:
            return MissingTableError(f"BigQuery: {detail}")
        if reason == "accessDenied":
            right = re.search(r"\bbigquery\.\w+\.\w+", detail)
            return self.denied(detail, right[0] if right else None)
        if reason in _ADVICE:
            return self.failed(f"{detail}; {_ADVICE[reason]}.")
        return self.cancelled(detail) if reason == "stopped" else self.failed(detail)

    @staticmethod
    def _logged_out(error: Exception) -> DatabaseError:
        return DatabaseError(
            f"Cannot log in to BigQuery: {first_line(error)}; run 'gcloud auth application-default "
            "login', or set GOOGLE_APPLICATION_CREDENTIALS."
        )


def _column(field: Any) -> Column:
    sql_type = _TYPES.get(field.field_type, field.field_type)
    if field.mode == "REPEATED":
        return Column(field.name, Family.OTHER, f"ARRAY<{sql_type}>")
    return Column.of_type(field.name, sql_type, "bigquery")
