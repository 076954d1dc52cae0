"""From when a history's row counts: a date once its day is over, and a period once that is."""

from calendar import MONDAY, SUNDAY
from dataclasses import replace
from datetime import datetime, timedelta

from sqlnb.derived.tables import UNTIL_MIDNIGHT, RelatedTable
from sqlnb.drivers import Runner
from sqlnb.sources.timing import Timing
from sqlnb.spans import DAY, EPOCH, Span
from sqlnb.syntax import Column, Form, Sql, Template

_NEARLY_ALL = 0.99  # of the rows, as a few dates may be mistyped
# The longest first. A week starts on a Monday or a Sunday.
_PERIODS = (Span(months=12), Span(months=3), Span(months=1), Span(7 * DAY), Span(7 * DAY))
_LATEST_TIMES = Template("""
    SELECT r.t FROM :rows AS r WHERE r.t IS NOT NULL GROUP BY r.t ORDER BY r.t DESC LIMIT 200
""")
_HOUR = DAY / 24
_FARTHEST_DAY = 100_000  # from 1970; any further is a placeholder


def with_clock(
    runner: Runner, table: RelatedTable, time: Column, timing: Timing, *, may_be_periods: bool
) -> tuple[RelatedTable, Span | None]:
    """With the delay that its dates or timestamps call for, and the period that each stands for."""
    calendar, times = timing.calendar, timing.coverage.times
    if calendar.midnights < _NEARLY_ALL:
        is_zoned = time.form is Form.ZONED and calendar.on_zone_steps >= _NEARLY_ALL
        if may_be_periods and is_zoned and (period := _period_in_another_zone(runner, times)):
            # Its end is not on our calendar, and summer time may add an hour.
            return with_delay(table, Span(period.longest + _HOUR)), period
        return table, None
    table = replace(table, is_dated=True, delay=UNTIL_MIDNIGHT)
    shares = zip(_PERIODS, calendar.starts, strict=True)
    fitting = (span for span, share in shares if share >= _NEARLY_ALL)
    period = next(fitting, None) if calendar.extent and may_be_periods else None
    return with_delay(table, period) if period else table, period


def _period_in_another_zone(runner: Runner, times: Sql) -> Span | None:
    """A period that was cut in one zone starts some hours off midnight in any other."""
    found = [float(t) / DAY for (t,) in runner.fetch(_LATEST_TIMES(rows=times))]
    days = [EPOCH + timedelta(round(t)) for t in found if abs(t) < _FARTHEST_DAY]
    if not 2 < len(days) == len(set(days)):
        return None
    starts = zip(*(_starts(day) for day in days), strict=True)
    return next((span for span, each in zip(_PERIODS, starts, strict=True) if all(each)), None)


def _starts(day: datetime) -> list[bool]:
    """Whether it starts each of the periods."""
    months = [day.day == 1 and (day.month - 1) % length == 0 for length in (12, 3, 1)]
    return [*months, day.weekday() == MONDAY, day.weekday() == SUNDAY]


def with_delay(table: RelatedTable, delay: Span) -> RelatedTable:
    return replace(table, months=delay.months, delay=just_under(delay.length, delay))


def just_under(length: float, span: Span) -> float:
    """A row counts strictly after its time and delay, and should from the moment that this ends."""
    if span.is_number:
        return length * (1 - 1e-9)
    return length - 1 if span.longest else 0
