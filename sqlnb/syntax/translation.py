"""A user's expression in another engine's SQL, where it must mean what it meant in training.

sqlglot would translate anything. Only what is listed here is, and the tests run each case on every
engine.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlglot import Dialect, exp

from sqlnb.syntax.engine import Engine
from sqlnb.syntax.schema import Column, Family, Form
from sqlnb.syntax.template import Sql, Template
from sqlnb.syntax.trees import case, cast, text

_ONE_OR_ZERO = Template("CASE WHEN :x THEN 1 WHEN NOT :x THEN 0 END")
_IS_NOT_ZERO, _IS_ONE = Template("(:x <> 0)"), Template("(:x = 1)")
_COUNT_TRUE = Template("COUNT(CASE WHEN :x THEN 1 END)")
_QUOTIENT = Template("CAST(:a AS DOUBLE) / :b")
_HALF_TO_EVEN = Template(
    "CASE WHEN :x - FLOOR(:x) = 0.5 THEN 2 * FLOOR(:x / 2 + 0.5) ELSE FLOOR(:x + 0.5) END"
)
_HALF_AWAY = Template("CASE WHEN :x < 0 THEN -FLOOR(0.5 - :x) ELSE FLOOR(:x + 0.5) END")
_EQUALITIES = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In)
_ORDERINGS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_FILTERABLE = (exp.Count, exp.Sum, exp.Min, exp.Max, exp.Avg, exp.LogicalOr, exp.LogicalAnd)
# By dialect, where engines part ways.
_ASCII_CASE_ONLY = ("sqlite", "clickhouse")
_LIKE_IGNORES_CASE = ("sqlite", "mysql")
_TEXT_IGNORES_CASE = ("mysql",)
_TIMES_ARE_TEXT = ("sqlite",)
_CAST_ROUNDS = ("duckdb", "postgres")  # a double's halves to even, and a decimal's away from zero


class UntranslatableError(Exception):
    def __init__(self, part: Sql) -> None:
        self.part = part


class _Typed(NamedTuple):
    sql: Sql
    family: Family | None  # None for NULL


def without_filters(tree: Sql) -> Sql:
    """For an engine with no FILTER, sqlglot writes COUNT_IF, which may be NULL for no rows."""

    def moved(node: Sql) -> Sql:
        if not (isinstance(node, exp.Filter) and isinstance(node.this, _FILTERABLE)):
            return node
        call, wanted = node.this.copy(), node.expression.this
        is_distinct = isinstance(call.this, exp.Distinct)
        if call.this is None or call.this.is_star:
            call.set("this", exp.Literal.number(1))
        for value in list(call.this.expressions) if is_distinct else [call.this]:
            value.replace(case([(wanted.copy(), value.copy())]))
        return call

    return tree.transform(moved)


@dataclass(frozen=True)
class Translator:
    """Its methods raise `UntranslatableError` with the part that has no sure meaning."""

    dialect: str  # in which the expression was written
    engine: Engine
    column: Callable[[str], Column]
    timezone: str | None  # in which a time is read if it has a zone there

    def translate(self, node: Sql) -> _Typed:
        match node:
            case exp.Paren():
                inner = self.translate(node.this)
                return _Typed(exp.Paren(this=inner.sql), inner.family)
            case exp.Null():
                return _Typed(node, None)
            case exp.Boolean():
                return _Typed(node, Family.BOOLEAN)
            case exp.Literal():
                numeric = Family.INTEGER if node.is_int else Family.NUMBER
                return _Typed(node, Family.TEXT if node.is_string else numeric)
            case exp.Column():
                return self._column(node)
            case exp.Cast():
                return self._cast(node)
            case exp.Case() | exp.If() | exp.Coalesce() | exp.Nullif():
                return self._choice(node)
            case exp.AggFunc():
                return self._aggregate(node)
            case exp.Lower() | exp.Upper() if not self._either(_ASCII_CASE_ONLY):
                return _Typed(type(node)(this=self._text(node.this)), Family.TEXT)
            case exp.Connector() | exp.Not() | exp.Predicate():
                return _Typed(self._test(node), Family.BOOLEAN)
        return self._arithmetic(node)

    def condition(self, node: Sql) -> Sql:
        sql, family = self.translate(node)
        if family is Family.INTEGER:
            return _IS_NOT_ZERO(x=sql)
        _require(node, family in (Family.BOOLEAN, None))
        return sql

    def _number(self, node: Sql) -> _Typed:
        sql, family = found = self.translate(node)
        if family is Family.BOOLEAN:
            return _Typed(_ONE_OR_ZERO(x=sql), Family.INTEGER)
        _require(node, family is None or family.is_numeric)
        return found

    def _text(self, node: Sql) -> Sql:
        sql, family = self.translate(node)
        _require(node, family is Family.TEXT)
        return sql

    def _present(self, node: Sql) -> Sql:
        """Whether a column is NULL does not depend on its type."""
        return node if isinstance(node, exp.Column | exp.Star) else self.translate(node).sql

    def _either(self, dialects: tuple[str, ...]) -> bool:
        return self.dialect in dialects or self.engine.dialect in dialects

    def _column(self, node: Sql) -> _Typed:
        column, engine = self.column(node.name), self.engine
        is_text_time = column.family is Family.TIMESTAMP and self._either(_TIMES_ARE_TEXT)
        is_odd = column.family is Family.OTHER or column.form in (Form.ZONED, Form.PADDED)
        _require(node, not (is_odd or is_text_time))
        if column.family is Family.TEXT and engine.dialect in _TEXT_IGNORES_CASE:
            return _Typed(exp.Paren(this=engine.exact(x=node)), Family.TEXT)
        if column.family is Family.TIMESTAMP and self.timezone:
            return _Typed(engine.wall_time(node, self.timezone), column.family)
        is_boolean = column.family is Family.BOOLEAN
        return _Typed(engine.truth(x=node) if is_boolean else node, column.family)

    def _alike(self, node: Sql, values: list[Sql]) -> tuple[list[Sql], Family | None]:
        """Values that are compared or chosen between, and the family that they share."""
        found = [self.translate(value) for value in values]
        families = {each.family for each in found if each.family}
        if times := [family for family in families if family.is_temporal]:
            family = Family.TIMESTAMP if Family.TIMESTAMP in times else Family.DATE
            pairs = zip(values, found, strict=True)
            return [
                x.sql if x.family is family else self._time(y, family) for y, x in pairs
            ], family
        if len(families) > 1:
            _require(node, Family.TEXT not in families)
            family = Family.NUMBER if Family.NUMBER in families else Family.INTEGER
            return [self._number(value).sql for value in values], family
        return [each.sql for each in found], next(iter(families), None)

    def _time(self, node: Sql, family: Family) -> Sql:
        """A constant that is written as ISO 8601 does, with no zone and no fraction."""
        written = node.this if isinstance(node, exp.Cast) else node
        try:
            time = datetime.fromisoformat(written.name if written.is_string else "")
        except ValueError:
            raise UntranslatableError(node) from None
        if family is Family.DATE:
            _require(node, written.name == time.date().isoformat())
            return self.engine.date(x=written)
        _require(node, not (time.tzinfo or time.microsecond or self._either(_TIMES_ARE_TEXT)))
        return self.engine.timestamp(x=text(str(time)))

    def _test(self, node: Sql) -> Sql:
        if isinstance(node, exp.And | exp.Or | exp.Not):
            return type(node)(**{k: self.condition(x) for k, x in node.args.items() if x})
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
            return _with(node, this=self._present(node.this))
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Boolean):
            holds = self.condition(node.this)
            holds = holds if node.expression.this else exp.Not(this=exp.Paren(this=holds))
            is_negated = bool(node.args.get("negate"))
            return case([(holds, exp.Boolean(this=not is_negated))], exp.Boolean(this=is_negated))
        if isinstance(node, exp.Like | exp.ILike):
            return self._like(node)
        _require(node, isinstance(node, _EQUALITIES + _ORDERINGS))
        keys = [key for key in ("this", "expression", "low", "high") if node.args.get(key)]
        items = node.expressions
        _require(node, len(keys) + len(items) == len(list(node.iter_expressions())))
        values, family = self._alike(node, [*(node.args[key] for key in keys), *items])
        # The order of texts is their collation's.
        _require(node, family is not Family.TEXT or isinstance(node, _EQUALITIES))
        listed = {"expressions": values[len(keys) :]} if items else {}
        return _with(node, **dict(zip(keys, values, strict=False)), **listed)

    def _like(self, node: Sql) -> Sql:
        value, pattern = self._text(node.this), node.expression
        is_plain = pattern.is_string and "\\" not in pattern.name
        _require(node, is_plain and self.dialect not in _LIKE_IGNORES_CASE)
        # MySQL's columns are made exact, and nothing does that for SQLite's LIKE.
        _require(node, self.engine.dialect != "sqlite")
        if isinstance(node, exp.ILike):
            _require(node, not self._either(_ASCII_CASE_ONLY))
            value, pattern = exp.Lower(this=value), text(pattern.name.lower())
        return exp.Like(**{**node.args, "this": value, "expression": pattern})

    def _choice(self, node: Sql) -> _Typed:
        if isinstance(node, exp.Coalesce):
            (first, *rest), family = self._alike(node, [node.this, *node.expressions])
            return _Typed(exp.Coalesce(this=first, expressions=rest), family)
        if isinstance(node, exp.Nullif):
            (first, second), family = self._alike(node, [node.this, node.expression])
            return _Typed(exp.Nullif(this=first, expression=second), family)
        is_case = isinstance(node, exp.Case)
        branches = node.args["ifs"] if is_case else [node]
        tests = [branch.this for branch in branches]
        if is_case and node.this:
            tests = [exp.EQ(this=node.this.copy(), expression=x.copy()) for x in tests]
        otherwise = node.args.get("default" if is_case else "false")
        given = [*(branch.args["true"] for branch in branches), *filter(None, [otherwise])]
        results, family = self._alike(node, given)
        pairs = zip(map(self.condition, tests), results, strict=False)
        return _Typed(case(pairs, results[-1] if otherwise else None), family)

    def _aggregate(self, node: Sql) -> _Typed:
        _require(node, len(list(node.iter_expressions())) <= 1)
        value = node.this or exp.Star()
        if isinstance(node, exp.Count):
            if isinstance(value, exp.Distinct) and len(value.expressions) == 1:
                counted: Sql = exp.Distinct(expressions=[self.translate(value.expressions[0]).sql])
            else:
                counted = self._present(value)
            return _Typed(exp.Count(this=counted), Family.INTEGER)
        if isinstance(node, exp.CountIf):
            return _Typed(self._count_if(self.condition(value)), Family.INTEGER)
        if isinstance(node, exp.Sum):
            sql, family = self._number(value)
            return _Typed(exp.Sum(this=sql), family)
        if isinstance(node, exp.Avg):  # some engines round the mean of integers
            doubles = cast(self._number(value).sql, exp.DType.DOUBLE)
            return _Typed(exp.Avg(this=doubles), Family.NUMBER)
        _require(node, isinstance(node, exp.Min | exp.Max | exp.LogicalAnd | exp.LogicalOr))
        extreme = exp.Max if isinstance(node, exp.Max | exp.LogicalOr) else exp.Min
        sql, family = self.translate(value)
        if family is Family.BOOLEAN or isinstance(node, exp.LogicalAnd | exp.LogicalOr):
            ones = _ONE_OR_ZERO(x=self.condition(value))
            return _Typed(_IS_ONE(x=extreme(this=ones)), Family.BOOLEAN)
        _require(node, family is not Family.TEXT)
        return _Typed(extreme(this=sql), family)

    def _count_if(self, wanted: Sql) -> Sql:
        """DuckDB's is NULL if no row has a value, and Snowflake's if none is true."""
        if self.dialect == "duckdb":
            return exp.Sum(this=_ONE_OR_ZERO(x=wanted))
        if self.dialect == "snowflake":
            return exp.Nullif(this=_COUNT_TRUE(x=wanted), expression=exp.Literal.number(0))
        return _COUNT_TRUE(x=wanted)

    def _cast(self, node: exp.Cast) -> _Typed:
        to = Column.of_type("", node.to.sql(self.dialect), self.dialect)
        if to.family.is_temporal and to.form is Form.PLAIN:
            return _Typed(self._time(node, to.family), to.family)
        sql, family = self._number(node.this)
        if node.to.is_type(exp.DType.DOUBLE):
            return _Typed(cast(sql, exp.DType.DOUBLE), Family.NUMBER)
        _require(node, to.family is Family.INTEGER)
        if family is Family.NUMBER:
            _require(node, self.dialect in _CAST_ROUNDS and isinstance(node.this, exp.Column))
            is_decimal = self.column(node.this.name).form is Form.DECIMAL
            sql = cast((_HALF_AWAY if is_decimal else _HALF_TO_EVEN)(x=sql), exp.DType.BIGINT)
        return _Typed(sql, Family.INTEGER)

    def _arithmetic(self, node: Sql) -> _Typed:
        operands = list(node.iter_expressions())
        if isinstance(node, exp.Neg | exp.Abs | exp.Floor | exp.Ceil) and len(operands) == 1:
            sql, family = self._number(node.this)
            return _Typed(type(node)(this=sql), family)
        _require(node, isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div))
        a, b = self._number(node.this), self._number(node.expression)
        family = Family.NUMBER if Family.NUMBER in (a.family, b.family) else Family.INTEGER
        if not isinstance(node, exp.Div):
            return _Typed(type(node)(this=a.sql, expression=b.sql), family)
        # Division by zero is an error, NULL or infinite, and some engines drop the remainder.
        divisor = node.expression.unnest()
        zero = divisor.expression if isinstance(divisor, exp.Nullif) else None
        is_never_zero = divisor.to_py() != 0 if divisor.is_number else zero and zero.name == "0"
        truncates = Dialect.get_or_raise(self.dialect).TYPED_DIVISION and family is Family.INTEGER
        _require(node, bool(is_never_zero) and not truncates)
        return _Typed(_QUOTIENT(a=a.sql, b=b.sql), Family.NUMBER)


def _require(part: Sql, is_sure: bool) -> None:
    if not is_sure:
        raise UntranslatableError(part)


def _with(node: Sql, **changed: Sql | list[Sql]) -> Sql:
    return type(node)(**{**node.args, **changed})
