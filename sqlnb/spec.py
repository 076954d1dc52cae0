"""Everything about a model that is decided before counting, and frozen afterwards."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from sqlnb.kinds import Gaussian, Kind, Pair
from sqlnb.schema import Column, Family, TableName


@dataclass(frozen=True)
class Feature:
    name: str
    family: Family
    kind: Kind
    null_level: bool = False
    reason: str = ""  # why it is treated so

    @property
    def is_gaussian(self) -> bool:
        return isinstance(self.kind, Gaussian)

    @property
    def inputs(self) -> dict[str, Family]:
        """The source's columns that it reads."""
        return self.kind.inputs if isinstance(self.kind, Pair) else {self.name: self.family}


@dataclass(frozen=True)
class Spec:
    target: Column
    features: tuple[Feature, ...]
    left_out: Mapping[str, str] = field(default_factory=dict)  # column: why
    weight: str | None = None
    alpha: float = 1.0
    priors: Mapping[str, float] | Literal["uniform"] | None = None
    ddof: int = 0
    var_smoothing: float = 0.0
    method: str = "classic"

    @property
    def inputs(self) -> dict[str, Family]:
        """The columns that scoring needs."""
        return {name: family for f in self.features for name, family in f.inputs.items()}


@dataclass(frozen=True)
class StoredModel:
    """What must be known about a model table to write queries against it."""

    table: TableName
    spec: Spec
    classes: Mapping[str, float]  # level text: weight, in order
