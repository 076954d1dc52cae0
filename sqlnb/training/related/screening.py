"""Forward selection: each pass asks which values would best correct the model of those so far.

Every value is cut into a few cells. A pass is one GROUP BY, which adds up the log loss's gradient
and Hessian in each cell, as the boosted method's passes do.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from math import log
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sqlglot import exp

from sqlnb.counting.statistics import together
from sqlnb.derived import Dates, Derivation, Derived, with_derived
from sqlnb.drivers import Workspace, fetch
from sqlnb.features import Bag, Reader, Value
from sqlnb.models.methods import method_of
from sqlnb.syntax import Family, Sql, Stages, Template
from sqlnb.syntax.reshape import constant_rows, unpivot
from sqlnb.syntax.trees import (
    aliased,
    carried,
    double,
    in_batches,
    integer,
    named,
    ref,
    select,
    sums_of,
    union_all,
)
from sqlnb.training.arrays import Array
from sqlnb.training.boosted.objective import LOSS_SCALE, row_losses
from sqlnb.training.boosted.packing import WEIGHT_SCALE
from sqlnb.training.plan import Plan
from sqlnb.training.related import tuning
from sqlnb.training.related.sampling import LabelledSample

_CELLS = 256  # of any value. NULL is cell 0
_VALUES_PER_QUERY = 250

_BINNED = Template("""
    SELECT c.id AS id, CAST(c.f * :cells + CASE WHEN c.x IS NULL THEN 0 ELSE 1 + FLOOR(:bins * (
        PERCENT_RANK() OVER (PARTITION BY c.f, c.is_null ORDER BY c.x)
        + CUME_DIST() OVER (PARTITION BY c.f, c.is_null ORDER BY c.x)
    ) / 2.000001e0) END AS INT) AS cell
    FROM (SELECT c.*, CASE WHEN c.x IS NULL THEN 1 ELSE 0 END AS is_null FROM :long AS c) AS c
""")
_RANKED = Template("""
    SELECT c.id AS id, CAST(c.f * :cells + CASE WHEN c.x IS NULL THEN 0
        WHEN c.place < :cells THEN c.place ELSE :cells - 1 END AS INT) AS cell
    FROM (
        SELECT c.*, DENSE_RANK() OVER (PARTITION BY c.f ORDER BY c.n DESC, c.x) AS place
        FROM (SELECT c.*, COUNT(c.x) OVER (PARTITION BY c.f, c.x) AS n FROM :long AS c) AS c
    ) AS c
""")
_INTERCEPT = Template("SELECT r.sqlnb_id AS id, 0 AS cell FROM :sample AS r")
_SCORED = Template("""
    SELECT r.sqlnb_id AS id, r.sqlnb_y AS y, r.sqlnb_weight AS relative_weight, :scores
    FROM :sample AS r JOIN (
        SELECT c.id AS id, :sums FROM :cells AS c JOIN :weights AS w ON w.cell = c.cell
        GROUP BY c.id
    ) AS s ON s.id = r.sqlnb_id
""")
_BY_CELL = Template("""
    SELECT c.cell, :sums FROM :cells AS c JOIN :losses AS r ON r.id = c.id GROUP BY c.cell
