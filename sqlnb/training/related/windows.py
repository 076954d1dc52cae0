"""The recent spans over which a history is totalled."""

from itertools import accumulate
from math import e, floor, log, log10

from sqlnb.drivers import fetch
from sqlnb.spans import DAY, Span
from sqlnb.syntax import Template
from sqlnb.syntax.trees import double
from sqlnb.training.related import tuning
from sqlnb.training.related.sampling import SampledTable

_GAP_STEPS = 8  # the histogram of gaps has so many buckets for each factor of e
_ROUND_LENGTHS = [
    *(n * 1e6 for n in (1, 2, 5, 10, 30)),
    *(n * DAY / 1_440 for n in (1, 2, 5, 10, 15, 30)),
    *(n * DAY / 24 for n in (1, 2, 3, 6, 12)),
    *(n * DAY for n in (1, 2, 3, 7, 14, 30, 60, 90, 180, 365, 730, 1825)),
]
_GAPS = Template("""
    SELECT g.bucket, COUNT(*) FROM (
        SELECT FLOOR(
            :steps * LN(NULLIF(r.t - LAG(r.t) OVER (PARTITION BY :keys ORDER BY r.t), 0))
        ) AS bucket
        FROM :rows AS r
    ) AS g
    WHERE g.bucket IS NOT NULL GROUP BY g.bucket
""")


def choose_windows(gap: float | None, greatest_age: float, is_number: bool) -> list[Span]:
    """From the median `gap` between rows. One that holds every row would repeat all history."""
    lengths = set() if is_number else {days * DAY for days in tuning.USUAL_WINDOW_DAYS}
    if gap:
        powers = (10.0 ** (floor(log10(gap)) + power) for power in range(4))
        choices = (
            [n * power for power in powers for n in (1, 2, 5)] if is_number else _ROUND_LENGTHS
        )
        lengths |= {
            min(choices, key=lambda x: abs(log(x / gap / gaps))) for gaps in tuning.GAPS_PER_WINDOW
        }
    return [
        Span(length, is_number=is_number) for length in sorted(lengths) if length < greatest_age
    ]


def in_days(span: Span) -> Span:
    """A window has one length for every row, so its months become the days that its name shows."""
    years, months = divmod(span.months, 12)
    return Span((365 * years + 30 * months) * DAY) if span.months else span


async def median_gap(table: SampledTable) -> float | None:
    query = _GAPS(steps=double(_GAP_STEPS), keys=table.key_columns, rows=table.rows)
    buckets = sorted(await fetch(query))
    below = list(accumulate(n for _, n in buckets))
    halfway = (b for (b, _), n in zip(buckets, below, strict=True) if 2 * n >= below[-1])
    return next((e ** ((float(bucket) + 0.5) / _GAP_STEPS) for bucket in halfway), None)
