"""Tables, columns and sources, as far as sqlnb needs to know them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cache
from pathlib import Path

from sqlglot import exp
from sqlglot.errors import SqlglotError

from sqlnb.errors import SqlnbError, as_list, listing, suggestion
from sqlnb.syntax.template import Sql
from sqlnb.syntax.trees import quoted, select_as


class Family(StrEnum):
    """SQL types that sqlnb treats alike. The values are part of the model format."""

    TEXT = "text"
    BOOLEAN = "boolean"
    INTEGER = "integer"
    NUMBER = "number"
    DATE = "date"
    TIMESTAMP = "timestamp"
    OTHER = "other"

    @property
    def is_numeric(self) -> bool:
        return self in (Family.INTEGER, Family.NUMBER)

    @property
    def is_temporal(self) -> bool:
        return self in (Family.DATE, Family.TIMESTAMP)


class Form(StrEnum):
    """How a type differs from the plain one of its family. The values are part of the format."""

    PLAIN = "plain"
    SINGLE = "single"  # a 32-bit float, whose 0.1 is not a double's
    DECIMAL = "decimal"  # holds whole numbers that a double would round
    MONEY = "money"
    ZONED = "zoned"  # an instant, which the session shows in its own time zone
    PADDED = "padded"  # text of a fixed width
    TRIMMED = "trimmed"  # a file's text, from which padding has been taken
    BYTES = "bytes"
    CLOCK = "clock"  # a time of day
    DURATION = "duration"
    AS_CAST = "as_cast"  # a time that is to be spelt however the engine casts it
    DIGITS = "digits"  # a date or time that is kept as a number, such as 20230131
    DIGIT_TEXT = "digit_text"  # the same, kept as text


@dataclass(frozen=True)
class Column:
    name: str
    family: Family
    # In the engine's own spelling; None for a plain string, which needs no cast.
    sql_type: str | None = None
    form: Form = field(default=Form.PLAIN, compare=False)
    is_finite: bool = field(default=False, compare=False)  # known to hold no NaN or infinity
    is_checked: bool = field(default=False, compare=False)  # known to hold only readable times
    is_assumed: bool = field(default=False, compare=False)  # its type, by a script that cannot look

    @property
    def has_unknown_zone(self) -> bool:
        is_timestamp = self.family is Family.TIMESTAMP and self.form in (Form.PLAIN, Form.ZONED)
        return self.is_assumed and is_timestamp

    @classmethod
    def of_type(cls, name: str, sql_type: str, dialect: str) -> "Column":
        parsed = parse_type(sql_type, dialect)
        if parsed is None:
            return cls(name, Family.OTHER, sql_type)
        is_string = parsed.this in exp.DataType.TEXT_TYPES or parsed.this in _LONG_STRINGS
        column = cls(name, Family.TEXT) if is_string else cls(name, _family(parsed), sql_type)
        # Every time in ClickHouse is an instant, whatever its type is called.
        is_instant = dialect == "clickhouse" and column.family is Family.TIMESTAMP
        return replace(column, form=Form.ZONED if is_instant else _form(parsed, column.family))


_T = exp.DType
_LONG_STRINGS = {_T.TINYTEXT, _T.MEDIUMTEXT, _T.LONGTEXT}
_FAMILIES = {
    Family.TEXT: {_T.ENUM, _T.ENUM8, _T.ENUM16, _T.UUID, _T.BPCHAR, _T.FIXEDSTRING},
    Family.BOOLEAN: {_T.BOOLEAN},
    Family.INTEGER: exp.DataType.INTEGER_TYPES - {_T.BIT},
    Family.NUMBER: exp.DataType.REAL_TYPES,
    Family.DATE: {_T.DATE, _T.DATE32},
    Family.TIMESTAMP: exp.DataType.TEMPORAL_TYPES - {_T.TIME, _T.TIMETZ},
}


_FORMS = {
    Form.SINGLE: {_T.FLOAT},
    Form.DECIMAL: exp.DataType.REAL_TYPES - exp.DataType.FLOAT_TYPES - {_T.MONEY, _T.UDOUBLE},
    Form.MONEY: {_T.MONEY},
    Form.ZONED: {_T.TIMESTAMPTZ, _T.TIMESTAMPLTZ},
    Form.PADDED: {_T.CHAR, _T.NCHAR, _T.BPCHAR},
    Form.BYTES: {_T.BINARY, _T.VARBINARY, _T.BLOB, _T.TINYBLOB, _T.MEDIUMBLOB, _T.LONGBLOB},
    Form.CLOCK: {_T.TIME},
    Form.DURATION: {_T.INTERVAL},
}


@cache
def parse_type(sql_type: str, dialect: str) -> exp.DataType | None:
    try:
        parsed = exp.DataType.build(sql_type, dialect=dialect, udt=True)
    except SqlglotError:
        return None
    # An unparsed type is kept as raw text, which must never reach a query.
    return None if isinstance(parsed.args.get("kind"), str) else parsed


def _form(sql_type: exp.DataType, family: Family) -> Form:
    if sql_type.this == _T.LOWCARDINALITY:
        return _form(sql_type.expressions[0], family)
    found = (form for form, types in _FORMS.items() if sql_type.this in types)
    return Form.PLAIN if family is Family.INTEGER else next(found, Form.PLAIN)


def _family(sql_type: exp.DataType) -> Family:
    if sql_type.this == _T.LOWCARDINALITY:
        inner = sql_type.expressions[0]
        return Family.TEXT if inner.this in exp.DataType.TEXT_TYPES else _family(inner)
    if sql_type.this == _T.DECIMAL and [size.name for size in sql_type.expressions][1:] == ["0"]:
        return Family.INTEGER
    return next((f for f, types in _FAMILIES.items() if sql_type.this in types), Family.OTHER)


_NAME_PART = re.compile(r'"((?:[^"]|"")+)"(?=\.|\Z)|`([^`]+)`(?=\.|\Z)|([^.]+)')
_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")


def upper_if_plain(name: str) -> str:
    """A name as standard SQL stores it. One that could only be written in quotes stays as it is."""
    return name.upper() if _PLAIN_NAME.fullmatch(name) else name


@dataclass(frozen=True)
class TableName:
    """A table's name, after its schema and catalog if those were given."""

    parts: tuple[str, ...]  # as they are stored
    folds: bool = field(default=False, compare=False)  # as `Engine.folds_names`

    @classmethod
    def parse(cls, name: str, folds: bool = False) -> "TableName":
        """Split at dots outside double quotes or backticks. Each part is taken as typed, unless
        it has no quotes and the engine `folds` it.
        """
        found = list(_NAME_PART.finditer(name)) if isinstance(name, str) else []
        if not 1 <= len(found) <= 3 or ".".join(part[0] for part in found) != name:
            raise SqlnbError(
                f"{name!r} is not a table name; write name or schema.name, "
                "with double quotes around a part that holds a dot."
            )
        bare = upper_if_plain if folds else str
        parts = (p[1].replace('""', '"') if p[1] else p[2] or bare(p[3]) for p in found)
        return cls(tuple(parts), folds)

    @classmethod
    def of(cls, tree: exp.Table) -> "TableName":
        return cls(tuple(part.name for part in tree.parts))

    @property
    def name(self) -> str:
        return self.parts[-1]

    @property
    def schema(self) -> str | None:
        return self.parts[-2] if len(self.parts) > 1 else None

    @property
    def tree(self) -> exp.Table:
        keys = ("this", "db", "catalog")
        return exp.Table(**dict(zip(keys, map(quoted, reversed(self.parts)), strict=False)))

    def sibling(self, name: str) -> "TableName":
        return replace(self, parts=(*self.parts[:-1], name))

    def suffixed(self, suffix: str) -> "TableName":
        """A sibling that needs quotes only if this name does."""
        is_upper = self.folds and self.name.isupper()
        return self.sibling(self.name + (suffix.upper() if is_upper else suffix))

    def __str__(self) -> str:
        def written(part: str) -> str:
            needs_quotes = re.search(r'[."`]', part) or (
                self.folds and upper_if_plain(part) != part
            )
            return '"' + part.replace('"', '""') + '"' if needs_quotes else part

        return ".".join(map(written, self.parts))


