"""A model's rows out of one database and into another, directly or through a JSON file."""

import json
from collections.abc import Callable, Sequence
from math import isfinite
from pathlib import Path
from typing import Any

from sqlglot import exp

from sqlnb import store
from sqlnb.compiler.parameters import all_rows, rows_as_constants
from sqlnb.compiler.statistics import together
from sqlnb.compiler.writing import ModelScript
from sqlnb.drivers import Row
from sqlnb.engines import Engine
from sqlnb.errors import SqlnbError
from sqlnb.export import replacing
from sqlnb.model_format import COLUMNS, FORMAT
from sqlnb.runner import Runner
from sqlnb.schema import TableName
from sqlnb.syntax import in_batches
from sqlnb.template import Sql

_ROWS_A_STATEMENT = 5_000
_PYTHON_TYPES = {exp.DType.TEXT: (str,), exp.DType.DOUBLE: (int, float), exp.DType.BIGINT: (int,)}


def read_rows(runner: Runner, table: TableName) -> list[Row]:
    store.read(runner, table)
    return runner.fetch(all_rows(table.tree))


def write_rows(runner: Runner, table: TableName, rows: Sequence[Row], replace: bool) -> None:
    _check(runner, table, rows, replace)
    with runner.workspace(table) as workspace:
        store.write(runner, table, _staged(rows, workspace.save, runner.engine))


def write_rows_script(runner: Runner, table: TableName, rows: Sequence[Row], replace: bool) -> str:
    _check(runner, table, rows, replace)
    script = ModelScript(table, runner.engine)
    return script.finish(_staged(rows, script.save, runner.engine))


def _check(runner: Runner, table: TableName, rows: Sequence[Row], replace: bool) -> None:
    store.check_writable(runner, table)
    if not replace and runner.find(table) is not None:
        raise SqlnbError(f"Model {str(table)!r} exists; use `replace`, or choose another name.")
    store.from_rows(table, rows, runner.engine)


def _staged(rows: Sequence[Row], save: Callable[[Sql], Sql], engine: Engine) -> Sql:
    batches = in_batches(rows, _ROWS_A_STATEMENT)
    return all_rows(together([save(rows_as_constants(batch, engine)) for batch in batches]))


def write_json(path: Path, table: TableName, rows: Sequence[Row], replace: bool) -> None:
    head = json.dumps({"sqlnb_format": FORMAT, "name": table.name, "columns": list(COLUMNS)})
    # A line for each row, so that two versions can be compared with diff.
    lines = ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
    with replacing(path, replace) as draft:
        draft.write_text(f'{head[:-1]}, "rows": [\n{lines}\n]}}\n', encoding="utf-8")


def read_json(path: Path, name: str | None) -> tuple[TableName, list[Row]]:
    try:
        document = json.loads(path.read_bytes())
        if document["sqlnb_format"] > FORMAT:
            raise SqlnbError(
                f"{str(path)!r} has format {document['sqlnb_format']}, and this sqlnb reads up "
                f"to format {FORMAT}; upgrade sqlnb."
            )
        records = [dict(zip(document["columns"], row, strict=True)) for row in document["rows"]]
        rows = [tuple(_checked(r[key], to) for key, to in COLUMNS.items()) for r in records]
        return TableName((str(document["name"]),)) if name is None else TableName.parse(name), rows
    except OSError as error:
        raise SqlnbError(f"Cannot read {str(path)!r}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise SqlnbError(f"{str(path)!r} is not a whole model file; export it again.") from error


def _checked(value: Any, to: exp.DType) -> Any:
    fits = type(value) in _PYTHON_TYPES[to] and (isinstance(value, str) or isfinite(value))
    if value is not None and not fits:
        raise ValueError(value)
    return value
