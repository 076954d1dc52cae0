import csv
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

import sqlnb

POINT = "--row Sepal.Length=3.1 --row Sepal.Width=4.4 --row Petal.Length=2.1 --row Petal.Width=3.1"


@pytest.fixture
def iris(cli):
    assert cli("train data/iris.csv --target Species --model iris").status == 0
    return cli


def query(sql):
    with duckdb.connect("sqlnb.duckdb") as connection:
        return connection.execute(sql).fetchall()


def test_train_prints_results_to_stdout_and_warnings_to_stderr(cli):
    status, out, err = cli("train data/penguins.csv --target species --exclude sex")
    assert status == 0
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert {"island categorical text", "sex left out excluded"} <= set(lines)
    assert err.startswith("Warning: The whole numbers in 'year' look like codes")
    assert "--categorical" in err


def test_every_training_flag_reaches_the_model(cli):
    flags = """--features island --categorical year --gaussian body_mass_g --binned bill_depth_mm
        --bins bill_length_mm=3 --edges flipper_length_mm=190,210 --null-level sex --alpha 0.5
        --priors Adelie=0.5 --priors Gentoo=0.25 --priors Chinstrap=0.25 --ddof 1
        --var-smoothing 0.1"""
    place = "sqlnb.duckdb?threads=1"  # as two threads may add up in either order
    command = f"train data/penguins.csv --target species --model m --db {place} {flags}"
    assert cli(command).status == 0
    with sqlnb.connect(place) as db:
        twin = db.train(
            "data/penguins.csv",
            "species",
            features=["island"],
            categorical=["year"],
            gaussian=["body_mass_g"],
            binned=["bill_depth_mm"],
            bins={"bill_length_mm": 3},
            edges={"flipper_length_mm": [190, 210]},
            null_level=["sex"],
            alpha=0.5,
            priors={"Adelie": 0.5, "Gentoo": 0.25, "Chinstrap": 0.25},
            ddof=1,
            var_smoothing=0.1,
        )
        assert list(db.model("m").show().rows()) == list(twin.show().rows())


def test_a_table_is_a_preview_while_csv_and_json_are_whole_and_exact(iris):
    command = "predict data/iris.csv --model iris --keep Species"
    preview = iris(command)
    assert (len(preview.out.splitlines()), preview.err[:18]) == (21, "The first 20 rows.")
    with sqlnb.connect("sqlnb.duckdb") as db:
        exact = list(db.model("iris").predict("data/iris.csv").df()["p_virginica"])
    as_csv = csv.DictReader(io.StringIO(iris(f"{command} --format csv").out))
    assert [float(row["p_virginica"]) for row in as_csv] == exact
    assert [row["p_virginica"] for row in json.loads(iris(f"{command} --format json").out)] == exact


def test_one_typed_row(iris):
    top = json.loads(iris(f"predict --model iris {POINT} --top 2 --format json").out)
    assert [(row["rank"], row["prediction"]) for row in top] == [
        (1, "virginica"),
        (2, "versicolor"),
    ]


def test_predictions_go_to_a_table_a_view_or_a_file(iris):
    for place in ("--into t", "--view v", "--output f.parquet"):
        command = f"predict data/iris.csv --model iris {place}"
        assert [iris(c).status for c in (command, command, f"{command} --replace")] == [0, 1, 0]
    for name in ("t", "v", "'f.parquet'"):
        assert query(f"SELECT count_if(prediction = Species) FROM {name}") == [(144,)]
    found = json.loads(iris("evaluate t --actual Species --predicted prediction --format json").out)
    assert found["accuracy"] == 0.96


@pytest.mark.parametrize(
    "command",
    [
        "predict data/iris.csv --model iris",
        "rules data/iris.csv --model iris",
        "explain data/iris.csv --model iris",
        "importance iris",
        "show iris",
    ],
)
def test_sql_gives_the_rows_that_the_command_prints(iris, command):
    status, out, _ = iris(f"{command} --sql")
    assert status == 0
    printed = json.loads(iris(f"{command} --format json").out)
    assert len(printed) > 3
    for row, expected in zip(query(out), printed, strict=True):
        assert list(row) == pytest.approx(list(expected.values()))


