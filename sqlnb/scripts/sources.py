"""The table that a script will read, described by a list of columns or by a database."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from sqlnb.database import Database
from sqlnb.engines import ENGINES
from sqlnb.engines.spark import DATABRICKS
from sqlnb.errors import SqlnbError, suggestion
from sqlnb.models import StoredModel
from sqlnb.sources import Expected, files, resolve, select
from sqlnb.sources.references import file_label
from sqlnb.syntax import Engine, Form
from sqlnb.syntax.schema import Column, Family, Source, TableName, parse_type
from sqlnb.syntax.trees import source_ref

_ALIASES = {"postgresql": ENGINES["postgres"], "databricks": DATABRICKS}
_TYPES = {
    Family.BOOLEAN: exp.DType.BOOLEAN,
    Family.INTEGER: exp.DType.BIGINT,
    Family.NUMBER: exp.DType.DOUBLE,
    Family.DATE: exp.DType.DATE,
    Family.TIMESTAMP: exp.DType.TIMESTAMP,
}


def engine_for(dialect: str) -> Engine:
    name = str(dialect).lower()
    if not (engine := ENGINES.get(name) or _ALIASES.get(name)):
        raise SqlnbError(f"There is no `dialect` {dialect!r}. {suggestion(name, list(ENGINES))}")
    return engine


def from_name(given: Any, columns: tuple[Column, ...], engine: Engine) -> Source:
    """A table or a SELECT, which is not looked at."""
    if isinstance(given, str) and select.is_select(given):
        return replace(select.unread(given, engine), columns=columns)
    if not isinstance(given, str) or files.is_file(given):
        raise SqlnbError(f"A script for {engine.name} reads a table; give its name as `table`.")
    table = engine.table(given)
    return Source(f"Table {given!r}", table.tree, columns, table=table)


def from_columns(given: Any, columns: Mapping[str, str], engine: Engine) -> Source:
    """The same, with each column's SQL type as a user lists them."""
    for name, sql_type in columns.items():
        if parse_type(sql_type, engine.dialect) is None:
            raise SqlnbError(f"{sql_type!r}, given for {name!r}, is not a type in {engine.name}.")
    typed = (Column.of_type(column_name(n, engine), x, engine.dialect) for n, x in columns.items())
    return from_name(given, tuple(typed), engine)


def column_name(given: str, engine: Engine) -> str:
    """As the engine stores it. Where names are folded, double quotes keep the case."""
    if engine.folds_names and (inner := re.fullmatch(r'"(.+)"', given, re.S)):
        return inner[1].replace('""', '"')
    return engine.stored_name(given)


def in_engine_type(column: Column, engine: Engine) -> Column:
    """A column of the same family and form whose exact type is unknown, so it is always cast."""
    is_zoned = column.form is Form.ZONED
    to = exp.DType.TIMESTAMPTZ if is_zoned else _TYPES.get(column.family, exp.DType.TEXT)
    sql_type = exp.DataType(this=to).sql(engine.dialect).lower()
    return replace(column, sql_type=sql_type, is_assumed=True)


def as_script_reads(
    opened: Source, home: Engine, given: Any, table: str | None, engine: Engine
) -> Source:
    """A source that was opened in `home`, as a script for `engine` will find it."""
    if home.dialect == engine.dialect and table is None and opened.lasting:
        return opened
    columns = tuple(in_engine_type(column, engine) for column in opened.columns)
    if not home.folds_names:
        columns = tuple(replace(c, name=engine.stored_name(c.name)) for c in columns)
    if table is None and opened.path:
        table = str(TableName((file_label(given),)))
    return from_name(given if table is None else table, columns, engine)


def with_names_of(source: Source, opened: Source) -> Source:
    """A script's source under the column names of the one that a spec was drafted from."""
    pairs = list(zip(opened.columns, source.columns, strict=True))
    if all(own.name == stored.name for own, stored in pairs):
        return source
    relation = source.select({own.name: source_ref(stored.name) for own, stored in pairs})
    columns = tuple(replace(stored, name=own.name) for own, stored in pairs)
    return replace(source, relation=relation, columns=columns)


def for_model(
    given: Any,
    table: str | None,
    db: Database | None,
    model: StoredModel,
    kept: Sequence[str],
    engine: Engine,
) -> Source:
    """As `db` has it, or else taken to have the model's inputs and the columns `kept`."""
    if db is not None and (db._runner.engine.dialect == engine.dialect or _has_source(db, given)):
        opened = resolve(db._runner, given, Expected.by(model.spec, model.rows, db._runner))
        return as_script_reads(opened, db._runner.engine, given, table, engine)
    families = dict.fromkeys(kept, Family.OTHER) | model.spec.inputs
    forms = model.spec.forms
    columns = {
        (name := engine.stored_name(n)): in_engine_type(
            Column(name, f, form=forms.get(n, Form.PLAIN)), engine
        )
        for n, f in families.items()
    }
    return from_name(table or given, tuple(columns.values()), engine)


def _has_source(db: Database, given: Any) -> bool:
    """A source meant for another engine need not exist where the model does."""
    if not isinstance(given, str) or files.is_file(given):
        return True
    is_select = select.is_select(given)
    return not is_select and db._runner.find(db._runner.engine.table(given)) is not None
