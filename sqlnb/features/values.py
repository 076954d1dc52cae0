"""A column's values as the two things a model holds: finite doubles, and levels as text.

A level's text is the same on every engine and for every type that can hold the value:
`true`, `42` (from 42 or 42.0), `0.1` (from any precision), `2024-01-31 10:00:00.5` (in UTC).
"""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias

from sqlglot import exp

from sqlnb.syntax import Column, Engine, Family, Form, Sql, Template
from sqlnb.syntax.engine import Filters
from sqlnb.syntax.trees import NULL_DOUBLE, NULL_TEXT, case, cast, double, source_ref, text

SavedRows: TypeAlias = Mapping[tuple[str, str], Sql]  # of related tables, if joined already
LARGEST_DOUBLE = double(sys.float_info.max)

# NaN either sorts above every number or fails every comparison, so one test serves all engines.
_FINITE = Template("CASE WHEN ABS(:x) <= :largest THEN :x END")
_BOOLEAN = Template("CASE WHEN :x THEN :true_ WHEN NOT :x THEN :false_ END")
_FLAG_TEXT = Template("CASE WHEN :x = 1 THEN 'true' WHEN :x = 0 THEN 'false' ELSE :other END")
# Spark's FLOOR gives a BIGINT, and raises if that overflows.
_NUMBER_TEXT = Template("""
    CASE WHEN :x = FLOOR(CASE WHEN ABS(:x) < 9e18 THEN :x END) THEN :whole ELSE :other END
""")

# A double holds every whole number up to the first limit, and DECIMAL(38, 0) up to the second.
_DECIMAL_TEXT = Template("""
    CASE WHEN ABS(:number) BETWEEN 9e15 AND 9e37 AND :x = FLOOR(:x) THEN :whole ELSE :other END
""")
_WHOLE = Template("CAST(:x AS DECIMAL(38, 0))")
_IS_FRACTION = Template(":level LIKE '%.%' OR LOWER(:level) LIKE '%e%'")
_SECONDS = Template(":number || ' s'")

IN_DIGITS = (Form.DIGITS, Form.DIGIT_TEXT)
_TRIMMED = Template("NULLIF(TRIM(:x), '')")
# A month alone stands for its first day.
_ISO_DAY = Template("""
    SUBSTRING(:x, 1, 4) || '-' || SUBSTRING(:x, 5, 2) || '-' || SUBSTRING(:x || '01', 7, 2)
""")
_ISO_TIME = Template("""
    :day || ' ' || SUBSTRING(:x, 9, 2) || ':' || SUBSTRING(:x, 11, 2) || ':'
    || SUBSTRING(:x || '00', 13, 2)
""")

_COMPARABLE = (
    {Family.BOOLEAN, Family.INTEGER, Family.NUMBER},
    {Family.DATE, Family.TIMESTAMP},
    {Family.TEXT, Family.OTHER},
)


def comparable(first: Family, second: Family) -> bool:
    """Whether values of one family can stand for values of the other."""
    return any({first, second} <= group for group in _COMPARABLE)


@dataclass(frozen=True)
class Value:
    """An expression and its type."""

    sql: Sql
    column: Column
    engine: Engine
    # The family that it had in training, in whose spelling its levels are written.
    trained: Family | None = None

    @classmethod
    def of(cls, column: Column, engine: Engine, trained: Family | None = None) -> Self:
        """A column of the source."""
        x: Sql = source_ref(column.name)
        family = column.family
        if column.form in IN_DIGITS:
            x = _time_of_digits(digits(x, column.form, engine), family, engine)
            column = Column(column.name, family, family)
        return cls(x, column, engine, trained)

    @classmethod
    def derived(cls, sql: Sql, family: Family, engine: Engine) -> Self:
        """A computed value, which is cast before it is used unless it is text."""
        return cls(sql, Column("", family, None if family is Family.TEXT else family), engine)

    def at(self, sql: Sql) -> Self:
        """The same value, as a later stage reads it."""
        return replace(self, sql=sql)

    @property
    def untrained(self) -> Self:
        return replace(self, trained=None)

    @property
    def is_whole(self) -> bool:
        return self.column.family in (Family.INTEGER, Family.BOOLEAN)

    @property
    def is_single(self) -> bool:
        return self.column.form is Form.SINGLE and Form.SINGLE in self.engine.plain

    def number(self) -> Sql:
        """As a double. A date or a time is its days since 1970, and a 32-bit float is widened."""
        x, column = self.sql if self.is_single else self._plain, self.column
        if column.family is Family.BOOLEAN:
            return cast(self._either(double(1), double(0)), exp.DType.DOUBLE)
        if column.family.is_temporal:
            return self.engine.days(x=x)
        return x if column.sql_type == "DOUBLE" else self.engine.double(x=x)

    def finite(self) -> Sql:
        """As a double; NULL when it is NaN or infinite."""
        x = self.number()
        return x if self.is_whole or self.column.is_finite else _FINITE(x=x, largest=LARGEST_DOUBLE)

    def comparable(self) -> Sql:
        """In its own type, but equal only where the levels are."""
        if self.column.family is Family.NUMBER:
            return self.seen()
        return self.sql if self.column.family.is_temporal else self.untrained.group().sql

    def group(self) -> Self:
        """The cheapest value that is equal exactly when the levels are.

        Counting groups by this, and spells out each level once afterwards.
        """
        name, family, x = self.column.name, self.column.family, self.sql
        if family is Family.BOOLEAN:
            return self.at(self.engine.truth(x=x))
        if family is Family.INTEGER:
            return self
        if family is Family.NUMBER and self.column.form is Form.PLAIN:
            return replace(self, sql=self.finite(), column=Column(name, family, "DOUBLE"))
        if family is Family.NUMBER:
            return self.at(
                case([(exp.Not(this=exp.Is(this=self.finite(), expression=exp.Null())), x)])
            )
        return replace(self, sql=self.level(), column=Column(name, Family.TEXT))

    def level(self) -> Sql:
        engine, family = self.engine, self.column.family
        trained = self.trained or family
        if family is Family.BOOLEAN:
            level = self._either(*map(text, ("true", "false") if trained is family else ("1", "0")))
        elif family is Family.NUMBER:
            level = self._number_level()
        elif family.is_temporal:
            level = self._time_level(trained)
        elif self.column.form is Form.DURATION and Form.DURATION in engine.plain:
            level = _SECONDS(number=number_text(self.number(), engine))
        else:
            level = self._plain if self.column.sql_type is None else engine.text(x=self._plain)
        if family.is_numeric and trained is Family.BOOLEAN:
            level = _FLAG_TEXT(x=self._plain, other=level)
        return engine.exact(x=level)

    @property
    def _plain(self) -> Sql:
        if self.column.has_unknown_zone and self.engine.is_zoned:
            return self.engine.wall_time(self.sql)
        convert = self.engine.plain.get(self.column.form)
        return convert(x=self.sql) if convert else self.sql

    def _either(self, if_true: Sql, if_false: Sql) -> Sql:
        return _BOOLEAN(x=self.engine.truth(x=self.sql), true_=if_true, false_=if_false)

    def seen(self) -> Sql:
        """The finite double that has the digits which a user sees."""
        return _FINITE(x=self._plain, largest=LARGEST_DOUBLE) if self.is_single else self.finite()

    def _number_level(self) -> Sql:
        level = number_text(self.seen(), self.engine)
        if self.column.form not in (Form.DECIMAL, Form.MONEY):
            return level
        whole = self.engine.text(x=_WHOLE(x=self._plain))
        return _DECIMAL_TEXT(number=self.number(), x=self._plain, whole=whole, other=level)

    def _time_level(self, trained: Family) -> Sql:
        x, engine, is_date = self._plain, self.engine, trained is Family.DATE
        if trained is not self.column.family:
            x = (engine.date if is_date else engine.timestamp)(x=x)
        if self.column.form is Form.AS_CAST:
            return engine.text(x=x)
        return (engine.date_text if is_date else engine.timestamp_text)(x=x)


