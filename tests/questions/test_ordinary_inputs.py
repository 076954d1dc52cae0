"""Tables as exports and notebooks give them."""

import pandas as pd
import pytest

from sqlnb import Related, SqlnbError
from tests.support.warehouse import load, no_order, noise, why_left_out

ORDERS = noise(keys=100, days=300, gap=15)


def test_only_usable_columns_count_toward_the_limit(duck):
    useless = {f"empty_{i}": None for i in range(30)} | {f"same_{i}": 1 for i in range(30)}
    useless |= {f"token_{i}": [f"{i}-{row}" for row in ORDERS.index] for i in range(16)}
    load(duck, orders=ORDERS.assign(**useless))
    found = why_left_out(duck.train(no_order(), method="classic"))
    assert all(f"orders: {name}" in found for name in useless)
    load(duck, orders=ORDERS.assign(**{f"x{i}": ORDERS["amount"] + i for i in range(50)}))
    with pytest.raises(SqlnbError, match="51 columns to build features from"):
        duck.train(no_order())


def test_a_backtest_and_folds_take_data_frames(duck):
    people = pd.DataFrame({"who": range(90), "plan": ["a", "b"] * 45})
    load(duck, events=ORDERS, people=people)
    options = {"method": "classic", "fixed": ["plan"]}
    stored, in_memory = no_order("events", entities="people"), no_order(ORDERS, entities=people)
    expected = duck.backtest(stored, folds=2, **options).df()
    pd.testing.assert_frame_equal(duck.backtest(in_memory, folds=2, **options).df(), expected)
    folds = (duck.cross_validate(x, folds=2, **options).to_dict() for x in (stored, in_memory))
    assert len({round(each["log_loss"], 9) for each in folds}) == 1
    with pytest.raises(SqlnbError, match="stores its question's events by name"):
        duck.train(in_memory)


def test_events_with_no_rows_and_entities_with_another_key(duck, tmp_path):
    (tmp_path / "orders.csv").write_text("who,seen,amount\n")
    with pytest.raises(SqlnbError, match="has no rows"):
        duck.train(no_order(tmp_path / "orders.csv", label="sum(amount) > 1"))
    load(duck, orders=ORDERS, people=pd.DataFrame({"Id": [1], "whom": ["x"]}))
    with pytest.raises(SqlnbError, match="SELECT id AS who"):
        duck.train(no_order(entities="people"))


def test_a_nested_history_that_many_keys_share_is_refused(duck):
    duck.sql("""
        CREATE TABLE orders AS SELECT i % 2000 AS who, hash(i) % 10 AS store,
            TIMESTAMP '2023-01-01' + to_hours(i) AS seen FROM range(8000) r(i);
        CREATE TABLE stores AS SELECT i AS store, i % 3 AS size FROM range(10) r(i);
        CREATE TABLE reviews AS SELECT i % 10 AS store, i % 7 AS stars,
            TIMESTAMP '2023-01-01' + to_hours(i) AS seen FROM range(8000) r(i)
    """)
    stores = Related("stores", on="store", related=[Related("reviews", on="store", time="seen")])
    with pytest.raises(SqlnbError, match="Many keys share the rows of 'reviews'"):
        duck.train(no_order(), related=[Related("orders", related=[stores])])
    duck.sql("CREATE TABLE sales AS SELECT *, who % 2 AS y FROM orders")
    model = duck.train("sales", "y", key="who", time="seen", related=[stores])
    assert "reviews: count" in model.inputs("sales").columns


def test_a_failing_condition_is_named_inside_the_callers_transaction(duck):
    load(duck, orders=ORDERS.assign(code="x"))
    duck.connection.begin()
    with pytest.raises(SqlnbError, match="The `where` cannot be run"):
        duck.train(no_order(where="CAST(code AS INTEGER) > 0"))
    duck.connection.rollback()
