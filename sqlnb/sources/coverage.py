"""A table's coverage as the database finds it, and what a user should hear of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

from sqlnb.derived.coverage import Coverage
from sqlnb.drivers import fetch
from sqlnb.errors import SqlnbError
from sqlnb.spans import written_time
from sqlnb.syntax import Engine, Stages

_OTHER_UNITS = 100  # numbers this many times as large as others do not count the same thing
_LEAST_EPOCH = 1e8  # in seconds since 1970. Smaller times may lie on both sides of a day 0


class Stretch(NamedTuple):
    """The columns of `Coverage.stretches`."""

    opens: float
    closes: float
    first: float
    last: float
    rows: float
    earliest: float
    latest: float
    pause: float


@dataclass(frozen=True)
class Covered:
    stretches: Sequence[Stretch]  # in order, with a hole between each two
    is_number: bool

    @classmethod
    async def find(cls, coverage: Coverage, engine: Engine) -> Self | None:
        """None if the table has no row with a time."""
        stages = Stages(engine)
        found = await fetch(stages.finish(coverage.stretches(stages)))
        stretches = sorted(Stretch(*map(float, row)) for row in found)
        return cls(stretches, coverage.is_number) if found else None

    @property
    def first(self) -> float:
        return self.stretches[0].first

    @property
    def last(self) -> float:
        return self.stretches[-1].last

    @property
    def closes(self) -> float:
        return self.stretches[-1].closes

    @property
    def rows(self) -> float:
        return sum(stretch.rows for stretch in self.stretches)

    @property
    def longest_pause(self) -> float:
        """As `usual_pause`: one hole is no habit, but two are."""
        holes = [after.first - before.last for before, after in pairwise(self.stretches)]
        return min(holes) if len(holes) > 1 else max(each.pause for each in self.stretches)

    @property
    def has_early_strays(self) -> bool:
        return self.stretches[0].earliest < self.first

    def holds(self, start: float, end: float) -> bool:
        """Whether all rows from the one time until the other are there."""
        return any(each.opens <= start and end <= each.closes for each in self.stretches)

    def notes(self, table: str) -> Iterator[str]:
        """`table` is its title."""
        outermost = (self.stretches[0].earliest, self.stretches[0].latest)
        if strays := [self._written(t) for t in outermost if not self.first <= t <= self.last]:
            yield (
                f"{table} runs {self}, but has stray rows as far off as {' and '.join(strays)}. "
                "They were taken for mistakes, and do not move the question's dates."
            )
        for before, after in pairwise(self.stretches):
            yield (
                f"{table} has no rows between {self._written(before.last)} and "
                f"{self._written(after.first)}. That was taken for a missed load, and the labels "
                "that overlap it are left out."
            )

    def require_same_units(self, other: Self, ours: str, theirs: str) -> None:
        """Of two columns of times, which are described by `ours` and `theirs`."""
        earlier, later = sorted((self, other), key=lambda each: each.first)
        can_tell = earlier.first > 0 or later.first > _LEAST_EPOCH
        if self.is_number and can_tell and earlier.last < later.first / _OTHER_UNITS:
            raise SqlnbError(
                f"The times of {ours} run {self}, and those of {theirs} {other}, so they are in "
                "different units, such as seconds and milliseconds; convert one in a view."
            )

    def _written(self, time: float) -> str:
        return str(written_time(time, self.is_number))

    def __str__(self) -> str:
        return f"from {self._written(self.first)} to {self._written(self.last)}"