""")
_OF_VALUES = Template("SELECT c.* FROM :cells AS c WHERE FLOOR(c.cell / :size) IN (:numbers)")


@dataclass(frozen=True)
class _Feature:
    name: str
    is_ordered: bool
    group: Hashable  # a pass takes one value of a group at most
    is_given: bool  # whether the model has it in any case
    price: float = 0  # the evidence that it must bring beyond any other's

    @classmethod
    def of(cls, value: Derived, is_given: bool) -> Self:
        price = tuning.LEVEL_PRICE * (value.level is not None)
        price += tuning.WINDOW_PRICE * bool(value.window or value.is_of_last_parent)
        group = (value.table, value.column, value.level)
        return cls(value.name, value.family is not Family.TEXT, group, is_given, price)


async def screen_values(
    plan: Plan,
    workspace: Workspace,
    sample: LabelledSample,
    derivations: Sequence[Derivation],
    values: Sequence[Derived],
) -> list[str]:
    """The names of the `values` that help, in the order in which they were found."""
    training, draft, split = plan.training, plan.draft, plan.split
    dates = [x.name for each in derivations if isinstance(each, Dates) for x in each.values]
    batches, features, cells = in_batches(values, _VALUES_PER_QUERY) or [[]], list[_Feature](), []
    for done, batch in enumerate(batches):
        training.progress("Trying related values", done, len(batches) + 1)
        names = [value.name for value in batch]
        row = with_derived(sample.row, derivations, names if done else [*dates, *names])
        given = {} if done else _given_values(plan, row, dates)
        numbered = dict(enumerate([*given.values(), *(row[x] for x in names)], len(features)))
        cells.append(_save_cells(workspace, row, numbered))
        features += (
            _Feature(name, value.column.family is not Family.TEXT, name, is_given=True)
            for name, value in given.items()
        )
        features += (_Feature.of(x, x.name in draft.constraints.columns) for x in batch)

    training.progress("Choosing among them", len(batches), len(batches) + 1)
    every = exp.Subquery(this=together([select([exp.Star()], table, "c") for table in cells]))
    design_effect = max(1, split.overlap * sample.rate)
    is_fitted = method_of(draft.spec).fits_log_loss
    luck_share = tuning.LUCK_SHARE_IF_FITTED if is_fitted else tuning.LUCK_SHARE_IF_COUNTED
    return await _select_forward(workspace, sample, every, features, design_effect, luck_share)


def _given_values(plan: Plan, row: Reader, dates: Sequence[str]) -> dict[str, Value]:
    """By name: a row's time, and what the model has in any case."""
    spec, split, engine = plan.draft.spec, plan.split, row.engine
    time = split.times(engine) if split.time else double(0)
    given = {"": Value.derived(time, Family.NUMBER, engine)}
    own = [feature for feature in spec.features if not isinstance(feature, Bag)]
    for feature in own[: tuning.MAX_SCREENED_FEATURES]:
        value = feature.read(row)
        if feature in spec.lookups and not getattr(feature, "bins", None):
            value = Value.derived(value.level(), Family.TEXT, engine)
        given[feature.name] = value
    return given | {name: row[name] for name in dates if name not in spec.left_out}


def _save_cells(workspace: Workspace, row: Reader, values: Mapping[int, Value]) -> Sql:
    """For each row of a sample and each of its numbered values: `id` and `cell`."""
    stages, parts = Stages(row.engine), []
    texts = {f for f, value in values.items() if value.column.family is Family.TEXT}
    columns = {f"x{f}": x.level() if f in texts else x.finite() for f, x in values.items()}
    rows = select(aliased({"id": ref("src", "sqlnb_id")} | columns), row.relation, "src")
    wide = stages.add("wide", rows, once=0 < len(texts) < len(values), costly=True)
    for numbers, coded in ((sorted(texts), _RANKED), (sorted(values.keys() - texts), _BINNED)):
        if each := [{"f": integer(f), "x": ref("w", f"x{f}")} for f in numbers]:
            long = unpivot(wide, carried("w", ["id"]), each, row.engine)
            parts.append(
                coded(long=long, cells=integer(_CELLS), bins=integer(tuning.SCREENING_BINS))
            )
    return workspace.save(stages.finish(select([exp.Star()], union_all(parts), "c")))


