"""Test accuracy on text messages, against CountVectorizer with MultinomialNB."""

import argparse
from pathlib import Path
from statistics import fmean

import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import sqlnb
from benchmarks.common import report

SPLITS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds sms_spam.csv.gz, with `type` and `text`")
    messages = pd.read_csv(parser.parse_args().folder / "sms_spam.csv.gz", keep_default_na=False)
    ours, theirs = [], []
    for seed in range(SPLITS):
        train, test = train_test_split(messages, test_size=0.3, random_state=seed)
        model = sqlnb.connect().train(train, "type", text=["text"])
        ours.append(model.evaluate(test).to_dict()["accuracy"])
        peer = make_pipeline(CountVectorizer(), MultinomialNB()).fit(train["text"], train["type"])
        theirs.append(peer.score(test["text"], test["type"]))
    rows = [["sqlnb", f"{fmean(ours):.4f}"], ["scikit-learn", f"{fmean(theirs):.4f}"]]
    report(f"sms_spam: mean of {SPLITS} 70/30 splits", ["", "accuracy"], rows)


if __name__ == "__main__":
    main()
