"""How a model refers to a related table, so that it reads the same one from any folder."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import PurePath
from typing import Any, TypeAlias

from sqlnb.drivers import Runner
from sqlnb.errors import SqlnbError, is_among, listing
from sqlnb.sources import Csv, Expected, files, resolve
from sqlnb.sources.select import is_select, unread
from sqlnb.syntax import Column, Engine, Family, Form, Source

# JSON: a table's name, a file's absolute path, or the fields of a `Csv` that were given.
Reference: TypeAlias = str | Mapping[str, Any]
Table: TypeAlias = Reference | os.PathLike[str] | Csv


def to_reference(table: Table) -> Reference:
    """A reference comes back as it is."""
    if isinstance(table, str) and (is_select(table) or not files.is_file(table)):
        return table
    file = _as_csv(table)
    given = {f.name: x for f in fields(Csv) if (x := getattr(file, f.name)) != f.default}
    given = {name: list(x) if isinstance(x, tuple) else x for name, x in given.items()}
    given["path"] = path = files.absolute(os.fspath(file.path))
    return path if len(given) == 1 and files.is_file(path) else given


def from_reference(table: Any) -> Any:
    """As a source is given."""
    return _as_csv(table) if isinstance(table, Mapping) else table


def unread_table(table: Reference, types: Mapping[str, Sequence[str]], engine: Engine) -> Source:
    """For a script: with these columns, each of a family and a form."""
    columns = tuple(
        Column(engine.stored_name(name), Family(family), family, Form(form), is_assumed=True)
        for name, (family, form) in types.items()
    )
    if isinstance(table, str) and is_select(table):
        return replace(unread(table, engine), columns=columns)
    if not isinstance(table, str) or files.is_file(table):
        raise SqlnbError(f"A script cannot read the file {name_of(table)!r}; train on a table.")
    name = engine.table(table)
    return Source(f"Table {table!r}", name.tree, columns, table=name)


def name_of(table: Table) -> str:
    """The table's name, or the file's path."""
    return table if isinstance(table, str) else os.fspath(_as_csv(table).path)


def resolve_related(
    runner: Runner, table: Table, expected: Expected, exclude: Collection[str] = ()
) -> Source:
    """As a source is resolved. In training, which expects no families, a file's column that could
    not be read as numbers is refused, unless it is in `exclude`.
    """
    if is_select(name := name_of(table)):
        raise SqlnbError("A `related` table is stored by its name; make a view of that SELECT.")
    try:
        found = resolve(runner, from_reference(table), expected)
    except files.MissingFileError as error:
        if not expected.families:
            raise SqlnbError(f"The `related` table cannot be read. {error}") from error
        raise SqlnbError(
            f"The `related` file {name!r}, which the model was trained on, is gone. Put it back, "
            "or `retrain` with its new place as `related`."
        ) from error
    except SqlnbError as error:
        hint = ""
        if expected.families and files.is_file(name):
            hint = " It is read as it was in training; `retrain` with `related` to change that."
        raise SqlnbError(f"The `related` table cannot be read. {error}{hint}") from error
    for column, problem in found.misread.items():
        if is_among(column, [*expected.used, *expected.families]):
            raise SqlnbError(problem)
        if not expected.families and not is_among(column, exclude):
            raise SqlnbError(f"{problem} To do without it, name it in that table's `exclude=`.")
    return found


def _as_csv(file: Table) -> Csv:
    if not isinstance(file, Mapping):
        return file if isinstance(file, Csv) else Csv(file)
    known = [each.name for each in fields(Csv)]
    if not {"path"} <= file.keys() <= set(known):
        raise SqlnbError(f"A file in JSON has a path, and may have {listing(known[1:])}.")
    return Csv(**file)


def sheet_of(file: Table) -> str | None:
    """The one that is named, if the file is a workbook."""
    return _as_csv(file).sheet if name_of(file).lower().endswith((".xls", ".xlsx")) else None


def file_label(file: Table) -> str:
    """A sheet's name, or a file's without its folder and suffix."""
    return sheet_of(file) or PurePath(name_of(file)).name.partition(".")[0]


def label_of(table: Source, given: Table) -> str:
    """A table's name without its schema, or a file's label."""
    return table.table.name if table.table and table.path is None else file_label(given)


def is_called(table: Table, name: str) -> bool:
    """By its whole name or its label, in any case."""
    written = name_of(table)
    is_file = not isinstance(table, str) or files.is_file(table)
    return is_among(
        str(name), [written, file_label(table) if is_file else written.rpartition(".")[2]]
    )
