"""Dates and times as a clock on the wall shows them, and as numbers that can be compared."""

from zoneinfo import available_timezones

from sqlglot import exp

from sqlnb.derived.iso_text import day_text, microseconds
from sqlnb.errors import SqlnbError, suggestion
from sqlnb.features import Value
from sqlnb.spans import DAY, Span
from sqlnb.syntax import Column, Engine, Family, Form, Sql, Template
from sqlnb.syntax.trees import double, integer, text

UTC = "UTC"
_MOST_DAYS = 100_000  # whose microseconds a double holds exactly
_ONE_DAY, _DAYS = Template("86400e6"), Template(":days * :day")
_LATER, _EARLIER = Template(":time_ + :by"), Template(":time_ - :by")
_MOVED = Template(":time_ + (:to_ - :from_)")
_START_OF_DAY = Template("FLOOR(:time_ / :day) * :day")
_DAYS_BETWEEN = Template("(:later - :earlier) / :day")


def check_timezone(name: str) -> None:
    if name != UTC and name not in (known := available_timezones()):
        hint = suggestion(str(name), sorted(known))
        hint = hint if hint.startswith("Did") else "Give a name such as 'Europe/Berlin'."
        raise SqlnbError(f"There is no `timezone` {name!r}. {hint}")


def on_the_wall(value: Value, timezone: str) -> Value:
    """A zoned timestamp as a plain one in `timezone`. Anything else is there already."""
    engine, column = value.engine, value.column
    if column.has_unknown_zone and engine.is_zoned:
        local = engine.wall_time(value.sql, timezone)
    elif column.form is not Form.ZONED:
        return value.untrained
    elif timezone == UTC:
        convert = engine.plain.get(Form.ZONED)
        local = convert(x=value.sql) if convert else value.sql
    elif engine.in_zone:
        local = engine.in_zone(x=value.sql, zone=text(timezone))
    else:
        raise SqlnbError(
            f"{engine.name} cannot be relied on to know time zones, so {column.name!r} can be read "
            "only with the `timezone` UTC; convert it in a view."
        )
    return Value.derived(local, Family.TIMESTAMP, engine)


def on_one_scale(first: Value, second: Value, timezone: str) -> tuple[Sql, Sql]:
    """Two times as doubles, in microseconds unless they are numbers. A date is its midnight."""
    # The wall clock repeats an hour each autumn, so two instants are compared as they are.
    zone = UTC if first.column.form is second.column.form is Form.ZONED else timezone
    return as_number(first, zone), as_number(second, zone)


def as_number(time: Value, timezone: str) -> Sql:
    """As a double: in microseconds on the wall clock, unless it is a number."""
    if time.column.family is Family.TEXT:
        return microseconds(time.untrained.level(), time.engine)
    if not time.column.family.is_temporal:
        return time.finite()
    engine = time.engine
    if time.column.has_unknown_zone and timezone == UTC and engine.epoch:
        return engine.double(x=engine.epoch(x=time.sql))
    return engine.double(x=engine.microseconds(x=on_the_wall(time, timezone).sql))


def span(length: float) -> Sql:
    """A length of time on that scale, with its whole days apart: `90 * 86400e6`."""
    days, rest = divmod(length, DAY)
    if not 0 < days < _MOST_DAYS or rest % 1:
        return double(length)
    whole = _ONE_DAY() if days == 1 else _DAYS(days=integer(int(days)), day=_ONE_DAY())
    return moved(whole, rest)


def moved(time: Sql, length: float) -> Sql:
    """A time on that scale, so much later."""
    return (
        (_LATER if length > 0 else _EARLIER)(time_=time, by=span(abs(length))) if length else time
    )


def today(engine: Engine, timezone: str) -> Sql:
    """The date in `timezone` when the query runs, whatever the session's zone."""
    now = Value(exp.CurrentTimestamp(), Column("today", Family.TIMESTAMP, form=Form.ZONED), engine)
    return engine.date(x=on_the_wall(now, timezone).sql)


def as_date(time: Value, timezone: str) -> Sql:
    if time.column.family is Family.TEXT:
        return time.engine.date(x=day_text(time.untrained.level()))
    return time.engine.date(x=on_the_wall(time, timezone).sql)


def months_later(time: Value, months: int, timezone: str) -> Sql:
    """As `as_number`. A day that the month lacks becomes its last."""
    engine = time.engine
    day = as_date(time, timezone)
    later = engine.date(x=engine.add_months(x=day, months=integer(months)))
    before, after = (as_number(Value.derived(x, Family.DATE, engine), UTC) for x in (day, later))
    if time.column.family is Family.DATE:
        return after
    return _MOVED(time_=as_number(time, timezone), to_=after, from_=before)


def shifted(time: Value, by: Span, timezone: str, times: int = 1) -> Sql:
    """As `as_number`, but so many spans later."""
    if by.months:
        return months_later(time, times * by.months, timezone)
    return moved(as_number(time, timezone), times * by.length)


def days_between(earlier: Sql, later: Sql) -> Sql:
    return _DAYS_BETWEEN(earlier=earlier, later=later, day=span(DAY))


def start_of_day(time: Sql) -> Sql:
    """Of a time as `as_number` gives it."""
    return _START_OF_DAY(time_=time, day=span(DAY))
