"""The files of `compile_dbt`: built by dbt itself, run on stand-ins, and read as text."""

import difflib
import re
from contextlib import closing
from dataclasses import replace
from datetime import date, datetime, timedelta
from math import log
from types import SimpleNamespace

import duckdb
import jinja2
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import sqlnb
from sqlnb import Question, Related, SqlnbError
from sqlnb.engines import ENGINES
from sqlnb.syntax import Template
from tests.derived.shop import shop as derived_shop
from tests.questions.oracle import columns
from tests.questions.test_lifetimes import ROWS, ends
from tests.questions.test_pairs import SALES, buys
from tests.scripts.test_warehouses import run as run_stand_in
from tests.support.dbt import new_project, run_dbt
from tests.support.harness import ROOT, DuckDB, close, records
from tests.support.tables import mixed

LEVELS = ["{{ x }}", "{% if", "{# it's", "a\r\nWHEN b\n THEN {"]
KEY = "who {{ 1 }}"
LIST = {"rank": True, "reasons": 2, "with_values": True}
FIRST, SECOND = "2024-03-04", "2024-06-03"


def shop(keys=60, days=180):
    """Customers who stop ordering, the sooner if they are on the first plan."""
    random, start = np.random.default_rng(0), datetime(2024, 1, 1, 9)
    plans = [LEVELS[key % 4] for key in range(keys)]
    ends = [random.uniform(20, days * (1 if plan == LEVELS[0] else 3)) for plan in plans]
    orders = [
        (key, start + timedelta(days=day))
        for day in range(days)
        for key in range(keys)
        if day < ends[key] and random.random() < 0.12
    ]
    return {
        "people": {"id": range(keys), "plan": plans},
        "orders": {
            "order_id": range(len(orders)),
            "id": [key for key, _ in orders],
            "at": [time for _, time in orders],
        },
        "items": {
            "order_id": range(len(orders)),
            "kind": [LEVELS[int((time - start).days > ends[key] - 25)] for key, time in orders],
        },
    }


def train_churn(db, **options):
    terms = {"active": "45 days", "every": "7 days", "entities": "SELECT id, plan FROM people"}
    question = Question("orders", "id", "at", "count(*) = 0", "30 days", **terms)
    related = Related("orders", time="at", related=[Related("items", on="order_id", fixed=True)])
    return db.train(question, name="churn", related=[related], fixed=True, **options)


def tickets(rows=80):
    random = np.random.default_rng(1)
    urgent = random.random(rows) < 0.4
    return {
        KEY: range(rows),
        "size": random.normal(urgent, 1),
        "team": [
            LEVELS[random.integers(2) + 2 * x] if i % 9 else None for i, x in enumerate(urgent)
        ],
        "opened": [date(2024, 1, 1) + timedelta(int(i * 7 + 5 * x)) for i, x in enumerate(urgent)],
        "words": [
            f"{'down now' if x and i % 3 else 'a note'} n{i % 4}" for i, x in enumerate(urgent)
        ],
        "urgent": [LEVELS[0] if x else "no" for x in urgent],
    }


def load(db, tables):
    for name, table in tables.items():
        db.load(name, table)
    return db


def assert_same(db, table, expected, *order):
    """The table has the query's rows and columns."""
    listed, by = (", ".join(map(db.quote, names)) for names in (expected.columns, order))
    found = db.sql(f"SELECT {listed} FROM {table} ORDER BY {by}")
    wanted = sorted(records(expected), key=lambda row: [row[name] for name in order])
    assert len(found) == len(wanted) > 0
    for row, other in zip(found, wanted, strict=True):
        near = [pytest.approx(x, abs=1e-9) if isinstance(x, float) else x for x in other.values()]
        assert list(row) == near