@pytest.mark.parametrize(
    ("command", "cell"),
    [
        ("evaluate data/iris.csv --model iris", 47),  # of the 50 versicolor are predicted so
        ("evaluate data/iris.csv --actual Species --predicted Species", 50),
        ("history iris", "version"),
        ("models", "iris"),
        ("export iris --output m.json", "Sepal.Length"),
    ],
)
def test_sql_gives_the_query_behind_a_summary(iris, command, cell):
    status, out, _ = iris(f"{command} --sql")
    assert status == 0
    assert any(cell in row for row in query(out))
    assert not Path("m.json").exists()


def contents():
    """Of every table, without the times and the random names of a model's ledger."""
    found = {}
    for (table,) in query("SHOW TABLES"):
        names = [row[0] for row in query(f"DESCRIBE {table}") if row[0] != "entry"]
        wanted = (
            "COALESCE(setting, '') NOT IN ('version', 'batch')" if "setting" in names else "TRUE"
        )
        rows = query(f"SELECT {', '.join(map(json.dumps, names))} FROM {table} WHERE {wanted}")
        cells = ([f"{x:.9g}" if isinstance(x, float) else str(x) for x in row] for row in rows)
        found[table] = sorted(cells)
    return found


@pytest.mark.parametrize(
    "command",
    [
        "train data/iris.csv --target Species --model other",
        "predict data/iris.csv --model iris --into scores",
        "update data/iris.csv --model iris --batch b",
        "decide iris --clear",
        "copy iris --name copied",
        "drop --model iris",
    ],
)
def test_sql_changes_nothing_until_it_is_run_and_then_does_the_same(iris, command):
    before = contents()
    status, out, _ = iris(f"{command} --sql")
    assert (status, contents()) == (0, before)
    shutil.copy("sqlnb.duckdb", "before.duckdb")
    query(out)
    by_sql = contents()
    shutil.copy("before.duckdb", "sqlnb.duckdb")
    assert iris(command).status == 0
    assert by_sql == contents() != before


def test_show_models_and_drop(iris):
    assert "5.006" in iris("show iris").out
    [listed] = json.loads(iris("models --format json").out)
    assert listed == {
        "name": "iris",
        "version": 1,
        "method": "classic",
        "target": "Species",
        "classes": 3,
        "features": 4,
        "n": 150,
    }
    assert iris("drop iris").status == 0
    assert iris("models --format json").out == "[]\n"


def test_the_database_comes_from_the_environment(cli, monkeypatch):
    monkeypatch.setenv("SQLNB_DB", "other.duckdb")
    cli("train data/iris.csv --target Species")
    assert [path.name for path in Path().glob("*.duckdb")] == ["other.duckdb"]


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("train data/iris.csv --target species2", 1, "Did you mean 'Species'?"),
        ("predict data/iris.csv --model iris --keep Species,Petal.Width", 1, "repeat the flag"),
        ("train data/iris.csv --target Sepal.Length", 1, "name it in --categorical"),
        ("predict data/penguins.csv --model iris", 1, "lacks 'Sepal.Length'"),
        ("predict data/iris.csv --model irs", 1, "Did you mean 'iris'?"),
        ("predict data/iris.csv --model iris --output no/dir.csv", 1, "Cannot write"),
        ("show iris --db typo.duckdb", 1, "There is no database 'typo.duckdb'"),
        ("show iris --db LICENSE", 1, "LICENSE"),
        ("rollback iris", 1, "no earlier version"),
        ("predict data/iris.csv --model iris --version 7", 1, "'sqlnb history' lists"),
        ("decide iris --costs {oops", 2, "neither JSON nor"),
        ("predict data/iris.csv --model iris --key id", 2, "need --into"),
        ("predict --model iris", 2, "either a SOURCE or --row"),
        ("predict t --model iris --into a --view b", 2, "only one of"),
        ("evaluate t --actual a", 2, "both --actual and --predicted"),
        ("train t --target y --priors a", 2, "not NAME=VALUE"),
    ],
)
def test_errors(iris, command, status, message):
    Path("LICENSE").write_text("not a database")
    result = iris(command)
    assert (result.status, result.out) == (status, "")
    assert message in result.err
    assert status == 2 or len(result.err.splitlines()) == 1
    assert not Path("typo.duckdb").exists()


