"""The GROUP BY queries that turn rows into unsmoothed statistics.

Every query gives rows of: kind, feature, level, class, row_count, n (the weight), mean, and
m2 (the sum of squared deviations from the mean).
"""

from collections.abc import Mapping, Sequence
from math import prod

from sqlglot import exp

from sqlnb.compiler.reshape import unpivot
from sqlnb.compiler.rows import TrainingRows
from sqlnb.kinds import Gaussian
from sqlnb.spec import Feature, Spec
from sqlnb.stages import Stages
from sqlnb.syntax import (
    NULL_DOUBLE,
    NULL_TEXT,
    among,
    carried,
    in_batches,
    named,
    nickname,
    ref,
    source_ref,
    text,
    union_all,
)
from sqlnb.template import Filling, Sql, Template
from sqlnb.values import as_finite, as_level

# Planning time and memory grow faster than a statement's width, so wide tables go in batches.
_NUMBERS_A_SCAN = 100
_LEVELS_A_SCAN = 40
_SCANS_A_STATEMENT = 12

_GROUPED = Template("""
    SELECT :columns, COUNT(*) AS row_count, :size AS n FROM :rows AS r GROUP BY :keys
""")
_CENTRED = Template("""
    SELECT :columns, COUNT(*) AS row_count, :size AS n
    FROM :rows AS r LEFT JOIN :centres AS c ON c.label = r.label
    GROUP BY r.label
""")
_WEIGHTED_MEAN = Template("SUM(r.weight * :x) / SUM(CASE WHEN :x IS NOT NULL THEN r.weight END)")
_WEIGHTED_COUNT = Template("SUM(CASE WHEN :x IS NULL THEN 0e0 ELSE r.weight END)")
_MOMENTS = Template("""
    SELECT c.kind AS kind, c.feature AS feature, :no_level AS level, c.class AS class,
           c.row_count AS row_count, c.n AS n, :mean AS mean, :m2 AS m2
    FROM :cells AS c
""")
# The second pass measures what rounding left in the first mean, and takes it out.
_CORRECTED_MEAN = Template("c.centre + c.d1 / NULLIF(c.n, 0)")
_CORRECTED_M2 = Template("ABS(c.d2 - c.d1 * (c.d1 / NULLIF(c.n, 0)))")
_ONE_PASS_M2 = Template("c.variance * c.n")
_COUNTS = Template("""
    SELECT c.kind AS kind, c.feature AS feature, c.level AS level, c.class AS class,
           CAST(SUM(c.row_count) AS BIGINT) AS row_count, SUM(c.n) AS n,
           :no_number AS mean, :no_number AS m2
    FROM :cells AS c
    WHERE c.level IS NOT NULL OR :null_is_level
    GROUP BY c.kind, c.feature, c.level, c.class
""")
_ALL = Template("SELECT s.* FROM :table AS s")


def statistics(spec: Spec, rows: TrainingRows, levels: Mapping[str, float]) -> list[Sql]:
    """The queries whose rows, together, are the model's statistics.

    `levels` estimates the number of levels in each column. It affects only the speed.
    """
    numbers = [f for f in spec.features if f.is_gaussian]
    counted = [f for f in spec.features if not f.is_gaussian]
    scans = [
        *(in_batches(numbers, _NUMBERS_A_SCAN) or [[]]),
        *_groups(counted, levels, rows.engine.max_groups / levels.get(spec.target.name, 2)),
    ]
    queries = []
    for batch in in_batches(list(enumerate(scans)), _SCANS_A_STATEMENT):
        stages = Stages(rows.engine)
        parts = [
            _counts(stages, f"levels_{i}", rows, features)
            if features and not features[0].is_gaussian
            else _moments(stages, f"moments_{i}", rows, features, with_priors=i == 0)
            for i, features in batch
        ]
        queries.append(stages.finish(union_all(parts)))
    return queries


def together(tables: Sequence[Sql]) -> Sql:
    """The rows of several tables of statistics."""
    return union_all([_ALL(table=table) for table in tables])


def _groups(
    features: Sequence[Feature], levels: Mapping[str, float], most: float
) -> list[list[Feature]]:
    """Pack columns, largest first, into as few GROUP BYs as keep each hash table small."""

    def size(feature: Feature) -> float:
        return levels.get(feature.name, most)

    groups: list[list[Feature]] = []
    for feature in sorted(features, key=size, reverse=True):
        for group in groups:
            if len(group) < _LEVELS_A_SCAN and prod(map(size, group)) * size(feature) <= most:
                group.append(feature)
                break
        else:
            groups.append([feature])
    return groups


