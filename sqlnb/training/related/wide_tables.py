"""Which columns of a wide related table are worth the running totals that their values need.

A plain join gives each column's mean in each window for far less, if only for a few rows a key.
"""

from collections.abc import Mapping, Sequence

from sqlglot import exp

from sqlnb.drivers import Workspace
from sqlnb.limits import MAX_RELATED_VALUES
from sqlnb.spans import Span
from sqlnb.syntax import Sql, Stages, Template
from sqlnb.syntax.reshape import constant_rows, unpivot
from sqlnb.syntax.trees import aliased, carried, double, integer, ref, text, total
from sqlnb.training.related import tuning
from sqlnb.training.related.sampling import LabelledSample, SampledTable
from sqlnb.training.related.screening import evidence_alone

_EVER = 1e305  # the length of the window that holds all history

Series = tuple[str, str | None]  # a column of numbers, or one level of a column of text

_IS_LEVEL = Template("CASE WHEN :x = :level THEN 1e0 WHEN :x IS NOT NULL THEN 0e0 END")
_MEAN = Template("SUM(:x) / NULLIF(COUNT(:x), 0)")
_MEANS = Template("""
    SELECT a.id AS id, s.number AS span, :means
    FROM :source AS a JOIN :rows AS r ON :same AND r.t < a.t CROSS JOIN :spans AS s
    WHERE r.t >= a.t - s.back GROUP BY a.id, s.number
""")
# In the same order, less the digits that depend on the order of adding.
_ROUNDED = Template("""
    SELECT m.id AS id, m.f AS f,
           FLOOR(1e6 * SIGN(m.x) * (LN(ABS(m.x) + 1e-9) - LN(1e-9)) + 0.5e0) AS x
    FROM :long AS m
""")


async def promising_series(
    workspace: Workspace,
    sample: LabelledSample,
    table: SampledTable,
    series: Sequence[Series],
    windows: Sequence[Span],
) -> list[Series]:
    """Those whose mean says something of the class in some window, and at least the best few."""
    stages, backs = Stages(sample.row.engine), [_EVER, *(span.length for span in windows)]
    spans = [{"number": integer(i), "back": double(back)} for i, back in enumerate(backs)]
    means = {f"x{i}": _MEAN(x=_value(*each)) for i, each in enumerate(series)}
    query = _MEANS(
        means=aliased(means),
        source=table.source,
        rows=table.rows,
        same=table.same_key,
        spans=constant_rows(spans, stages.engine),
    )
    numbered: list[Mapping[str, Sql]] = [
        {"f": total([ref("w", "span"), integer(1 + i * len(backs))]), "x": ref("w", name)}
        for i, name in enumerate(means)
    ]
    long = unpivot(
        stages.add("means", query, costly=True), carried("w", ["id"]), numbered, stages.engine
    )
    long = exp.Subquery(this=stages.finish(_ROUNDED(long=long)))
    evidence = await evidence_alone(workspace, sample, long, len(series) * len(backs))
    best = evidence.reshape(len(series), -1).max(axis=1)
    ranked = sorted(range(len(series)), key=lambda i: -best[i])[:MAX_RELATED_VALUES]
    return [
        series[i] for place, i in enumerate(ranked) if place < tuning.MIN_WIDE_SERIES or best[i] > 0
    ]


def _value(column: str, level: str | None) -> Sql:
    x = ref("r", column)
    return x if level is None else _IS_LEVEL(x=x, level=text(level))
