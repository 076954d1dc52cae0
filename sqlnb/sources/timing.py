"""What a table's column of times is like, from one reading: its coverage and its calendar."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from sqlglot import exp

from sqlnb.derived.coverage import Coverage
from sqlnb.derived.times import as_date, as_number
from sqlnb.drivers import at_once, fetch
from sqlnb.features import Value
from sqlnb.sources.coverage import Covered
from sqlnb.spans import DAY, Span
from sqlnb.syntax import Column, Engine, Source, Sql, Template
from sqlnb.syntax.trees import aliased, cast, double, select

_ZONE_STEP = DAY / 96  # any two zones differ by a multiple of a quarter of an hour
# 5 January 1970, the fourth day after the first, was a Monday.
_CALENDAR = Template("""
    SELECT MAX(r.t) - MIN(r.t),
           AVG(CASE WHEN r.t = FLOOR(r.t / :day) * :day THEN 1e0 ELSE 0e0 END),
           AVG(CASE WHEN r.t = FLOOR(r.t / :step) * :step THEN 1e0 ELSE 0e0 END),
           AVG(CASE WHEN r.day_of_month = 1 AND r.month_number = 1 THEN 1e0 ELSE 0e0 END),
           AVG(CASE WHEN r.day_of_month = 1 AND r.month_number IN (1, 4, 7, 10)
               THEN 1e0 ELSE 0e0 END),
           AVG(CASE WHEN r.day_of_month = 1 THEN 1e0 ELSE 0e0 END),
           AVG(CASE WHEN r.t - FLOOR(r.t / :week) * :week = 4 * :day THEN 1e0 ELSE 0e0 END),
           AVG(CASE WHEN r.t - FLOOR(r.t / :week) * :week = 3 * :day THEN 1e0 ELSE 0e0 END)
    FROM :rows AS r WHERE r.t IS NOT NULL
""")


class Calendar(NamedTuple):
    """All but the first are shares of the rows."""

    extent: float = 0
    midnights: float = 0
    on_zone_steps: float = 0  # as midnights in any other zone are
    starts: Sequence[float] = ()  # of a year, a quarter, a month, and a week from Monday or Sunday


@dataclass(frozen=True)
class Timing:
    coverage: Coverage
    covered: Covered | None
    calendar: Calendar

    @classmethod
    async def find(
        cls, table: Source, time: Column, engine: Engine, timezone: str, horizon: Span | None = None
    ) -> Self:
        coverage = replace(Coverage.of(table, [time.name], engine, timezone), horizon=horizon)
        found = Covered.find(coverage, engine)
        return cls(coverage, *await at_once(found, _calendar(table, time, engine, timezone)))

    def is_of(self, table: Source, time: Column, engine: Engine, timezone: str) -> bool:
        return self.coverage.times == Coverage.of(table, [time.name], engine, timezone).times


async def _calendar(table: Source, column: Column, engine: Engine, timezone: str) -> Calendar:
    if column.family.is_numeric:
        return Calendar()
    time = Value.of(column, engine)
    day = as_date(time, timezone)
    values: dict[str, Sql] = {
        "t": as_number(time, timezone),
        "day_of_month": cast(engine.day_of_month(x=day), exp.DType.BIGINT),
        "month_number": cast(engine.month(x=day), exp.DType.BIGINT),
    }
    times = select(aliased(values), table.relation, "src")
    query = _CALENDAR(rows=times, day=double(DAY), week=double(7 * DAY), step=double(_ZONE_STEP))
    [found] = await fetch(query)
    extent, midnights, on_zone_steps, *starts = (float(x or 0) for x in found)
    return Calendar(extent, midnights, on_zone_steps, starts)
