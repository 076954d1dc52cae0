"""Training and scoring a table far larger than DuckDB's memory limit."""

import argparse
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import duckdb

import sqlnb
from benchmarks.common import race, report, table_sql


def build(path: str, rows: int) -> None:
    with duckdb.connect(path) as con:
        con.execute("SET enable_progress_bar = false")
        con.execute(f"CREATE TABLE t AS {table_sql(rows)}")


def measure(path: str, rows: int, limit: str) -> list[str]:
    with duckdb.connect(path, config={"memory_limit": limit}) as con:
        con.execute("SET enable_progress_bar = false")
        db = sqlnb.connect(con)
        jobs = {
            "train": lambda: db.train("t", "y", name="m", exclude=["id"]),
            "score": lambda: db.model("m").predict("t", keep=["id"]).to_table("scores"),
        }
        seconds = race(jobs, repeats=1)
        if con.execute("SELECT count(prediction) FROM scores").fetchall() != [(rows,)]:
            raise SystemExit("not every row was scored")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return [f"{rows:,}", *(f"{value:.1f}" for value in seconds.values()), f"{peak:,.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[5_000_000, 50_000_000])
    parser.add_argument("--limit", default="1GB")
    args = parser.parse_args()
    results = []
    # A process for each step, so that the peak is that of sqlnb's work alone.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for rows in args.rows:
            with tempfile.TemporaryDirectory() as folder:
                path = f"{folder}/large.duckdb"
                pool.submit(build, path, rows).result()
                results.append(pool.submit(measure, path, rows, args.limit).result())
    header = ["rows", "train (s)", "score (s)", "peak RSS (MB)"]
    report(f"DuckDB, a database file, memory_limit = {args.limit}", header, results)


if __name__ == "__main__":
    main()
