"""Builders for the small trees that fill templates: names, literals, sums and CASEs."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from sqlglot import Generator, exp

from sqlnb.errors import SqlnbError
from sqlnb.syntax.template import Sql, operand

_T = TypeVar("_T")

# Stages and work tables carry this prefix, so that none can hide a user's table.
RESERVED_PREFIX = "sqlnb_"
# sqlglot's stand-in for a line break that its formatter must not indent.
LINE_BREAK = Generator.SENTINEL_LINE_BREAK
_CHARACTERS_A_NODE = 3  # on average, beside literals


def _no_nul(value: str) -> str:
    if "\0" in value:
        raise SqlnbError(f"{value!r} holds a NUL character, which SQL cannot; remove it.")
    return value


def quoted(name: str) -> exp.Identifier:
    """A name that came from a user. Every such name passes through here."""
    return exp.Identifier(this=_no_nul(name), quoted=True)


def own(name: str) -> exp.Identifier:
    """A name that sqlnb chose, left unquoted for legibility."""
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise ValueError(f"{name!r} is not one of sqlnb's own names")
    return exp.Identifier(this=name, quoted=False)


def nickname(letter: str, number: int, name: str) -> str:
    """A unique working name that still recalls the user's: `x3_sepal_width`."""
    return "_".join([f"{letter}{number}", *re.findall(r"[a-z0-9]+", name.lower())])[:40].rstrip("_")


def ref(table: str, name: str) -> exp.Column:
    return exp.Column(this=own(name), table=own(table))


def source_ref(name: str) -> exp.Column:
    """A column of the user's source, which is always aliased `src`."""
    # Qualified, because SQLite reads an unknown "name" as a string.
    return exp.Column(this=quoted(name), table=own("src"))


def named(tree: Sql, name: str) -> Sql:
    return exp.Alias(this=tree, alias=own(name))


def aliased(columns: Mapping[str, Sql]) -> list[Sql]:
    return [named(tree, name) for name, tree in columns.items()]


def carried(table: str, names: Iterable[str]) -> list[Sql]:
    """Columns handed on under their own names."""
    return [named(ref(table, name), name) for name in names]


def text(value: str) -> Sql:
    return exp.Literal(this=_no_nul(value), is_string=True)


def integer(value: int) -> Sql:
    return _signed(str(abs(value)), value < 0)


def double(value: float) -> Sql:
    # Without an exponent most engines read a literal as DECIMAL.
    digits = repr(abs(float(value)))
    digits = re.sub(r"^1(0{4,})\.0$", lambda found: f"1e{len(found[1])}", digits)
    return _signed(digits if "e" in digits else f"{digits.removesuffix('.0')}e0", value < 0)


def literal(value: str | float | None) -> Sql:
    if value is None:
        return exp.Null()
    if isinstance(value, str):
        return text(value)
    return integer(value) if isinstance(value, int) else double(value)


def _signed(digits: str, negative: bool) -> Sql:
    number = exp.Literal(this=digits, is_string=False)
    return exp.Neg(this=number) if negative else number


def cast(tree: Sql, to: exp.DType) -> Sql:
    return exp.Cast(this=tree, to=exp.DataType(this=to))


def call(function: str, *arguments: Sql) -> Sql:
    """A function that sqlglot is to write as it is named here."""
    return exp.Anonymous(this=function, expressions=list(arguments))


NULL_TEXT = cast(exp.Null(), exp.DType.TEXT)
NULL_DOUBLE = cast(exp.Null(), exp.DType.DOUBLE)


def verbatim(query: str) -> exp.Subquery:
    """A user's own SELECT, which the database must receive exactly as it was written."""
    return exp.Subquery(this=exp.Var(this=query.replace("\n", LINE_BREAK)))


def equal(left: Sql, right: Sql) -> Sql:
    return exp.EQ(this=operand(left), expression=operand(right))


