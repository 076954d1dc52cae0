"""Textbook naive Bayes, in exact fractions as far as possible. Shares no code with sqlnb."""

from fractions import Fraction
from functools import cache
from math import exp, isfinite, log, pi


def _usable(value):
    return value is not None and not (isinstance(value, float) and not isfinite(value))


def _moments(pairs):
    n = sum(w for _, w in pairs)
    if not n:
        return None, 0
    mean = sum(Fraction(x) * w for x, w in pairs) / n
    return mean, sum((Fraction(x) - mean) ** 2 * w for x, w in pairs) / n


def posteriors(train, target, score, *, gaussian=(), alpha=1, weights=None):
    """A list of probabilities, in class order, for each row of `score`."""
    weights = [Fraction(w) for w in weights or [1] * len(train[target])]
    used = [i for i, y in enumerate(train[target]) if y is not None and weights[i]]
    classes = sorted({train[target][i] for i in used})

    @cache
    def seen(name, label=None):
        rows = (i for i in used if label is None or train[target][i] == label)
        return [(train[name][i], weights[i]) for i in rows if _usable(train[name][i])]

    @cache
    def moments(name, label=None):
        return _moments(seen(name, label))

    def term(name, label):
        own, everyone = seen(name, label), seen(name)
        if name in gaussian:
            (mean, variance), (all_mean, all_variance) = moments(name, label), moments(name)
            mean, variance = all_mean if mean is None else mean, variance or all_variance
            if not all_variance:
                return lambda x: 0
            return lambda x: -log(2 * pi * variance) / 2 - (Fraction(x) - mean) ** 2 / variance / 2
        levels = {x for x, _ in everyone}
        size = sum(w for _, w in own) + Fraction(alpha) * len(levels)
        counts = {level: sum(w for x, w in own if x == level) for level in levels}
        return lambda x: log((counts[x] + Fraction(alpha)) / size) if x in levels else 0

    terms = {(name, label): term(name, label) for name in score for label in classes}
    priors = [log(sum(w for _, w in seen(target, label))) for label in classes]
    result = []
    for row in zip(*score.values(), strict=True):
        cells = [(name, x) for name, x in zip(score, row, strict=True) if _usable(x)]
        logs = [
            prior + sum(terms[name, label](x) for name, x in cells)
            for prior, label in zip(priors, classes, strict=True)
        ]
        odds = [exp(value - max(logs)) for value in logs]
        result.append([value / sum(odds) for value in odds])
    return result
