"""Columns into rows, rows into columns, and constant rows."""

from collections.abc import Mapping, Sequence

from sqlglot import exp

from sqlnb.engines import Engine
from sqlnb.syntax import case, equal, integer, named, own, ref, search, text
from sqlnb.template import Sql, Template

_SELECT = Template("SELECT :columns FROM :relation AS w")
_NUMBERED = Template("SELECT :columns FROM :relation AS w CROSS JOIN :numbers AS slot")


def constant_rows(names: Sequence[str], rows: Sequence[Sequence[Sql]], engine: Engine) -> Sql:
    values = exp.Values(
        expressions=[exp.Tuple(expressions=list(row)) for row in rows],
        alias=exp.TableAlias(this=own("v"), columns=[own(name) for name in names]),
    )
    return exp.Select(expressions=[exp.Star()], from_=exp.From(this=values))


def unpivot(
    relation: Sql, shared: Sequence[Sql], rows: Sequence[Mapping[str, Sql]], engine: Engine
) -> Sql:
    """Each row of `relation`, which is aliased `w`, as several: `shared` and one of `rows`."""
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    if len(rows) == 1:
        alone = [named(item, name) for name, item in rows[0].items()]
        return _SELECT(columns=[*shared, *alone], relation=relation)
    if engine.unnest:
        lists = [named(engine.unnest(items=items), name) for name, items in columns.items()]
        return _SELECT(columns=[*shared, *lists], relation=relation)

    def at_most(i: int) -> Sql:
        return exp.LTE(this=ref("slot", "i"), expression=integer(i))

    numbers = constant_rows(["i"], [[integer(i)] for i in range(len(rows))], engine)
    chosen = [named(search(at_most, items), name) for name, items in columns.items()]
    return _NUMBERED(columns=[*shared, *chosen], relation=relation, numbers=numbers)


def pivot(value: Sql, key: Sql, wanted: str) -> Sql:
    """An aggregate that picks `value` from the one row whose `key` is `wanted`."""
    return exp.Max(this=case([(equal(key, text(wanted)), value)]))
