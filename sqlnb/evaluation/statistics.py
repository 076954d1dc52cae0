"""The statistics of a confusion matrix, defined as in R's caret. None means undefined."""

from collections.abc import Sequence
from itertools import combinations
from typing import TypeAlias

Matrix: TypeAlias = Sequence[Sequence[float]]  # rows are predictions, columns the truth
Statistics: TypeAlias = dict[str, float | None]


def overall(matrix: Matrix) -> Statistics:
    from scipy.special import betainc, betaincinv

    predicted, actual = [sum(row) for row in matrix], [sum(c) for c in zip(*matrix, strict=True)]
    n = sum(predicted)
    right = sum(row[i] for i, row in enumerate(matrix))
    wrong = sum(cell for i, row in enumerate(matrix) for j, cell in enumerate(row) if i != j)
    largest = max(actual) / n
    chance = sum(p * a for p, a in zip(predicted, actual, strict=True)) / n**2
    return {
        "accuracy": right / n,
        # Clopper and Pearson's exact interval.
        "accuracy_lower": float(betaincinv(right, wrong + 1, 0.025)) if right else 0.0,
        "accuracy_upper": float(betaincinv(right + 1, wrong, 0.975)) if wrong else 1.0,
        "no_information_rate": largest,
        # The binomial chance of at least so many right by always guessing the largest class.
        "accuracy_p_value": float(betainc(right, wrong + 1, min(largest, 1))) if right else 1.0,
        "kappa": _ratio(right / n - chance, 1 - chance),
        "mcnemar_p_value": _mcnemar(matrix),
    }


def _mcnemar(matrix: Matrix) -> float | None:
    """For more than two classes, Bowker's test of symmetry."""
    from scipy.special import chdtrc

    errors = [(matrix[i][j], matrix[j][i]) for i, j in combinations(range(len(matrix)), 2)]
    if not errors or not all(a + b for a, b in errors):
        return None
    correction = len(matrix) == 2
    statistic = sum(max(abs(a - b) - correction, 0) ** 2 / (a + b) for a, b in errors)
    return float(chdtrc(len(errors), statistic))


def by_class(matrix: Matrix) -> list[Statistics]:
    """Each class against all the others."""
    actual = [sum(column) for column in zip(*matrix, strict=True)]
    n = sum(actual)
    return [_one_class(row[i], sum(row), actual[i], n) for i, row in enumerate(matrix)]


def _one_class(hits: float, predicted: float, actual: float, n: float) -> Statistics:
    rejections = n - predicted - actual + hits
    recall, specificity = _ratio(hits, actual), _ratio(rejections, n - actual)
    precision = _ratio(hits, predicted)
    # caret derives the predictive values from these two, so it needs both.
    balanced = None if recall is None or specificity is None else (recall + specificity) / 2
    return {
        "sensitivity": recall,
        "specificity": specificity,
        "pos_pred_value": None if balanced is None else precision,
        "neg_pred_value": None if balanced is None else _ratio(rejections, n - predicted),
        "precision": precision,
        "recall": recall,
        "f1": 2 * hits / (predicted + actual) if hits else None,
        "prevalence": actual / n,
        "detection_rate": hits / n,
        "detection_prevalence": predicted / n,
        "balanced_accuracy": balanced,
    }


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