@dataclass(frozen=True)
class Source:
    """Rows to learn from or to score."""

    title: str  # how a message names it: "Table 'loans'"
    relation: Sql
    columns: tuple[Column, ...]
    # False if reading it twice is slow or may give other rows; training then copies it once.
    rereadable: bool = True
    # False if it ends with this connection, so that no view may be built on it.
    lasting: bool = True
    table: TableName | None = None
    path: Path | None = None
    # By column: why a file's column that seems meant as numbers was left as text.
    misread: Mapping[str, str] = field(default_factory=dict)
    categorical: frozenset[str] = frozenset()  # columns of numbers that it declares to be levels
    advice: str | None = None  # the likely reason why a column is not found
    parts: tuple["Source", ...] = ()  # those that sqlnb computes it from, as for a `Query`
    # By name: the derived values that its relation has already, beside its own columns.
    derived: Mapping[str, Column] = field(default_factory=dict)
    as_of: str | None = None  # if it is those whom a model asks about then

    @property
    def mention(self) -> str:
        """The title, for the middle of a sentence."""
        return self.title[0].lower() + self.title[1:]

    def find(self, name: str) -> Column | None:
        """The column of that name or, if only one fits, ignoring case and outer spaces."""
        if not isinstance(name, str):
            raise SqlnbError(f"A column's name must be text, not {name!r}.")
        fits = [c for c in self.columns if c.name == name] or [
            c for c in self.columns if _folded(c.name) == _folded(name)
        ]
        if len(fits) > 1:
            raise SqlnbError(
                f"{self.title} has more than one column that {name!r} could mean: "
                f"{listing(c.name for c in fits)}; give its exact name, or rename one."
            )
        return fits[0] if fits else None

    def column(self, name: str) -> Column:
        if found := self.find(name):
            return found
        hint = self.advice or suggestion(name, [c.name for c in self.columns])
        if "," in name and all(map(self.find, name.split(","))):
            hint = "To name several, repeat the flag or, in Python, give a list."
        raise SqlnbError(f"{self.title} has no column {name!r}. {hint}")

    def pick(self, names: Sequence[str] | None) -> list[Column]:
        """The named columns, once each. A lone name counts as a list of one."""
        return list(dict.fromkeys(self.column(name) for name in as_list(names)))

    def select(self, values: Mapping[str, Sql]) -> exp.Subquery:
        """A relation with these columns, computed from the source's."""
        return exp.Subquery(this=select_as(values, self.relation))


def _folded(name: str) -> str:
    return name.strip().casefold()


def family_for(name: str, expected: Mapping[str, Family]) -> Family | None:
    """The family expected of a column, whose name may differ in case or outer spaces."""
    return expected.get(name) or {_folded(n): f for n, f in expected.items()}.get(_folded(name))
