"""One table under many names, and never a result written over what it is made from."""

import json
import os
import random
from datetime import date, timedelta

import pandas as pd
import pytest

import sqlnb
from sqlnb import Csv, Related, SqlnbError
from sqlnb.sources.identity import is_same_table

READ = "is the source, or holds rows"
DEFAULT_SCHEMA = {
    "duckdb": "SELECT CURRENT_SCHEMA()",
    "sqlite": "SELECT 'main'",
    "mysql": "SELECT DATABASE()",
    "clickhouse": "SELECT currentDatabase()",
    "trino": "SELECT CURRENT_SCHEMA",
}
PEOPLE = {"id": list(range(60)), "age": [i % 7 for i in range(60)]}
PEOPLE["bad"] = ["yes" if i % 3 == 0 else "no" for i in range(60)]
TICKETS = {"id": [i for i in range(60) for _ in range(4 if i % 3 == 0 else 1)]}


def qualified(db, name):
    if db.name == "bigquery":  # which has no function for it
        return f"{db.dataset}.{name}"
    [(schema,)] = db.sql(DEFAULT_SCHEMA.get(db.name.partition("_")[0], "SELECT CURRENT_SCHEMA()"))
    return f"{schema}.{name}"


def count(db, table):
    return db.sql(f"SELECT COUNT(*) FROM {table}")[0][0]


def shop():
    rng, start = random.Random(1), date(2023, 1, 1)
    orders, tickets = [], []
    for customer in range(80):
        pace = rng.choice([3, 40])
        orders += [(customer, start + timedelta(d)) for d in range(240) if not rng.randrange(pace)]
        tickets += [(customer, start + timedelta(rng.randrange(240))) for _ in range(2)]
    return [pd.DataFrame(rows, columns=["customer", "day"]) for rows in (orders, tickets)]


def question(events, **terms):
    return sqlnb.Question(events, "customer", "day", "count(*) = 0", "30 days", **terms)


@pytest.mark.smoke
@pytest.mark.contract
def test_nothing_that_is_read_is_written_over(db):
    db.load("people", PEOPLE)
    db.load("tickets", TICKETS)
    db.sql("CREATE VIEW adults AS SELECT * FROM people WHERE age >= 0")
    db.sql("CREATE VIEW listed AS SELECT * FROM adults")
    db.sql("CREATE VIEW open_tickets AS SELECT * FROM tickets WHERE id >= 0")
    model = db.train("people", "bad", name="risk", key="id", related=["open_tickets"])
    scores = model.predict("listed", keep=["id"])
    for name in ("people", qualified(db, "people"), "tickets"):
        with pytest.raises(SqlnbError, match=READ):
            scores.to_table(name, replace=True)
    for write in (
        lambda: scores.to_view("adults", replace=True),
        lambda: scores.head(3).to_table("tickets", key=["id"]),
        lambda: model.inputs("people").to_table("tickets", replace=True),
        lambda: model.explain("SELECT * FROM listed").to_table("people", replace=True),
    ):
        with pytest.raises(SqlnbError, match=READ):
            write()
    assert (count(db, "listed"), count(db, "tickets")) == (60, 120)
    for _ in range(2):
        scores.to_table("scores", replace=True)
    assert count(db, "scores") == 60


@pytest.mark.contract
def test_spellings_and_whole_views_are_one_table(db):
    db.load("people", PEOPLE)
    db.load("others", PEOPLE)
    db.sql("CREATE VIEW everyone AS SELECT * FROM people")
    db.sql("CREATE VIEW young AS SELECT * FROM people WHERE age < 3")
    db.sql("CREATE VIEW ages AS SELECT id, age FROM people")
    names = [qualified(db, "people"), "everyone", "others", "young", "ages"]
    same = [name for name in names if is_same_table(db.db._runner, "people", name)]
    assert same == names[:2]


def test_a_stage_hides_a_table_only_after_it(duck):
    duck.load("people", PEOPLE)
    duck.load("scores", {"old": [1]})
    model = duck.train("people", "bad", exclude=["id"])
    for source, name in [
        ("WITH people AS (FROM people) FROM people", "people"),
        ("FROM query_table('people')", 'memory.main."PEOPLE"'),
        ("people", "memory.people"),
    ]:
        with pytest.raises(SqlnbError, match=READ):
            model.predict(source).to_table(name, replace=True)
    model.predict("WITH scores AS (FROM people) FROM scores").to_table("scores", replace=True)
    assert count(duck, "scores") == 60


