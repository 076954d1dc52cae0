"""Queries that are sent as one statement give what each gives alone."""

import pytest
import sqlglot

from sqlnb.drivers import all_at_once, at_once, batching, fetch, only_if
from sqlnb.errors import SqlnbError
from sqlnb.syntax import Template
from sqlnb.syntax.trees import integer
from tests.support.reads import statements

_NUMBER = Template("SELECT :x")
QUERIES = [
    "SELECT COUNT(*), MIN(r.x), MAX(r.name) FROM :rows AS r",
    "SELECT r.name, r.n FROM :rows AS r WHERE r.n > 100",
    "WITH own AS (SELECT r.n AS n FROM :rows AS r) SELECT o.n, 2 * o.n AS twice FROM own AS o",
    "SELECT r.name, COUNT(r.x) FROM :rows AS r GROUP BY r.name",
    "WITH own AS (SELECT r.x AS n FROM :rows AS r) SELECT MAX(o.n) FROM own AS o WHERE o.n < 0",
    "SELECT 1 FROM :rows AS r LIMIT 1",
]


@pytest.mark.smoke
@pytest.mark.contract
def test_each_gets_its_own_rows_in_their_own_types(db):
    db.load("t", {"name": ["a", "B", "a", None], "n": [2**40, 0, -3, 7], "x": [0.1, None, 2.5, 1]})
    runner = db.db._runner
    table = runner.engine.table("t")
    columns = {column.name.lower(): column.name for column in runner.describe(table.tree)}
    rows = sqlglot.select(
        *(sqlglot.column(name, quoted=True).as_(own) for own, name in columns.items())
    ).from_(table.tree)
    queries = [Template(query)(rows=rows) for query in QUERIES]

    found = []
    sent = statements(lambda: found.extend(runner.run(all_at_once(map(fetch, queries)))))
    assert len(sent) == 1
    alone = [runner.fetch(query) for query in queries]
    assert [sorted(map(repr, rows)) for rows in found] == [sorted(map(repr, x)) for x in alone]
    assert found[1] == [("a", 2**40)]


async def count_down(start):
    while start:
        [(start,)] = await fetch(_NUMBER(x=integer(start - 1)))
    return start


def test_steps_share_statements_for_as_long_as_they_last(duck):
    steps = at_once(count_down(3), all_at_once([count_down(0), count_down(2)]))
    found = []
    sent = statements(lambda: found.extend(duck.db._runner.run(steps)))
    assert found == [0, [0, 0]]
    assert [statement.count("UNION ALL") for statement in sent] == [1, 1, 0]


@pytest.mark.parametrize(
    ("limit", "most"), [("_MOST_QUERIES", 2), ("_MOST_COLUMNS", 2), ("_MOST_CHARACTERS", 15)]
)
def test_no_statement_grows_past_a_limit(duck, monkeypatch, limit, most):
    monkeypatch.setattr(batching, limit, most)
    steps = all_at_once(fetch(_NUMBER(x=integer(i))) for i in range(5))
    found = []
    assert len(statements(lambda: found.extend(duck.db._runner.run(steps)))) == 3
    assert found == [[(i,)] for i in range(5)]


@pytest.mark.filterwarnings("error")
def test_a_refusal_ends_the_other_steps_quietly(duck):
    async def refuse():
        raise SqlnbError("No.")

    steps = at_once(count_down(2), refuse(), only_if(True, count_down(2)))
    with pytest.raises(SqlnbError, match="No"):
        duck.db._runner.run(steps)


@pytest.mark.engines("sqlite")
def test_a_deep_query_may_be_one_of_many(db):
    """Before 3.46, SQLite's parser overflows at some 15 subqueries inside each other."""
    deep = Template("SELECT r.x FROM (" * 10 + "SELECT :x AS x" + ") AS r" * 10)
    steps = all_at_once(fetch(deep(x=integer(i))) for i in range(12))
    assert db.db._runner.run(steps) == [[(i,)] for i in range(12)]
