"""Model tables: finding, reading and dropping them, and never another table by mistake."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from sqlnb.drivers import Row, Runner
from sqlnb.errors import DamagedModelError, SqlnbError, counted, listing, suggestion
from sqlnb.legacy.related import as_tree
from sqlnb.models import StoredModel, profiles
from sqlnb.models.format import COLUMNS, Setting, from_settings, is_model, ledger_settings
from sqlnb.models.integrity import RowCensus, require_whole
from sqlnb.models.table import HEADER, header, header_with_census
from sqlnb.models.weights import Weights
from sqlnb.sources.identity import reads
from sqlnb.storage import batch_lists, history
from sqlnb.syntax import Command, Engine, Sql, TableName
from sqlnb.syntax.trees import RESERVED_PREFIX, carried, limited, select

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


def replaceable(runner: Runner, table: TableName) -> StoredModel | None:
    """The sound model, if any, that writing `table` would replace. Refuses any other table."""
    check_name(table, runner.engine)
    columns = runner.find(table)
    if columns is None:
        return None
    if not is_model(columns):
        raise SqlnbError(
            f"{str(table)!r} is already a table that is not a model, and sqlnb will not replace "
            "it; give the model another name."
        )
    try:
        return from_rows(table, runner.fetch(header(table.tree)), runner.engine)
    except DamagedModelError:
        return None


def require(runner: Runner, table: TableName) -> None:
    columns = runner.find(table)
    if columns is None:
        names = [str(name) for name in runner.tables(models_only=True)]
        raise SqlnbError(f"There is no model {str(table)!r}. {suggestion(str(table), names)}")
    if not is_model(columns):
        raise SqlnbError(f"Table {str(table)!r} is not a model; `models` lists those there are.")


def read(
    runner: Runner, table: TableName, version: int | None = None, *, whole: bool = True
) -> StoredModel:
    """Unless `whole` is off, a table that has lost rows is refused."""
    require(runner, table)
    model = _read(runner, table, table.tree, whole and version is None)
    if version is None:
        return model
    if version == model.ledger.newest.number:
        return replace(_read(runner, table, table.tree, whole), pinned=version)
    kept = {v.number: v.entry for v in model.ledger.versions or [model.ledger.newest]}
    if not (entry := kept.get(version)):
        raise SqlnbError(
            f"Model {str(table)!r} has no version {version!r}; `history` lists those it has."
        )
    require_entries(runner, table, [entry])
    rows = history.version(history.table_of(table, runner.engine), entry)
    if batches := _restored_batches(runner, model, version):
        rows = history.with_batches(rows, batches, runner.engine)
    return replace(read_from(runner, table, rows), pinned=version)


def _restored_batches(runner: Runner, model: StoredModel, number: int) -> dict[int, str] | None:
    """An older version's `batch` settings; None if it was stored with all of them."""
    entries = [v.entry for v in model.ledger.versions if v.number >= number and v.entry]
    stored: dict[str, dict[int, str]] = {entry: {} for entry in entries}
    companion = history.table_of(model.table, runner.engine)
    for entry, ordinal, value in runner.fetch(history.batches_in(companion, entries)):
        stored[entry][ordinal] = value
    if batch_lists.RUNS_ORDINAL not in stored[entries[0]]:
        return None
    require_entries(runner, model.table, entries)
    newest = ledger_settings(model.ledger)
    batches = {each.ordinal or 0: each.value for each in newest if each.setting == "batch"}
    for entry in reversed(entries):
        batches = batch_lists.restored(stored[entry], batches)
    return batches


def read_from(runner: Runner, table: TableName, rows: Sql) -> StoredModel:
    """The model `table`, as `rows` has it."""
    return replace(_read(runner, table, rows, whole=True), detached_rows=rows)


def _read(runner: Runner, table: TableName, rows: Sql, whole: bool) -> StoredModel:
    found = runner.fetch(header_with_census(rows, runner.engine) if whole else header(rows))
    model = from_rows(table, found, runner.engine)
    if not whole:
        return model
    censuses = [dict(zip(COLUMNS, row, strict=True)) for row in found if row[0] == "census"]
    require_whole(
        model, {r["feature"]: RowCensus(r["n"], r["mean"], r["probability"]) for r in censuses}
    )
    return replace(model, size=sum(r["m2"] for r in censuses))