@dataclass(frozen=True)
class Reader:
    """A source's rows, aliased `src`, with its columns under the names that a model knows."""

    relation: Sql
    # None for a column that holds only NULL, and whose type therefore says nothing.
    columns: Mapping[str, Column | None]
    trained: Mapping[str, Family]
    engine: Engine
    order: Sql | None = None  # a row's place in the source, where the relation may have lost that
    timed: frozenset[str] = frozenset()  # the derived values that say nothing of a row with no time
    filters: Filters | None = None  # as in `Stages`. Its rows then have no order

    # For derivations
    related: Mapping[str, "Reader"] = field(default_factory=dict)  # by the table's name
    saved_rows: SavedRows = field(default_factory=dict)
    origin: Sql | None = None  # the same rows before anything was joined to them
    row_id: Sql | None = None  # what tells its rows apart, if an index may be searched for them
    must_be_recent: bool = False  # whether reading it fails once it has stopped, as in a view
    is_lasting: bool = True  # as `Source.lasting`
    is_steady: bool = True  # whether it is sure to give the same rows when it is read again

    @property
    def row_order(self) -> Sql:
        return self.order or self.engine.row_number()

    def __getitem__(self, name: str) -> Value:
        trained = self.trained.get(name)
        if column := self.columns[name]:
            return Value.of(column, self.engine, trained)
        if trained in (Family.TEXT, Family.OTHER):
            return Value.derived(NULL_TEXT, Family.TEXT, self.engine)
        return Value(NULL_DOUBLE, Column(name, Family.NUMBER, "DOUBLE"), self.engine)

    def with_saved_rows(self, more: SavedRows) -> Self:
        return replace(self, saved_rows={**self.saved_rows, **more})

    def with_columns(self, more: Mapping[str, Column | None]) -> Self:
        return replace(self, columns={**self.columns, **more})


def stored_level(level: Sql, trained: Family, engine: Engine) -> Sql:
    """Level text from a model table, as `Value.level` would spell it on this engine."""
    if trained.is_temporal and (offsets := engine.offsets):
        respell = offsets.date_level if trained is Family.DATE else offsets.time_level
        return engine.exact(x=respell(level=level))
    return stored_label(level, trained, engine)


def stored_label(level: Sql, trained: Family, engine: Engine) -> Sql:
    """The same for a class, which if it is a time keeps its spelling."""
    if trained is not Family.NUMBER:
        return level
    # Engines disagree on how to write a fraction, and the model may come from another.
    fraction = engine.exact(x=number_text(engine.parse_double(x=level), engine))
    return engine.exact(x=case([(_IS_FRACTION(level=level), fraction)], level))


def digits(x: Sql, form: Form, engine: Engine) -> Sql:
    """The text of a time that is kept in one of the forms `IN_DIGITS`."""
    return engine.text(x=cast(x, exp.DType.BIGINT)) if form is Form.DIGITS else _TRIMMED(x=x)


def _time_of_digits(x: Sql, family: Family, engine: Engine) -> Sql:
    if family is Family.DATE:
        return engine.date(x=_ISO_DAY(x=x))
    return engine.timestamp(x=_ISO_TIME(day=_ISO_DAY(x=x), x=x))


def number_text(x: Sql, engine: Engine) -> Sql:
    whole = engine.text(x=cast(x, exp.DType.BIGINT))
    return _NUMBER_TEXT(x=x, whole=whole, other=engine.double_text(x=x))
