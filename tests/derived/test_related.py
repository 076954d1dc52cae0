"""Features from related tables: their values, and every route that must compute them."""

from datetime import datetime, time, timedelta

import pandas as pd
import pytest

import sqlnb
from sqlnb import Related, SqlnbError
from tests.derived.shop import by_brute_force, shop
from tests.support.harness import close, derived_values, probabilities
from tests.support.reads import statements

PEOPLE, ORDERS = shop(0)
OPTIONS = {"name": "m", "key": "customer", "time": "as_of", "exclude": ["row_id"]}
OPTIONS["related"] = [Related("orders", time="at")]


def trained(db, people=PEOPLE, orders=ORDERS, **options):
    db.load("orders", orders)
    return db.train(db.load("people", people), "y", **OPTIONS | options)


def by_row(query):
    return query.df().sort_values("row_id").reset_index(drop=True)


def equals_the_oracle(model, people, orders):
    found = derived_values(model, "people", ["row_id"])
    assert sorted(row["row_id"] for row in found) == list(people["row_id"])
    for row in found:
        i = row.pop("row_id")
        asked = people["customer"][i], people["as_of"][i], orders
        assert row == pytest.approx({name: by_brute_force(name, *asked) for name in row}, abs=1e-8)
    return set(row)


@pytest.mark.core
@pytest.mark.contract
def test_only_earlier_rows_count(db):
    names = equals_the_oracle(trained(db), PEOPLE, ORDERS)
    statistics = {name.split()[1].rstrip(",") for name in names}
    assert statistics == {"count", "total", "mean", "share", "days", "last"}
    assert any(", last" in name for name in names)