@pytest.mark.engines("duckdb", "postgres", "trino")
def test_dbt_builds_what_python_gives(db, tmp_path):
    models = new_project(db, tmp_path)
    if in_file := db.name == "duckdb":
        db = DuckDB(str(tmp_path / "shop.duckdb"))

    def dbt(command, status=0):
        nonlocal db
        if in_file:
            db.close()
        done = run_dbt(db, tmp_path, command)
        db = DuckDB(str(tmp_path / "shop.duckdb")) if in_file else db
        assert done.returncode == status, done.stdout + done.stderr
        assert not re.search("Deprecat|WARN=[1-9]", done.stdout)
        return done.stdout

    tables = shop() | {"tickets": tickets()}
    home = load(DuckDB(), tables)
    load(db, tables)
    churn = train_churn(home).copy(db.db)
    assert any(level in name for name in churn.features for level in LEVELS)
    options = {"key": KEY, "dates": ["opened"], "threshold": {LEVELS[0]: 0.2}, "text": ["words"]}
    home.train("tickets", "urgent", name="triage", **options).copy(db.db)
    home.train("tickets", "urgent", name="card", features=["size", "team"], bins={"size": 9}).copy(
        db.db
    )
    (models / "stg_orders.sql").write_text("SELECT * FROM {{ target.schema }}.orders")
    calls = {"triage": {"reasons": 2, "log": True}, "card": {"points": True, "keep": [KEY]}}
    for name, asked in calls.items():
        sqlnb.compile_dbt(name, models / name, db=db.db, source="tickets", **asked)
    sqlnb.compile_dbt(churn, models / "churn", refs=["orders=stg_orders"], **LIST)

    dbt("build --empty")
    assert db.sql("SELECT COUNT(*) FROM churn_scores") == [(0,)]
    dbt(f"build --vars '{{as_of: {FIRST}}}'")
    for name, asked in calls.items():
        expected = home.model(name).predict("tickets", with_version=True, **asked)
        assert_same(db, f"{name}_scores", expected, KEY)
    for _ in range(2):
        dbt(f"build --select churn --vars '{{as_of: \"{SECOND}\"}}'")
        for day in (FIRST, SECOND):
            expected = home.model("churn").predict(as_of=day, with_version=True, **LIST)
            stored = f"(SELECT * FROM churn_scores WHERE as_of = DATE '{day}') AS s"
            assert_same(db, stored, expected, "rank")

    orders = pd.DataFrame(tables["orders"])
    soon = orders[(orders["at"] >= FIRST) & (orders["at"] < "2024-04-03")]
    outcomes = db.sql("SELECT id, as_of, label FROM churn_outcomes")
    assert {label for _, _, label in outcomes} == {True, False, None}
    for key, day, label in outcomes:
        assert label == (key not in set(soon["id"]) if str(day) == FIRST else None)

    printed = dbt("build --select churn --vars '{as_of: 2024-07-15}'", status=1)
    assert re.search(r"FAIL \d churn_history_has_not_stopped", printed)
    assert ("orders", "stopped") in db.sql("SELECT table_name, status FROM churn_checks")
    assert db.sql("SELECT COUNT(*) FROM churn_scores") == [(len(outcomes),)]
    if in_file:
        db.close()


@pytest.fixture(scope="module")
def home():
    with closing(load(DuckDB(), shop(keys=24, days=130))) as db:
        train_churn(db, method="classic")
        db.train(db.load("tickets", tickets()), "urgent", name="triage", features=["size", "team"])
        yield db


def as_dbt_renders(path, **variables):
    """Each table by its bare name."""
    names = {
        "config": lambda **_: "",
        "ref": str,
        "source": lambda _, table: table,
        "var": variables.get,
        "flags": SimpleNamespace(EMPTY=False),
        "modules": SimpleNamespace(datetime=SimpleNamespace(date=date)),
    }
    return jinja2.Template(path.read_text(), undefined=jinja2.StrictUndefined).render(names)


