"""Time and memory as each size grows tenfold, up to its limit, under a cap on memory."""

import resource
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import duckdb

import sqlnb
from benchmarks.common import race, report

USUAL = {"rows": 100_000, "features": 20, "classes": 3, "levels": 100}
SIZES = [
    {},
    {"rows": 1_000_000},
    {"features": 200},
    {"features": 2_000, "rows": 10_000},
    {"classes": 30},
    {"classes": 300, "rows": 10_000},
    {"classes": 1_000, "rows": 10_000},
    {"levels": 1_000},
    {"levels": 10_000},
    {"levels": 1_000_000, "rows": 3_000_000, "features": 2},
]


def measure(rows: int, features: int, classes: int, levels: int) -> list[str]:
    warnings.simplefilter("ignore")
    con = duckdb.connect(config={"threads": 1, "memory_limit": "4GB"})
    con.execute("SET enable_progress_bar = false")
    columns = [
        f"'v' || hash(i, {j}) % {levels} AS c{j}" if j % 2 else f"hash(i, {j}) % 997 / 7 AS x{j}"
        for j in range(features)
    ]
    columns.append(f"'k' || i % {classes} AS y")
    con.execute(f"CREATE TABLE t AS SELECT {', '.join(columns)} FROM range({rows}) r(i)")
    db = sqlnb.connect(con)
    jobs = {
        "train": lambda: db.train("t", "y", name="m"),
        "score": lambda: db.model("m").predict("t", keep=[]).to_table("scores"),
    }
    seconds = race(jobs, repeats=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    sizes = (f"{size:,}" for size in (rows, features, classes, levels))
    return [*sizes, *(f"{value:.2f}" for value in seconds.values()), f"{peak:,.0f}"]


def main() -> None:
    # A process for each size, so that each peak is its own.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        results = [pool.submit(measure, **USUAL | size).result() for size in SIZES]
    header = [*USUAL, "train (s)", "score (s)", "peak RSS (MB)"]
    report("DuckDB, 1 thread, memory_limit = 4GB", header, results)


if __name__ == "__main__":
    main()
