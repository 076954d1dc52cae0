"""What the validation rows decide of a model's size: a weight's price, and which terms mislead."""

from collections.abc import Collection
from dataclasses import replace
from math import inf, log, log2

from sqlnb.training.arrays import Array
from sqlnb.training.boosted import tuning
from sqlnb.training.boosted.coding import Columns
from sqlnb.training.boosted.lbfgs import Compare, Evaluate
from sqlnb.training.boosted.merging import tied
from sqlnb.training.boosted.objective import Iterate, Sums, dot
from sqlnb.training.boosted.parameters import FittedTerm
from sqlnb.training.boosted.shapes import Shape, affordable_shape, size
from sqlnb.training.boosted.structure import Structure


def validated_price(compare: Compare, at: Iterate, structure: Structure) -> tuple[float, Shape]:
    """Of ever higher prices for a weight, the one whose shape best trades loss for size."""
    # The first price is what one more weight costs a model of this size.
    weights = min(len(at.parameters.weights), tuning.LARGE_MODEL)
    first = structure.doubling_cost / log(2) * at.training.loss / weights
    prices = [first * tuning.PRICE_STEP**step for step in range(tuning.PRICES)]
    shapes = [affordable_shape(at, structure, price) for price in prices]
    simpler = compare([tied(at, shape) for shape in shapes])
    least, least_rise, best = inf, inf, (first, Shape())
    for price, shape, found in zip(prices, shapes, simpler, strict=True):
        rise = round(_rise(at, found), 9)
        cost = rise + structure.doubling_cost * log2(tuning.SMALL_MODEL + size(shape, structure))
        least_rise = min(least_rise, rise)
        if rise > least_rise + tuning.MAX_RISE:
            break
        if cost < least:
            least, best = cost, (price, shape)
        if not shape or cost > least + tuning.HOPELESS_DOUBLINGS * structure.doubling_cost:
            break
    return best


def _rise(at: Iterate, simpler: Iterate) -> float:
    """The share by which the loss on new rows would rise. A few validation rows may favour the
    simpler model by luck, so some of the rise on the training rows counts in any case.
    """

    def share(before: Sums, after: Sums) -> float:
        return (after.recalibrated.loss - before.recalibrated.loss) / max(before.loss, 1)

    on_training = share(at.training, simpler.training)
    if not at.is_validated:
        return on_training
    return max(share(at.validation, simpler.validation), tuning.LASTING_SHARE * on_training)


def drop_misleading_terms(evaluate: Evaluate, at: Iterate, kept: Collection[Columns]) -> Iterate:
    """Without the terms that mislead on later rows, such as one that acts as a clock. The
    validation rows must be the later ones.
    """
    if not at.is_validated:
        return at
    each = zip(at.parameters.terms, at.parameters.cells, strict=True)
    later = at.validation.recalibrated
    gains = {term: _gain(term, later, cells) for term, cells in each if term.columns not in kept}
    idle = [term for term in gains if gains[term] < -tuning.MAX_LATER_HARM]
    # Where the classes are far apart, the estimate misses most of a gain, so it is checked.
    lean, allowed = _without(evaluate, at, idle), (1 + tuning.LASTING_ALLOWANCE) * later.loss
    # A few mislabelled rows must not overrule all the earlier ones.
    return lean if tuning.MIN_LASTING_LOSS <= lean.validation.recalibrated.loss <= allowed else at


def _gain(term: FittedTerm, sums: Sums, cells: slice) -> float:
    """To second order, the rise in the loss if the term gave way to a constant."""
    weights: Array = term.weights
    hessian = sums.hessian[cells]
    if not term.columns[0].is_text:
        weights = weights - (hessian * weights).sum(axis=0) / (hessian.sum(axis=0) + 1e-12)
    return dot(hessian, weights**2) / 2 - dot(sums.gradient[cells], weights)


def _without(evaluate: Evaluate, at: Iterate, dropped: Collection[FittedTerm]) -> Iterate:
    terms = at.parameters.terms
    needed = {(coding,) for term in terms if term not in dropped for coding in term.columns}
    kept = tuple(term for term in terms if term not in dropped or term.columns in needed)
    return at if len(kept) == len(terms) else evaluate(replace(at.parameters, terms=kept))