@pytest.mark.smoke
@pytest.mark.engines("sqlite", "mysql", "clickhouse", "spark")
def test_the_queries_run_on_the_other_engines(db, home, tmp_path):
    load(db, shop(keys=24, days=130))
    model = home.model("churn")
    for path in sqlnb.compile_dbt(model, tmp_path, dialect=db.name, **LIST)[:-2]:
        engine = " ENGINE = Memory" * (db.name == "clickhouse")
        db.sql(f"CREATE TABLE {path.stem}{engine} AS {as_dbt_renders(path, as_of=FIRST)}")
    expected = model.predict(as_of=FIRST, **LIST).df()
    found = db.sql(f"SELECT id, reason_1, p_true FROM churn_outcomes ORDER BY {db.quote('rank')}")
    assert [(key, x or "") for key, x, _ in found] == list(
        zip(expected["id"], expected["reason_1"].fillna(""), strict=True)
    )
    close([row[2] for row in found], expected["p_true"])
    assert {status for (status,) in db.sql("SELECT status FROM churn_checks")} == {"ok"}


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery"])
def test_the_queries_run_on_stand_ins(dialect, tmp_path, monkeypatch):
    if dialect == "bigquery":  # ZetaSQL has no COLLATE
        monkeypatch.setitem(ENGINES, dialect, replace(ENGINES[dialect], exact=Template(":x")))
    orders = [
        (key, date(2024, 1, 1) + timedelta(day))
        for key in range(6)
        for day in range(key, 30 + 8 * key, 6)
    ]
    with closing(DuckDB()) as db:
        db.load("orders", {"id": [key for key, _ in orders], "day": [day for _, day in orders]})
        question = Question("orders", "id", "day", "count(*) = 0", "10 days", every="5 days")
        model = db.train(question, name="churn", method="classic")
        expected = model.outcomes(model.predict(as_of="2024-02-10", rank=True).df()).df()
        paths = sqlnb.compile_dbt(model, tmp_path, dialect=dialect, **LIST)
    rows = (f"SELECT {key} AS id, DATE '{day}' AS day" for key, day in orders)
    script = f"CREATE TABLE orders AS {' UNION ALL '.join(rows)};\n"
    for path in (path for path in paths if path.suffix == ".sql"):
        script += f"CREATE TABLE {path.stem} AS {as_dbt_renders(path, as_of='2024-02-10')};\n"
    query = """
        SELECT p_true, rank * 1e0, CASE WHEN label THEN 1e0 ELSE 0e0 END,
               (SELECT SUM(CASE WHEN status = 'ok' THEN 1e0 ELSE 0e0 END) FROM churn_checks)
        FROM churn_outcomes ORDER BY id
    """
    [found] = run_stand_in(dialect, script, [query])
    close(found, expected[["p_true", "rank", "label"]].assign(passed=2).astype(float))


def test_past_lists_are_kept_by_each_warehouses_rules(home, tmp_path):
    def compiled(dialect):
        paths = sqlnb.compile_dbt("churn", tmp_path / dialect, db=home.db, dialect=dialect, **LIST)
        return paths[2]

    assert "transient=False" in compiled("snowflake").read_text()
    assert "partition_expiration_days=36525" in compiled("bigquery").read_text()
    old = [SimpleNamespace(name=name, data_type="string") for name in ("REASON_2", "reason_3")]
    adapter = SimpleNamespace(get_columns_in_relation=lambda _: old, quote="`{}`".format)
    names = {"config": lambda **_: "", "ref": str, "is_incremental": lambda: True}
    for dialect in ("spark", "databricks"):
        text = jinja2.Template(compiled(dialect).read_text()).render(names, adapter=adapter)
        assert re.findall(r"CAST\(NULL AS string\) AS `(\w+)`", text) == ["reason_3"]


def test_on_spark_a_catalog_is_part_of_the_schema(home, tmp_path):
    model = home.model("triage")
    [*_, path, _] = sqlnb.compile_dbt(model, tmp_path, source="lake.help.desk", dialect="spark")
    assert 'schema: "lake.help"' in path.read_text()
    assert "database:" not in path.read_text()


def built_in_duckdb(db, paths, **variables):
    for path in (path for path in paths if path.suffix == ".sql"):
        db.sql(f"CREATE TABLE {path.stem} AS {as_dbt_renders(path, **variables)}")


@pytest.mark.parametrize(
    ("classes", "training", "asked"),
    [
        (70, {}, {"top": 2, "log": True}),
        (2, {"method": "boosted", "pairs": [("x0", "c0")], "positive": "k001"}, LIST),
        (2, {"costs": {"k000": {"k001": 1}, "k001": {"k000": 9}}}, {"prefix": "my "}),
    ],
)
def test_other_kinds_of_model(duck, tmp_path, classes, training, asked):
    table = duck.load("t", mixed(0, rows=400, classes=classes) | {"id": range(400)})
    model = duck.train(table, "y", name="m", key="id", **training)
    built_in_duckdb(duck, sqlnb.compile_dbt(model, tmp_path, source=table, **asked))
    order = ["id", "rank"] if "top" in asked else ["id"]
    assert_same(duck, "m_scores", model.predict(table, **asked), *order)


def test_a_row_with_no_time_has_an_unknown_history(duck, tmp_path):
    people, orders = derived_shop(3, customers=120)
    related = [Related(duck.load("orders", orders), time="at")]
    options = {"key": "customer", "time": "as_of", "exclude": ["row_id"], "related": related}
    model = duck.train(duck.load("people", people), "y", name="m", **options)
    duck.sql("UPDATE people SET as_of = NULL WHERE row_id % 5 = 0")
    built_in_duckdb(duck, sqlnb.compile_dbt(model, tmp_path, source="people", keep=["row_id"]))
    assert_same(duck, "m_scores", model.predict("people", keep=["row_id"]), "row_id")


