"""How many independent rows a table is worth, when its rows are weighted, copied or clustered.

The ratio is the design effect of Kish, Survey Sampling (1965).
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from sqlnb.counting.rows import TrainingRows
from sqlnb.drivers import Runner, fetch
from sqlnb.syntax import Sql, Stages, Template
from sqlnb.syntax.reshape import unpivot
from sqlnb.syntax.trees import carried, integer, ref
from sqlnb.training.arrays import Array, rounded_sums
from sqlnb.training.boosted import tuning
from sqlnb.training.boosted.coding import Coding, class_number
from sqlnb.training.boosted.sample import Sample

_WEIGHTS = Template("""
    SELECT SUM(r.weight), SUM(r.weight * r.weight), MIN(r.weight), MAX(r.weight - FLOOR(r.weight))
    FROM :rows AS r
""")
_GROUP_SIZES = Template("""
    SELECT COUNT(*), SUM(g.n), SUM(g.is_mixed)
    FROM (
        SELECT :size AS n, CASE WHEN MIN(:y) < MAX(:y) THEN 1 ELSE 0 END AS is_mixed
        FROM :rows AS r GROUP BY :values_
    ) AS g
    GROUP BY FLOOR(LN(g.n) * 4 + 0.3e0)
""")
_MATCHES = Template("""
    SELECT g.f, SUM(g.n * (g.n - 1))
    FROM (
        SELECT c.f AS f, CAST(COUNT(*) AS DOUBLE) AS n FROM :codes AS c GROUP BY c.f, c.code, :roles
    ) AS g
    GROUP BY g.f
""")
_CODE = Template("CAST(:x AS INT)")


def weight_of_a_row(runner: Runner, rows: TrainingRows) -> float:
    """The weight that counts as one row, and so sets the loss's scale against the penalty."""
    if rows.weight is None:
        return 1.0
    ((weight, squares, least, fraction),) = runner.fetch(_WEIGHTS(rows=rows.select({})))
    if least == 1 and fraction == 0:
        return 1.0  # counts of repeated rows
    # The effective size, but a short table of large counts is not taken for a few rows.
    least_rows = min(weight, tuning.MIN_EFFECTIVE_ROWS)
    return float(rounded_sums(weight / max(weight / squares * weight, least_rows)))


async def copies_of_a_row(
    rows: TrainingRows,
    columns: Sequence[tuple[float, Sql]],
    shares: Array,
    unit: float,
) -> float:
    """How many times over the table holds each row; 1 if its equal rows are no copies.

    Equal rows are copies if the columns leave room for far more kinds of row than there are, and
    if their labels agree as independent ones would not. `columns` has the chance that two rows
    agree in each value, and `shares` the classes'.
    """
    values, coincidence = dict[str, Sql](), 1.0
    for chance, value in sorted(columns, key=lambda column: round(column[0], 9)):
        if coincidence > tuning.NO_COINCIDENCE and len(values) < tuning.MAX_COMPARED_COLUMNS:
            values[f"x{len(values)}"] = value
            coincidence *= chance
    query = _GROUP_SIZES(
        # Only weights that are counts can be repeats.
        size=(rows if unit == 1 else replace(rows, weight=None)).size("r"),
        y=class_number(rows, "r"),
        rows=rows.select(values),
        values_=[ref("r", name) for name in values],
    )
    found = np.array(await fetch(query), float)
    groups, weight, mixed = found[np.argsort(found[:, 1] / found[:, 0])].T
    sizes = np.maximum(weight / groups, 1)
    mixed_by_chance = groups @ (1 - (shares ** sizes[:, None]).sum(axis=1))
    is_crowded = groups.sum() * coincidence > tuning.MAX_OCCUPANCY_OF_COPIES
    if is_crowded or mixed.sum() > tuning.MAX_MIXED_COPIES * mixed_by_chance:
        return 1.0
    # A few huge groups, such as the rows that are all zeros, say nothing about the others.
    is_usual = np.cumsum(groups) - groups < (1 - tuning.OUTLYING_GROUPS) * groups.sum()
    sizes = np.minimum(sizes, sizes[is_usual].max())
    copies = float(rounded_sums(groups @ sizes**2 / (groups @ sizes)))
    return copies if copies > tuning.MIN_COPIES else 1.0


def with_design_effects(
    runner: Runner, sample: Sample, codings: Sequence[Coding], roles: Collection[str], shares: Array
) -> list[Coding]:
    """Rows that share their `roles` are a cluster, and tell less about a column that they also
    share. The factor is 1 + (cluster size - 1) * the column's intraclass correlation * the label's;
    see Angrist and Pischke, Mostly Harmless Econometrics (2009), on Moulton's factor.
    """
    codes = [integer(0), ref("w", "y"), *(ref("w", coding.key) for coding in codings)]
    each = [{"f": integer(f), "code": _CODE(x=code)} for f, code in enumerate(codes)]
    stages = Stages(runner.engine)
    long = stages.add("codes", unpivot(sample.table, carried("w", roles), each, runner.engine))
    query = _MATCHES(codes=long, roles=[ref("c", role) for role in roles])
    matches: Mapping[int, float] = dict(runner.fetch(stages.finish(query)))
    if not matches[0]:
        return list(codings)

    def correlation(f: int, chance: float) -> float:
        return max(0, matches[f] / matches[0] - chance) / max(1 - chance, 1e-9)

    of_label, others = correlation(1, float(shares @ shares)), matches[0] / sample.rows
    # Copies have been allowed for already.
    allowed = min(1.0, sample.mean_weight)
    effects = (
        1 + others * of_label * correlation(f, float(c.axis.shares @ c.axis.shares))
        for f, c in enumerate(codings, 2)
    )
    return [
        replace(coding, design_effect=max(1.0, round(effect * allowed, 6)))
        for coding, effect in zip(codings, effects, strict=True)
    ]
