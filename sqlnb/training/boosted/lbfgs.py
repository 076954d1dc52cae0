"""Minimising the objective by L-BFGS, one pass a step.

See Nocedal and Wright, Numerical Optimization (2006).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from sqlnb.training.arrays import Array
from sqlnb.training.boosted import tuning
from sqlnb.training.boosted.objective import Iterate, dot
from sqlnb.training.boosted.parameters import Parameters, times

Evaluate: TypeAlias = Callable[[Parameters], Iterate]
Compare: TypeAlias = Callable[[Sequence[Parameters]], list[Iterate]]  # as `Passes.compare`
Secant: TypeAlias = tuple[Array, Array]  # a step, and its change in the loss's gradient


@dataclass(frozen=True)
class Descent:
    """An iterate, and what the steps toward it have shown of the loss's curvature."""

    at: Iterate
    secants: tuple[Secant, ...] = ()
    preconditioner: Callable[[Array], Array] | None = None  # of the last steps

    def resumed(self, at: Iterate) -> "Descent":
        """From another iterate, which may have other variances, other terms or more rows."""
        new, old = at.parameters, self.at.parameters
        if at is self.at:
            return self
        if new.columns == old.columns and new.blocks == old.blocks:
            return Descent(at, self.secants)
        secants = ((new.rearranged(s, old), new.rearranged(y, old)) for s, y in self.secants)
        return Descent(at, tuple(secants))

    def pooled(self) -> "Descent":
        """With the validation rows as training rows."""
        at = self.at.pooled()
        growth = at.training.hessian[0].sum() / self.at.training.hessian[0].sum()
        return Descent(at, tuple((s, y * growth) for s, y in self.secants))

    def solve(self, q: Array) -> Array:
        """The objective's inverse Hessian times `q`: the two-loop recursion, in its letters."""
        precondition, alphas = self.preconditioner or _block_newton(self.at), []
        # The penalty is added here, so that the secants outlive a change in the variances.
        secants = [(s, y + self.at.parameters.penalties * s) for s, y in self.secants]
        usable = [(s, y, 1 / dot(s, y)) for s, y in secants if dot(s, y) > 1e-12]
        for s, y, rho in reversed(usable):
            alphas.append(rho * dot(s, q))
            q = q - alphas[-1] * y
        gamma = (1 + self.at.parameters.cells_per_row) ** -tuning.DAMPING_EXPONENT
        if usable:
            s, y, rho = usable[-1]
            gamma = 1 / (rho * dot(y, precondition(y)))
        r: Array = gamma * precondition(q)
        for (s, y, rho), alpha in zip(usable, reversed(alphas), strict=True):
            r = r + s * (alpha - rho * dot(y, r))
        return r


def minimise(evaluate: Evaluate, descent: Descent, steps: int, tolerance: float) -> Descent:
    """The descent after at most `steps`, with the penalties as they are. It ends sooner once a
    step promises to gain less than `tolerance`, as a share of the objective.
    """
    step_size = 1.0
    for done in range(steps):
        at = descent.at
        if done % tuning.STEPS_PER_PRECONDITIONER == 0:
            descent = replace(descent, preconditioner=_block_newton(at))
        step = -descent.solve(at.objective_gradient)
        promised = -dot(step, at.objective_gradient) / 2
        least = tolerance * at.objective if done else 0
        if promised < least + tuning.ABSOLUTE_TOLERANCE:
            break
        change = np.abs(at.parameters.expand(step)).max()
        step *= step_size * min(1, tuning.MAX_WEIGHT_CHANGE / change)
        trial, secants = evaluate(at.parameters.moved(step)), descent.secants
        if change > tuning.MIN_SECANT_CHANGE:
            secants += ((step, trial.loss_gradient - at.loss_gradient),)
        is_better = trial.objective < at.objective
        step_size = 1 if is_better else step_size * tuning.BACKTRACKING
        descent = replace(descent, at=trial if is_better else at, secants=secants)
    return descent


def with_last_step(descent: Descent) -> Descent:
    """The small step at which `minimise` stopped needs no pass. The sums stay those of before."""
    at = descent.at
    step = -descent.solve(at.objective_gradient)
    promised = -dot(step, at.objective_gradient) / 2
    is_small = np.abs(at.parameters.expand(step)).max() <= tuning.MAX_UNCHECKED_CHANGE
    if not (is_small and 0 < promised < tuning.MAX_UNCHECKED_GAIN * at.objective):
        return descent
    return replace(descent, at=replace(at, parameters=at.parameters.moved(step)))


def _block_newton(at: Iterate) -> Callable[[Array], Array]:
    """Multiplication by the inverse of the block-diagonal Hessian: a Newton step for each term."""
    inverses = [t.covariance(h) for t, h in zip(at.parameters.terms, at.hessians, strict=True)]
    of_intercept = at.training.hessian[0] + tuning.INTERCEPT_DAMPING

    def solve(gradient: Array) -> Array:
        centred = at.centred(gradient)
        parts = (times(m, centred[b]) for m, b in zip(inverses, at.parameters.blocks, strict=True))
        step = np.vstack([gradient[0] / of_intercept, *parts])
        step[0] -= (at.basis_means * step).sum(axis=0)
        return step

    return solve
