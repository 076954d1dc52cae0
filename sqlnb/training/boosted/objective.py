"""What the fit minimises: the log loss of a multinomial logistic model, with a ridge penalty.

    F(c) = sum_i w_i (ln sum_k exp(s_ik) - s_iy) + sum_jk c_jk^2 / (2 v_j)

Row i has weight w_i and class y. Its score s_ik for class k is the intercept plus the weight of its
cell in each term, and a term's weights are its basis times its coefficients c. Of two classes, the
first scores 0. The penalty is a Gaussian prior with variances v; the intercept has none.

With p_i = softmax(s_i), a row's loss has the gradient w_i (p_ik - [y = k]) in s_ik, and its Hessian
the diagonal w_i p_ik (1 - p_ik). The Hessian's entries between classes or terms are not computed.
See Bishop, Pattern Recognition and Machine Learning (2006).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from sqlglot import exp

from sqlnb.syntax import Sql, Stages, Template
from sqlnb.syntax.trees import double, integer, ref, search, total
from sqlnb.training.arrays import Array
from sqlnb.training.boosted import tuning
from sqlnb.training.boosted.coding import Columns
from sqlnb.training.boosted.packing import WEIGHT_SCALE
from sqlnb.training.boosted.parameters import Parameters

# Losses and derivatives are multiplied by this and rounded, so that their sums are exact.
LOSS_SCALE = 2.0**26

_ODDS = Template("""
    EXP(CASE WHEN ABS(:score) < :most THEN :score ELSE SIGN(:score) * :most END / :scale)
""")
_LOSS = Template("LN(s.odds / :own_odds)")
_GRADIENT = Template(":odds / s.odds - CASE WHEN s.y = :k THEN 1 ELSE 0 END")
_HESSIAN = Template(":odds / s.odds * (1 - :odds / s.odds)")
_WEIGHTED = Template("FLOOR(s.relative_weight * :scale * :x + 0.5e0)")


def row_losses(stages: Stages, scored: Sql, classes: int, scores: int) -> Sql:
    """`scored`, which has y, relative_weight and the scores s0 ... of the last classes,
    extended by each row's loss, and its gradients g0 ... and Hessians h0 ... in those scores.
    """
    limits = {"most": double(tuning.MAX_SCORE * WEIGHT_SCALE), "scale": double(WEIGHT_SCALE)}
    each = {f"odds{k}": _ODDS(score=ref("s", f"s{k}"), **limits) for k in range(scores)}
    odds = [double(1)] * (classes - scores) + [ref("s", name) for name in each]
    stage = stages.extend("totals", stages.extend("odds", scored, each), {"odds": total(odds)})

    own_odds = search(lambda k: exp.LTE(this=ref("s", "y"), expression=integer(k)), odds)
    columns = {"loss": _LOSS(own_odds=own_odds)}
    for i, k in enumerate(range(classes - scores, classes)):
        columns[f"g{i}"] = _GRADIENT(odds=odds[k], k=integer(k))
        columns[f"h{i}"] = _HESSIAN(odds=odds[k])
    weighted = {name: _WEIGHTED(x=x, scale=double(LOSS_SCALE)) for name, x in columns.items()}
    return stages.extend("losses", stage, weighted)


@dataclass(frozen=True, eq=False)
class Sums:
    """The log loss of some rows, and its derivatives in the weights, by cell and score."""

    loss: float
    gradient: Array
    hessian: Array

    def __add__(self, other: Self) -> "Sums":
        gradient, hessian = self.gradient + other.gradient, self.hessian + other.hessian
        return Sums(self.loss + other.loss, gradient, hessian)

    @property
    def intercept_step(self) -> Array:
        """A damped Newton step."""
        gradient, hessian = self.gradient[0], self.hessian[0]
        step: Array = -gradient / (hessian + np.abs(gradient) + tuning.INTERCEPT_DAMPING)
        return step

    @cached_property
    def recalibrated(self) -> "Sums":
        """After a step in the intercept, as the classes' shares may have drifted."""
        step = self.intercept_step
        loss = self.loss + dot(self.gradient[0], step) / 2
        return Sums(loss, self.gradient + self.hessian * step, self.hessian)

    def with_floor(self, hessian: float) -> Self:
        return replace(self, hessian=self.hessian + hessian)

    def with_cells(self, gradient: Array, hessian: Array) -> "Sums":
        return Sums(
            self.loss, np.vstack([self.gradient, gradient]), np.vstack([self.hessian, hessian])
        )


@dataclass(frozen=True, eq=False)
class Iterate:
    """Parameters, with the sums that one pass found there. Arrays have a column per score."""

    parameters: Parameters
    training: Sums
    validation: Sums
    waiting: Sums  # of the rows that are too close to the validation rows to train beside them

    @property
    def is_validated(self) -> bool:
        return self.validation.loss > 0

    def under(self, parameters: Parameters) -> Self:
        """With parameters that differ only in their variances, so that the derivatives stand."""
        found = replace(self, parameters=parameters)
        kept = ("loss_gradient", "hessians", "basis_means")
        vars(found).update({name: x for name, x in vars(self).items() if name in kept})
        return found

    def pooled(self) -> Self:
        """With all rows as training rows."""
        none = Sums(0, *np.zeros((2, *self.validation.gradient.shape)))
        every = self.training + self.validation + self.waiting
        return replace(self, training=every, validation=none, waiting=none)

    @cached_property
    def objective(self) -> float:
        return self.training.loss + self.penalty

    @property
    def penalty(self) -> float:
        return dot(self.parameters.penalties, self.parameters.coefficients**2) / 2

    @property
    def objective_gradient(self) -> Array:
        return self.loss_gradient + self.parameters.penalties * self.parameters.coefficients

    @cached_property
    def loss_gradient(self) -> Array:
        return self.parameters.project(self.training.gradient)

    @cached_property
    def hessians(self) -> list[Array]:
        """The loss's Hessian in each term's coefficients, as `Basis.hessian` gives it."""
        each = zip(self.parameters.terms, self.parameters.cells, strict=True)
        return [term.basis.hessian(self.training.hessian[cells]) for term, cells in each]

    @cached_property
    def cell_sizes(self) -> dict[Columns, Array]:
        """By term and cell: the Hessian, as a mean over the scores."""
        sizes, terms = self.training.hessian.mean(axis=1), self.parameters
        return {key: sizes[cells] for key, cells in zip(terms.columns, terms.cells, strict=True)}

    @cached_property
    def basis_means(self) -> Array:
        """How far each coefficient moves the mean score, which the intercept then offsets."""
        means: Array = self.parameters.project(self.training.hessian) / self.training.hessian[0]
        for term, block in zip(self.parameters.terms, self.parameters.blocks, strict=True):
            if term.basis.matrix is None:
                means[block] = 0
        means[0] = 0
        return means

    def centred(self, gradient: Array) -> Array:
        """What is left of `gradient` once the intercept has taken its Newton step."""
        centred: Array = gradient - self.basis_means * gradient[0]
        return centred


def dot(a: Array, b: Array) -> float:
    return float((a * b).sum())
