"""A warehouse takes a second or two to start each statement, and bills each scan."""

from dataclasses import replace

import duckdb
import pytest

from sqlnb.training.related import tuning
from tests.support.readme import SHOP, file_of, readme_question
from tests.support.reads import full_reads, statements

MOST_TO_TRAIN, MOST_TO_BACKTEST, MOST_READS = 65, 170, 5


@pytest.mark.parametrize("name", [str, file_of], ids=["tables", "files"])
@pytest.mark.parametrize(
    ("job", "most"), [("train", MOST_TO_TRAIN), ("backtest", MOST_TO_BACKTEST)]
)
def test_the_readmes_question_takes_few_statements_and_reads(duck, name, job, most):
    for table in SHOP:
        duck.connection.read_csv(file_of(table)).create(table)
    sent = statements(lambda: getattr(duck.db, job)(**readme_question(name)))
    assert len(sent) <= most
    assert 0 < full_reads(sent, name("orders")) <= MOST_READS


@pytest.mark.engines("postgres", "clickhouse")
def test_so_it_does_where_storing_and_dropping_take_several(db):
    for table in SHOP:
        rows = duckdb.read_csv(file_of(table))
        db.load(table, dict(zip(rows.columns, zip(*rows.fetchall(), strict=True), strict=True)))
    assert len(statements(lambda: db.train(**readme_question()))) <= MOST_TO_TRAIN


def test_a_large_history_is_read_as_often_for_three_folds_as_for_one(duck, monkeypatch):
    monkeypatch.setattr(tuning, "SURVEYED_ROWS", 2_000)
    duck.connection.read_csv(file_of("orders")).create("orders")
    question = readme_question()["source"]
    for folds in (1, 3):
        sent = statements(lambda: duck.backtest(question, folds=folds))  # noqa: B023
        assert full_reads(sent, "orders") == MOST_READS


@pytest.mark.parametrize(("method", "surveyed_rows"), [("classic", 2_000), ("boosted", 30_000)])
def test_folds_that_share_their_values_do_as_models_trained_apart(
    duck, monkeypatch, method, surveyed_rows
):
    monkeypatch.setattr(tuning, "SURVEYED_ROWS", surveyed_rows)
    for table in SHOP:
        duck.connection.read_csv(file_of(table)).create(table)
    asked = readme_question()
    duck.snapshots(replace(asked["source"], every="28 days")).to_table("labelled")
    options = {"key": "customer_id", "time": "as_of", "horizon": "60 days", "method": method}
    options["related"] = asked["related"]
    stretches = duck.backtest("labelled", "label", folds=4, **options).stretches

    rows = "SELECT * FROM labelled WHERE as_of"
    for stretch in (stretches[0], *stretches[-2:]):
        model = duck.train(f"{rows} <= '{stretch.trained_until}'", "label", **options)
        last = stretch.periods[-1]
        found = model.evaluate(f"{rows} = '{last.as_of}'").to_dict()
        assert last.log_loss == pytest.approx(found["log_loss"], abs=1e-9)
