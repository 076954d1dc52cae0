"""A script cannot see whether a timestamp has a zone where it runs, and is right either way."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

import sqlnb
from tests.questions.oracle import columns, leaving, shop
from tests.support.harness import close

ZONE = "Pacific/Auckland"
ORDERS = [x for x in shop(keys=30, days=220)[0] if x["seen"].hour != 2]  # the clocks change then
# In any other zone, one of the first two would be on the wrong side of `as_of`.
ORDERS += [
    {"who": 100, "seen": datetime(2023, 7, 2, 23, 59), "amount": 9},
    {"who": 101, "seen": datetime(2023, 7, 3, 0, 1), "amount": 9},
    {"who": 102, "seen": datetime(2023, 7, 2, 23, 58), "amount": 9},
]
ASKED = {"as_of": "2023-07-03", "keep": ["who"]}
# By engine: its type with a zone, and how a session gets another.
ZONED = {
    "duckdb": ("TIMESTAMPTZ", "SET TimeZone = 'America/Los_Angeles'"),
    "postgres": ("TIMESTAMPTZ", "SET TimeZone = 'America/Los_Angeles'"),
    "clickhouse": ("DateTime('America/Los_Angeles')", None),
    "spark": ("TIMESTAMP_LTZ", None),
    "databricks": ("TIMESTAMP_LTZ", None),
    "trino": ("TIMESTAMP(6) WITH TIME ZONE", "SET TIME ZONE 'America/Los_Angeles'"),
    "snowflake": ("TIMESTAMP_TZ", None),
    "bigquery": ("timestamp", None),
}


def load(db, name, table, zone):
    """With a `zone`, its wall-clock times `seen` become instants."""
    if zone is None:
        db.load(name, table, {"seen": "TIMESTAMP_NTZ"} if db.name == "spark" else None)
        return
    sql_type, elsewhere = ZONED[db.name]
    instants = [x.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC) for x in table["seen"]]
    if db.name == "clickhouse":
        instants = [int(x.timestamp()) for x in instants]
    db.load(name, table | {"seen": instants}, {"seen": sql_type})
    if elsewhere:
        db.sql(elsewhere)


def scored(db, model, key, source=None, **options):
    dialect = db.db._runner.engine.dialect
    db.run_script(
        sqlnb.compile_predict(source, model, dialect=dialect, inline=True, view="v", **options)
    )
    return db.sql(f"SELECT {key}, p_true FROM v ORDER BY {key}")


@pytest.mark.engines("duckdb", "postgres", "snowflake", "bigquery")
@pytest.mark.parametrize("zone", ["UTC", ZONE])
def test_events_with_a_zone_are_read_in_the_models(db, duck, zone):
    # Only a `where` in another dialect is rewritten. In any other zone 102 would be asked.
    where = None if db.name == "duckdb" else "seen <> '2023-07-02 23:58:00'"
    duck.load("orders", columns(ORDERS))
    model = duck.train(leaving(where=where), name="churn", method="classic", timezone=zone)
    expected = model.predict(**ASKED).df().sort_values("who")
    assert {100, 101} & set(expected["who"]) == {100}
    load(db, "orders", columns(ORDERS), zone)
    close(scored(db, model, "who", **ASKED), expected[["who", "p_true"]])


@pytest.mark.engines(*ZONED)
@pytest.mark.parametrize(
    ("trained", "found", "zone"), [(None, "UTC", "UTC"), (None, ZONE, ZONE), (ZONE, None, ZONE)]
)
def test_a_sources_times_are_read_as_in_training(db, duck, trained, found, zone):
    if db.name == "clickhouse" and found is None:
        pytest.skip("Every time in ClickHouse is an instant.")
    seen = [datetime(2024, 1, 1 + i % 28, i % 24) for i in range(240)]
    table = {"id": range(240), "seen": seen, "y": [x.hour < 9 for x in seen]}
    load(duck, "t", table, trained)
    model = duck.train("t", "y", exclude=["id"], dates=["seen"], timezone=zone)
    assert "seen: hour" in model.features
    load(db, "t", table, found)
    expected = model.predict("t", keep=["id"]).df().sort_values("id")
    close(scored(db, model, "id", "t", keep=["id"]), expected[["id", "p_true"]])