def test_a_question_whose_times_are_numbers(duck, tmp_path):
    load(duck, shop(keys=24, days=130))
    duck.sql('CREATE TABLE visits AS SELECT id, DAYOFYEAR("at") AS day FROM orders')
    model = duck.train(Question("visits", "id", "day", "count(*) = 0", 20), name="m")
    built_in_duckdb(duck, sqlnb.compile_dbt(model, tmp_path), as_of=90)
    assert_same(duck, "m_outcomes", model.outcomes(model.predict(as_of=90).df()), "id")
    inputs = tmp_path / "m_inputs.sql"
    assert not re.search(r"float *\(", inputs.read_text())  # dbt 2's filter takes no argument
    for given, written in (("0", "0.0"), ("90.5", "90.5"), ("soon", "None")):
        assert f" {written} AS DOUBLE" in as_dbt_renders(inputs, as_of=given)
    with pytest.raises(SqlnbError, match="times are numbers"):
        sqlnb.compile_dbt(model, tmp_path / "other", dialect="bigquery")


@pytest.mark.parametrize("kind", ["lifetimes", "pairs"])
def test_other_kinds_of_question(duck, tmp_path, kind):
    duck.load("subs", columns(ROWS))
    duck.load("sales", columns(SALES))
    question, asked = (ends(), {}) if kind == "lifetimes" else (buys(), {"within": "who"})
    model = duck.train(question, name="m", method="classic")
    paths = sqlnb.compile_dbt(model, tmp_path, rank=True, **asked)
    built_in_duckdb(duck, paths, as_of="2023-06-01")
    expected = model.predict(as_of="2023-06-01", rank=True, with_version=True, **asked)
    assert_same(duck, "m_scores", expected, *question.keys)
    assert_same(duck, "m_outcomes", model.outcomes("m_scores"), *question.keys)
    assert {status for (status,) in duck.sql("SELECT status FROM m_checks")} == {"ok"}


def test_each_stage_has_a_comment_and_each_value_a_name(home, tmp_path):
    paths = sqlnb.compile_dbt("churn", tmp_path, db=home.db, dialect="databricks", **LIST)
    texts = {path.name: path.read_text() for path in paths}
    assert list(texts) == [
        *(f"churn_{part}.sql" for part in ("inputs", "checks", "scores", "outcomes")),
        "churn.yml",
        "churn.md",
    ]
    derived = [name for name in home.model("churn").features if ": " in name]
    assert derived
    for name in derived:
        assert f"AS `{'_'.join(re.findall('[a-z0-9]+', name))}`" in texts["churn_inputs.sql"]
    openings = re.findall(r"^sqlnb_\w+ AS \((?!SELECT)(.*)$", "\n".join(texts.values()), re.M)
    assert len(openings) > 30
    assert all(line.startswith("  -- ") for line in openings)
    assert "sqlnb_orders__rows" in texts["churn_inputs.sql"]
    assert "- 45 * 86400e6 AS active_from" in texts["churn_inputs.sql"]
    assert 'schema: "{{ target.schema }}"' in texts["churn.yml"]


def test_a_retrain_changes_only_the_lines_of_what_moved(duck, tmp_path):
    table = {"u": list("aabbccdd"), "y": list("pqpqppqq")}
    model = duck.train(duck.load("t", table), "y", name="m")
    path = sqlnb.compile_dbt(model, tmp_path, source="t")[1]
    before = path.read_text().splitlines()
    model.retrain(duck.load("t", table | {"u": list("aabbccdc")}))
    sqlnb.compile_dbt(model, tmp_path, source="t", replace=True)
    added = [x for x in difflib.ndiff(before, path.read_text().splitlines()) if x.startswith("+")]
    weights = [re.search(r"= '(\w)' THEN (\S+)", line) for line in added if "WHEN" in line]
    # With alpha 1 and four rows of each class, c is once p's and twice q's, and d once q's.
    assert {x[1]: float(x[2]) for x in weights} == pytest.approx({"c": log(2 / 3), "d": log(2)})
    assert len(added) - len(weights) <= 2
    assert "model_version" in added[-1] or "model_id" in added[-1]


