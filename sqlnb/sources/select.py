"""A user's own SELECT as a source."""

import re
from dataclasses import replace
from itertools import accumulate

import sqlglot
from sqlglot import TokenType
from sqlglot.errors import TokenError

from sqlnb.engines import Engine
from sqlnb.errors import SqlnbError
from sqlnb.runner import Runner
from sqlnb.schema import Source
from sqlnb.syntax import verbatim

_START = re.compile(r"(\s|\(|--[^\n]*\n|/\*.*?\*/)*+(select|with|from|values)[\s(*]", re.I | re.S)
# A query that only picks columns and rows. Anything more may be slow or differ from run to run.
_PLAIN = {
    TokenType[name]
    for name in """
        SELECT FROM WHERE ALIAS STAR COMMA DOT VAR IDENTIFIER NUMBER STRING NULL TRUE FALSE DATE
        AND OR NOT IS BETWEEN EQ NEQ LT LTE GT GTE PLUS DASH SLASH MOD
    """.split()  # noqa: SIM905
}


def is_select(given: str) -> bool:
    return _START.match(given) is not None


def source(runner: Runner, query: str) -> Source:
    found = unread(query, runner.engine)
    return replace(found, columns=runner.describe(found.relation))


def unread(query: str, engine: Engine) -> Source:
    """With no columns, as those would have to be asked of a database."""
    try:
        tokens = sqlglot.tokenize(query, engine.dialect)
    except TokenError as error:
        raise SqlnbError("The query has a quote or a comment that is never closed.") from error
    while tokens[-1].token_type is TokenType.SEMICOLON:
        tokens.pop()
    kinds = [token.token_type for token in tokens]
    depths = list(accumulate((k is TokenType.L_PAREN) - (k is TokenType.R_PAREN) for k in kinds))
    if TokenType.SEMICOLON in kinds or min(depths) < 0 or depths[-1]:
        raise SqlnbError("The source must be one SELECT, with every parenthesis matched.")
    relation = verbatim(query[tokens[0].start : tokens[-1].end + 1])
    return Source("The query", relation, (), rereadable=set(kinds) <= _PLAIN)
