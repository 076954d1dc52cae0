"""Which tables a query reads."""

from collections.abc import Iterator
from contextlib import suppress

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import SqlglotError

from sqlnb.syntax.engine import Engine
from sqlnb.syntax.schema import TableName
from sqlnb.syntax.stages import render
from sqlnb.syntax.template import Sql
from sqlnb.syntax.trees import LINE_BREAK, RESERVED_PREFIX

_LONGEST_NAME = 3  # parts


def names_read(sql: str, engine: Engine) -> list[TableName | str]:
    """The tables of a query or a CREATE VIEW, and each text that it gives to a table function,
    such as read_csv or nb_predict. If it is not understood, any name in it may be one.
    """
    if (query := _parsed(sql, engine)) is None:
        return list(_every_name(sql, engine))
    return list(names_in_tree(query, engine))


def names_in_tree(query: Sql, engine: Engine) -> Iterator[TableName | str]:
    """As `names_read`."""
    for node in _read_in(query):
        if isinstance(node, exp.Var):
            yield from names_read(node.name.replace(LINE_BREAK, "\n"), engine)
        elif isinstance(node.this, exp.Identifier):
            yield _stored(node.parts, engine)
        else:
            yield from _texts(node.this)


def with_schema(sql: str, schema: TableName, engine: Engine) -> str:
    """The query as it was written, but with `schema` before each bare table's name."""
    query = _parsed(sql, engine)
    names = (x.this for x in (_read_in(query) if query else ()) if not x.args.get("db"))
    starts = (name.meta["start"] for name in names if isinstance(name, exp.Identifier))
    for start in sorted(starts, reverse=True):
        sql = f"{sql[:start]}{schema.tree.sql(engine.dialect)}.{sql[start:]}"
    return sql


def _read_in(query: Sql) -> Iterator[exp.Table | exp.Var]:
    """The user's tables, table functions and SELECTs."""
    pending, seen = [(query, frozenset[str]())], set[int]()
    while pending:
        node, stages = pending.pop()
        if id(node) in seen:  # trees share their nodes
            continue
        seen.add(id(node))
        if with_ := node.args.get("with_"):
            for stage in with_.expressions:
                with_own = stages | {stage.alias.casefold()}
                pending.append((stage, with_own if with_.args.get("recursive") else stages))
                stages = with_own
        if isinstance(node, exp.Subquery) and isinstance(node.this, exp.Var):
            yield node.this
        elif isinstance(node, exp.Table):
            is_stage = not node.db and node.name.casefold() in stages
            if not (is_stage or node.name.lower().startswith(RESERVED_PREFIX)):
                yield node
        pending += [(x, stages) for x in node.iter_expressions() if x is not with_]


def bare_tables(query: Sql, engine: Engine) -> set[str]:
    """Those that have no schema; none if only the engine understands the user's SELECT."""
    parsed = _parsed(render(query, engine), engine)
    names = names_in_tree(parsed, engine) if parsed else ()
    return {name.name for name in names if isinstance(name, TableName) and not name.schema}


def copied_table(sql: str, engine: Engine) -> TableName | None:
    """The one table whose columns a query lists, if it does nothing else."""
    query = _parsed(sql, engine)
    if not isinstance(query, exp.Select):
        return None
    if {clause for clause, x in query.args.items() if x} != {"expressions", "from_"}:
        return None
    for column in query.expressions:
        is_whole_star = column.is_star and not any((column.find(exp.Star).args).values())
        is_own_name = isinstance(x := column.unalias(), exp.Column) and not x.is_star
        if not (is_whole_star or (is_own_name and x.name == column.alias_or_name)):
            return None
    table = query.args["from_"].this
    is_plain = isinstance(table, exp.Table) and isinstance(table.this, exp.Identifier)
    if not is_plain or any(table.args.get(clause) for clause in ("sample", "when", "joins")):
        return None
    return _stored(table.parts, engine)


def _parsed(sql: str, engine: Engine) -> Sql | None:
    try:
        tree = sqlglot.parse_one(sql, engine.dialect)
    except (SqlglotError, RecursionError):
        return None
    query = tree.expression if isinstance(tree, exp.Create) else tree
    return None if query is None or query.find(exp.Command) else query


def _stored(parts: list[Sql], engine: Engine) -> TableName:
    dialect = sqlglot.Dialect.get_or_raise(engine.dialect)
    names = (x.name if x.args.get("quoted") else _unquoted(x.name, dialect) for x in parts)
    return TableName(tuple(names), engine.folds_names)


def _unquoted(name: str, dialect: sqlglot.Dialect) -> str:
    return dialect.normalize_identifier(exp.Identifier(this=name, quoted=False)).name


def _texts(call: Sql) -> Iterator[str]:
    """Its arguments that have no name, and the items of such a list."""
    for argument in call.iter_expressions():
        for x in argument.expressions if isinstance(argument, exp.Array) else [argument]:
            # PostgreSQL stores a view's 'loans' as 'loans'::regclass.
            if (given := x.this if isinstance(x, exp.Cast) else x).is_string:
                yield given.name


def _every_name(sql: str, engine: Engine) -> Iterator[TableName | str]:
    parts: list[Sql] = []
    with suppress(SqlglotError):
        tokens = sqlglot.tokenize(sql, engine.dialect)
        for before, token in zip([None, *tokens], tokens, strict=False):
            if token.token_type is TokenType.STRING:
                yield token.text
            elif token.token_type is TokenType.IDENTIFIER or token.text.isidentifier():
                is_continued = before is not None and before.token_type is TokenType.DOT
                is_quoted = token.token_type is TokenType.IDENTIFIER
                parts = [*parts * is_continued, exp.Identifier(this=token.text, quoted=is_quoted)]
                yield _stored(parts[-_LONGEST_NAME:], engine)
