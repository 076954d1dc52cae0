"""The fitted model as a spec, and as the rows of weights that are stored."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from sqlglot import exp

from sqlnb.counting.statistics import together
from sqlnb.drivers import Workspace
from sqlnb.features import Feature
from sqlnb.features.kinds import Pair
from sqlnb.features.lookup import RULED_OUT
from sqlnb.models import Spec
from sqlnb.syntax import Engine, Family, Sql, Stages, Template
from sqlnb.syntax.reshape import constant_rows, unpivot
from sqlnb.syntax.trees import (
    NULL_TEXT,
    carried,
    double,
    integer,
    ref,
    search,
    select,
    text,
    union_all,
)
from sqlnb.training.arrays import Array
from sqlnb.training.boosted.cells import cell_of
from sqlnb.training.boosted.coding import Columns, cell_count, slices
from sqlnb.training.boosted.levels import Levels
from sqlnb.training.boosted.packing import WEIGHT_SCALE, packed_rows, whole
from sqlnb.training.boosted.parameters import Parameters
from sqlnb.training.columns import ADDS_NOTHING

# Both give each level's cell and its weight in each class, and a 0 to fill the gaps.
_CELL_COUNTS = Template("""
    SELECT m.f AS f, m.place AS cell, m.name AS level, c.y AS y, c.n AS n
    FROM (
        SELECT c.cell AS cell, c.y AS y, SUM(c.weight) AS n FROM :long AS c GROUP BY c.cell, c.y
    ) AS c
    JOIN :cells AS m ON m.place = c.cell
    UNION ALL
    SELECT m.f, m.place, m.name, k.y, 0e0
    FROM :cells AS m JOIN :terms AS t ON t.f = m.f CROSS JOIN :classes AS k WHERE t.source < 0
""")
_LEVEL_COUNTS = Template("""
    SELECT l.f AS f, l.cell AS cell, l.level AS level, k.y AS y, l.n AS n
    FROM :levels AS l JOIN :classes AS k ON k.class = l.class
    UNION ALL
    SELECT l.f, l.cell, l.level, k.y, 0e0
    FROM (SELECT DISTINCT l.f AS f, l.cell AS cell, l.level AS level FROM :levels AS l) AS l
    CROSS JOIN :classes AS k
""")
# Each rare level keeps its own counts, and takes the weight of the pool. A rare word is left out.
_LEVELS = Template("""
    SELECT t.f AS f, t.first_cell + CASE WHEN l.place <= t.kept THEN l.place ELSE 0 END AS cell,
           l.level AS level, l.class AS class, l.n AS n
    FROM :levels AS l JOIN :terms AS t ON t.source = l.f
    WHERE l.place <= t.kept OR t.is_text = 0
""")
# Bins that have been merged have one name and one weight.
_COUNTS = Template("""
    SELECT c.f AS f, c.level AS level, c.y AS y, MIN(c.cell) AS cell, SUM(c.n) AS n
    FROM :counts AS c GROUP BY c.f, c.level, c.y
""")
# On its own, or PostgreSQL would expect one row here, and read all cells for each.
_WITH_WEIGHTS = Template("""
    SELECT c.*, :weight / :scale AS log_weight
    FROM :counts AS c JOIN :cells AS m ON m.place = c.cell
""")
# The empty word counts the texts, so none is more frequent.
_WEIGHTS = Template("""
    SELECT t.kind AS kind, t.feature AS feature, c.level AS level, k.class AS class, c.n AS n,
           (c.n + :alpha) / NULLIF(CASE
               WHEN t.is_text = 0 THEN SUM(c.n + :alpha) OVER (PARTITION BY c.f, c.y)
               WHEN c.level <> '' THEN MAX(c.n) OVER (PARTITION BY c.f, c.y) + 2 * :alpha
           END, 0) AS probability,
           c.log_weight AS log_weight, CAST(NULL AS BIGINT) AS ordinal
    FROM :counts AS c JOIN :terms AS t ON t.f = c.f JOIN :classes AS k ON k.y = c.y
    UNION ALL
    SELECT 'prior', :target, :no_level, k.class, k.n, k.probability, k.log_weight,
           CAST(k.y + 1 AS BIGINT)
    FROM :classes AS k
