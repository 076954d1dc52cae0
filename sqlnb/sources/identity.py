"""A table's identity: whether two names are one table, and what a source reads.

A database says where it keeps a name, and what a view's query is. Given only an engine, as for a
script, names are compared as they are written, and no view is looked into.
"""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from sqlnb.drivers import Runner
from sqlnb.errors import DatabaseError, SqlnbError
from sqlnb.sources import files
from sqlnb.sources.references import Table, name_of, sheet_of
from sqlnb.sources.select import is_select
from sqlnb.syntax import Engine, Source, TableName
from sqlnb.syntax.reading import copied_table, names_in_tree, names_read


@dataclass(frozen=True)
class File:
    path: str  # absolute, with every link followed
    sheet: str | None = None  # None: the whole file, or a workbook's only sheet

    @classmethod
    def at(cls, path: str | os.PathLike[str], sheet: str | None = None) -> "File":
        name = files.absolute(os.fspath(path))
        return cls(name if "://" in name else os.path.realpath(name), sheet)

    def __str__(self) -> str:
        return self.path


Identity: TypeAlias = TableName | File
# A source that was read, a table's name, or whatever a user may give as a table.
Readable: TypeAlias = Source | TableName | Table


def is_same_table(on: Runner | Engine, first: Table, second: Table) -> bool:
    """However each is spelt. A view of all of a table's rows and columns is that table."""
    if first == second:
        return True
    ours, theirs = (_named(on, table) for table in (first, second))
    if not ours or len(ours) != len(theirs):
        return False
    pairs = zip(ours, theirs, strict=True)
    return all(
        not _have_other_columns(on, a, b) and _is_same(on, _original(on, a), _original(on, b))
        for a, b in pairs
    )


def tables_read(on: Runner | Engine, sources: Iterable[Readable]) -> list[Identity]:
    """Every table, view and file that these read, directly or through views."""
    pending = [each for source in sources for each in _mentioned(on, source)]
    found: dict[Identity, None] = {}
    seen = set[Identity]()
    while pending:
        if (name := pending.pop()) in seen:
            continue
        seen.add(name)
        identity, query = _located(on, name)
        if query and identity not in found and isinstance(identity, TableName):
            pending += _in_view(on, identity, query)
        found[identity] = None
    return list(found)


def reads(on: Runner | Engine, source: Readable, table: Readable) -> bool:
    """Whether the source is that table, or is made from it."""
    wanted = [_located(on, name)[0] for name in _mentioned(on, table)]
    return any(_is_same(on, a, b) for a in tables_read(on, [source]) for b in wanted)


def files_read(runner: Runner, sources: Iterable[Readable]) -> list[Path]:
    """With the database's own, for a result that may outlive its connection."""
    read = tables_read(runner, sources) if runner.engine.reads_files else []
    paths = [*runner.database_files(), *(each.path for each in read if isinstance(each, File))]
    return list(map(Path, paths))


def require_unread(
    on: Runner | Engine, destination: TableName | Path, sources: Iterable[Readable]
) -> None:
    """Refuse to write over anything that these read, or over the database's own file."""
    written: list[Identity]
    if isinstance(destination, Path):
        if not destination.exists():
            return
        written = [File.at(destination)]
        if isinstance(on, Runner):
            sources = [*sources, *map(Path, on.database_files())]
    elif isinstance(on, Engine):
        written = [destination]
    elif (place := on.locate(destination)) is None:
        return
    elif place.query and not on.is_view(destination):
        written = tables_read(on, [destination])  # with its partitions
    else:
        written = [place.table]
    if any(_is_same(on, a, b) for a in tables_read(on, sources) for b in written):
        raise SqlnbError(
            f"{str(destination)!r} is the source, or holds rows that the source or the model "
            "reads; write the result under another name."
        )


def _engine(on: Runner | Engine) -> Engine:
    return on.engine if isinstance(on, Runner) else on


def _have_other_columns(on: Runner | Engine, first: Identity, second: Identity) -> bool:
    """A job knows its tables' columns anyway, and then need not ask the catalog."""
    if not (
        isinstance(on, Runner) and isinstance(first, TableName) and isinstance(second, TableName)
    ):
        return False
    with suppress(DatabaseError):
        ours, theirs = ([column.name for column in on.columns(x) or ()] for x in (first, second))
        return bool(ours and theirs and ours != theirs)
    return False


