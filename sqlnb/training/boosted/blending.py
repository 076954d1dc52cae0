"""Moving the fitted weights toward naive Bayes, where the rows can hardly tell the two apart.

Counted weights vary less from sample to sample than fitted ones, and win on a short table whose
columns are nearly independent within each class (Ng and Jordan, 2001).
"""

from dataclasses import replace

from sqlnb.training.arrays import Array
from sqlnb.training.boosted import tuning
from sqlnb.training.boosted.lbfgs import Compare
from sqlnb.training.boosted.objective import Iterate, dot
from sqlnb.training.boosted.parameters import Parameters, times
from sqlnb.training.boosted.start import classic_coefficients


def blended(compare: Compare, at: Iterate, classes: Array) -> Parameters:
    """By chance alone, a fit lowers the loss by half its effective number of coefficients. The
    smaller its lead over naive Bayes beside that, the larger the share of naive Bayes.
    """
    fitted = at.parameters
    if not fitted.terms or any(term.sort != "column" for term in fitted.terms):
        return fitted
    counted = compare([_naive_bayes(at, classes)])[0].pooled()
    lead = counted.training.recalibrated.loss - at.training.loss
    each = zip(fitted.terms, at.hessians, strict=True)
    by_chance = sum(term.effective(term.covariance(hessian)).sum() for term, hessian in each) / 2
    most = tuning.MAX_LEAD_TO_BLEND * by_chance
    if max(lead, 0) >= most:
        return fitted
    share = tuning.MAX_NAIVE_SHARE * min(1, 1 - lead / most)
    step = counted.parameters.coefficients - fitted.coefficients
    step[0] += counted.training.intercept_step
    return fitted.moved(share * step)


def _naive_bayes(at: Iterate, classes: Array) -> Parameters:
    """Times the one factor that brings its weights nearest to those fitted."""
    terms, products, squares = at.parameters.terms, 0.0, tuning.HESSIAN_FLOOR
    untuned = (replace(term, variances=term.basis.first_variances, scale=1) for term in terms)
    tables = [classic_coefficients(term, classes) for term in untuned]
    for term, hessian, table in zip(terms, at.hessians, tables, strict=True):
        weighted = times(hessian, table)
        products += dot(weighted, term.coefficients)
        squares += dot(weighted, table)
    scaled = (
        replace(t, coefficients=x * products / squares) for t, x in zip(terms, tables, strict=True)
    )
    return replace(at.parameters, terms=tuple(scaled))
