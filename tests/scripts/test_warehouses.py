"""Snowflake's SQL on fakesnow, and BigQuery's on ZetaSQL. Neither is the real service."""

import json
import subprocess
from dataclasses import replace

import pandas as pd
import pytest

import sqlnb
from sqlnb.engines import ENGINES
from sqlnb.scoring import layouts
from sqlnb.syntax import Template, render
from sqlnb.syntax.trees import text
from tests.support import oracle
from tests.support.harness import ROOT, close
from tests.support.servers import NotInstalled
from tests.support.tables import features, mixed, numbers

PYTHON = ROOT / ".venv-warehouses" / "bin" / "python"
TRAIN, ROWS = mixed(0, rows=30), features(mixed(1, rows=9)) | {"id": list(range(9))}


def run(dialect, script, queries):
    if not PYTHON.exists():
        raise NotInstalled("fakesnow and ZetaSQL are not in .venv-warehouses; run `make drivers`")
    job = json.dumps({"dialect": dialect, "script": script, "queries": queries})
    command = [PYTHON, "-P", ROOT / "tests" / "support" / "stand_in.py"]
    done = subprocess.run(command, input=job, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    ("dialect", "mark", "number"), [("snowflake", '"', "FLOAT"), ("bigquery", "`", "FLOAT64")]
)
def test_scripts_give_the_oracles_probabilities(dialect, mark, number, monkeypatch):
    if dialect == "bigquery":  # ZetaSQL has no COLLATE
        monkeypatch.setitem(ENGINES, dialect, replace(ENGINES[dialect], exact=Template(":x")))
    types = {name: "STRING" if name[0] in "cy" else number for name in TRAIN | ROWS}

    def table(name, columns):
        def cell(column, value):
            literal = "NULL" if value is None else repr(value)
            return f"CAST({literal} AS {types[column]}) AS {mark}{column}{mark}"

        rows = (", ".join(map(cell, columns, row)) for row in zip(*columns.values(), strict=True))
        return f"CREATE TABLE {mark}{name}{mark} AS SELECT {' UNION ALL SELECT '.join(rows)};\n"

    shared = {"dialect": dialect, "columns": types, "exclude": ["id"]}
    model = sqlnb.connect().train(pd.DataFrame(TRAIN), "y")
    script = (
        table("loans", TRAIN)
        + table("fresh", ROWS)
        + sqlnb.compile_train("loans", "y", name="m", **shared)
    )
    script += sqlnb.compile_predict(
        "fresh", model, dialect=dialect, inline=True, keep=["id"], view="inline"
    )
    for shape, layout in (("wide", layouts.Joined()), ("long", layouts.Unpivoted())):
        monkeypatch.setattr(layouts, "LAYOUTS", [layout])
        script += sqlnb.compile_predict(
            "fresh", "m", target="y", classes=model.classes, into=shape, **shared
        )
    query = 'SELECT "p_k000", "p_k001", "p_k002" FROM "{}" ORDER BY "id"'.replace('"', mark)
    queries = [query.format(n) for n in ("wide", "long", "inline")]
    if dialect == "bigquery":  # in the same run, as ZetaSQL is slow to start
        days = ENGINES[dialect].days(x=Template("CAST('1970-01-11' AS DATE)")())
        times = ("2024-01-31 10:00:00", "2024-01-31 10:00:00.5")  # with no zeros after a fraction
        spelt = (
            render(ENGINES[dialect].timestamp_text(x=text(x)), ENGINES[dialect]) for x in times
        )
        alike = " AND ".join(map("{} = '{}'".format, spelt, times))
        queries.append(f"SELECT {render(days, ENGINES[dialect])}, IF({alike}, 1e0, 0e0)")
    found = run(dialect, script, queries)
    assert dialect != "bigquery" or found.pop() == [[10, 1]]
    expected = oracle.posteriors(
        TRAIN, "y", {n: ROWS[n] for n in features(TRAIN)}, gaussian=numbers(TRAIN)
    )
    close(found, [expected] * 3)
