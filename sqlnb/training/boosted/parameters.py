"""What is fitted: an intercept, and for each term its coefficients and their prior variances."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sqlnb.training.arrays import Array
from sqlnb.training.boosted.basis import Basis
from sqlnb.training.boosted.coding import Columns, cell_count, slices


@dataclass(frozen=True, eq=False)
class FittedTerm:
    columns: Columns
    basis: Basis
    coefficients: Array  # by coefficient and score
    variances: Array  # by component of the basis
    scale: float = 1  # of all the variances, as the validation rows have chosen

    @cached_property
    def weights(self) -> Array:
        return self.basis.expand(self.coefficients)

    @property
    def sort(self) -> str:
        return "pair" if len(self.columns) == 2 else "text" if self.columns[0].is_text else "column"

    @property
    def design_effect(self) -> float:
        return min(coding.design_effect for coding in self.columns)

    @cached_property
    def penalties(self) -> Array:
        """Dividing the loss by the design effect comes to the same as multiplying these by it."""
        variances = self.scale * self.variances @ self.basis.membership * self.basis.spread
        return self.design_effect / variances

    def covariance(self, hessian: Array) -> Array:
        """The coefficients' posterior covariance for each score, given all other terms."""
        if hessian.ndim == 2:
            return 1 / (hessian + self.penalties)
        return np.linalg.inv(hessian + np.diag(self.penalties)).astype(float, copy=False)

    def effective(self, covariance: Array) -> Array:
        """How far the rows, and not the prior, decide each coefficient, summed over the scores."""
        diagonal = covariance if covariance.ndim == 2 else np.diagonal(covariance, 0, 1, 2)
        shares: Array = (1 - diagonal * self.penalties).sum(axis=0)
        return shares


@dataclass(frozen=True, eq=False)
class Parameters:
    """Row 0 of each stacked array is the intercept's, and the terms follow in order."""

    intercept: Array
    terms: tuple[FittedTerm, ...]
    hessian_discount: Array  # by score; see `variances`

    @cached_property
    def columns(self) -> list[Columns]:
        return [term.columns for term in self.terms]

    @property
    def cells_per_row(self) -> float:
        return sum(term.columns[0].cells_per_row for term in self.terms)

    @cached_property
    def cells(self) -> list[slice]:
        """Each term's rows of `weights`."""
        return slices(map(cell_count, self.columns), first=1)

    @cached_property
    def blocks(self) -> list[slice]:
        """Each term's rows of `coefficients`."""
        return slices((len(term.coefficients) for term in self.terms), first=1)

    @cached_property
    def coefficients(self) -> Array:
        return np.vstack([self.intercept, *(term.coefficients for term in self.terms)])

    @cached_property
    def weights(self) -> Array:
        return np.vstack([self.intercept, *(term.weights for term in self.terms)])

    @cached_property
    def penalties(self) -> Array:
        return np.concatenate([[0], *(term.penalties for term in self.terms)])[:, None]

    def project(self, by_cell: Array) -> Array:
        """A gradient in the weights as one in the coefficients."""
        parts = (t.basis.project(by_cell[c]) for t, c in zip(self.terms, self.cells, strict=True))
        return np.vstack([by_cell[0], *parts])

    def moved(self, step: Array) -> Self:
        to = self.coefficients + step
        terms = [replace(t, coefficients=to[self.blocks[i]]) for i, t in enumerate(self.terms)]
        return replace(self, intercept=to[0], terms=tuple(terms))

    def expand(self, coefficients: Array) -> Array:
        """A step in the coefficients as one in the weights."""
        each = zip(self.terms, self.blocks, strict=True)
        return np.vstack([coefficients[0], *(t.basis.expand(coefficients[b]) for t, b in each)])

    def rearranged(self, stacked: Array, other: "Parameters") -> Array:
        """An array by `other`'s coefficients as one by these, with zeros for a term that is new
        or has other coefficients.
        """
        blocks = dict(zip(other.columns, other.blocks, strict=True))
        found = np.zeros_like(self.coefficients)
        found[0] = stacked[0]
        for columns, block in zip(self.columns, self.blocks, strict=True):
            if columns in blocks and len(stacked[blocks[columns]]) == len(found[block]):
                found[block] = stacked[blocks[columns]]
        return found


def times(matrices: Array, vectors: Array) -> Array:
    """Each score's matrix, or diagonal, times its column of `vectors`."""
    if matrices.ndim == 2:
        return matrices.T * vectors
    return (matrices @ vectors.T[:, :, None])[:, :, 0].T
