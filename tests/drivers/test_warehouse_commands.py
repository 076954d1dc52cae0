"""Every command prints on the warehouses' stand-ins what it prints on DuckDB."""

import re
from contextlib import closing

import pytest

from tests.questions.oracle import columns, shop
from tests.support.databricks import TOKEN
from tests.support.harness import DuckDB
from tests.support.tables import mixed

ASKED = "orders --key who --time seen --label 'count(*) = 0' --horizon '30 days' --every '30 days'"
ON_A_TABLE = [
    "train t --target y --exclude id --model m --batch a --holdout 0.25 --bins x0=3",
    "predict t --model m --keep id --rank --reasons 1 --with-values --limit 5",
    "predict --model m --row x0=1 --row x1=0.5 --row c0=a --row c1=b",
    "evaluate t --model m --by c0 --budget 5",
    "evaluate t --model m --curve roc",
    "cross-validate t --target y --exclude id --folds 2",
    "decide m --threshold k001=0.4",
    "explain 'SELECT * FROM t WHERE id = 3' --model m --keep id",
    "importance m",
    "show m",
    "report t --model m --output m.html --replace",
    "update more --model m --batch b",
    "check more --model m",
    "diff m --limit 3",
    "compare t --model m --other-version 1",
    "forget --model m --batch b",
    "retrain more --model m",
    "rollback m",
    "history m",
    "prune m --keep 2",
    "export m --output m.json --replace",
    "import m.json --model twin",
    "merge m twin --model both",
    "train t --target y --features c0 --features c1 --model card",
    "rules t --model card",
    "scorecard card",
    "copy card --name spare",
    "drop twin",
    "models",
]
ON_A_QUESTION = [
    f"snapshots {ASKED} --into asked",
    f"train {ASKED} --method classic --model churn",
    "inputs --model churn --as-of 2023-06-01 --into given",
    "predict --model churn --as-of 2023-06-01 --into calls --partition as_of --with-version",
    "outcomes calls --model churn --view results",
    "evaluate results --actual label --predicted prediction",
]
OWN_WORDS = [
    "doctor",
    "compile train t --target y --exclude id --model m --dialect {}",
    "compile predict t --model m --into scores --dialect {}",
    "compile dbt t --model m --output models",
]
# `test_warehouses.py` compares a backtest.
pytestmark = pytest.mark.engines("databricks", "bigquery")


@pytest.fixture
def run(db, cli):
    orders, _ = shop(keys=40, days=220)
    with closing(DuckDB("home.duckdb")) as duck:
        for home in (db, duck):
            for seed, name in enumerate(("t", "more")):
                home.load(name, mixed(seed, rows=80, classes=2) | {"id": range(80)})
            home.load("orders", columns(orders))

    def run(command, url=db.url):
        status, out, err = cli(f"{command} --db '{url}'")
        assert TOKEN not in out + err
        assert ("Bytes billed" in err) == url.startswith("bigquery"), command
        return status, out, err

    return run


def words(printed):
    """In any order of rows, and without the time of day."""
    lines = re.sub(r"\d\d:\d\d(:\d\d)?", "", printed).splitlines()
    return sorted(line.split() for line in lines if not line.startswith("Bytes billed"))


@pytest.mark.parametrize("commands", [ON_A_TABLE, ON_A_QUESTION], ids=["table", "question"])
def test_commands_print_what_they_do_on_duckdb(run, commands):
    for command in commands:
        (status, *found), (_, *expected) = run(command), run(command, "home.duckdb")
        assert (status, words("".join(found))) == (0, words("".join(expected))), command


def test_the_other_commands_work_or_are_refused_by_name(db, run):
    run("train t --target y --exclude id --model m")
    for command in OWN_WORDS:
        status, out, err = run(command.format(db.name))
        assert status == 0, out + err
    status, _, err = run("install")
    assert (status, db.name in err.lower()) == (1, True)
    assert db.tables() == {"t", "more", "orders", "m"}
