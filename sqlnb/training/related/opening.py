"""The related tables that a user named, opened and looked at: all of them at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from sqlnb.derived.joins import all_present
from sqlnb.drivers import Runner, all_at_once, at_once, fetch
from sqlnb.errors import DatabaseError, SqlnbError, as_list, listing
from sqlnb.features import Value
from sqlnb.features.values import comparable
from sqlnb.sources import Expected
from sqlnb.sources.identity import is_same_table
from sqlnb.sources.matching import can_join
from sqlnb.sources.references import resolve_related
from sqlnb.sources.related import Related
from sqlnb.sources.times import check_times, likely_times
from sqlnb.sources.timing import Timing
from sqlnb.syntax import Column, Engine, Source, Template
from sqlnb.syntax.expressions import parse_condition
from sqlnb.syntax.trees import aliased, integer, limited, ref, select, source_ref
from sqlnb.training.columns import THE_END, Draft
from sqlnb.training.request import Training

_WHERE = Template("SELECT * FROM :table AS src WHERE :wanted")
_REPEATED = Template("""
    SELECT 1 FROM :rows AS r WHERE :known GROUP BY :keys HAVING COUNT(*) > 1 LIMIT 1
""")


@dataclass(frozen=True)
class OpenedTable:
    given: Related
    table: Source
    rows: Source  # those that meet its `where`
    conditioned: list[Column]  # the columns that its `where` reads
    on: Mapping[Column, Column]  # its parent's columns, to its own
    links: list[str]  # the columns by which others are nested in it
    time: Column | None
    is_own: bool  # whether the source's rows are made from it
    timing: Timing | None = None  # if it has a `time`
    repeats_keys: bool = False  # if it has none: whether a value of `on` has several rows
    likely_times: Sequence[Column] = ()  # and the columns that may be its time
    nested: Sequence["OpenedTable"] = ()

    def needs_time(self, draft: Draft) -> bool:
        """Whether many rows for a key must be dated: the source is, and `time` is not False."""
        return draft.spec.time is not None and self.given.time is not False


async def open_tables(
    tables: Sequence[Related], parent: Source, draft: Draft, training: Training
) -> list[OpenedTable]:
    async def with_nested(given: Related) -> OpenedTable:
        opened = _open(given, parent, draft, training)
        opened, nested = await at_once(
            _looked_at(opened, draft, training),
            open_tables(given.related or (), opened.table, draft, training),
        )
        return replace(opened, nested=nested)

    return await all_at_once(map(with_nested, tables))


def _open(given: Related, parent: Source, draft: Draft, training: Training) -> OpenedTable:
    runner, key = training.runner, draft.spec.key
    links = [name for child in given.related or () for name in child.joined_on(key)]
    expected = Expected(used=[given.time or ""], keys=[*given.joined_on(key).values(), *links])
    is_own = any(is_same_table(runner, given.table, x) for x in training.own_tables)
    excluded = [*given.excluded, *(training.options.exclude if is_own else ())]
    table = resolve_related(runner, given.table, expected, excluded)
    given = _with_trainings_options(given, table, key, training) if is_own else given
    on = _joined_columns(parent, table, given.joined_on(key, parent, table))
    rows, conditioned = _filtered(runner, table, given.where)
    time = table.column(given.time) if given.time else None
    return OpenedTable(given, table, rows, conditioned, on, links, time, is_own)


async def _looked_at(opened: OpenedTable, draft: Draft, training: Training) -> OpenedTable:
    engine, rows, keys = training.runner.engine, opened.rows, list(opened.on.values())
    if opened.time:
        return replace(opened, timing=await _timing(opened.table, opened.time, draft, training))
    others = [column for column in rows.columns if column not in keys]
    repeats, likely = await at_once(
        _repeats(rows, keys, engine),
        likely_times(rows, others if opened.needs_time(draft) else [], engine),
    )
    return replace(opened, repeats_keys=repeats, likely_times=likely)


async def _timing(table: Source, time: Column, draft: Draft, training: Training) -> Timing:
    engine, timezone = training.runner.engine, training.options.timezone
    if (ours := draft.times) is None:
        raise SqlnbError(
            f"The rows of {table.mention} have times, so give the source's `time` too: only "
            "earlier rows may count."
        )
    if not comparable(ours, theirs := check_times(training.runner, table, time, timezone)):
        raise SqlnbError(
            f"Column {draft.spec.time!r} of {draft.source.mention} has type {ours}, but "
            f"{time.name!r} of {table.mention} has type {theirs}; convert one in a view."
        )
    if training.timing and training.timing.is_of(table, time, engine, timezone):
        return training.timing
    return await Timing.find(table, time, engine, timezone)


async def _repeats(rows: Source, keys: Sequence[Column], engine: Engine) -> bool:
    values = {f"k{i}": Value.of(column, engine).group().sql for i, column in enumerate(keys)}
    query = _REPEATED(
        rows=select(aliased(values), rows.relation, "src"),
        known=all_present("r", values),
        keys=[ref("r", name) for name in values],
    )
    return bool(await fetch(query))


def _with_trainings_options(
    given: Related, table: Source, key: Sequence[str], training: Training
) -> Related:
    """`exclude` and `fixed` reach the tables that the source is made from."""
    ends = (name for name, why in training.unusable.items() if why == THE_END)
    excluded = [*given.excluded, *filter(table.find, [*training.options.exclude, *ends])]
    fixed = training.fixed
    if fixed is not True and given.fixed is not True:
        fixed = [*filter(table.find, [*fixed, *key]), *as_list(given.fixed or None)]
    return replace(given, exclude=excluded, fixed=given.fixed is True or fixed)


def _filtered(runner: Runner, table: Source, where: str | None) -> tuple[Source, list[Column]]:
    """The rows that meet the condition, and the columns that it reads."""
    if where is None:
        return table, []
    condition = parse_condition(where, runner.engine.dialect)
    condition.require_repeatable(table)
    columns = {column.name: source_ref(column.name) for column in table.columns}
    query = _WHERE(table=table.relation, wanted=condition.on(columns))
    try:
        runner.fetch(limited(select([integer(1)], query, "r"), 1))
    except DatabaseError as error:
        raise SqlnbError(f"The `where` of {table.mention} cannot be run. {error}") from error
    rows = replace(table, relation=exp.Subquery(this=query))
    return rows, table.pick(condition.columns_among(columns))


def _joined_columns(parent: Source, table: Source, on: Mapping[str, str]) -> dict[Column, Column]:
    def refusal(problem: str) -> SqlnbError:
        shared = [column.name for column in parent.columns if table.find(column.name)]
        hint = f"The two share {listing(shared)}" if shared else "The two share no column"
        return SqlnbError(f"{problem} {hint}; `on` may also map one's columns to the other's.")

    columns = {}
    for names in on.items():
        for side, other, name in zip((parent, table), (table, parent), names, strict=True):
            if side.find(name) is None:
                raise refusal(f"{side.title} has no column {name!r} to join {other.mention} `on`.")
        ours, theirs = parent.column(names[0]), table.column(names[1])
        if not can_join(ours, theirs, parent, table):
            raise refusal(
                f"Column {ours.name!r} of {parent.mention} has type {ours.family}, but "
                f"{theirs.name!r} of {table.mention} has type {theirs.family}; cast one of them in "
                "a view."
            )
        columns[ours] = theirs
    return columns
