"""Scripts keep to Snowflake's documentation, where its stand-in would let them pass anyway."""

import re

import pandas as pd
import pytest
import sqlglot
from sqlglot import exp

import sqlnb
from sqlnb import SqlnbError
from sqlnb.engines.snowflake import SNOWFLAKE
from sqlnb.syntax import render
from sqlnb.syntax.trees import ref

COLUMNS = {"amount": "float", '"Plan"': "varchar", "first seen": "float", "bad": "varchar"}
SHARED = {"dialect": "snowflake", "columns": COLUMNS}


def scoring(source="bank.loans", **options):
    return sqlnb.compile_predict(
        source, "risk", target="bad", classes=["no", "y/n"], **SHARED | options
    )


def statements(script):
    return [tree for tree in sqlglot.parse(script, "snowflake") if tree]


def quoted_names(script):
    names = (each for tree in statements(script) for each in tree.find_all(exp.Identifier))
    return {each.name for each in names if each.quoted and not each.name.startswith("SQLNB_")}


def test_names_without_quotes_stand_for_upper_case():
    read = {"AMOUNT", "Plan", "first seen", "BANK", "RISK", "INFORMATION_SCHEMA", "COLUMNS"}
    assert quoted_names(
        sqlnb.compile_train('bank."loans"', "bad", name="risk", **SHARED)
    ) == read | {"loans", "BAD"}
    written = {"LOANS", "SCORES", "PREDICTION", "PROBABILITY", "P_NO", "p_y/n", "VIEWS"}
    assert quoted_names(scoring(into="scores")) == read | written


def test_so_do_the_names_of_a_sample_and_of_a_model_from_another_engine(duck):
    model = duck.train(duck.load("t", {"amount": [1.0, 2, 4, 7], "bad": list("aabb")}), "bad")
    for script in (
        sqlnb.compile_train("t", "bad", dialect="snowflake", db=duck.db),
        sqlnb.compile_predict("t", model, dialect="snowflake", keep=["amount"]),
    ):
        assert all(name in script for name in ('src."AMOUNT"', '"T"', '"BAD_MODEL"'))


def test_a_select_is_a_source():
    assert "(SELECT * FROM loans WHERE amount > 1e3) AS src" in scoring(
        "SELECT * FROM loans WHERE amount > 1e3"
    )


def test_doubles_are_cast_from_text_so_that_values_cannot_overflow():
    rows = pd.DataFrame({"x": [1e-30, 3e-30, 1e30, 3e30, 1, 2], "y": list("aabbcc")})
    script = sqlnb.compile_predict(
        "t", sqlnb.connect().train(rows, "y"), dialect="snowflake", inline=True
    )
    [tree] = statements(script)
    assert all(each.is_int for each in tree.find_all(exp.Literal) if each.is_number)
    doubles = [float(each.this.name) for each in tree.find(exp.Values).find_all(exp.Cast)]
    for mean in (2e-30, 2e30):
        assert pytest.approx(mean, rel=1e-12, abs=0) in doubles


def test_a_script_keeps_the_object_and_so_its_policies():
    training = sqlnb.compile_train("loans", "bad", name="risk", **SHARED)
    overwriting = ["CREATE TABLE IF NOT EXISTS", "INSERT OVERWRITE INTO"]
    for script, name, expected in (
        (training, "RISK", overwriting),
        (scoring(into="s"), "S", overwriting),
        (
            scoring(into="s", partition=["amount"]),
            "S",
            ["CREATE TABLE IF NOT EXISTS", "MERGE INTO"],
        ),
        (scoring(into="s", append=True), "S", ["CREATE TABLE IF NOT EXISTS", "INSERT INTO"]),
        (scoring(view="v"), "V", ["CREATE VIEW IF NOT EXISTS"]),
    ):
        # Each CREATE or DROP commits, so a transaction would only seem to protect anything.
        assert not re.search("BEGIN|COMMIT", script)
        assert re.findall(rf'^([A-Z][A-Z ]+) "{name}"', script, re.M) == expected


@pytest.mark.engines("snowflake")
def test_a_script_leaves_its_own_view_and_stops_at_another(db):
    model = db.train(db.load("t", {"x": ["a", "b", "a"], "y": ["n", "y", "n"]}), "y", name="m")
    first, second = (
        sqlnb.compile_predict("t", model, dialect="snowflake", view="v", log=log)
        for log in (False, True)
    )
    for _ in range(2):
        db.run_script(first)
    with pytest.raises(Exception, match="may have policies"):
        db.run_script(second)
    assert sorted(db.sql("SELECT prediction FROM v")) == [("n",), ("n",), ("y",)]


def test_a_table_of_scores_takes_longer_texts_later():
    [*_, query] = statements(scoring(reasons=1))
    types = {x.alias: x.this.to.sql("snowflake") for x in query.expressions if x.this.key == "cast"}
    assert types["PREDICTION"] == types["REASON_1"] == "VARCHAR"


def test_a_view_in_a_named_schema_needs_the_schema_of_all_that_it_reads():
    with pytest.raises(SqlnbError, match=r"'LOANS' and 'RISK' would be looked for in the view's"):
        scoring("SELECT * FROM loans", view="reports.v")
    sqlnb.compile_predict(
        "bank.loans", "bank.risk", target="bad", classes="ab", view="reports.v", **SHARED
    )


def test_levels_stay_apart_where_a_cast_keeps_ten_digits(duck):
    def spelt(value, long_format):
        """On DuckDB, with Snowflake's two ways to write a number made as lossy as they may be."""
        sql = render(SNOWFLAKE.double_text(x=ref("t", "x")), SNOWFLAKE)
        sql = sql.replace("CAST(t.x AS VARCHAR)", "PRINTF('%.10g', t.x)")
        sql = sql.replace("TO_CHAR(t.x, 'FM0.0000000000000000EE')", f"PRINTF('{long_format}', t.x)")
        return duck.sql(f"SELECT {sql} FROM (SELECT CAST({value} AS DOUBLE) AS x) AS t")[0][0]

    assert [spelt(value, "%.16E") for value in ("0.1e0", "NULL")] == ["0.1", None]
    assert float(spelt("0.30000000000000004e0", "%.16E")) == 0.1 + 0.2
    with pytest.raises(Exception, match="cannot write a level with all its digits"):
        spelt("0.30000000000000004e0", "%.14E")


@pytest.mark.parametrize(("dialect", "name"), [("snowflake", "Snowflake"), ("trino", "Trino")])
def test_a_statement_of_over_a_million_bytes_is_refused(dialect, name):
    rows = pd.DataFrame(
        {"u": [f"{i:02000}" for i in range(300)] * 2, "y": ["a"] * 400 + ["b"] * 200}
    )
    model = sqlnb.connect().train(rows, "y", categorical=["u"])
    with pytest.raises(SqlnbError, match=f"{name} allows 1,000,000 .* leave out `inline`"):
        sqlnb.compile_predict("t", model, dialect=dialect, inline=True)
