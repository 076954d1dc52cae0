"""Which levels of a related category are worth a share of their own."""

from collections import defaultdict
from collections.abc import Sequence
from math import log, sqrt

from sqlnb.drivers import fetch
from sqlnb.syntax import Stages, Template
from sqlnb.syntax.reshape import unpivot
from sqlnb.syntax.trees import carried, integer, ref
from sqlnb.training.related import tuning
from sqlnb.training.related.sampling import LabelledSample, SampledTable

_SHARES = Template("""
    SELECT p.y AS y, p.f AS f, p.level AS level, p.n / SUM(p.n) OVER (PARTITION BY p.id, p.f) AS x
    FROM (
        SELECT a.id AS id, a.y AS y, r.f AS f, r.level AS level, CAST(COUNT(*) AS DOUBLE) AS n
        FROM :source AS a JOIN :cells AS r ON :same AND r.t < a.t WHERE r.level IS NOT NULL
        GROUP BY a.id, a.y, r.f, r.level
    ) AS p
""")
# An analysis of variance, by class, of the square root of a row's share, which lets one rare
# purchase count beside many usual ones. A row's shares add up to 1, so their sums count the rows.
_BY_CLASS = Template("""
    SELECT c.*, SUM(c.squares) OVER (PARTITION BY c.f, c.y) AS class_rows,
           SUM(c.squares) OVER (PARTITION BY c.f) AS all_rows
    FROM (
        SELECT s.f AS f, s.level AS level, s.y AS y, COUNT(*) AS n, SUM(SQRT(s.x)) AS total,
               SUM(s.x) AS squares
        FROM :shares AS s GROUP BY s.f, s.level, s.y
    ) AS c
""")
_BY_LEVEL = Template("""
    SELECT c.f AS f, c.level AS level, FLOOR(1e3 * SUM(c.squares) + 0.501e0) AS size,
           CASE WHEN SUM(c.n) < :least_rows THEN 0e0 ELSE FLOOR(
               1e3 * (MAX(c.all_rows) * SUM(c.total * c.total / c.class_rows)
                      - SUM(c.total) * SUM(c.total))
               / (SUM(c.squares) - SUM(c.total) * SUM(c.total) / MAX(c.all_rows) + 1e-3) + 0.501e0
           ) / 1e3 END AS chi_squared
    FROM :by_class AS c GROUP BY c.f, c.level
""")
_BEST = Template("""
    SELECT l.f, l.level, l.chi_squared, l.by_size, l.levels FROM (
        SELECT l.*, COUNT(*) OVER (PARTITION BY l.f) AS levels,
               ROW_NUMBER() OVER (PARTITION BY l.f ORDER BY l.size DESC, l.level) AS by_size,
               ROW_NUMBER() OVER (PARTITION BY l.f ORDER BY l.chi_squared DESC, l.level) AS by_gain
        FROM :by_level AS l
    ) AS l
    WHERE l.by_size <= :commonest OR l.by_gain <= :predictive
""")


async def choose_levels(
    table: SampledTable, names: Sequence[str], sample: LabelledSample
) -> dict[str, list[str]]:
    """The commonest, and those that tell the classes apart by more than the luckiest would."""
    stages, classes = Stages(sample.row.engine), len(sample.classes)
    long = [{"f": integer(f), "level": ref("w", name)} for f, name in enumerate(names)]
    cells = unpivot(table.rows, carried("w", [*table.keys, "t"]), long, stages.engine)
    shares = _SHARES(source=table.source, cells=stages.add("cells", cells), same=table.same_key)
    by_class = stages.add("by_class", _BY_CLASS(shares=stages.add("shares", shares)))
    by_level = _BY_LEVEL(by_class=by_class, least_rows=integer(tuning.MIN_ROWS_WITH_LEVEL))
    query = _BEST(
        by_level=stages.add("by_level", by_level),
        commonest=integer(tuning.COMMONEST_LEVELS),
        predictive=integer(
            max(tuning.PREDICTIVE_LEVELS, tuning.PREDICTIVE_LEVELS_PER_CLASS * classes)
        ),
    )
    chosen, degrees = defaultdict(list), classes - 1
    for f, level, chi_squared, by_size, levels in sorted(
        await fetch(stages.finish(query)), key=lambda row: row[3]
    ):
        luckiest = degrees + 2 * sqrt(degrees * log(levels)) + log(levels)
        is_implied = levels <= 2 and by_size == levels  # its share follows from the other's
        if not is_implied and (by_size <= tuning.COMMONEST_LEVELS or chi_squared > luckiest):
            chosen[names[f]].append(level)
    return chosen