""")


def final_spec(spec: Spec, terms: Sequence[Columns], taken: Sequence[str]) -> Spec:
    """With a feature for each term, in order. `taken` are names that no pair may have."""
    features, names = list[Feature](), {name.casefold() for name in taken}
    for first, *rest in terms:
        if not rest:
            features.append(first.feature)
            continue
        (second,) = rest
        assert first.side is not None
        assert second.side is not None
        name = f"{first.feature.name} & {second.feature.name}"
        while name.casefold() in names:
            name += "'"
        names.add(name.casefold())
        reason = f"{len(set(first.group_names))} by {len(set(second.group_names))} groups"
        features.append(Pair(name, Family.TEXT, (first.side, second.side), reason=reason))
    kept = {feature.name for feature in features}
    dropped = {f.name: ADDS_NOTHING for f in spec.features if f.name not in kept}
    return replace(spec, features=tuple(features), left_out={**spec.left_out, **dropped})


def by_class(parameters: Parameters, rates: Array) -> Array:
    """A weight for each cell and class. Each term averages zero over the classes, and a column's
    over the rows too, so that a level with no weight is an average one.
    """
    weights = parameters.weights.copy()
    for term, cells in zip(parameters.terms, parameters.cells, strict=True):
        if len(term.columns) == 1 and not term.columns[0].is_text:
            mean = term.columns[0].axis.shares @ weights[cells]
            weights[cells] -= mean
            weights[0] += mean
    if weights.shape[1] < len(rates):
        weights = np.hstack([np.zeros_like(weights), weights])
    # Thinning a class changes nothing but its intercept.
    weights[0] -= np.log(rates)
    centred: Array = weights - weights.mean(axis=1, keepdims=True)
    return centred


def weight_rows(
    workspace: Workspace,
    engine: Engine,
    spec: Spec,
    classes: Mapping[str, float],
    terms: Sequence[Columns],
    weights: Array,
    coded: Sql,
    levels: Levels,
) -> Sql:
    def name(value: str | None) -> Sql:
        return engine.exact(x=NULL_TEXT if value is None else text(value))

    described, counted, names = [], [], list[str | None]()
    sizes, stages = list(map(cell_count, terms)), Stages(engine)
    each = zip(spec.features, terms, slices(sizes, first=1), strict=True)
    for f, (feature, columns, cells) in enumerate(each):
        # The levels of a column that is not binned have been counted already.
        is_listed = len(columns) == 1 and not columns[0].is_binned
        row = {
            "f": f,
            "first_cell": cells.start,
            "source": columns[0].number if is_listed else -1,
            "kept": sizes[f] - 1,
            "is_text": int(columns[0].is_text),
        }
        texts = {"kind": text(feature.kind), "feature": name(feature.name)}
        described.append({key: integer(x) for key, x in row.items()} | texts)
        names += [None] * sizes[f] if is_listed else _levels(columns)
        if not is_listed:
            counted.append({"cell": cell_of(columns, cells.start)})
    priors = [{"class": name(c)} | row for c, row in _priors(spec, classes, weights[0])]
    by_class = {f"w{y}": column for y, column in enumerate(whole(weights[1:]).T)}
    numbers = {"f": np.repeat(range(len(terms)), sizes), **by_class}
    # Each is joined to each class's counts, which a planner must know if they are many.
    packed = workspace.save_if_large(
        packed_rows(workspace, engine, numbers, names), len(names) ** 2
    )
    holes = {
        "classes": stages.add("classes", constant_rows(priors, engine), once=True),
        "terms": stages.add("terms", constant_rows(described, engine), once=True),
        "cells": stages.add("cells", select([exp.Star()], packed, "m"), once=True),
    }

    parts = []
    if counted:
        long = unpivot(coded, carried("w", ["y", "weight"]), counted, engine)
        parts.append(_CELL_COUNTS(long=long, **holes))
    if levels.table:
        listed = stages.add("levels", _LEVELS(levels=levels.table, **holes), once=True)
        parts.append(_LEVEL_COUNTS(levels=listed, **holes))
    own = search(
        lambda y: exp.LTE(this=ref("c", "y"), expression=integer(y)),
        [ref("m", column) for column in by_class],
    )
    counts = stages.add("counts", _COUNTS(counts=union_all(parts)))
    weighted = _WITH_WEIGHTS(counts=counts, weight=own, scale=double(WEIGHT_SCALE), **holes)
    query = _WEIGHTS(
        counts=stages.add("weighted", weighted, once=True),
        alpha=double(spec.alpha),
        target=name(spec.target.name),
        no_level=name(None),
        **holes,
    )
    return stages.finish(together([query]))


def _levels(columns: Columns) -> Sequence[str | None]:
    if len(columns) == 1:
        return columns[0].levels
    return [Pair.level_name(*both) for both in product(*(c.group_names for c in columns))]


def _priors(
    spec: Spec, classes: Mapping[str, float], intercept: Array
) -> Iterator[tuple[str, dict[str, Sql]]]:
    given = dict.fromkeys(classes, 1.0) if spec.priors == "uniform" else spec.priors or classes
    assert not isinstance(given, str)
    for y, (label, n) in enumerate(classes.items()):
        share, prior = n / sum(classes.values()), given[label] / sum(given.values())
        weight = round(intercept[y] + np.log(prior / share), 12) if prior else RULED_OUT
        numbers = {"n": n, "probability": prior, "log_weight": weight}
        yield label, {"y": integer(y)} | {key: double(x) for key, x in numbers.items()}
