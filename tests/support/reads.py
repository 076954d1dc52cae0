"""How often a call reads each of the user's tables, counted in its SQL."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from logging.handlers import BufferingHandler
from sys import maxsize
from typing import Any

import sqlglot
from sqlglot import exp


def statements(job: Callable[[], Any]) -> list[str]:
    """Each request that it sends to the database."""
    logger, kept = logging.getLogger("sqlnb"), BufferingHandler(maxsize)
    level = logger.level
    logger.addHandler(kept)
    logger.setLevel(logging.DEBUG)
    try:
        job()
    finally:
        logger.removeHandler(kept)
        logger.setLevel(level)
    return [record.getMessage() for record in kept.buffer]


def reads(job: Callable[[], Any], tables: Collection[str]) -> Counter[str]:
    """Of DuckDB's statements. A stage counts each time that it is read, as many warehouses
    compute it anew. A look at a table's columns, or at its first rows, does not count.
    """
    found = Counter[str]()
    for statement in statements(job):
        if not statement.startswith("SELECT * FROM") and any(t in statement for t in tables):
            found.update(_tables_read(sqlglot.parse_one(statement, "duckdb"), {}))
    return Counter({table: found[table] for table in tables})


def _tables_read(node: exp.Expr, stages: dict[str, list[str]]) -> Iterator[str]:
    if isinstance(node, exp.Table):
        yield from stages.get(node.name, [node.name])
    elif not _is_a_glance(node):
        for stage in node.ctes if isinstance(node, exp.Query) else ():
            stages = stages | {stage.alias: list(_tables_read(stage.this, stages))}
        for child in node.iter_expressions():
            yield from () if isinstance(child, exp.With) else _tables_read(child, stages)


def _is_a_glance(node: exp.Expr) -> bool:
    if not isinstance(node, exp.Select) or not node.args.get("limit"):
        return False
    if any(node.args.get(part) for part in ("group", "order", "where", "joins")):
        return False
    return isinstance(node.args["from_"].this, exp.Table) and not node.find(exp.AggFunc)


def full_reads(sent: Iterable[str], table: str) -> int:
    """How many of DuckDB's statements read all of a table or a file."""

    def is_limited(node: exp.Expr) -> bool:
        outer = node.find_ancestor(exp.Select)
        if outer is None or outer.find(exp.AggFunc, exp.Group, exp.Order, exp.Join):
            return False
        return bool(outer.args.get("limit")) or is_limited(outer)

    def is_read(node: exp.Table) -> bool:
        is_named = node.name == table or any(x.name == table for x in node.find_all(exp.Literal))
        return is_named and not is_limited(node)

    named = (x for x in sent if table in x and not x.startswith("SELECT * FROM"))
    trees = (sqlglot.parse_one(statement, "duckdb") for statement in named)
    return sum(any(map(is_read, tree.find_all(exp.Table))) for tree in trees)