@pytest.mark.parametrize("seed", range(1, 5))
def test_timestamps_beside_timestamps_and_keys_of_text(duck, seed):
    people, orders = shop(seed)
    moment = timedelta(hours=9, microseconds=seed % 2)
    people["as_of"] = [day and datetime.combine(day, time()) + moment for day in people["as_of"]]
    for table in (people, orders):
        table["customer"] = [
            None if c is None else "aA"[c % 2] + str(c // 2) for c in table["customer"]
        ]
    equals_the_oracle(trained(duck, people, orders), people, orders)


def test_no_window_repeats_all_history(duck):
    found = trained(duck).inputs("people", keep=[]).df().filter(like="orders: count")
    assert "orders: count, last 90 days" in found
    assert "orders: count, last 365 days" not in found
    assert len(found.T.drop_duplicates()) == len(found.columns)


def test_later_rows_change_nothing(duck):
    before = by_row(trained(duck).predict("people"))
    duck.sql("INSERT INTO orders SELECT customer, MAX(as_of), 1e9, 'x' FROM people GROUP BY 1")
    assert by_row(duck.model("m").predict("people")).equals(before)
    assert by_row(duck.train("people", "y", **OPTIONS).predict("people")).equals(before)


def test_a_view_a_script_and_a_copy_compute_what_python_does(db):
    model = trained(db)
    query = model.predict("people", keep=["row_id"])
    expected = probabilities(by_row(query))
    assert model.evaluate("people").to_dict()["auc"] > 0.85
    query.to_view("v")
    db.run_client(
        sqlnb.compile_predict("people", model, dialect=db.name, keep=["row_id"], into="scores")
    )
    for name in ("v", "scores"):
        close(db.sql(f"SELECT p_no, p_yes FROM {name} ORDER BY row_id"), expected)
    home = sqlnb.connect()
    for name, table in (("people", PEOPLE), ("orders", ORDERS)):
        home.connection.register(name, pd.DataFrame(table).convert_dtypes())
    close(probabilities(by_row(model.copy(home).predict("people"))), expected)


@pytest.mark.parametrize("method", ["classic", "boosted"])
def test_reasons_checks_folds_and_the_report_name_derived_features(duck, method, tmp_path):
    model = trained(duck, *shop(1, 150), method=method, holdout=0.2)
    assert model.holdout.to_dict()["auc"] > 0.8
    assert model.predict("people", reasons=1).df()["reason_1"].str.contains("orders: ").mean() > 0.8
    explained = set(model.explain("people").df()["feature"])
    assert explained == {"(prior)", *model.features}
    assert model.check("people").passed
    model.report("people", tmp_path / "r.html")
    assert "orders: days since last" in (tmp_path / "r.html").read_text()
    if method == "classic":
        options = {name: x for name, x in OPTIONS.items() if name != "name"}
        assert duck.cross_validate("people", "y", 2, **options).mean["auc"] > 0.8


def test_features_that_add_nothing_are_not_computed(duck):
    people, orders = shop(1, 150)
    orders["noise"] = [float(i % 7) for i in range(len(orders["at"]))]
    orders["constant"] = [1.5] * len(orders["at"])
    model = trained(duck, people, orders)
    why = {each["column"]: each["why"] for each in model.to_dict()["columns"]}
    assert why["orders: last noise"] == "adds nothing"
    kept = "".join(model.features)
    for column in ("noise", "constant", "amount"):
        assert (f'src."{column}"' in model.predict("people").sql) == (column in kept)


@pytest.mark.parametrize("when", [20240131, "20240131", "2024-01", "2024-01-31 10:00", None])
def test_times_are_noticed_among_many_columns_in_few_statements(db, when):
    db.load("people", PEOPLE)
    others = {f"n{i}": [1234567.5, 20249999] for i in range(10)} | {"word": ["2024-x", "y"]}
    customer = next(filter(None, PEOPLE["customer"]))
    db.load("calls", {"customer": [customer] * 2} | others | ({"made": [when] * 2} if when else {}))

    def train():
        with pytest.raises(SqlnbError, match="such as 'made'" if when else "column of times, or"):
            db.train("people", "y", key="customer", time="as_of", related=[Related("calls")])

    assert sum("calls" in sent for sent in statements(train)) < 10


def test_a_table_with_no_time_counts_only_if_its_rows_are_said_to_be_known(duck):
    with pytest.raises(SqlnbError, match=r"no time of its own.*such as 'at'"):
        trained(duck, related=[Related("orders")])
    model = trained(duck, related=[Related("orders", on={"customer": "customer"}, time=False)])
    counts = by_row(model.inputs("people"))["orders: count"]
    assert list(counts) == [
        0 if c is None else ORDERS["customer"].count(c) for c in PEOPLE["customer"]
    ]
    with pytest.raises(SqlnbError, match="no exact update"):
        model.update("people")
    assert model.version == 1


def test_an_update_counts_rows_as_training_did(duck):
    model = trained(duck)
    once = duck.parameters(model)
    twice = duck.parameters(model.update("people"))
    assert list(twice["n"]) == list(2 * once["n"])
    with pytest.raises(SqlnbError, match="no exact forget"):
        model.forget("people")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"related": [Related("absent")]}, "`related` table cannot be read"),
        ({"related": [Related("orders", on={"customer": "channel"})]}, "integer.*text; cast"),
        ({"related": [Related("orders", time="amount")]}, "has type date"),
        ({"related": [Related("SELECT * FROM orders")]}, "make a view"),
        ({"key": None}, "Give the `key`"),
        ({"time": None}, "source's `time` too"),
    ],
)
def test_bad_input_stores_nothing(duck, options, message):
    with pytest.raises(SqlnbError, match=message):
        trained(duck, **options)
    assert duck.tables() == {"people", "orders"}


def test_scoring_names_a_related_table_that_has_gone_or_changed(duck):
    model = trained(duck)
    duck.sql("ALTER TABLE orders ALTER customer TYPE VARCHAR")
    with pytest.raises(SqlnbError, match=r"'customer' of .*'orders' has type text"):
        model.predict("people")
    duck.sql("DROP TABLE orders")
    with pytest.raises(SqlnbError, match="`related` table cannot be read"):
        model.predict("people")


@pytest.mark.engines("duckdb", "postgres")
def test_the_routines_and_training_scripts_refuse_by_name(db):
    trained(db)
    db.install()
    with pytest.raises(Exception, match="related"):
        db.sql("SELECT nb_predict_sql('m', 'people')")
    columns = {"row_id": "int", "customer": "int", "as_of": "date", "x": "double", "y": "text"}
    with pytest.raises(SqlnbError, match="related"):
        sqlnb.compile_train("people", "y", dialect=db.name, columns=columns, **OPTIONS)
