"""Nested tables and look-ups: every value that can be built, against loops over all rows."""

import random
from datetime import timedelta

import pytest

import sqlnb
from sqlnb import Related, SqlnbError
from sqlnb.training.related import choosing as related_values
from sqlnb.training.related import tuning
from sqlnb.training.related.tuning import WIDE_COLUMNS as WIDE
from tests.derived.trees import HISTORY, LOOKUP, PART, START, by_brute_force, columns, random_tree
from tests.support.harness import close, derived_values, probabilities
from tests.support.warehouse import why_left_out

SHOP = [(HISTORY, [(PART, [(LOOKUP, [])])]), (LOOKUP, [(HISTORY, [])])]
OPTIONS = {"name": "m", "key": "id", "time": "as_of", "exclude": ["row_id"]}


@pytest.fixture
def every_value(monkeypatch):
    """`inputs` then lists every candidate, and not a few dozen."""
    monkeypatch.setattr(related_values, "MAX_RELATED_VALUES", 10_000)


def load(db, source, tables):
    for table in (each for top in tables for each in top.walk()):
        db.load(table.name, columns(table.rows))
    return db.load("source", columns(source))


def trained(db, source, tables, **options):
    related = [table.related() for table in tables]
    return db.train(load(db, source, tables), "y", related=related, **OPTIONS | options)


def inputs(model, source="source", **options):
    found = derived_values(model, source, ["row_id"], **options)
    return sorted(found, key=lambda row: row["row_id"])


def require_the_oracles_values(model, source, tables):
    found = inputs(model)
    assert [row.pop("row_id") for row in found] == [row["row_id"] for row in source]
    for row, asking in zip(found, source, strict=True):
        expected = {name: by_brute_force(name, asking, tables) for name in row}
        assert row == pytest.approx(expected, abs=1e-8)
    return set(found[0])


@pytest.mark.parametrize("seed", range(8))
def test_random_trees(duck, every_value, seed):
    source, tables = random_tree(seed)
    assert len(require_the_oracles_values(trained(duck, source, tables), source, tables)) > 10


@pytest.mark.core
@pytest.mark.contract
def test_orders_with_lines_and_products_on_every_engine(db):
    source, tables = random_tree(0, SHOP)
    names = require_the_oracles_values(trained(db, source, tables), source, tables)
    assert {name.partition(":")[0].lower() for name in names} == {"t1", "t2", "t4", "t5"}


@pytest.mark.parametrize("seed", range(3))
def test_nothing_at_or_after_a_rows_time_changes_its_inputs(duck, every_value, seed):
    source, tables = random_tree(seed, [(HISTORY, [(HISTORY, [(LOOKUP, [])]), (PART, [])])])
    model, rng, now = trained(duck, source, tables), random.Random(seed), START + timedelta(20)
    early = f"FROM source WHERE as_of <= '{now}'"
    before = inputs(model, early)
    for table in (each for each in tables[0].walk() if each.role == HISTORY):
        later = [row for row in table.rows if row["at"] and row["at"] >= now]
        for row in later:
            row["link"], row[f"n{table.name[1:]}"] = rng.randrange(12), rng.random() * 1e12
        table.rows += [row | {"at": now} for row in later]
    load(duck, source, tables)
    assert inputs(model, early) == before


@pytest.mark.parametrize("method", ["classic", "boosted"])
def test_a_score_does_not_depend_on_the_other_rows_or_on_how_keys_are_numbered(duck, method):
    source, tables = random_tree(3, SHOP)
    for row in source:
        row["y"] = "ny"[(by_brute_force("t2: count", row, tables) or 0) > 5]

    def scores(model, rows="source"):
        return probabilities(model.predict(rows, keep=["row_id"]).df().sort_values("row_id"))

    model = trained(duck, source, tables, method=method)
    expected = scores(model)
    assert expected.std() > 0.1
    close(scores(model, "FROM source WHERE row_id % 5 = 0"), expected[::5])
    for row in (*source, *(row for top in tables for t in top.walk() for row in t.rows)):
        for name in row.keys() & {"id", "link"}:
            row[name] = None if row[name] is None else (row[name] * 7 + 3) % 17
    close(scores(trained(duck, source, tables, method=method)), expected)


def test_a_look_up_that_gains_a_second_row_is_refused(db):
    people = {"row_id": range(40), "id": range(40), "y": ["n", "y"] * 20}
    db.load("plans", {"id": range(40), "plan": ["basic", "plus"] * 20})
    model = db.train(db.load("people", people), "y", exclude=["row_id"], key="id", related="plans")
    assert [name.lower() for name in model.features] == ["plans: plan"]
    db.load("plans", {"id": [0, *range(40)], "plan": ["plus"] + ["basic", "plus"] * 20})
    with pytest.raises(SqlnbError, match=r"two rows for one value|malformed|JSON"):
        model.predict("people").df()