@pytest.mark.engines("duckdb", "postgres")
def test_a_namesake_in_another_schema_is_another_table(db):
    db.load("people", PEOPLE)
    db.create_schema("other")
    db.load("people", {"old": [1]}, schema="other")
    db.train("people", "bad").predict("people").to_table("other.people", replace=True)
    assert count(db, "other.people") == count(db, "people") == 60


@pytest.mark.engines("postgres")
def test_a_partition_is_part_of_its_table(db):
    db.load("people", PEOPLE)
    db.sql("CREATE TABLE whole (LIKE people) PARTITION BY RANGE (id)")
    db.sql("CREATE TABLE part PARTITION OF whole DEFAULT")
    db.sql("INSERT INTO whole SELECT * FROM people")
    model = db.train("people", "bad")
    for source, name in (("whole", "part"), ("part", "whole")):
        with pytest.raises(SqlnbError, match=READ):
            model.predict(source).to_table(name, replace=True)


def test_no_file_that_is_read_is_written_over(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(PEOPLE).to_csv("people.csv", index=False)
    pd.DataFrame(TICKETS).to_csv("tickets.csv", index=False)
    os.symlink("people.csv", "link.csv")
    os.link("people.csv", "hard.csv")
    with sqlnb.connect("shop.duckdb") as db:
        db.connection.execute("CREATE VIEW listed AS FROM 'people.csv'")
        model = db.train("people.csv", "bad", key="id", related=["tickets.csv"])
        before = {path: path.read_bytes() for path in tmp_path.glob("*.csv")}
        sources = ["listed", "peo*.csv", "FROM read_csv('people.csv')", "FROM 'people.csv'"]
        for source in [*sources, Csv("FROM 'people.csv'", encoding="cp1252")]:
            for name in ("link.csv", "hard.csv", tmp_path / "tickets.csv"):
                with pytest.raises(SqlnbError, match=READ):
                    model.predict(source).to_file(name, replace=True)
        for name in ("tickets.csv", "shop.duckdb"):
            with pytest.raises(SqlnbError, match=READ):
                model.export(name, replace=True)
            with pytest.raises(SqlnbError, match=READ):
                model.report("listed", name, replace=True)
        assert before == {path: path.read_bytes() for path in tmp_path.glob("*.csv")}


def test_the_events_are_known_under_another_spelling(duck):
    duck.connection.register("frame", shop()[0])
    duck.sql("CREATE TABLE orders AS FROM frame")
    duck.sql("CREATE VIEW recent AS FROM orders WHERE day > '2023-02-01'")
    for name in ('main."ORDERS"', "memory.orders"):
        with pytest.raises(SqlnbError, match="cannot have `time=False`"):
            duck.train(question("orders"), related=[Related(name, time=False)])
    with pytest.raises(SqlnbError, match=READ):
        duck.snapshots(question("recent")).to_table("orders", replace=True)


def test_a_backtests_report_replaces_no_file_that_it_read(tmp_path):
    shop()[0].to_csv(orders := tmp_path / "orders.csv", index=False)
    with sqlnb.connect() as db:
        found = db.backtest(question(orders), folds=1, method="classic")
    with pytest.raises(SqlnbError, match=READ):
        found.report(orders, replace=True)


def test_sheets_give_what_files_do(cli):
    from xlsxwriter import Workbook

    orders, tickets = shop()
    tables = {"Orders": orders, "Tickets": tickets, "Who": pd.DataFrame({"customer": range(70)})}
    with Workbook("book.xlsx") as book:
        for name, frame in tables.items():
            frame.to_csv(f"{name}.csv", index=False)
            sheet = book.add_worksheet(name)
            for i, row in enumerate([frame.columns, *frame.astype(str).to_numpy()]):
                sheet.write_row(i, 0, list(row))
    flags = "--key customer --time day --label 'count(*) = 0' --horizon '30 days' --method classic"
    related = json.dumps({"table": {"path": "book.xlsx", "sheet": "Tickets"}, "time": "day"})
    entities = json.dumps({"table": {"path": "book.xlsx", "sheet": "Who"}})
    for command in (
        f"book.xlsx --sheet Orders --related '{related}' --entities '{entities}' --model sheets",
        "Orders.csv --related Tickets.csv:day --entities Who.csv --model files",
    ):
        assert cli(f"train {command} {flags}").status == 0
    with sqlnb.connect("sqlnb.duckdb") as db:
        sheets, files = (db.model(name) for name in ("sheets", "files"))
        assert sheets.features == files.features
        assert any(name.startswith("Orders: ") for name in sheets.features)
        lists = [each.predict(as_of="2023-08-20", rank=True).df() for each in (sheets, files)]
        pd.testing.assert_frame_equal(*lists)
