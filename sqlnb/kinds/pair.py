"""Two columns at once, each cut into a few groups, for what neither says alone."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import ClassVar, Self

from sqlnb.engines import Engine
from sqlnb.kinds.binned import Binned
from sqlnb.schema import Column, Family
from sqlnb.syntax import source_ref, text
from sqlnb.template import Sql, Template

_BOTH = Template(":first || ' & ' || :second")
_OR_NULL = Template("COALESCE(:level, 'NULL')")


@dataclass(frozen=True)
class Side:
    column: str
    family: Family
    edges: tuple[float, ...] = ()

    def level(self, column: Column | None, engine: Engine) -> Sql:
        if column is None:
            return text("NULL")
        level = Binned(self.edges).level(source_ref(column.name), column, engine, self.family)
        return _OR_NULL(level=level)


@dataclass(frozen=True)
class Pair:
    name: ClassVar[str] = "pair"
    first: Side
    second: Side

    @property
    def inputs(self) -> dict[str, Family]:
        return {side.column: side.family for side in (self.first, self.second)}

    def level(self, columns: Mapping[str, Column | None], engine: Engine) -> Sql:
        """`columns` gives each input's column in the source, or None if that holds only NULL."""
        first, second = (s.level(columns[s.column], engine) for s in (self.first, self.second))
        return engine.exact(x=_BOTH(first=first, second=second))

    def to_json(self) -> str:
        return json.dumps([asdict(self.first), asdict(self.second)])

    @classmethod
    def from_json(cls, stored: str) -> Self:
        sides = json.loads(stored)
        return cls(*(Side(s["column"], Family(s["family"]), tuple(s["edges"])) for s in sides))
