"""How many statements a job sends, and how often they read each of the user's tables."""

import logging
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import sqlnb
from benchmarks import scale
from benchmarks.common import race, report
from tests.support.readme import file_of, readme_question
from tests.support.reads import full_reads, reads, statements

DELAY = 1  # in seconds, as a warehouse may take to start any statement


def shop_reads(db: sqlnb.Database) -> dict[str, Counter[str]]:
    def score() -> sqlnb.Query:
        return db.model("churn").predict(as_of=scale.LAST_DAY, rank=True, reasons=3)

    def train() -> None:
        db.train(scale.leaving("30 days"), name="churn", **scale.OPTIONS)

    return {
        "training": reads(train, scale.TABLES),
        "the checks before scoring": reads(score, scale.TABLES),
        "the scoring query": reads(score().df, scale.TABLES),
    }


def readme_jobs(db: sqlnb.Database) -> dict[str, Callable[[], object]]:
    asked = readme_question(file_of)
    return {
        "Train": lambda: db.train(**asked, name="churn"),
        "Backtest": lambda: db.backtest(**asked, budget=30),
    }


class _Delay(logging.Handler):
    """Each statement is logged once, just before it is sent."""

    def emit(self, record: logging.LogRecord) -> None:
        time.sleep(DELAY)


def statement_counts(job: Callable[[], object]) -> list[str]:
    sent = statements(job)
    read = full_reads(sent, file_of("orders"))
    ddl = [x for x in sent if x.startswith(("CREATE", "DROP"))]
    [plain] = race({"plain": job}, 1).values()
    logging.getLogger("sqlnb").addHandler(delay := _Delay())
    [slowed] = race({"slowed": lambda: statements(job)}, 1).values()
    logging.getLogger("sqlnb").removeHandler(delay)
    return [*map(str, (len(sent), len(ddl), read)), f"{plain:.1f}", f"{slowed:.0f}"]


def main() -> None:
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        scale.build(path := Path(folder, "shop.duckdb"), 2_000)
        with sqlnb.connect(path) as db:
            found = shop_reads(db)
    lines = [[name, *map(str, each.values())] for name, each in found.items()]
    report("Reads of each table", ["", *scale.TABLES], lines)
    lines = []
    for name in ("Train", "Backtest"):
        with sqlnb.connect(":memory:") as db:
            lines.append([name, *statement_counts(readme_jobs(db)[name])])
    header = ["", "statements", "CREATE or DROP", "read all the events", "seconds", "slowed"]
    report(f"The README's question, and slowed by {DELAY} s a statement", header, lines)


if __name__ == "__main__":
    main()
