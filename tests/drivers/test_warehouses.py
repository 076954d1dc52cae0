"""Databricks' and BigQuery's official clients against stand-ins. Neither service is ever reached.

ZetaSQL resolves every statement that these tests send to BigQuery's stand-in.
"""

import math

import pandas as pd
import pytest

import sqlnb
from sqlnb import SqlnbError
from tests.questions.oracle import columns, leaving, shop
from tests.support import oracle
from tests.support.harness import close
from tests.support.tables import features, mixed, numbers

TRAIN = mixed(0, rows=40, classes=2)
EXPECTED = oracle.posteriors(TRAIN, "y", features(TRAIN), gaussian=numbers(TRAIN))
ORDERS, _ = shop(keys=40, days=220)
on_both = pytest.mark.engines("databricks", "bigquery")
also_on_spark = pytest.mark.engines("databricks", "bigquery", "spark_as_databricks")


def scores(db, table):
    return db.sql(f"SELECT p_k000, p_k001 FROM {table} ORDER BY id")


@on_both
def test_scores_are_replaced_and_appended_and_a_view_follows(db):
    db.load("t", TRAIN | {"id": range(40)})
    db.train("t", "y", name="m", features=["c0"]).predict("t", keep=["id"]).to_view("live")
    db.model("m").predict("t", keep=["id"]).to_table("s")
    query = db.train("t", "y", name="m", exclude=["id"]).predict("t", keep=["id"])
    close(scores(db, "live"), EXPECTED)
    query.to_table("s", replace=True)
    close(scores(db, "s"), EXPECTED)
    query.to_table("s", append=True)
    close(scores(db, "s")[::2], EXPECTED)
    query.to_table("s", key=["id"])
    close(scores(db, "s"), EXPECTED)
    assert [model.name for model in db.models()] == ["m"]
    with pytest.raises(SqlnbError, match="would break 1 view"):
        db.drop("m")
    db.drop("m", cascade=True)
    assert db.tables() == {"t", "s"}


@also_on_spark
def test_a_boosted_model_of_a_question_is_that_of_duckdb(db, duck):
    def chances(home):
        home.load("orders", columns(ORDERS))
        model = home.train(leaving(), name="churn", method="boosted")
        return model.predict(as_of="2023-07-03").df().sort_values("who")[["who", "p_true"]]

    expected = chances(duck)
    assert expected["p_true"].nunique() > 3
    close(chances(db), expected)
    assert db.tables() == {"orders", "churn"}


@also_on_spark
def test_a_backtest_is_that_of_duckdb(db, duck):
    def figures(home):
        home.load("orders", columns(ORDERS))
        return home.backtest(leaving(), method="classic", folds=1).df()

    found, expected = (figures(home).astype({"as_of": str}) for home in (db, duck))
    shown = ["as_of", "n", "auc", "log_loss", "precision", "rule_auc"]
    pd.testing.assert_frame_equal(found[shown], expected[shown], check_dtype=False, atol=1e-9)


@pytest.mark.engines("spark_as_databricks")
def test_a_catalog_with_no_information_schema(db):
    db.load("t", TRAIN | {"id": range(40)})
    db.train("t", "y", name="m", features=["c0"]).predict("t", keep=["id"]).to_view("live")
    db.train("t", "y", name="m", exclude=["id"])
    close(scores(db, "live"), EXPECTED)
    assert [model.name for model in db.models()] == ["m"]
    db.sql("CREATE VIEW whole AS SELECT * FROM t")
    with pytest.raises(SqlnbError, match="read"):
        db.model("m").predict("whole").to_table("t", replace=True)


@on_both
def test_a_long_result_comes_whole_with_its_types(db, monkeypatch):
    monkeypatch.setattr(f"sqlnb.drivers.{db.name}.BATCH_ROWS", 64)
    model = db.train(db.load("t", {"x": list("pq"), "y": list("ab")}), "y")
    kept = {"id": [2**60 + i for i in range(250)], "z": [math.nan, None, *[0.1] * 248]}
    db.load("many", kept | {"x": ["p"] * 250})
    rows = sorted(model.predict("many", keep=["id", "z"]).rows())
    assert repr([row[:2] for row in rows]) == repr(list(zip(*kept.values(), strict=True)))


@on_both
def test_mistakes_are_named_and_change_nothing(db):
    db.load("loans", TRAIN | {"note": ["a b"] * 40})
    with pytest.raises(SqlnbError, match="Did you mean 'loans'"):
        db.train("loan", "y")
    with pytest.raises(SqlnbError, match="nowhere"):
        db.train("SELECT nowhere, y FROM loans", "y")
    with pytest.raises(SqlnbError, match=f"(?i){db.name}.*text|text.*{db.name}"):
        db.train("loans", "y", text=["note"])
    with pytest.raises(SqlnbError, match=f"(?i){db.name} cannot read a DataFrame"):
        db.train(pd.DataFrame(TRAIN), "y")
    with pytest.raises(SqlnbError, match="only options"):
        sqlnb.connect(db.url.partition("?")[0] + "?warehouse=w")
    assert db.tables() == {"loans"}