@pytest.mark.parametrize("method", ["classic", "boosted"])
def test_a_rare_level_among_thousands_that_decides_the_label_is_found(duck, method):
    duck.sql("""
        CREATE TABLE products AS SELECT i AS product, 'kind ' || i % 2000 AS kind
            FROM range(6000) r(i);
        CREATE TABLE orders AS SELECT i AS order_id, i % 3000 AS id,
            TIMESTAMP '2024-01-01' + to_days((hash(i) % 90)::INT) AS at_ FROM range(9000) r(i);
        CREATE TABLE lines AS SELECT i % 9000 AS order_id,
            CASE WHEN hash(i, 1) % 400 = 0 THEN 1234 ELSE hash(i, 2) % 6000 END::BIGINT AS product
            FROM range(45000) r(i);
        CREATE TABLE people AS SELECT id, DATE '2024-04-01' AS as_of,
            bool_or(kind = 'kind 1234') AS y
            FROM orders JOIN lines USING (order_id) JOIN products USING (product) GROUP BY id
    """)
    lines = Related("lines", on="order_id", related=[Related("products", on="product")])
    related = [Related("orders", time="at_", related=[lines])]
    options = {"key": "id", "time": "as_of", "related": related, "method": method}
    model = duck.train("FROM people WHERE id < 2000", "y", **options)
    assert "lines: share of kind kind 1234" in model.features
    assert len(model.features) < 6
    assert model.evaluate("FROM people WHERE id >= 2000").to_dict()["auc"] > 0.99


@pytest.mark.core
def test_the_columns_that_matter_in_a_wide_table_are_found(db):
    """One by its mean, one only in its last week, and a level of a third."""
    rng, visits = random.Random(0), []
    people = [{"id": i, "as_of": START + timedelta(100), "y": "ny"[i % 2]} for i in range(300)]
    for i in range(3_000):
        day, is_yes = 95 + i // 300 if i < 1_200 else rng.randrange(90), i % 2
        row = {f"x{j}": rng.gauss(0, 1) for j in range(WIDE + 1)}
        row["x3"] += 0.5 * is_yes
        row["x7"] = row["x7"] + 0.7 * is_yes if day > 90 else row["x7"] * 10
        row["kind"] = "a" if rng.random() < 0.2 + 0.2 * is_yes else rng.choice("bcd")
        visits.append({"id": i % 300, "seen": START + timedelta(day), **row})
    db.load("visits", columns(visits))
    related = [Related("visits", time="seen", windows=["7 days"])]
    model = db.train(
        db.load("people", columns(people)), "y", key="id", time="as_of", related=related
    )
    found = " ".join(model.features).lower()
    assert all(name in found for name in ("x3", "x7, last 7 days", "kind a")), found


def test_a_column_of_a_wide_table_can_be_asked_for(duck):
    noise = ", ".join(f"hash(i, {j}) % 100 / 7 AS x{j}" for j in range(WIDE + 1))
    duck.sql(
        f"CREATE TABLE visits AS SELECT i % 200 AS id, i AS seen, {noise} FROM range(900) r(i)"
    )
    people = "SELECT i AS id, 900 AS as_of, i % 2 AS y FROM range(200) r(i)"
    asked = [f"visits: mean x{j}" for j in range(WIDE)]
    model = duck.train(
        people,
        "y",
        key="id",
        time="as_of",
        related=[Related("visits", time="seen")],
        method="boosted",
        positive=1,
        increasing=asked,
    )
    assert set(asked) <= set(model.inputs(people).columns)


def test_the_sample_shops_tree_from_json_on_the_command_line(cli, tmp_path):
    (tmp_path / "tree.json").write_text("""{
        "table": "data/orders.csv", "time": "ordered_at", "where": "amount > 5",
        "windows": ["45 days"], "name": "purchases", "related": [{
            "table": "data/order_lines.csv", "on": "order_id",
            "related": [{"table": "data/products.csv", "on": "product_id"}]}]}""")
    options = "--target churned --key customer_id --time as_of --model m --db t.duckdb"
    assert cli(f"train data/customers.csv {options} --related tree.json").status == 0
    with sqlnb.connect(tmp_path / "t.duckdb") as db:
        features = db.model("m").features
    assert any(name.startswith("purchases: ") for name in features)
    assert any(name.startswith("order_lines: share of category clearance") for name in features)
    assert all(name.endswith(("45 days", "last order")) for name in features if ", last" in name)


