"""One SQL expression that a user wrote, as a tree. Its text is never pasted into a query."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from sqlnb.errors import SqlnbError, suggestion
from sqlnb.syntax.engine import Engine
from sqlnb.syntax.functions import unsafe_part
from sqlnb.syntax.schema import Column, Family, Form, Source
from sqlnb.syntax.template import Sql
from sqlnb.syntax.translation import Translator, UntranslatableError, without_filters

_BARRED = {
    exp.Query: "a subquery",
    exp.Window: "a window function",
    exp.Placeholder: "a parameter",
    exp.Parameter: "a parameter",
    exp.Alias: "an alias",
}


@dataclass(frozen=True)
class UserExpression:
    tree: Sql
    argument: str  # the option that gave it
    dialect: str

    @property
    def has_aggregate(self) -> bool:
        return self.tree.find(exp.AggFunc) is not None

    def columns_among(self, names: Iterable[str]) -> list[str]:
        """Those that it reads. Any other is refused."""
        known = list(names)
        return [self._match(column.name, known) for column in self.tree.find_all(exp.Column)]

    def on(self, columns: Mapping[str, Sql]) -> Sql:
        """With these in place of the columns that it names."""

        def bound(node: Sql) -> Sql:
            if not isinstance(node, exp.Column):
                return node
            return columns[self._match(node.name, list(columns))].copy()

        return exp.Paren(this=without_filters(self.tree).transform(bound))

    def require_repeatable(self, table: Source) -> None:
        """Of a new one: refuse what may say something else of the same rows on another day."""

        def is_time(name: str) -> bool:
            return (column := table.find(name)) is not None and column.family.is_temporal

        if (part := unsafe_part(self.tree, is_time)) is not None:
            raise SqlnbError(
                f"`{self.argument}` must say the same of a past row whenever it is run, and sqlnb "
                f"cannot rule out that {part.sql(self.dialect)!r} reads the clock or a random "
                "number. If it does neither, make it a column of a view. A span is counted from "
                "each row's own time by `horizon`, a question's `active`, or a related table's "
                "`windows`."
            )

    def for_engine(
        self, engine: Engine, types: Mapping[str, Sequence[str]], timezone: str | None = None
    ) -> "UserExpression":
        """With the same meaning there. `types` has each column's family and form in training."""
        if engine.dialect == self.dialect:
            return self

        def column(given: str) -> Column:
            family, form = types[name := self._match(given, list(types))]
            return Column(name, Family(family), form=Form(form))

        translator = Translator(self.dialect, engine, column, timezone)
        tree = without_filters(self.tree)
        try:
            is_condition = self.argument == "where"
            tree = translator.condition(tree) if is_condition else translator.translate(tree).sql
        except UntranslatableError as error:
            raise SqlnbError(
                f"The model's `{self.argument}` has {error.part.sql(self.dialect)!r}, which may "
                f"mean something else in {engine.name} than it did in {self.dialect}. Make it a "
                "column of a view in both, and train on that."
            ) from None
        return replace(self, tree=tree, dialect=engine.dialect)

    def _match(self, name: str, known: list[str]) -> str:
        alike = (each for each in known if each.strip().casefold() == name.strip().casefold())
        if (found := name if name in known else next(alike, None)) is None:
            raise SqlnbError(
                f"`{self.argument}` names {name!r}, which is no column of its table. "
                + suggestion(name, known)
            )
        return found


@cache
def parse_expression(written: str, dialect: str, argument: str) -> UserExpression:
    def refusal(why: str) -> SqlnbError:
        return SqlnbError(f"`{argument}` must be one SQL expression, but {written!r} {why}.")

    try:
        trees = list(filter(None, sqlglot.parse(written, read=dialect)))
    except ParseError as error:
        raise refusal(f"cannot be read near {error.errors[0]['highlight']!r}") from error
    except (SqlglotError, RecursionError) as error:
        raise refusal("cannot be read") from error
    if len(trees) != 1:
        raise refusal("has several" if trees else "is empty")
    [tree] = trees
    for kind, what in _BARRED.items():
        if tree.find(kind):
            raise refusal(f"has {what}; put that in a view")
    if not isinstance(tree, exp.Condition | exp.Filter | exp.Paren | exp.IgnoreNulls):
        raise refusal("is none")
    for node in tree.walk():
        node.comments = None
    return UserExpression(tree, argument, dialect)


def parse_condition(written: str, dialect: str) -> UserExpression:
    """A `where`, which is about one row."""
    found = parse_expression(written, dialect, "where")
    if found.has_aggregate:
        raise SqlnbError(f"`where` is a condition on one row, so {written!r} cannot aggregate.")
    return found
