"""A query as named stages that an analyst can read from top to bottom, and its text."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from sqlglot import ErrorLevel, exp

from sqlnb.engines import Engine
from sqlnb.syntax import LINE_BREAK, RESERVED_PREFIX, own
from sqlnb.template import Sql, Statement


@dataclass
class Stages:
    engine: Engine
    _ctes: list[exp.CTE] = field(default_factory=list)

    def add(self, name: str, query: Sql, why: str | None = None, *, once: bool = False) -> Sql:
        """Add a stage, and return the table by which later ones read it.

        `once` asks that its rows be computed once, however often they are read.
        """
        alias = own(RESERVED_PREFIX + name)
        cte = exp.CTE(this=query, alias=exp.TableAlias(this=alias), materialized=once or None)
        query.comments = [why] if why else None
        self._ctes.append(cte)
        return exp.Table(this=alias)

    def finish(self, query: Sql) -> Sql:
        if not self._ctes:
            return query
        return type(query)(**{**query.args, "with_": exp.With(expressions=list(self._ctes))})


def render(sql: Sql | Statement, engine: Engine, *, pretty: bool = False) -> str:
    """The one place where trees become text."""
    if isinstance(sql, Statement):
        return "".join(_spaced(part, engine, pretty) for part in sql.parts).lstrip()
    rendered = sql.sql(
        engine.dialect,
        pretty=pretty,
        comments=pretty,
        max_text_width=100,
        normalize_functions=False,
        unsupported_level=ErrorLevel.RAISE,
    )
    return rendered.replace(LINE_BREAK, "\n")


def _spaced(part: str | Sql, engine: Engine, pretty: bool) -> str:
    if isinstance(part, str):
        return f" {part}"
    return ("\n" if isinstance(part, exp.Query) else " ") + render(part, engine, pretty=pretty)


def script(statements: Iterable[Sql | Statement], engine: Engine) -> str:
    return "\n\n".join(f"{render(statement, engine, pretty=True)};" for statement in statements)