def among(tree: Sql, values: Iterable[str]) -> Sql:
    choices = [text(value) for value in values]
    return exp.In(this=operand(tree), expressions=choices) if choices else exp.false()


def case(branches: Iterable[tuple[Sql, Sql]], otherwise: Sql | None = None) -> Sql:
    ifs = [exp.If(this=condition, true=result) for condition, result in branches]
    return exp.Case(ifs=ifs, default=otherwise)


def search(at_most: Callable[[int], Sql], results: Sequence[Sql], first: int = 0) -> Sql:
    """The first `results[i]` for which `at_most(i)` holds, or the last, by binary search."""
    if len(results) == 1:
        return results[0]
    if len(results) <= 4:
        return case(((at_most(first + i), r) for i, r in enumerate(results[:-1])), results[-1])
    half = len(results) // 2
    below = search(at_most, results[:half], first)
    above = search(at_most, results[half:], first + half)
    return case([(at_most(first + half - 1), below)], above)


def in_batches(items: Sequence[_T], size: int) -> list[Sequence[_T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _chained(node: type[exp.Expression], terms: Sequence[Sql]) -> Sql:
    # Runs of eight keep the tree shallow: engines and sqlglot both limit its depth.
    if len(terms) > 8:
        return _chained(node, [_chained(node, run) for run in in_batches(terms, 8)])
    if len(terms) == 1:
        return terms[0]
    tree = operand(terms[0])
    for term in terms[1:]:
        tree = node(this=tree, expression=operand(term))
    return tree


def total(terms: Sequence[Sql]) -> Sql:
    return _chained(exp.Add, terms)


def sums_of(table: str, names: Iterable[str]) -> list[Sql]:
    return [exp.Sum(this=ref(table, name)) for name in names]


def any_of(conditions: Sequence[Sql]) -> Sql:
    return _chained(exp.Or, conditions)


def all_of(conditions: Sequence[Sql]) -> Sql:
    return _chained(exp.And, conditions)


def join(relation: Sql, alias: str, on: Sql | None = None) -> exp.Join:
    """A LEFT JOIN, or without `on` a CROSS JOIN: either keeps every row to its left."""
    table = _as_table(relation, alias)
    return exp.Join(this=table, side="LEFT", on=on) if on else exp.Join(this=table, kind="CROSS")


def select(columns: Sequence[Sql], relation: Sql, alias: str) -> Sql:
    table = (
        relation if isinstance(relation, exp.Table | exp.Subquery) else exp.Subquery(this=relation)
    )
    return exp.Select(expressions=list(columns), from_=exp.From(this=_as_table(table, alias)))


def select_as(values: Mapping[str, Sql], relation: Sql) -> Sql:
    """These values of `relation`, which is aliased `src`, under names that came from a user."""
    columns = [exp.Alias(this=x, alias=quoted(name)) for name, x in values.items()]
    return select(columns, relation, "src")


def _as_table(relation: Sql, alias: str) -> Sql:
    return type(relation)(**{**relation.args, "alias": exp.TableAlias(this=own(alias))})


def union_all(queries: Sequence[Sql]) -> Sql:
    tree = queries[0]
    for query in queries[1:]:
        tree = exp.Union(this=tree, expression=query, distinct=False)
    return tree


def limited(query: Sql, rows: int | None) -> Sql:
    if rows is None:
        return query
    return type(query)(**{**query.args, "limit": exp.Limit(expression=integer(rows))})


def text_struct(values: Mapping[str, str]) -> Sql:
    """DuckDB's {'name': 'value', ...}."""
    pairs = [exp.PropertyEQ(this=text(k), expression=text(v)) for k, v in values.items()]
    return exp.Struct(expressions=pairs)


def written_length(query: Sql) -> int:
    """About how many characters its text will have."""
    return sum(
        _CHARACTERS_A_NODE + (len(x.name) if isinstance(x, exp.Literal | exp.Var) else 0)
        for x in query.walk()
    )
