"""The labelled, weighted rows that every training query starts from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from sqlnb.features import Reader, Value
from sqlnb.models import Spec
from sqlnb.syntax import Column, Engine, Family, Source, Sql, Template
from sqlnb.syntax.trees import all_of, among, cast, integer, named, ref, source_ref, text

_ROWS = Template("SELECT :columns FROM :source AS src")
_SOME_ROWS = Template("SELECT :columns FROM :source AS src WHERE :wanted")
_POSITIVE = Template(":weight > 0")
_IN_STRATA = Template("SELECT s.* FROM :statistics AS s WHERE s.stratum IN (:strata)")


@dataclass(frozen=True)
class Stratum:
    """A whole number in each row, such as its fold. Statistics counted by it have the further
    column `stratum`, so that one scan serves any choice of strata.
    """

    value: Sql

    @staticmethod
    def only(statistics: Sql, strata: Sequence[int]) -> Sql:
        return _IN_STRATA(statistics=statistics, strata=[integer(each) for each in strata])


@dataclass(frozen=True)
class TrainingRows:
    reader: Reader
    target: str
    weight: str | None = None
    stratum: Stratum | None = None
    is_labelled: bool = True  # if not, every row is put in one class
    # If given, rows of other classes are passed over, as having come after training began.
    classes: Sequence[str] | None = None

    @property
    def engine(self) -> Engine:
        return self.reader.engine

    @property
    def strata(self) -> list[str]:
        """The columns beside the class that keep statistics apart."""
        return ["stratum"] if self.stratum else []

    @property
    def columns(self) -> list[str]:
        """What `select` always gives."""
        return ["label", *self.strata, *(["weight"] if self.weight else [])]

    def select(self, values: Mapping[str, Sql]) -> Sql:
        """`columns` and `values`. A row of weight 0 does not exist."""
        own = {"label": self._label.sql} | ({"stratum": self.stratum.value} if self.stratum else {})
        columns = [named(x, name) for name, x in {**own, **values}.items()]
        tests = [among(self.reader[self.target].level(), self.classes)] if self.classes else []
        if self.weight is not None:
            weight = self.reader[self.weight].finite()
            columns.append(named(weight, "weight"))
            tests.append(_POSITIVE(weight=weight))
        if not tests:
            return _ROWS(columns=columns, source=self.reader.relation)
        return _SOME_ROWS(columns=columns, source=self.reader.relation, wanted=all_of(tests))

    def size(self, table: str) -> Sql:
        """The aggregate that gives a group's total weight."""
        if self.weight is None:
            return cast(exp.Count(this=exp.Star()), exp.DType.DOUBLE)
        return exp.Sum(this=ref(table, "weight"))

    def class_text(self, table: str) -> Sql:
        return self._label.at(ref(table, "label")).level()

    @property
    def _label(self) -> Value:
        if not self.is_labelled:
            return Value.derived(
                cast(text("all"), exp.DType.TEXT), Family.TEXT, self.engine
            ).group()
        return self.reader[self.target].group()


def steady_source(
    source: Source, spec: Spec, save: Callable[[Sql], Sql], more: Sequence[Column] = ()
) -> Source:
    """The source or, if it may not be read twice, a copy of the columns in use."""
    if source.rereadable:
        return source
    names = [c.name for c in (*map(source.find, spec.training_columns), *more) if c]
    copy = save(source.select({name: source_ref(name) for name in names}).this)
    return replace(source, relation=copy, rereadable=True)


def training_rows(source: Source, spec: Spec, engine: Engine) -> TrainingRows:
    columns = {**{c.name: c for c in source.columns}, **source.derived}
    reader = Reader(source.relation, columns, spec.families, engine)
    return TrainingRows(reader, spec.target.name, spec.weight)
