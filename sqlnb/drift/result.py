"""The limits that a check applies, and what it found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlnb.display import Tabular
from sqlnb.drift.measures import Stability
from sqlnb.errors import GateError, SqlnbError, check_amount


@dataclass(frozen=True)
class Gates:
    """None sets no limit."""

    max_null_rise: float | None = None
    max_unseen: float | None = None
    max_psi: float | None = None

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if limit is not None:
                check_amount(f"`{name}`", limit)
                if limit > 1 and name != "max_psi":
                    raise SqlnbError(f"`{name}` is a share from 0 to 1, not {limit!r}.")

    def or_usual(self) -> "Gates":
        usual = {"max_null_rise": 0.2, "max_unseen": 0.2, "max_psi": 0.25}
        return Gates(**usual | {name: x for name, x in vars(self).items() if x is not None})


@dataclass(frozen=True)
class FeatureDrift:
    feature: str
    kind: str
    trained_null_rate: float
    null_rate: float
    unseen_rate: float | None
    stability: Stability

    def problems(self, gates: Gates) -> Iterator[str]:
        if _exceeds(self.null_rate - self.trained_null_rate, gates.max_null_rise):
            yield f"is {self.null_rate:.0%} NULL, against {self.trained_null_rate:.0%} in training"
        if _exceeds(self.unseen_rate, gates.max_unseen):
            yield f"has {self.unseen_rate:.0%} unseen values"
        elif self.stability.is_beyond_chance and _exceeds(self.stability.index, gates.max_psi):
            yield f"has a stability index of {self.stability.index:.3g}"


def _exceeds(value: float | None, limit: float | None) -> bool:
    return value is not None and limit is not None and value > limit + 1e-12


@dataclass(frozen=True, repr=False)
class Drift(Tabular):
    """Each feature of a source against the training rows. Prints as a table."""

    n: int
    features: Sequence[FeatureDrift]
    gates: Gates

    @property
    def problems(self) -> list[str]:
        if not self.n:
            return ["there are none"]
        return [f"{f.feature!r} {what}" for f in self.features for what in f.problems(self.gates)]

    @property
    def passed(self) -> bool:
        return not self.problems

    def require(self) -> None:
        """Raise `GateError` unless every feature is within the limits."""
        if problems := self.problems:
            more = f"; and {len(problems) - 5} more" if len(problems) > 5 else ""
            raise GateError(
                f"The rows are not like those in training: {'; '.join(problems[:5])}{more}."
            )

    def records(self) -> list[dict[str, Any]]:
        return [
            {
                "feature": f.feature,
                "kind": f.kind,
                "trained_null_rate": f.trained_null_rate,
                "null_rate": f.null_rate,
                "unseen_rate": f.unseen_rate,
                "psi": f.stability.index,
                "passed": not any(f.problems(self.gates)),
            }
            for f in self.features
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "n": self.n,
            "passed": self.passed,
            "problems": self.problems,
            "features": self.records(),
        }