def _is_same(on: Runner | Engine, first: Identity, second: Identity) -> bool:
    if isinstance(first, File) and isinstance(second, File):
        if first.sheet and second.sheet and first.sheet != second.sheet:
            return False
        are_there = os.path.exists(first.path) and os.path.exists(second.path)
        return first.path == second.path or (are_there and Path(first.path).samefile(second.path))
    if isinstance(first, File) or isinstance(second, File):
        return False
    if isinstance(on, Runner):
        return first == second
    # Nothing tells where a bare name is, so that is not taken for one in a schema.
    parts = zip(reversed(first.parts), reversed(second.parts), strict=False)
    is_placed_alike = bool(first.schema) == bool(second.schema)
    return is_placed_alike and all(a.casefold() == b.casefold() for a, b in parts)


def _named(on: Runner | Engine, table: Table) -> list[Identity]:
    """The table of that name, or the files that fit it. Nothing for a SELECT."""
    if is_select(name := name_of(table)):
        return []
    if isinstance(table, str) and not files.is_file(table):
        return [_engine(on).table(table)]
    return _files(name, sheet_of(table))


def _files(pattern: str, sheet: str | None = None) -> list[Identity]:
    path = files.absolute(pattern)
    fitting = [] if os.path.isfile(path) else sorted(glob.glob(path, recursive=True))
    return [File.at(each, sheet) for each in fitting or [path]]


def _mentioned(on: Runner | Engine, source: Readable) -> Iterator[Identity]:
    """What it names itself."""
    engine = _engine(on)
    if isinstance(source, TableName):
        yield source
    elif isinstance(source, Source):
        yield from _files(os.fspath(source.path)) if source.path else ()
        yield from _with_files(engine, names_in_tree(source.relation, engine))
        for part in source.parts:
            yield from _mentioned(on, part)
    elif is_select(name := name_of(source)):
        yield from _with_files(engine, names_read(name, engine))
    else:
        yield from _named(on, source)


def _with_files(engine: Engine, names: Iterable[TableName | str]) -> Iterator[Identity]:
    """A text that a table function is given may be a file's name or a table's."""
    for name in names:
        text = name if isinstance(name, str) else ".".join(name.parts)
        if engine.reads_files and (isinstance(name, str) or files.is_file(text)):
            yield from _files(text)
        if isinstance(name, TableName):
            yield name
        elif not files.is_file(name) and all(name.split(".")) and name.count(".") < 3:
            yield engine.table(name)


def _located(on: Runner | Engine, name: Identity) -> tuple[Identity, str | None]:
    """Its full name, and the query that gives its rows if it has none of its own."""
    place = on.locate(name) if isinstance(on, Runner) and isinstance(name, TableName) else None
    return (place.table, place.query) if place else (name, None)


def _in_view(on: Runner | Engine, view: TableName, query: str) -> Iterator[Identity]:
    engine = _engine(on)
    for name in _with_files(engine, names_read(query, engine)):
        yield meaning_in(on, view, name) if isinstance(name, TableName) else name


def meaning_in(on: Runner | Engine, view: TableName, name: TableName) -> TableName:
    """The table that a name stands for inside this view, which may be in another schema."""
    if isinstance(on, Engine) or len(name.parts) >= len(view.parts):
        return name
    beside = TableName((*view.parts[: -len(name.parts)], *name.parts))
    choices = (beside, name) if on.engine.views_search_own_schema else (name, beside)
    return next((place.table for place in map(on.locate, choices) if place), name)


def _original(on: Runner | Engine, name: Identity) -> Identity:
    """The table itself, if the name is a view that only repeats one."""
    identity, query = _located(on, name)
    if not (query and isinstance(on, Runner) and isinstance(identity, TableName)):
        return identity
    if (copied := copied_table(query, on.engine)) is None:
        return identity
    table = meaning_in(on, identity, copied)
    ours, theirs = ([column.name for column in on.find(x) or ()] for x in (identity, table))
    return _original(on, table) if ours and ours == theirs else identity