def test_nested_rows_with_no_time_never_count_in_silence(db):
    db.load("people", {"id": range(8), "as_of": [START] * 8, "y": list("ny" * 4)})
    db.load("accounts", {"id": range(8), "account": range(10, 18), "opened": [START] * 8})
    later = [START + timedelta(days=i) for i in range(16)]
    paid = {"account": [*range(10, 18)] * 2, "kind": list("ab" * 8)}
    db.load("as_text", paid | {"paid": list(map(str, later))})
    db.load("as_numbers", paid | {"paid": [x.timestamp() for x in later]})

    def notes(table, parents_time=None, **own):
        accounts = Related(
            "accounts", time=parents_time, fixed=True, related=Related(table, "account", **own)
        )
        model = db.train("people", "y", key="id", time="as_of", related=accounts)
        return [note for note in model.notes if "after the outcome" in note]

    with pytest.raises(SqlnbError, match=r"would count.*such as 'paid'"):
        notes("as_text")
    assert "it was left out" in notes("as_numbers")[0]
    assert "such as 'paid'" in notes("as_text", "opened")[0]
    assert not notes("as_numbers", "opened")  # like an order's lines
    assert not notes("as_text", time=False)


def test_a_table_that_is_used_twice_is_named_by_its_condition(duck):
    load(duck, *random_tree(0, [(HISTORY, [])]))
    uses = [Related("t1", {"id": "link"}, "at", where=x) for x in ("c1 = 'a'", None)]
    found = duck.train("source", "y", related=uses, **OPTIONS).inputs("source").df()
    assert 0 < found["t1 where c1 = 'a': count"].sum() < found["t1: count"].sum()


def test_the_command_line_names_no_flag_for_a_related_tables_own_argument(cli):
    train = "train data/customers.csv --target churned --key customer_id --time as_of --related"
    assert 'give it "time": false in its JSON' in cli(f"{train} data/orders.csv").err
    assert '"on" may also map' in cli(f"{train} data/products.csv").err


def nested(depth):
    return {"table": "t1", "on": "id", "time": "at", "related": nested(depth - 1) if depth else []}


@pytest.mark.parametrize(
    ("related", "message"),
    [
        ({"on": "absent"}, r"no column 'absent' to join.* share 'id'"),
        ({"on": {"id": "c1"}}, r"integer.*text.*share 'id'"),
        ({"where": "n1 >"}, "where"),
        ({"where": "n1 > 1; DROP TABLE source"}, "where"),
        ({"where": "absent > 1"}, "absent"),
        ({"where": "t1.at > current_date - 90"}, "reads the clock"),
        ({"where": "t1.at > now() - INTERVAL 90 DAY"}, "reads the clock"),
        ({"where": "random() < 0.1"}, "random number"),
        ({"windows": ["soon"]}, "soon"),
        ({"time": None}, "several rows for one 'link' and no time"),
        ({"related": nested(5)}, "nested 5 deep"),
        ({"related": [nested(0)] * 30}, "limit is 30"),
    ],
)
def test_bad_input_stores_nothing(duck, related, message):
    load(duck, *random_tree(0, [(HISTORY, [])]))
    related = {"table": "t1", "on": {"id": "link"}, "time": "at"} | related
    with pytest.raises(SqlnbError, match=message):
        duck.train("source", "y", related=[related], **OPTIONS)
    assert duck.tables() == {"source", "t1"}


@pytest.mark.parametrize("surveyed_rows", [30_000, 50], ids=["small", "large"])
def test_nested_rows_that_never_count_do_not_choose_the_windows(duck, monkeypatch, surveyed_rows):
    monkeypatch.setattr(tuning, "SURVEYED_ROWS", surveyed_rows)
    duck.connection.execute("""
        CREATE TABLE source AS
            SELECT i AS id, DATE '2021-01-01' AS as_of, i % 2 AS y FROM range(40) AS t(i);
        CREATE TABLE orders AS
            SELECT i AS order_id, i % 40 AS id, DATE '2018-01-01' + i::INT AS placed,
                   hash(i) % 50 AS amount
            FROM range(120) AS t(i);
        CREATE TABLE known AS
            SELECT order_id, placed + 300 * n::INT AS sent FROM orders, range(3) AS t(n);
        CREATE TABLE with_later AS
            FROM known UNION ALL SELECT order_id, DATE '2022-01-01' + n::INT
            FROM orders, range(30) AS t(n);
    """)

    def tried(table):
        parcels = Related(table, "order_id", "sent", name="parcels")
        related = [Related("orders", "id", "placed", related=[parcels])]
        model = duck.train("source", "y", key="id", time="as_of", related=related)
        return {name for name in why_left_out(model) if name.startswith("parcels: count, last")}

    assert tried("with_later") == tried("known") != set()