def test_data_stays_text_on_the_terminal(cli):
    Path("t.csv").write_text("[red]c\x1b[0m,y\n\x1b[31mu,[bold]a\nv,`keep`\n")
    cli("train t.csv --target y --model m")
    for command in ("show m", "predict t.csv --model m", "evaluate t.csv --model m"):
        out = cli(command).out
        assert "[bold]a" in out
        assert "\x1b" not in out
    assert "'`keep`'" in cli("evaluate t.csv --model m --positive z").err


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "sqlnb", "train", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"duckdb", "sqlglot", "pandas", "scipy", "numpy"}


def test_a_nightly_job_logs_json_and_exits_3_at_a_gate(iris):
    def logged(command):
        return json.loads(iris(f"{command} --format json").out)

    day = "update data/iris.csv --model iris --batch 2025-03-14 --check"
    assert [logged(day)["n"] for _ in range(2)] == [300, 300]
    assert logged("forget --model iris --batch 2025-03-14")["n"] == 150
    assert logged("rollback iris")["batches"] == ["v1", "2025-03-14"]
    assert logged("prune iris --keep 2")["versions"] == [4, 5]
    assert [row["action"] for row in logged("history iris")] == ["forget", "rollback"]
    assert logged("diff iris") == []  # the same rows twice give the same means
    assert (
        logged("predict data/iris.csv --model iris --version 4 --with-version")[0]["model_version"]
        == 4
    )
    iris("copy iris --name twin")
    assert logged("merge iris twin --model both")["n"] == 600

    in_mm = """'SELECT * REPLACE ("Petal.Width" * 10 AS "Petal.Width") FROM "data/iris.csv"'"""
    for command in ("check", "update --check", "predict --max-psi 0.25 --into scores"):
        status, _, err = iris(f"{command} {in_mm} --model iris")
        assert (status, "'Petal.Width' has a stability index" in err) == (3, True)
    poor = "train data/iris.csv --target Species --model iris --features Sepal.Width"
    status, out, _ = iris(f"{poor} --holdout 0.3 --min-accuracy 0.9 --format json")
    assert (status, json.loads(out)["passed"]) == (3, False)
    assert logged("check data/iris.csv --model iris")["passed"]
    assert [row["version"] for row in logged("models") if row["name"] == "iris"] == [5]
    assert ("scores",) not in query("SHOW TABLES")


def test_one_row_is_explained_as_signed_bars(cli):
    Path("t.csv").write_text(
        "a,b,y\n" + "u,p,yes\n" * 7 + "v,q,yes\n" + "v,p,no\n" * 4 + "v,q,no\n" * 4
    )
    cli("train t.csv --target y --model m")
    lines = cli("explain --model m --row a=u --row b=q").out.splitlines()
    # (8/10) / (1/10) for, and (2/10) / (5/10) against.
    assert lines[0] == "Prediction: yes (76.2%); runner-up: no (23.8%)"
    assert lines[3].split() == ["a", "u", "7", "+2.08", "|" + "█" * 14]
    assert lines[5].split() == ["b", "q", "5", "-0.92", "█" * 6 + "|"]


def test_compiled_scripts_need_no_database(cli):
    columns = "--column y=text --column x=double --dialect duckdb --model m"
    train = cli(f"compile train t --target y {columns}").out
    score = cli(f"compile predict t --target y --class a --class b {columns}").out
    assert not list(Path().glob("*.duckdb"))
    rows = "CREATE TABLE t AS FROM (VALUES ('a', 1e0), ('a', 2e0), ('b', 8e0), ('b', 9e0)) v(y, x);"
    assert [row[:2] for row in query(rows + train + score)] == [
        (1, "a"),
        (2, "a"),
        (8, "b"),
        (9, "b"),
    ]


def test_a_duckdb_path_takes_limits(cli):
    db = "--db bank.duckdb?threads=1&memory_limit=300MiB"
    assert cli(f"train data/iris.csv --target Species --model m {db}").status == 0
    settings = "current_setting('threads') AS t, current_setting('memory_limit') AS memory"
    rows = f"\"SELECT *, {settings} FROM 'data/iris.csv' LIMIT 1\""
    done = cli(f"predict {rows} --model m --keep t --keep memory --format csv {db}")
    assert done.out.splitlines()[1].startswith("1,300.0 MiB,")
    assert "'threads'" in cli("models --db bank.duckdb?thread=1").err
