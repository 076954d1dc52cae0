"""No script, and no dbt model, replaces a table that it reads."""

from contextlib import suppress

import pytest

import sqlnb
from sqlnb import SqlnbError
from tests.sources.test_identity import PEOPLE, READ, TICKETS, count, qualified


@pytest.fixture
def exported(duck, tmp_path):
    duck.load("people", PEOPLE)
    duck.load("tickets", TICKETS)
    duck.sql("CREATE VIEW listed AS FROM people")
    duck.train("people", "bad", name="related", key="id", related=["tickets"])
    duck.train("people", "bad", name="risk", features=["age"]).export(tmp_path / "risk.json")
    return tmp_path / "risk.json"


@pytest.mark.parametrize("into", ["tickets", "PEOPLE", "main.people", "related"])
def test_compiling_refuses_what_it_can_see(duck, exported, into):
    with pytest.raises(SqlnbError, match=READ):
        sqlnb.compile_predict("listed", "related", db=duck.db, dialect="duckdb", into=into)


def test_a_model_cannot_take_the_name_of_its_source():
    columns = {"age": "int", "bad": "text"}
    with pytest.raises(SqlnbError, match=READ):
        sqlnb.compile_train("people", "bad", name="people", dialect="duckdb", columns=columns)


@pytest.mark.core
@pytest.mark.contract(but=["pgbouncer"])
def test_a_script_stops_at_what_it_could_not_see(db, exported):
    dialect = db.db._runner.engine.dialect
    db.load("people", PEOPLE)
    db.sql("CREATE VIEW adults AS SELECT * FROM people WHERE age >= 0")

    def scoring(source, into):
        options = {"inline": True, "keep": ["id"], "into": into}
        return sqlnb.compile_predict(source, exported, dialect=dialect, **options)

    columns = {"age": "bigint", "bad": "varchar(9)"}
    training = sqlnb.compile_train("adults", "bad", name="people", dialect=dialect, columns=columns)
    for script in (
        scoring("adults", "people"),
        scoring("people", qualified(db, "people")),
        training,
    ):
        with pytest.raises(Exception, match=r"(?i)no scores|no model|column|identifier|fields"):
            db.run_script(script)
        with suppress(Exception):  # the script may have left a transaction open
            db.sql("ROLLBACK")
        assert db.sql("SELECT SUM(age) FROM adults")[0][0] == sum(PEOPLE["age"])
    for _ in range(2):
        db.run_script(scoring("adults", "scores"))
    assert count(db, "scores") == 60


def test_dbt_builds_nothing_over_what_it_reads(duck, exported, tmp_path):
    duck.sql("CREATE TABLE risk_inputs AS FROM people; CREATE VIEW every AS FROM risk_inputs")
    for options in ({"source": "every"}, {"source": "people", "refs": ["people=risk_scores"]}):
        with pytest.raises(SqlnbError, match="dbt would build 'risk_"):
            sqlnb.compile_dbt(duck.model("risk"), tmp_path / "models", **options)
    assert not (tmp_path / "models").exists()
