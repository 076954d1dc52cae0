"""Whether a column can serve as a `time`."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from sqlnb.derived import iso_text
from sqlnb.derived.times import UTC, as_number
from sqlnb.drivers import Runner, fetch
from sqlnb.errors import DatabaseError, SqlnbError
from sqlnb.features import Value
from sqlnb.features.values import IN_DIGITS
from sqlnb.sources.digit_times import is_time, spelling, with_digit_times
from sqlnb.sources.expected import Expected
from sqlnb.syntax import Column, Engine, Family, Source, Sql, Template
from sqlnb.syntax.trees import aliased, in_batches, limited, ref, select, select_as, source_ref

_FIRST_ROWS = 10_000
_COUNTS_AT_ONCE = 200  # so that a very wide table's statement stays within every engine's limits
_SHAPES = Template("""
    SELECT DISTINCT :shape FROM :source AS src WHERE :x IS NOT NULL LIMIT 100
""")
_DIGIT_TIMES = Template("2 * SUM(:is_time) - COUNT(:x)")
_ISO_TIMES = Template("SUM(CASE WHEN TRIM(:x) LIKE '____-__%' THEN 1 ELSE 0 END)")
_UNREADABLE = Template("""
    SELECT COUNT(*) FROM :source AS src WHERE :time_ IS NULL AND TRIM(:spelt) <> ''
""")


async def likely_times(source: Source, columns: Sequence[Column], engine: Engine) -> list[Column]:
    """Those that may hold times. One query rules out most, however many they are."""
    values, counts = dict[str, Sql](), list[tuple[Column, Sql]]()
    for i, column in enumerate(columns):
        if column.family.is_numeric or column.family is Family.TEXT:
            values[f"digits{i}"], x = spelling(column, engine), ref("r", f"digits{i}")
            counts.append((column, _DIGIT_TIMES(is_time=is_time(x), x=x)))
        if column.family is Family.TEXT:
            values[f"text{i}"] = Value.of(column, engine).level()
            counts.append((column, _ISO_TIMES(x=ref("r", f"text{i}"))))
    likely = {column.name for column in columns if column.family.is_temporal}
    for batch in in_batches(counts, _COUNTS_AT_ONCE):
        read = {x.name for _, count in batch for x in count.find_all(exp.Column)}
        spelt = aliased({name: x for name, x in values.items() if name in read})
        first = exp.Subquery(this=limited(select(spelt, source.relation, "src"), _FIRST_ROWS))
        [found] = await fetch(select([count for _, count in batch], first, "r"))
        likely |= {column.name for (column, _), n in zip(batch, found, strict=True) if n and n > 0}
    return [column for column in columns if column.name in likely]


def holds_times(runner: Runner, source: Source, column: Column) -> bool:
    """By its type, or by its first values."""
    first = limited(select_as({column.name: source_ref(column.name)}, source.relation), _FIRST_ROWS)
    head = replace(source, relation=exp.Subquery(this=first))
    column = with_digit_times(runner, head, Expected(used=[column.name])).column(column.name)
    if column.family is not Family.TEXT:
        return column.family.is_temporal
    shapes = _shapes(runner, first, Value.of(column, runner.engine))
    return any(shapes) and all(shapes.values())


def _shapes(runner: Runner, rows: Sql, value: Value) -> dict[str, re.Match[str] | None]:
    query = _SHAPES(shape=iso_text.shape(value.level()), source=rows, x=value.sql)
    return {shape: iso_text.parse_shape(shape) for (shape,) in runner.recall(query, runner.fetch)}


def check_times(runner: Runner, source: Source, column: Column, timezone: str) -> Family:
    """Refuse times that cannot be read. Returns what they are: dates, timestamps or numbers."""
    engine, value, family = runner.engine, Value.of(column, runner.engine), column.family
    if column.name in source.misread:
        raise SqlnbError(source.misread[column.name])
    if (
        family.is_numeric
        or column.form in IN_DIGITS
        or column.is_checked
        or (family.is_temporal and engine.time_advice is None)
    ):
        return family

    def refusal(held: str) -> SqlnbError:
        return SqlnbError(
            f"Column {column.name!r} of {source.mention} holds {held}, and a `time` needs "
            "dates, timestamps, numbers or ISO text such as 2024-01-31; convert it in a view."
        )

    if family is Family.TEXT:
        shapes = _shapes(runner, source.relation, value)
        if strange := sorted(shape for shape, parts in shapes.items() if parts is None):
            raise refusal(f"text of the form {strange[0][:40]!r}")
        if timezone != UTC and any(parts and parts["zone"] for parts in shapes.values()):
            raise refusal(f"text with offsets, which cannot be moved to the `timezone` {timezone}")
        has_clock = any(parts and parts["clock"] for parts in shapes.values())
        family = Family.TIMESTAMP if has_clock else Family.DATE
    elif not family.is_temporal:
        raise refusal(f"{family} values")
    # Text may name a thirteenth month, and SQLite keeps any text in a column of dates.
    query = _UNREADABLE(
        source=source.relation, time_=as_number(value, UTC), spelt=engine.text(x=value.sql)
    )
    try:
        [(unreadable,)] = runner.recall(query, runner.fetch)
    except DatabaseError as error:
        raise refusal("text that is no date") from error
    if unreadable:
        raise refusal("text that is no date")
    return family
