import re
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from copy import deepcopy
from dataclasses import fields, replace
from typing import Any, Self

import snowflake.connector
from snowflake.connector.constants import FIELD_ID_TO_NAME
from snowflake.connector.errors import Error, ProgrammingError
from sqlglot import exp

from sqlnb.drivers import catalog
from sqlnb.drivers.base import CommittingDriver, Row, fetch_in_batches, first_line
from sqlnb.drivers.urls import Url, split_url
from sqlnb.engines.snowflake import SNOWFLAKE
from sqlnb.errors import DatabaseError, MissingTableError, SqlnbError
from sqlnb.syntax import Column, Family, Sql, Statement, TableName, Template, render
from sqlnb.syntax.trees import cast, select, select_as, source_ref, text

# The connector would ask cloud providers' hosts where it runs, and report how it is used.
_FIXED_SETTINGS = {
    "application": "sqlnb",
    "autocommit": True,
    "platform_detection_timeout_seconds": 0.0,
    "session_parameters": {"CLIENT_TELEMETRY_ENABLED": False},
}
if _config := getattr(snowflake.connector.connection, "ConnectionConfig", None):  # from release 5
    _OPTION_TYPES = {x.name: str(x.type) for x in fields(_config) if not x.name.startswith("_")}
    _OPTION_TYPES |= {"network_timeout": "int", "private_key_file_pwd": "str"}  # still taken
    _FIXED_SETTINGS["enable_server_session_keep_alive_auto_detection"] = False  # or it warns
else:
    _declared = snowflake.connector.connection.DEFAULT_CONFIGURATION
    _OPTION_TYPES = {name: str(types) for name, (_, types) in _declared.items()}
_COMMON_OPTIONS = ("warehouse", "role", "authenticator", "token", "private_key_file")
_URL_OPTIONS = [
    *_COMMON_OPTIONS,
    *sorted(_OPTION_TYPES.keys() - {*_COMMON_OPTIONS, *_FIXED_SETTINGS}),
]
_DOMAIN = re.compile(r"\.snowflakecomputing\.(com|cn)$")
_LOGIN_SECONDS = 30
_MISSING, _DENIED, _CANCELLED = 2003, 3001, (604, 630)
_ADVICE = {
    606: "add ?warehouse=NAME to the URL",
    **dict.fromkeys((90105, 90106), "end the URL in /database/schema"),
}
_TYPES = {"REAL": "DOUBLE", "TEXT": "VARCHAR"}
_DEFINITION = Template("SELECT GET_DDL('TABLE', :name)")  # of a view too
_PROTECTION = re.compile(
    r"\b(?:(?:ROW ACCESS|MASKING|PROJECTION|AGGREGATION|JOIN|PRIVACY) POLICY\b|TAG(?= \())"
)