def test_stored_scores_tell_two_first_versions_apart(duck, tmp_path):
    ids = []
    for name, labels in {"a": "pqpqppqq", "b": "pqpqppqq", "c": "pqpqpqqq"}.items():
        model = duck.train(
            duck.load("t", {"u": list("aabbccdd"), "y": list(labels)}), "y", name=name
        )
        built_in_duckdb(duck, paths := sqlnb.compile_dbt(model, tmp_path / name, source="t"))
        [(version, found)] = duck.sql(f"SELECT DISTINCT model_version, model_id FROM {name}_scores")
        assert version == 1
        assert f"| {found} |" in paths[-1].read_text()
        ids.append(found)
    assert ids[0] == ids[1] != ids[2]


def test_the_page_has_the_holdouts_figures_until_the_model_learns_more(duck, tmp_path):
    rows = tickets(400) | {"<b>{{ x }}|": np.random.default_rng(2).normal(size=400)}
    frame = pd.DataFrame(rows)[["size", "<b>{{ x }}|", "urgent"]]
    duck.load("old", frame[:200].to_dict("list"))
    duck.load("new", frame[200:].to_dict("list"))
    model = duck.train("old", "urgent", name="m", holdout="new", features=["size", "<b>{{ x }}|"])
    scored = model.predict("new").df()
    is_urgent = scored["urgent"] == LEVELS[0]
    p = scored.filter(regex="^p_").drop(columns="p_no").iloc[:, 0]

    model.export(tmp_path / "m.json")
    page = sqlnb.compile_dbt(tmp_path / "m.json", tmp_path, source="new", dialect="duckdb")[-1]
    text = page.read_text()
    assert f"| AUC (higher is better) | {roc_auc_score(is_urgent, p):.3f} |" in text
    assert f"| Log loss (lower is better) | {log_loss(is_urgent, p):.3f} |" in text
    assert f" | {is_urgent[p.nlargest(20).index].mean():.1%} |" in text
    assert re.search(rf"\| Of all the rows, .+ \| {is_urgent.mean():.1%} \|", text)
    assert "| Trained on | 200 rows |" in text
    assert re.search(r"^\| size \| (9\d|100)% \|$", text, re.M)
    assert "<b>" not in text
    assert jinja2.Template(text, keep_trailing_newline=True).render() == text

    model.update("new")
    sqlnb.compile_dbt(model, tmp_path, source="new", replace=True)
    assert "No figures are stored" in page.read_text()


@pytest.mark.parametrize("method", ["boosted", "classic"])
def test_a_question_stores_figures_like_those_of_a_holdout(duck, tmp_path, method):
    duck.sql(f"CREATE TABLE orders AS FROM '{ROOT / 'data/orders.csv'}'")
    question = Question("orders", "customer_id", "ordered_at", "count(*) = 0", "60 days")
    held_out = duck.train(question, name="held", method=method, holdout=0.2).holdout.to_dict()
    model = duck.train(question, name="m", method=method)
    assert model.holdout is None
    text = sqlnb.compile_dbt(model, tmp_path)[-1].read_text()
    auc, loss = map(float, re.findall(r"better\) \| (\S+)", text))
    # The boosted fit's own validation rows helped to choose its inputs.
    near = 0.04 if method == "boosted" else 0.0005
    assert (auc, loss) == pytest.approx((held_out["auc"], held_out["log_loss"]), abs=near)
    times = duck.db.snapshots(question).df()["as_of"]
    assert f"| {times.min():%Y-%m-%d} to {times.max():%Y-%m-%d} |" in text


def test_the_stored_figures_do_not_flatter_a_question_that_has_no_answer(duck, tmp_path):
    random, orders = np.random.default_rng(0), 15_000
    days = [date(2023, 1, 1) + timedelta(int(day)) for day in random.integers(650, size=orders)]
    buyers, amounts = random.integers(1_500, size=orders), random.gamma(2, 10, orders)
    duck.load("orders", {"buyer": buyers, "day": days, "amount": amounts})
    model = duck.train(Question("orders", "buyer", "day", "count(*) = 0", "60 days"), name="m")
    text = sqlnb.compile_dbt(model, tmp_path)[-1].read_text()
    auc, _ = map(float, re.findall(r"better\) \| (\S+)", text))
    assert auc == pytest.approx(0.5, abs=0.02)


def test_the_readmes_question_is_short_enough_to_review(cli, tmp_path):
    cli('train data/orders.csv --key customer_id --time ordered_at --label "count(*) = 0" '
        '--horizon "60 days" --active "90 days" --every "7 days" --start 2023-04-10 '
        "--related data/shop.json --model churn")  # fmt: skip
    cli("compile dbt --model churn --output out --rank --reasons 3 --with-values")
    sql = "".join(path.read_text() for path in (tmp_path / "out").glob("*.sql"))
    assert 500 < sql.count("\n") <= 1_000
    assert len(sql.encode()) <= 50_000
    assert str(tmp_path) not in (tmp_path / "out/churn.md").read_text()


