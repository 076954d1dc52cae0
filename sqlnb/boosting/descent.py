"""Lowering the penalised log loss, one pass a step.

The steps are L-BFGS's, starting from a Newton step for each term on its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from sqlnb.boosting.coding import Array
from sqlnb.boosting.passes import Columns, Passes, Sums, starts
from sqlnb.boosting.terms import Term, times, usual_variances

_STEPS_A_CYCLE = 4
_LONGEST_STEP = 5.0  # in any one weight
# The curvature, p(1 - p), of a row that is still in doubt.
_DOUBT = 0.22


@dataclass(frozen=True, eq=False)
class Model:
    intercept: Array
    terms: tuple[Term, ...]
    # By class: the part of a term's information that the other terms do not use up.
    unshared: Array

    @property
    def columns(self) -> list[Columns]:
        return [term.columns for term in self.terms]

    @cached_property
    def cells(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(starts(self.columns))]

    @cached_property
    def places(self) -> list[slice]:
        """Where each term's coefficients are in `coefficients`."""
        ends = accumulate((len(term.coefficients) for term in self.terms), initial=1)
        return [slice(*both) for both in pairwise(ends)]

    @cached_property
    def coefficients(self) -> Array:
        return np.vstack([self.intercept, *(term.coefficients for term in self.terms)])

    @cached_property
    def weights(self) -> Array:
        return np.vstack([self.intercept, *(term.weights for term in self.terms)])

    @cached_property
    def penalties(self) -> Array:
        return np.concatenate([[0], *(term.penalties for term in self.terms)])[:, None]

    def moved(self, step: Array) -> "Model":
        to = self.coefficients + step
        terms = (
            replace(t, coefficients=to[p]) for t, p in zip(self.terms, self.places, strict=True)
        )
        return replace(self, intercept=to[0], terms=tuple(terms))


@dataclass(frozen=True, eq=False)
class Point:
    """A model, and what a pass found for it."""

    model: Model
    sums: Sums

    @property
    def objective(self) -> float:
        return self.sums.loss + _dot(self.model.penalties, self.model.coefficients**2) / 2

    @cached_property
    def gradient(self) -> Array:
        """Of the loss alone, by coefficient."""
        return self._gathered(self.sums.gradient)

    @cached_property
    def curvature(self) -> Array:
        return self.sums.curvature + 1e-6

    @cached_property
    def means(self) -> Array:
        """How far each coefficient moves the average score. The intercept offsets this."""
        means = self._gathered(self.curvature) / self.curvature[0]
        for term, place in zip(self.model.terms, self.model.places, strict=True):
            means[place] *= term.shapes.basis is not None
        means[0] = 0
        return means

    def information(self, i: int, *, unshared: bool = False) -> Array:
        curvature = self.curvature[self.model.cells[i]] * (self.model.unshared if unshared else 1)
        return self.model.terms[i].shapes.information(curvature)

    def _gathered(self, by_cell: Array) -> Array:
        pairs = zip(self.model.terms, self.model.cells, strict=True)
        return np.vstack([by_cell[0], *(term.shapes.gather(by_cell[c]) for term, c in pairs)])


def measure(passes: Passes, model: Model) -> Point:
    return Point(model, passes.sums(model.columns, model.weights))


def descend(passes: Passes, point: Point, steps: int, report: Callable[[], None]) -> Point:
    """Stops early when the loss settles, or when that of the held-out rows has turned upward."""
    history: list[tuple[Array, Array]] = []  # a step, and the change that it made in the gradient
    best, reach = point, 1.0
    for first in range(0, steps, _STEPS_A_CYCLE):
        if 0 < first <= steps - 3:
            point = Point(_relearned(point), point.sums)
        newton, before = _newton(point), point.objective
        settled = 0.02 + 2e-5 * before
        for _ in range(min(_STEPS_A_CYCLE, steps - first)):
            report()
            step = reach * _direction(point, history, newton)
            change = np.abs(point.model.moved(step).weights - point.model.weights).max()
            step *= _LONGEST_STEP / max(change, _LONGEST_STEP)
            trial = measure(passes, point.model.moved(step))
            if change > 1e-4:
                history.append((step, trial.gradient - point.gradient))
            gain = point.objective - trial.objective
            point, reach = (trial, 1.0) if gain > 0 else (point, reach / 2)
            best = min(point, best, key=lambda p: p.sums.held_loss)
            if abs(gain) < settled:
                break
        if point.sums.held_loss > 1.05 * best.sums.held_loss + 5:
            return best
        if first > 0 and reach == 1 and before - point.objective < 3 * settled:
            break
    return point


def _relearned(point: Point) -> Model:
    model = point.model
    gradient = point.gradient - point.means * point.gradient[0]
    terms, freedom = [], np.zeros(len(model.intercept))
    for i, usual in enumerate(usual_variances(model.terms)):
        information = point.information(i, unshared=True)
        term, used = model.terms[i].relearned(information, gradient[model.places[i]], usual)
        terms.append(term)
        freedom += used
    # Each term is judged as if the others were known. What is uncertain in those makes every row
    # say less; without this, a model with many terms is penalised far too much. With a score for
    # each class, a doubt between two classes involves two scores.
    uncertainty = freedom / (model.unshared * point.curvature[0]) * min(len(freedom), 2)
    unshared = np.maximum(np.sqrt(model.unshared / (1 + _DOUBT * uncertainty)), 0.02)
    return replace(model, terms=tuple(terms), unshared=unshared)


def _newton(point: Point) -> Callable[[Array], Array]:
    model = point.model
    covariances = [term.covariance(point.information(i)) for i, term in enumerate(model.terms)]

    def solve(gradient: Array) -> Array:
        centred = gradient - point.means * gradient[0]
        parts = (times(c, centred[p]) for c, p in zip(covariances, model.places, strict=True))
        step = np.vstack([gradient[0] / (point.curvature[0] + 0.1), *parts])
        step[0] -= (point.means * step).sum(axis=0)
        return step

    return solve


def _direction(
    point: Point, history: Sequence[tuple[Array, Array]], newton: Callable[[Array], Array]
) -> Array:
    model = point.model
    # The penalty is added here, so that the history outlives a change in the variances.
    changes = [(s, y + model.penalties * s) for s, y in history]
    changes = [(s, y) for s, y in changes if _dot(s, y) > 1e-12]
    direction = point.gradient + model.penalties * model.coefficients
    amounts = []
    for s, y in reversed(changes):
        amounts.append(_dot(s, direction) / _dot(s, y))
        direction = direction - amounts[-1] * y
    scale = (len(model.terms) + 1) ** -0.5
    if changes:
        s, y = changes[-1]
        scale = _dot(s, y) / _dot(y, newton(y))
    direction = scale * newton(direction)
    for (s, y), amount in zip(changes, reversed(amounts), strict=True):
        direction = direction + s * (amount - _dot(y, direction) / _dot(s, y))
    return -direction


def _dot(a: Array, b: Array) -> float:
    return float((a * b).sum())
