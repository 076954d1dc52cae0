"""Test accuracy: on the official split of `adult`, and against scikit-learn on a folder of sets."""

import argparse
import json
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import sqlnb
from benchmarks.common import report

TRAINING_ROWS = 32_561
OURS = ["boosted", "classic"]
PEERS = ["largest class", "HistGB", "tree", "neural net"]


def adult_table(path: Path) -> None:
    adult = pd.read_csv(path)
    train, test = adult[:TRAINING_ROWS].dropna(), adult[TRAINING_ROWS:].dropna()
    numbers = list(train.select_dtypes("number"))
    rows = []
    for name, options in {
        "Gaussian": {},
        "10 quantile bins": {"binned": numbers, "bins": 10},
        "supervised bins": {"binned": numbers},
        "boosted": {"method": "boosted"},
    }.items():
        found = sqlnb.connect().train(train, "income", **options).evaluate(test).to_dict()
        rows.append([name, *(f"{found[key]:.4f}" for key in ("accuracy", "auc", "log_loss"))])
    title = f"adult: {len(train):,} rows to train, {len(test):,} to test"
    report(title, ["numbers as", "accuracy", "AUC", "log loss"], rows)


def splits(folder: Path, entry: dict[str, Any]) -> Iterator[list[pd.DataFrame]]:
    """Stratified 70/30 splits: more of them for a small set, on which one says little."""
    target, texts = entry["target"], entry["categorical"]
    types = dict.fromkeys([*texts, target], str) | dict.fromkeys(entry["numeric"], float)
    table = pd.read_csv(folder / entry["file"], dtype=types, keep_default_na=False, na_values=[""])
    table = table[list(types)].dropna(subset=target)
    for seed in range(10 if len(table) < 2_000 else 3 if len(table) < 10_000 else 1):
        yield train_test_split(table, test_size=0.3, random_state=seed, stratify=table[target])


def peer(name: str, entry: dict[str, Any]) -> Any:
    if name == "largest class":
        return DummyClassifier()
    if name == "HistGB":
        return HistGradientBoostingClassifier(random_state=0)
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    texts = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoder = make_column_transformer((numbers, entry["numeric"]), (texts, entry["categorical"]))
    if name == "tree":
        pruning = {"ccp_alpha": [0, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2]}
        folds = KFold(3, shuffle=True, random_state=0)
        tree = GridSearchCV(DecisionTreeClassifier(random_state=0), pruning, cv=folds)
        return make_pipeline(encoder, tree)
    # Early stopping keeps it from overfitting, but ends too soon on a few hundred rows.
    net = MLPClassifier(early_stopping=entry["rows"] >= 1_000, max_iter=500, random_state=0)
    return make_pipeline(encoder, net)


def score(name: str, entry: dict[str, Any], train: pd.DataFrame, test: pd.DataFrame) -> list[float]:
    """Accuracy and log loss, worked out here in one way for every model."""
    target = entry["target"]
    classes, y = np.unique(train[target], return_inverse=True)
    if name in OURS:
        model = sqlnb.connect().train(train, target, method=name)
        scored = model.predict(test.assign(sqlnb_row=range(len(test))), keep=["sqlnb_row"]).df()
        p = scored.sort_values("sqlnb_row").iloc[:, -len(classes) :].to_numpy(float)
    else:
        x = pd.concat([train, test]).drop(columns=target)
        if name == "HistGB":
            for column in entry["categorical"]:
                levels = x[column].astype("category")
                x[column] = levels if len(levels.cat.categories) < 255 else levels.cat.codes
        p = peer(name, entry).fit(x[: len(train)], y).predict_proba(x[len(train) :])
    actual = np.searchsorted(classes, test[target])
    given = np.maximum(p[np.arange(len(p)), actual], 1e-15)
    return [float(np.mean(p.argmax(axis=1) == actual)), float(-np.log(given).mean())]


def comparison(folder: Path, only: list[str] | None, cache: Path | None) -> None:
    known = json.loads(cache.read_text()) if cache and cache.exists() else {}
    results: dict[str, list[list[float]]] = defaultdict(list)
    for entry in json.loads((folder / "manifest.json").read_text()):
        if entry.get("text") or (only and entry["name"] not in only):
            continue
        parts = list(splits(folder, entry))
        for name in (*OURS, *PEERS):
            key = f"{entry['name']}, {name}"
            if name in OURS or key not in known:
                known[key] = np.mean([score(name, entry, *part) for part in parts], 0).tolist()
            results[entry["name"]].append(known[key])
        if cache:
            cache.write_text(json.dumps(known))
    results["mean"] = np.mean(list(results.values()), axis=0).tolist()
    for i, title in enumerate(["Test accuracy", "Test log loss"]):
        rows = [[name, *(f"{both[i]:.4f}" for both in row)] for name, row in results.items()]
        report(title, ["set", *OURS, *PEERS], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds manifest.json and the files that it lists")
    parser.add_argument("--sets", nargs="+", help="only these, by name")
    parser.add_argument("--cache", type=Path, help="a JSON file that keeps scikit-learn's results")
    args = parser.parse_args()
    warnings.simplefilter("ignore", sqlnb.SqlnbWarning)
    warnings.simplefilter("ignore", ConvergenceWarning)
    if (args.folder / "adult.csv.gz").exists() and not args.sets:
        adult_table(args.folder / "adult.csv.gz")
    if (args.folder / "manifest.json").exists():
        comparison(args.folder, args.sets, args.cache)


if __name__ == "__main__":
    main()