async def _select_forward(
    workspace: Workspace,
    sample: LabelledSample,
    cells: Sql,
    features: Sequence[_Feature],
    design_effect: float,
    luck_share: float,
) -> list[str]:
    """The names of those that help, in the order in which they were found. The first feature
    only absorbs what changes with time. `design_effect` rows of the sample say as much as one.
    """
    weights = _priors(sample)
    # A new value must do better than the luckiest of so many would.
    luck = luck_share * log(len(features))
    prices = np.array([0 if each.is_given else luck + each.price for each in features])
    is_ordered = np.array([each.is_ordered for each in features])
    chosen: list[int] = []
    for done, most in enumerate(tuning.STEPS_PER_PASS, 1):
        found = await _pass(sample, cells, weights)
        numbers = found[:, 0].astype(int)
        gradient, hessian = np.hsplit(found[:, 1:] / design_effect, 2)
        gains, steps = _evidence(numbers, gradient, hessian, is_ordered)
        ranked = [f for f in np.argsort(prices - gains, kind="stable").tolist() if f]
        helping = [f for f in ranked if gains[f] > prices[f] + tuning.MIN_EVIDENCE]
        if not any(prices[f] for f in helping):
            break
        best_of_group = {features[f].group: f for f in reversed(helping)}
        stepping = [f for f in helping if f in best_of_group.values()][:most]
        for cell, step in zip(numbers.tolist(), steps, strict=True):
            if cell // _CELLS in (0, *stepping):
                weights[cell] = weights.get(cell, 0) + step / len(stepping) ** 0.5
        chosen += [f for f in stepping if f not in chosen]
        prices[stepping] = 0
        if done == tuning.FULL_PASSES and len(features) > 2 * tuning.SHORTLIST:
            kept = sorted({0, *ranked[: tuning.SHORTLIST], *(cell // _CELLS for cell in weights)})
            listed = [integer(f) for f in kept]
            cells = workspace.save(_OF_VALUES(cells=cells, size=double(_CELLS), numbers=listed))
    return [features[f].name for f in chosen if not features[f].is_given]


async def evidence_alone(
    workspace: Workspace, sample: LabelledSample, long: Sql, count: int
) -> Array:
    """What each of so many numbers says on its own, beyond what a lucky one would. `long` has `id`,
    `f` from 1, and `x`.
    """
    binned = _BINNED(long=long, cells=integer(_CELLS), bins=integer(tuning.SCREENING_BINS))
    every = union_all([binned, _INTERCEPT(sample=sample.row.relation)])
    found = await _pass(sample, workspace.save(every), _priors(sample))
    gradient, hessian = np.hsplit(found[:, 1:], 2)
    gains, _ = _evidence(found[:, 0].astype(int), gradient, hessian, np.ones(1 + count, bool))
    return gains[1:] - tuning.LUCK_SHARE_IF_WIDE * log(count)


def _priors(sample: LabelledSample) -> dict[int, Array]:
    """The first weights, which are all in the first value's cells."""
    classes = np.array(sample.classes, float)
    scores = np.log(classes / classes[0])[1:] if len(classes) == 2 else np.log(classes)
    return dict.fromkeys(
        range(tuning.SCREENING_BINS + 1), scores - scores.mean() * (len(classes) > 2)
    )


async def _pass(sample: LabelledSample, cells: Sql, weights: Mapping[int, Array]) -> Array:
    """Rows of a cell, its gradients and its Hessians, in the order of the cells."""
    stages, scores = Stages(sample.row.engine), [f"s{k}" for k in range(len(weights[0]))]
    rows = [
        {"cell": integer(cell)}
        | {name: double(round(w * WEIGHT_SCALE)) for name, w in zip(scores, each, strict=True)}
        for cell, each in weights.items()
    ]
    scored = _SCORED(
        sample=sample.row.relation,
        cells=cells,
        weights=constant_rows(rows, stages.engine),
        sums=[named(total, name) for total, name in zip(sums_of("w", scores), scores, strict=True)],
        scores=carried("s", scores),
    )
    losses = row_losses(stages, stages.add("scored", scored), len(sample.classes), len(scores))
    names = [f"{letter}{k}" for letter in "gh" for k in range(len(scores))]
    query = _BY_CELL(cells=cells, losses=losses, sums=sums_of("r", names))
    found = np.array(await fetch(stages.finish(query)), float)
    found[:, 1:] /= LOSS_SCALE
    return found[np.argsort(found[:, 0])]


def _evidence(
    cells: NDArray[np.int64], gradient: Array, hessian: Array, is_ordered: NDArray[np.bool_]
) -> tuple[Array, Array]:
    """The log Bayes factor of each value, and each cell's Newton step, under the prior that suits
    the value best: a free weight for each cell, or for a number a slope.
    """
    value, code = np.divmod(cells, _CELLS)

    def by_value(x: Array) -> Array:
        sums = np.zeros((len(is_ordered), x.shape[1]))
        np.add.at(sums, value, x)
        return sums

    def newton(g: Array, h: Array, precision: float) -> tuple[Array, Array]:
        return (g**2 / (h + precision) - np.log1p(h / precision)) / 2, -g / (h + precision)

    # The mean is the intercept's to correct, which the first value stands for.
    mean = (by_value(gradient) / (by_value(hessian) + 1e-9))[value] * (value > 0)[:, None]
    gradient = gradient - hessian * mean
    fits = [newton(gradient, hessian, precision) for precision in tuning.CELL_PRECISIONS]
    gains, steps = [by_value(gain) for gain, _ in fits], [step for _, step in fits]

    has_place = ((code > 0) & is_ordered[value])[:, None]
    size = by_value(hessian * has_place) + 1e-9
    place = (code[:, None] - (by_value(hessian * code[:, None]) / size)[value]) * has_place
    place /= np.sqrt(by_value(hessian * place**2) / size)[value] + 1e-9
    gain, slope = newton(
        by_value(gradient * place), by_value(hessian * place**2), tuning.SLOPE_PRECISION
    )
    gains.append(gain + by_value(fits[1][0] * ~has_place))
    steps.append(np.where(has_place, slope[value] * place, fits[1][1]))

    totals = np.array(gains).sum(axis=2).round(6)
    best = np.array(steps)[totals.argmax(axis=0)[value], np.arange(len(cells))]
    return totals.max(axis=0), np.clip(best, -tuning.MAX_STEP, tuning.MAX_STEP)
