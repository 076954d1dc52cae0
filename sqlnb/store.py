"""Model tables: reading, writing and dropping them, and never another table by mistake."""

from collections.abc import Sequence

from sqlnb.compiler import writing
from sqlnb.compiler.parameters import header
from sqlnb.drivers import Row
from sqlnb.engines import Engine
from sqlnb.errors import SqlnbError, suggestion
from sqlnb.model_format import COLUMNS, Setting, from_settings, is_model
from sqlnb.runner import Runner
from sqlnb.schema import TableName
from sqlnb.spec import StoredModel
from sqlnb.syntax import RESERVED_PREFIX
from sqlnb.template import Command, Sql, Statement

_DROP_TABLE = Command("DROP TABLE :table")
_DROP_VIEW = Command("DROP VIEW :table")


def check_name(table: TableName, engine: Engine) -> None:
    """Refuse a name that sqlnb cannot give to a new table or view."""
    if table.name.lower().startswith(RESERVED_PREFIX):
        raise SqlnbError(f"Names that start with {RESERVED_PREFIX!r} are reserved; choose another.")
    if engine.max_name_bytes and len(table.name.encode()) > engine.max_name_bytes:
        raise SqlnbError(
            f"The name {table.name!r} is longer than the {engine.max_name_bytes} bytes that "
            f"{engine.name} allows; choose a shorter one."
        )


def check_writable(runner: Runner, table: TableName) -> None:
    check_name(table, runner.engine)
    columns = runner.find(table)
    if columns is not None and not is_model(columns):
        raise SqlnbError(
            f"{str(table)!r} is already a table that is not a model, and sqlnb will not replace "
            "it; give the model another name."
        )


def write_statements(table: TableName, rows: Sql, engine: Engine) -> list[Statement]:
    return writing.write(engine.store_model, table, rows, engine)


def write(runner: Runner, table: TableName, rows: Sql) -> None:
    runner.execute_together(write_statements(table, rows, runner.engine))


def require(runner: Runner, table: TableName) -> None:
    columns = runner.find(table)
    if columns is None:
        names = [str(name) for name in runner.tables(models_only=True)]
        raise SqlnbError(f"There is no model {str(table)!r}. {suggestion(str(table), names)}")
    if not is_model(columns):
        raise SqlnbError(f"Table {str(table)!r} is not a model; `models` lists those there are.")


def read(runner: Runner, table: TableName) -> StoredModel:
    require(runner, table)
    return from_rows(table, runner.fetch(header(table.tree)), runner.engine)


def from_rows(table: TableName, rows: Sequence[Row], engine: Engine) -> StoredModel:
    records = [dict(zip(COLUMNS, row, strict=True)) for row in rows]
    settings = [
        Setting(r["setting"], r["value"], r["feature"], r["class"], r["ordinal"])
        for r in records
        if r["kind"] == "setting"
    ]
    spec = from_settings(settings, table, engine)
    priors = sorted((r["ordinal"], r["class"], r["n"]) for r in records if r["kind"] == "prior")
    if len(priors) < 2 or not spec.features:
        raise SqlnbError(f"Model {str(table)!r} has lost its priors or features; train it again.")
    return StoredModel(table, spec, {label: n for _, label, n in priors})


def drop_statement(runner: Runner, table: TableName) -> Statement:
    require(runner, table)
    return (_DROP_VIEW if runner.is_view(table) else _DROP_TABLE)(table=table.tree)