class SnowflakeDriver(CommittingDriver):
    """On Ctrl-C, the connector itself cancels the query on the server."""

    engine = SNOWFLAKE

    def __init__(self, connection: Any, *, owned: bool) -> None:
        super().__init__(connection, owned=owned)
        self.engine = replace(SNOWFLAKE, rewrites=(self._qualified, *SNOWFLAKE.rewrites))

    @classmethod
    def open(cls, address: str, read_only: bool) -> Self:
        settings = _settings(split_url(address, _URL_OPTIONS))
        try:
            with redirect_stdout(sys.stderr):  # a login by browser prints its instructions
                return cls(snowflake.connector.connect(**settings), owned=True)
        except (Error, OSError, TypeError, ValueError) as error:  # the last three for a key's file
            raise cls.unreachable(_gist(error)) from None

    def execute(self, sql: str) -> None:
        with self.transaction(), self.connection.cursor() as cursor:
            cursor.execute(sql)

    def rows(self, sql: str) -> Iterator[Row]:
        with self.connection.cursor() as cursor:
            cursor.execute(sql)
            yield from fetch_in_batches(cursor)

    def describe(self, sql: str) -> list[Column]:
        with self.connection.cursor() as cursor:
            return [_column(field) for field in cursor.describe(sql)]

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Each statement stands alone, since every CREATE commits."""
        with nullcontext() if self.owned else super().transaction():
            yield

    def session(self) -> AbstractContextManager[Any]:
        return self.transaction()

    def _in_callers_transaction(self) -> bool:
        return any(
            found is not None for (found,) in self._unless_emulated("SELECT CURRENT_TRANSACTION()")
        )

    def _unless_emulated(self, sql: str) -> list[Row]:
        """No rows from an emulator that lacks the function."""
        try:
            return self.all_rows(sql)
        except ProgrammingError as error:
            if error.errno != _MISSING or "Function with name" not in str(error):
                raise
            return []

    def carry_out(self, statement: Statement, send: Callable[[Statement], None]) -> None:
        match statement.parts:
            case ("CREATE", *words, "AS", exp.Expr() as query) if (
                "TABLE" in words and "TEMPORARY" not in words
            ):
                send(Statement((*statement.parts[:-1], self._widened(query))))
            case _:
                send(statement)

    def _widened(self, query: Sql) -> Sql:
        """A column made from constants would hold later rows to the length of those."""
        values = {}
        for column in self.describe(render(select([exp.Star()], query, "src"), self.engine)):
            x = source_ref(column.name)
            wider = exp.DType.BIGINT if column.family is Family.INTEGER else None
            wider = exp.DType.TEXT if column.sql_type is None else wider
            values[column.name] = cast(x, wider) if wider else x
        return select_as(values, query)

    def protections(self, table: TableName) -> list[str]:
        """GET_DDL shows a policy even to a role that may not see its name."""
        name = text(render(table.tree, self.engine))
        rows = self._unless_emulated(render(_DEFINITION(name=name), self.engine))
        words = re.sub(r"""'(\\.|[^'\\])*'|"[^"]*\"""", "", rows[0][0] if rows else "")
        return sorted({f"a {found.lower()}" for found in _PROTECTION.findall(words.upper())})

    def misread_in(self, view: TableName, bare_names: Collection[str]) -> list[str]:
        is_here = (
            self._qualified(view.tree).sql() == self._qualified(TableName((view.name,)).tree).sql()
        )
        return [] if is_here else list(bare_names)

    def _qualified(self, node: Sql) -> Sql:
        """A bare name means the current schema to DDL, that or PUBLIC to a query, and the view's
        own schema inside a view.
        """
        return catalog.qualified(node, self.connection.database, self.connection.schema)

    def translate_error(self, error: Exception) -> DatabaseError | None:
        if not isinstance(error, Error):
            return None
        detail = _gist(error)
        if error.errno == _MISSING:
            return MissingTableError(f"Snowflake: {detail}")
        if error.errno == _DENIED:
            return self.denied(detail)
        if error.errno in _ADVICE:
            return self.failed(f"{detail}; {_ADVICE[error.errno]}.")
        return self.cancelled(detail) if error.errno in _CANCELLED else self.failed(detail)


def _settings(url: Url) -> dict[str, Any]:
    """The URL names an account, or else a host: by Snowflake's domain, or by having a port."""
    if not url.host:
        raise SqlnbError("Write the URL as snowflake://user@account/database/schema.")
    database, _, schema = (url.database or "").partition("/")
    is_host = url.port or _DOMAIN.search(url.host)
    given = {
        "account": _DOMAIN.sub("", url.host),
        "host": url.host if is_host else None,
        "port": url.port,
        "user": url.user,
        "password": url.password,
        "database": database,
        "schema": schema,
        "login_timeout": _LOGIN_SECONDS,
    }
    options = {name: _typed(name, value) for name, value in url.options.items()}
    return (
        {name: value for name, value in given.items() if value}
        | options
        | deepcopy(_FIXED_SETTINGS)
    )


def _typed(option: str, value: str) -> str | int:
    """The connector would take the text 'false' for true."""
    kinds = re.findall(r"\w+", _OPTION_TYPES[option])
    if "bool" in kinds:
        if value.lower() not in ("true", "false"):
            raise SqlnbError(f"In the URL, {option} must be true or false.")
        return value.lower() == "true"
    if "int" in kinds and not value.isdecimal():
        raise SqlnbError(f"In the URL, {option} must be a whole number.")
    return int(value) if "int" in kinds else value


def _gist(error: Exception) -> str:
    message = getattr(error, "raw_msg", None) or str(error)
    return first_line(re.sub(r"^(SQL [a-z ]+ error:.*)\n", r"\1 ", message))


def _column(field: Any) -> Column:
    """A whole number is taken to be as wide as a table would store it."""
    name = FIELD_ID_TO_NAME[field.type_code]
    sql_type = (
        f"NUMBER({field.precision if field.scale else 38}, {field.scale})"
        if name == "FIXED"
        else name
    )
    return Column.of_type(field.name, _TYPES.get(sql_type, sql_type), "snowflake")
