"""Training and scoring on two Spark executors, against MLlib's NaiveBayes on the same cluster.

MLlib has no model for mixed columns, so the peer is its two models together: a Gaussian one of the
numbers, and a multinomial one of the one-hot text columns.
"""

import argparse
import tempfile
from typing import Any

import duckdb

import sqlnb
from benchmarks.common import CLASSES, NUMBERS, TEXTS, race, report_race, table_sql
from tests.support import servers


class MLlib:
    def fit(self, rows: Any) -> None:
        from pyspark.ml import Pipeline
        from pyspark.ml.classification import NaiveBayes
        from pyspark.ml.feature import OneHotEncoder, StringIndexer, VectorAssembler

        codes, hot = [f"{c}_code" for c in TEXTS], [f"{c}_hot" for c in TEXTS]
        stages = [
            StringIndexer(
                inputCols=[*TEXTS, "y"], outputCols=[*codes, "label"], stringOrderType="alphabetAsc"
            ),
            OneHotEncoder(inputCols=codes, outputCols=hot, dropLast=False),
        ]
        for kind, columns in (("gaussian", NUMBERS), ("multinomial", hot)):
            stages += [
                VectorAssembler(inputCols=columns, outputCol=f"{kind}_x"),
                NaiveBayes(
                    modelType=kind,
                    featuresCol=f"{kind}_x",
                    rawPredictionCol=kind,
                    probabilityCol="",
                    predictionCol="",
                ),
            ]
        self.model = Pipeline(stages=stages).fit(rows)

    def score(self, rows: Any, table: str) -> None:
        from pyspark.ml.functions import vector_to_array
        from pyspark.sql import functions as f

        logs, priors = self.model.transform(rows), self.model.stages[-1].pi
        logs = logs.select(
            "id", *(vector_to_array(name).alias(name) for name in ("gaussian", "multinomial"))
        )
        scores = [logs.gaussian[k] + logs.multinomial[k] - float(priors[k]) for k in range(3)]
        odds = [f.exp(score - f.greatest(*scores)) for score in scores]
        shares = [(x / sum(odds)).alias(f"p_{name}") for x, name in zip(odds, CLASSES, strict=True)]
        best = f.array(*map(f.lit, CLASSES))[
            f.array_position(f.array(*scores), f.greatest(*scores)) - 1
        ]
        logs.select("id", best.alias("prediction"), *shares).write.saveAsTable(
            table, mode="overwrite"
        )


def measure(spark: Any, rows: int, repeats: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        duckdb.sql(table_sql(rows)).write_parquet(f"{folder}/t.parquet")
        spark.read.parquet(folder).repartition(2).write.saveAsTable("t", mode="overwrite")
    db, peer = sqlnb.connect(spark), MLlib()
    seconds = race(
        {
            "train": lambda: db.train("t", "y", name="m", exclude=["id"]),
            "MLlib train": lambda: peer.fit(spark.table("t")),
            "score": lambda: db.model("m").predict("t", keep=["id"]).to_table("ours", replace=True),
            "MLlib score": lambda: peer.score(spark.table("t"), "theirs"),
        },
        repeats,
    )
    same = "SELECT avg(int(a.prediction = b.prediction)) FROM ours a JOIN theirs b USING (id)"
    # The two smooth their counts differently, so a few close rows may differ.
    if (agreement := spark.sql(same).first()[0]) < 0.99:
        raise SystemExit(f"sqlnb and MLlib agree on only {agreement:.1%} of the rows")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--repeats", type=int, default=2)
    args = parser.parse_args()
    try:
        with servers.spark(memory=3072) as (session, _):
            runs = {f"{rows:,} rows": measure(session, rows, args.repeats) for rows in args.rows}
    except servers.NotInstalled as reason:
        print(f"\nSpark: skipped, as {reason}.")
        return
    ratios = [("MLlib train", "train"), ("MLlib score", "score")]
    report_race("Spark, two executors of one core", runs, ratios)


if __name__ == "__main__":
    main()
