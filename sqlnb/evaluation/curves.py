"""One class's curves against all the others, as small tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

Records: TypeAlias = list[dict[str, Any]]
NAMES = ("roc", "precision_recall", "lift", "calibration")


class Point(NamedTuple):
    threshold: float
    hits: float  # the weight of the class's rows from the threshold up
    misses: float  # and of the others


class Bin(NamedTuple):
    n: float
    summed_probability: float
    hits: float


@dataclass(frozen=True)
class Curves:
    points: Sequence[Point]  # by falling threshold; the last has every row
    bins: Sequence[Bin]

    @property
    def roc(self) -> Records:
        _, positives, negatives = self.points[-1]
        return [
            {
                "threshold": p.threshold,
                "false_positive_rate": _share(p.misses, negatives),
                "true_positive_rate": _share(p.hits, positives),
            }
            for p in self.points
        ]

    @property
    def precision_recall(self) -> Records:
        positives = self.points[-1].hits
        return [
            {
                "threshold": p.threshold,
                "recall": _share(p.hits, positives),
                "precision": _share(p.hits, p.hits + p.misses),
            }
            for p in self.points
        ]

    @property
    def lift(self) -> Records:
        """For the top tenth of the rows, two tenths and so on, as near as ties allow."""
        _, positives, negatives = self.points[-1]
        total = positives + negatives
        nearest = (
            min(self.points, key=lambda p: abs((p.hits + p.misses) / total - tenths / 10))
            for tenths in range(1, 11)
        )
        return [
            {
                "threshold": p.threshold,
                "share_of_rows": (p.hits + p.misses) / total,
                "gain": _share(p.hits, positives),
                "lift": _share(p.hits * total / (p.hits + p.misses), positives),
            }
            for p in dict.fromkeys(nearest)
        ]

    @property
    def calibration(self) -> Records:
        rows = [
            {
                "mean_probability": b.summed_probability / b.n,
                "observed_rate": b.hits / b.n,
                "n": b.n,
            }
            for b in self.bins
        ]
        return sorted(rows, key=lambda row: row["mean_probability"])

    def to_dict(self) -> dict[str, Records]:
        return {name: getattr(self, name) for name in NAMES}


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None