def _counts(stages: Stages, name: str, rows: TrainingRows, features: Sequence[Feature]) -> Sql:
    values, cells = {}, []
    for i, feature in enumerate(features, 1):
        assert not isinstance(feature.kind, Gaussian)
        key, column = nickname("x", i, feature.name), rows.source.column(feature.name)
        values[key], grouped = feature.kind.group(source_ref(column.name), column, rows.engine)
        level = as_level(ref("w", key), grouped, rows.engine, feature.family)
        cells.append({**_names(feature.kind.name, feature.name), "level": level})
    keys = ["label", *values]
    query = _GROUPED(
        columns=carried("r", keys),
        size=rows.size("r"),
        rows=rows.select(values),
        keys=[ref("r", key) for key in keys],
    )
    table = stages.add(name, query, "One scan counts each combination; each column sums its own")
    shared = [named(rows.class_text("w"), "class"), *carried("w", ["row_count", "n"])]
    return _COUNTS(
        cells=unpivot(table, shared, cells, rows.engine),
        null_is_level=among(ref("c", "feature"), (f.name for f in features if f.null_level)),
        no_number=NULL_DOUBLE,
    )


def _moments(
    stages: Stages, name: str, rows: TrainingRows, features: Sequence[Feature], with_priors: bool
) -> Sql:
    keys = {nickname("x", i, feature.name): feature for i, feature in enumerate(features, 1)}
    columns = {key: rows.source.column(feature.name) for key, feature in keys.items()}
    selected = rows.select(
        {key: as_finite(source_ref(c.name), c, rows.engine) for key, c in columns.items()}
    )
    two_passes = bool(keys) and (rows.weight is not None or rows.engine.variance is None)
    parts = ("n", "centre", "d1", "d2") if two_passes else ("n", "mean", "variance")
    aggregate = _second_pass if two_passes else _one_pass
    aggregates = [
        named(value, f"{key}_{part}")
        for key in keys
        for part, value in zip(parts, aggregate(key, rows), strict=True)
    ]
    holes: dict[str, Filling] = {
        "columns": [named(ref("r", "label"), "label"), *aggregates],
        "size": rows.size("r"),
        "rows": selected,
    }
    if two_passes:
        centres = _centres(stages, f"{name}_centres", rows, selected, list(keys))
        query = _CENTRED(**holes, centres=centres)
    else:
        query = _GROUPED(**holes, keys=ref("r", "label"))
    table = stages.add(name, query, "Each class's size, and the mean and variance of its numbers")

    cells = [
        {**_names(Gaussian.name, feature.name), **{p: ref("w", f"{key}_{p}") for p in parts}}
        for key, feature in keys.items()
    ]
    if with_priors:
        prior = {**_names("prior", rows.target.name), **dict.fromkeys(parts, NULL_DOUBLE)}
        cells.insert(0, {**prior, "n": ref("w", "n")})
    shared = [named(rows.class_text("w"), "class"), *carried("w", ["row_count"])]
    return _MOMENTS(
        cells=unpivot(table, shared, cells, rows.engine),
        no_level=NULL_TEXT,
        mean=_CORRECTED_MEAN() if two_passes else ref("c", "mean"),
        m2=_CORRECTED_M2() if two_passes else _ONE_PASS_M2(),
    )


def _one_pass(key: str, rows: TrainingRows) -> list[Sql]:
    assert rows.engine.variance is not None
    x = ref("r", key)
    return [exp.Count(this=x), rows.engine.mean(x=x), rows.engine.variance(x=x)]


def _centres(stages: Stages, name: str, rows: TrainingRows, selected: Sql, keys: list[str]) -> Sql:
    def mean(x: Sql) -> Sql:
        return _WEIGHTED_MEAN(x=x) if rows.weight else exp.Avg(this=x)

    columns = [*carried("r", ["label"]), *(named(mean(ref("r", key)), key) for key in keys)]
    query = _GROUPED(columns=columns, size=rows.size("r"), rows=selected, keys=ref("r", "label"))
    return stages.add(name, query, "A first pass finds the means that deviations start from")


def _second_pass(key: str, rows: TrainingRows) -> list[Sql]:
    x, centre = ref("r", key), ref("c", key)
    deviation = exp.Paren(this=exp.Sub(this=x, expression=centre))
    first = exp.Mul(this=ref("r", "weight"), expression=deviation) if rows.weight else deviation
    return [
        _WEIGHTED_COUNT(x=x) if rows.weight else exp.Count(this=x),
        exp.Max(this=centre),
        exp.Sum(this=first),
        exp.Sum(this=exp.Mul(this=first, expression=deviation)),
    ]


def _names(kind: str, feature: str) -> dict[str, Sql]:
    return {"kind": text(kind), "feature": text(feature)}
