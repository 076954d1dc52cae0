"""Test accuracy on the `adult` census data, on its official split."""

import argparse
import warnings
from pathlib import Path

import pandas as pd

import sqlnb
from benchmarks.common import report

TRAINING_ROWS = 32_561


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds adult.csv.gz, with the target `income`")
    adult = pd.read_csv(parser.parse_args().folder / "adult.csv.gz")
    train, test = adult[:TRAINING_ROWS].dropna(), adult[TRAINING_ROWS:].dropna()
    numbers = list(train.select_dtypes("number"))
    warnings.simplefilter("ignore", sqlnb.SqlnbWarning)
    rows = []
    for name, options in {
        "Gaussian": {},
        "10 quantile bins": {"binned": numbers, "bins": 10},
        "supervised bins": {"binned": numbers},
    }.items():
        found = sqlnb.connect().train(train, "income", **options).evaluate(test).to_dict()
        rows.append([name, *(f"{found[key]:.4f}" for key in ("accuracy", "auc", "log_loss"))])
    title = f"adult: {len(train):,} rows to train, {len(test):,} to test"
    report(title, ["numbers as", "accuracy", "AUC", "log loss"], rows)


if __name__ == "__main__":
    main()