def with_weights(runner: Runner, model: StoredModel) -> StoredModel:
    """For a query that runs at once: with its weights as they are now, if constants suit it.

    A dry run's text must outlast retraining, and a model that has changed its layout since it was
    read must stop the query. Both are left to read the table.
    """
    engine = runner.engine
    if model.weights or runner.recording is not None or not engine.constants:
        return model
    if model.size > engine.constants.max_weights or model.spec.bags:
        return model
    rows = runner.fetch(
        limited(select(carried("m", COLUMNS), model.rows, "m"), 2 * engine.constants.max_weights)
    )
    now = from_rows(model.table, [row for row in rows if row[0] in HEADER], engine)
    is_alike = list(now.classes) == list(model.classes) and now.spec == model.spec
    if not is_alike or sum(row[0] not in HEADER for row in rows) != model.size:
        return model
    records = (dict(zip(COLUMNS, row, strict=True)) for row in rows)
    weights = Weights.of(records, list(model.classes), (f.name for f in model.spec.curves))
    return replace(model, ledger=now.ledger, weights=weights)


def read_profiles(runner: Runner, model: StoredModel) -> dict[str, profiles.Profile]:
    rows = runner.fetch(profiles.profile_rows(model))
    return profiles.profiles(model, (dict(zip(profiles.COLUMNS, row, strict=True)) for row in rows))


def from_rows(table: TableName, rows: Sequence[Row], engine: Engine) -> StoredModel:
    records = [dict(zip(COLUMNS, row, strict=True)) for row in rows]
    settings = [
        Setting(r["setting"], r["value"], r["feature"], r["class"], r["ordinal"], r["level"])
        for r in records
        if r["kind"] == "setting"
    ]
    spec, ledger = from_settings(map(as_tree, settings), table, engine)
    priors = sorted((r["ordinal"], r["class"], r["n"]) for r in records if r["kind"] == "prior")
    if len(priors) < 2 or not spec.features:
        raise DamagedModelError(
            f"Model {str(table)!r} has lost its priors or features; train it again."
        )
    return StoredModel(table, spec, {label: n for _, label, n in priors}, ledger)


def has_history(runner: Runner, table: TableName) -> bool:
    return history.is_history(runner.find(history.table_of(table, runner.engine)) or ())


def require_entries(runner: Runner, table: TableName, entries: Collection[str]) -> None:
    companion = history.table_of(table, runner.engine)
    found = runner.fetch(history.present(companion, entries)) if has_history(runner, table) else []
    if len(found) < len(entries):
        raise SqlnbError(
            f"Table {str(companion)!r} has lost versions or batches that model {str(table)!r} "
            "needs for this; restore it, or `train` again."
        )


def drop(runner: Runner, table: TableName, cascade: bool = False) -> None:
    require(runner, table)
    tables = [table, *[history.table_of(table, runner.engine)] * has_history(runner, table)]
    views = _views_on(runner, tables)
    if views and not cascade:
        raise SqlnbError(
            f"Dropping model {str(table)!r} would break {counted(len(views), 'view')}: "
            f"{listing(map(str, views))}. Use `cascade` to drop the views too."
        )
    runner.write(
        [(_DROP_VIEW if runner.is_view(t) else _DROP_TABLE)(table=t.tree) for t in views + tables]
    )


def _views_on(runner: Runner, tables: Sequence[TableName]) -> list[TableName]:
    """Those that read these tables, directly or not. Each comes before any that it reads."""
    found: list[TableName] = []

    def visit(table: TableName, path: Sequence[TableName]) -> None:
        for view, sql in runner.views(table):
            may_read = re.split(r"\W", table.name)[0].casefold() in sql.casefold()
            if may_read and view not in (*found, *path) and reads(runner, view, table):
                visit(view, (*path, view))
                found.append(view)

    for table in tables:
        visit(table, ())
    return found
