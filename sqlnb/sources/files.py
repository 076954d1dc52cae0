"""CSV, Parquet, JSON and Excel files as sources."""

import glob
import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sqlglot import exp

from sqlnb.drivers import Runner
from sqlnb.errors import DatabaseError, SqlnbError, suggestion
from sqlnb.sources import column_types, decoding, typed_files, workbooks
from sqlnb.sources.csv_layout import NO_HEADER, Csv, RawRows, read_as_text
from sqlnb.sources.expected import Expected
from sqlnb.syntax import Sql
from sqlnb.syntax.schema import Column, Family, Form, Source, parse_type
from sqlnb.syntax.trees import source_ref

_SUFFIX = re.compile(r"\.(csv|tsv|tab|txt|parquet|pq|json|jsonl|ndjson|xlsx?)(\.gz|\.zst)?$", re.I)
_READ_BY_NAME = ("csv", "tsv", "json", "jsonl", "ndjson", "parquet")


class MissingFileError(SqlnbError):
    pass


def is_file(given: str) -> bool:
    return _SUFFIX.search(given) is not None or (os.sep in given and os.path.isfile(given))


def has_own_rules(name: str) -> bool:
    """Whether DuckDB, given the name in a query, would read the file otherwise."""
    suffix = _SUFFIX.search(name)
    return suffix is not None and suffix[1].lower() in _READ_BY_NAME


def source(runner: Runner, given: str | os.PathLike[str] | Csv, expected: Expected) -> Source:
    options = given if isinstance(given, Csv) else Csv(given)
    name = os.fspath(options.path)
    if not runner.engine.reads_files:
        raise SqlnbError(f"{runner.engine.name} cannot read the file {name!r}; load it first.")
    suffix = match[1].lower() if (match := _SUFFIX.search(name)) else "csv"
    title = f"File {name!r}"
    if suffix in ("parquet", "pq"):
        raw = typed_files.parquet(runner, _paths(name), options, expected)
        return replace(_typed(runner, raw, options, expected, title), rereadable=True)
    if suffix.startswith("xls"):
        return _workbook(runner, options, expected, title)
    if "json" in suffix:
        in_place = decoding.native_name(options.encoding) == "utf-8"
        paths = _paths(name) if in_place else _copies(runner, options, "utf-8")
        raw = typed_files.json(runner, paths, options, expected)
        return replace(_typed(runner, raw, options, expected, title), lasting=in_place)
    return _csv_file(runner, options, expected, title)


def _csv_file(runner: Runner, options: Csv, expected: Expected, title: str) -> Source:
    native = decoding.native_name(options.encoding)
    as_read = replace(options, encoding=native or "utf-8")
    paths = _paths(os.fspath(options.path)) if native else _copies(runner, options, "utf-8")
    try:
        return replace(_csv(runner, paths, as_read, expected, title), lasting=bool(native))
    except DatabaseError:
        # DuckDB takes no line of spaces, and mixed line ends only if it may also drop fields.
        with suppress(SqlnbError):
            paths = _copies(runner, options, as_read.encoding, even_lines=True)
            return replace(_csv(runner, paths, as_read, expected, title), lasting=False)
        raise


def _copies(runner: Runner, options: Csv, to: str, even_lines: bool = False) -> list[str]:
    name, folder = os.fspath(options.path), runner.driver.scratch_folder
    return [
        glob.escape(decoding.copy(path, options.encoding, folder(), to=to, even_lines=even_lines))
        for path in ([name] if "://" in name else _files(name))
    ]


def _workbook(runner: Runner, options: Csv, expected: Expected, title: str) -> Source:
    name = os.fspath(options.path)
    # Its cells are read as a CSV file's are, and then held in memory, as the copy goes.
    sheet = replace(
        options, delimiter=",", decimal=options.decimal or ".", encoding="utf-8", quotes=True
    )
    with workbooks.as_csv(_files(name), options.sheet) as copies:
        found = _csv(runner, copies, sheet, expected, title)
        table = runner.driver.register(runner.frame(found.relation.this, []))
    typed = {c.name: _as_typed(c) for c in found.columns}
    found = replace(found, relation=table.tree, table=table, lasting=False, rereadable=True)
    return replace(found, relation=found.select(typed))


def _as_typed(column: Column) -> Sql:
    """A DataFrame blurs types: a date comes back as a time, and an empty column as integers."""
    sql_type = parse_type(column.sql_type or "TEXT", "duckdb")
    return exp.Cast(this=source_ref(column.name), to=sql_type)


def _csv(runner: Runner, paths: list[str], options: Csv, expected: Expected, title: str) -> Source:
    return _typed(runner, read_as_text(runner, paths, options, title), options, expected, title)


def _typed(runner: Runner, raw: RawRows, options: Csv, expected: Expected, title: str) -> Source:
    query, misread, trimmed = column_types.typed(runner, raw, options, expected, title)
    relation = exp.Subquery(this=query)
    columns = with_trimmed(runner.recall(relation, runner.describe), trimmed)
    path, advice = Path(options.path), NO_HEADER if raw.seems_headless else None
    return Source(
        title, relation, columns, rereadable=False, path=path, misread=misread, advice=advice
    )


def with_trimmed(columns: Iterable[Column], names: Collection[str]) -> tuple[Column, ...]:
    return tuple(
        replace(c, form=Form.TRIMMED) if c.name in names and c.family is Family.TEXT else c
        for c in columns
    )


def absolute(name: str) -> str:
    return name if "://" in name else os.path.abspath(os.path.expanduser(name))


def _paths(name: str) -> list[str]:
    """Absolute, so that a saved view works from any folder."""
    return [name] if "://" in name else [glob.escape(file) for file in _files(name)]


def _files(name: str) -> list[str]:
    path = absolute(name)
    found = [path] if os.path.isfile(path) else sorted(glob.glob(path, recursive=True))
    if not found:
        beside = [os.path.join(os.path.dirname(name), p.name) for p in Path(path).parent.glob("*")]
        near = [candidate for candidate in beside if _SUFFIX.search(candidate)]
        hint = suggestion(name, near) if near else "Check the path."
        raise MissingFileError(f"There is no file {name!r}. {hint}")
    return found
