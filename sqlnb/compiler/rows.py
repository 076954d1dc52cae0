"""The labelled, weighted rows that every training query starts from."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlglot import exp

from sqlnb.engines import Engine
from sqlnb.schema import Column, Source
from sqlnb.syntax import cast, named, ref, source_ref
from sqlnb.template import Sql, Template
from sqlnb.values import as_finite, as_group, as_level

_ROWS = Template("SELECT :columns FROM :source AS src")
_WEIGHTED_ROWS = Template("SELECT :columns FROM :source AS src WHERE :weight > 0")


@dataclass(frozen=True)
class TrainingRows:
    source: Source
    target: Column
    weight: Column | None
    engine: Engine

    def select(self, values: Mapping[str, Sql]) -> Sql:
        """`label`, `weight` if there is one, and `values`. A row of weight 0 does not exist."""
        columns = [named(self._label[0], "label"), *(named(x, n) for n, x in values.items())]
        if self.weight is None:
            return _ROWS(columns=columns, source=self.source.relation)
        weight = as_finite(source_ref(self.weight.name), self.weight, self.engine)
        columns.append(named(weight, "weight"))
        return _WEIGHTED_ROWS(columns=columns, source=self.source.relation, weight=weight)

    def size(self, table: str) -> Sql:
        """The aggregate that gives a group's total weight."""
        if self.weight is None:
            return cast(exp.Count(this=exp.Star()), exp.DType.DOUBLE)
        return exp.Sum(this=ref(table, "weight"))

    def class_text(self, table: str) -> Sql:
        return as_level(ref(table, "label"), self._label[1], self.engine)

    @property
    def _label(self) -> tuple[Sql, Column]:
        return as_group(source_ref(self.target.name), self.target, self.engine)
