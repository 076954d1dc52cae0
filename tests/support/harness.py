"""Puts test tables into an engine through its own driver, with no help from sqlnb."""

import csv
import re
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import sqlnb
from sqlnb.scoring.names import allowed

ROOT = Path(__file__).parents[2]
REFERENCE = ROOT / "tests" / "reference"
_TYPES = [
    (bool, "BOOLEAN"),
    (int, "BIGINT"),
    (float, "DOUBLE"),
    (Decimal, "DECIMAL(12,2)"),
    (datetime, "TIMESTAMP"),
    (date, "DATE"),
    (str, "VARCHAR"),
]


def dataset(name):
    """A file of data/ as {column: values}, with None for an empty field."""
    with (ROOT / "data" / f"{name}.csv").open() as file:
        header, *rows = csv.reader(file)
    columns = {}
    for column, values in zip(header, zip(*rows, strict=True), strict=True):
        for parse in (int, float, str):
            try:
                columns[column] = [parse(value) if value else None for value in values]
                break
            except ValueError:
                continue
    return columns


def probabilities(frame):
    return frame.filter(regex="^p_").to_numpy(dtype=float)


class Harness:
    name = ""
    quote_mark = '"'
    types = {}
    has_nan = True

    def __init__(self, connection):
        self.connection = connection
        self.db = sqlnb.connect(connection)

    def __getattr__(self, name):
        return getattr(self.db, name)

    def quote(self, name):
        mark = self.quote_mark
        return mark + name.replace(mark, mark * 2) + mark

    def quote_table(self, name):
        return self.quote(name)

    def load(self, table, columns, types=None, schema=None):
        """Create `table` from {column: values}. Types follow the values unless given."""
        columns = {
            name: [v.item() if isinstance(v, np.generic) else v for v in values]
            for name, values in columns.items()
        }
        types = {name: _type_of(values) for name, values in columns.items()} | (types or {})
        name = ".".join(map(self.quote_table, filter(None, [schema, table])))
        self.sql(f"DROP TABLE IF EXISTS {name}")
        declared = {self.quote(c): self.types.get(t, t) for c, t in types.items()}
        self.create(name, declared, [None in values for values in columns.values()])
        if rows := list(zip(*columns.values(), strict=True)):
            self.insert(name, rows, list(types.values()))
        return table

    def create(self, name, types, nullable):
        self.sql(f"CREATE TABLE {name} ({', '.join(f'{c} {t}' for c, t in types.items())})")

    def create_schema(self, name):
        self.sql(f"CREATE SCHEMA {self.quote(name)}")

    def tables(self):
        return {row[0] for row in self.sql("SHOW TABLES")}

    def close(self):
        self.connection.close()

    def run_script(self, script):
        for statement in re.split(r";\n\n|;\n?$", script):
            if statement.strip():
                self.sql(statement)

    def run_client(self, script):
        """As a scheduler would: through the engine's own client, where it has one."""
        self.run_script(script)

    def score(self, model, columns, types=None, **options):
        """Predictions for the rows, in their order."""
        rows = len(next(iter(columns.values())))
        self.load("to_score", {**columns, "row_id": range(rows)}, types)
        frame = model.predict("to_score", keep=["row_id"], **options).df()
        order = ["row_id", "rank"] if "rank" in frame else ["row_id"]
        return frame.sort_values(order).reset_index(drop=True)

    def parameters(self, model):
        query = model.show()
        return pd.DataFrame(list(query.rows()), columns=query.columns)


def _type_of(values):
    present = next((value for value in values if value is not None), "")
    return next(name for kind, name in _TYPES if isinstance(present, kind))


class DuckDB(Harness):
    name = "duckdb"

    def __init__(self, path=":memory:"):
        super().__init__(duckdb.connect(path))

    def sql(self, statement):
        return self.connection.execute(statement).fetchall()

    def run_script(self, script):
        self.connection.execute(script)

    def insert(self, name, rows, types):
        columns = ", ".join(["UNNEST(?)"] * len(types))
        # As text, because a list of floats would lose NaN to NULL.
        values = [[None if v is None else str(v) for v in c] for c in zip(*rows, strict=True)]
        self.connection.execute(f"INSERT INTO {name} SELECT {columns}", values)


def close(actual, expected, tolerance=1e-9):
    assert_allclose(actual, expected, rtol=0, atol=tolerance, equal_nan=False)


def derived_values(model, source, keep, **options):
    """Rows of `inputs`, under the model's names even where the engine forbids a character."""
    query, engine = model.inputs(source, keep=keep, **options), model._runner.engine
    names = {allowed(name, engine): name for name in model._read().spec.derived}
    return [{names.get(name, name): x for name, x in row.items()} for row in records(query)]


def records(query):
    return [dict(zip(query.columns, row, strict=True)) for row in query.rows()]