def test_only_its_own_files_are_replaced(home, tmp_path):
    model = home.model("churn")
    sqlnb.compile_dbt(model, tmp_path)
    with pytest.raises(SqlnbError, match="exists; use `replace`"):
        sqlnb.compile_dbt(model, tmp_path)
    (tmp_path / "churn.yml").write_text("mine")
    before = {path: path.read_text() for path in tmp_path.iterdir()}
    with pytest.raises(SqlnbError, match="was not written by sqlnb"):
        sqlnb.compile_dbt(model, tmp_path, replace=True, rank=True)
    assert {path: path.read_text() for path in tmp_path.iterdir()} == before
    (tmp_path / "churn.yml").unlink()
    sqlnb.compile_dbt(home.model("triage"), tmp_path, source="tickets", name="churn", replace=True)
    left = {path.name for path in tmp_path.iterdir()}
    assert left == {"churn_inputs.sql", "churn_scores.sql", "churn.yml", "churn.md"}


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("triage", {}, "so it needs a source"),
        ("triage", {"source": "tickets", "as_of": "today"}, "only one of"),
        ("triage", {"source": pd.DataFrame()}, "cannot be a DataFrame"),
        ("churn", {"refs": ["order"]}, "`refs` names 'order'"),
        ("churn", {"as_of": "soon"}, "must be a date"),
        ("churn", {"ignore": ["plan"]}, "no related table"),
        ("churn", {"dialect": "oracle"}, "no `dialect`"),
        ("churn", {"rank": True, "top": 2}, "either `top` or `rank`"),
    ],
)
def test_a_wrong_call_writes_nothing(home, tmp_path, model, options, message):
    with pytest.raises(SqlnbError, match=message):
        sqlnb.compile_dbt(model, tmp_path / "out", db=home.db, **options)
    assert list(tmp_path.iterdir()) == []


def test_files_stand_for_tables_of_their_names(cli, tmp_path):
    cli("train data/customers.csv --target churned --key customer_id --time as_of "
        "--related data/orders.csv:ordered_at --model m")  # fmt: skip
    cli("export m --output m.json")
    assert "--dialect" in cli("compile dbt customers --model m.json --output out").err
    done = cli("compile dbt data/customers.csv --model m --output out --refs orders --rank")
    assert done.status == 0, done.err
    assert "Rank 1 is the likeliest to be" in done.err
    assert "{{ ref('orders') }}" in (tmp_path / "out/m_inputs.sql").read_text()
    with duckdb.connect() as con:
        for name in ("customers", "orders"):
            con.execute(f"CREATE TABLE {name} AS FROM 'data/{name}.csv'")
        for name in ("m_inputs", "m_scores"):
            con.execute(f"CREATE TABLE {name} AS {as_dbt_renders(tmp_path / f'out/{name}.sql')}")
        found = con.sql("SELECT probability FROM m_scores ORDER BY customer_id, as_of").df()
    with sqlnb.connect("sqlnb.duckdb") as db:
        expected = db.model("m").predict("data/customers.csv").df()
    close(found["probability"], expected.sort_values(["customer_id", "as_of"])["probability"])


@pytest.mark.engines("duckdb", "sqlite", "postgres", "mysql", "clickhouse")
def test_a_script_stops_before_it_scores_without_history(db, home):
    load(db, shop(keys=24, days=130))

    def script(as_of, **options):
        given = {"dialect": db.name, "inline": True, "as_of": as_of}
        return sqlnb.compile_predict(None, home.model("churn"), **given, **options)

    db.run_script(script(FIRST, into="scores"))
    [(rows,)] = db.sql("SELECT COUNT(*) FROM scores")
    for day, message in (("2024-06-10", "has stopped"), ("2025-01-01", "nobody")):
        with pytest.raises(Exception, match=message):
            db.run_script(script(day, into="scores"))
        assert db.sql("SELECT COUNT(*) FROM scores") == [(rows,)]
    db.run_script(script("2025-01-01", into="scores", ignore=["orders"]))
    assert db.sql("SELECT COUNT(*) FROM scores") == [(0,)] != [(rows,)]
    assert "does not check that 'orders'" in script(FIRST)
