"""The export to scikit-learn that sqlnb is measured against."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import softmax
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.preprocessing import OrdinalEncoder

from benchmarks.common import CLASSES, NUMBERS, TEXTS


class Peer:
    """scikit-learn at its best: Arrow in and out, encoded by Arrow, and no pandas."""

    def fit(self, rows: pa.Table) -> None:
        encoded = [pc.dictionary_encode(rows[name]).combine_chunks() for name in TEXTS]
        self.levels = [column.dictionary for column in encoded]
        y = pc.index_in(rows["y"], pa.array(CLASSES)).to_numpy()
        codes = np.stack([column.indices.to_numpy() for column in encoded]).T
        self.gaussian = GaussianNB(var_smoothing=0).fit(_numbers(rows), y)
        self.categorical = CategoricalNB(alpha=1).fit(codes, y)

    def predict(self, rows: pa.Table) -> pa.Table:
        codes = [
            pc.index_in(rows[n], v).to_numpy() for n, v in zip(TEXTS, self.levels, strict=True)
        ]
        scores = self.gaussian.predict_joint_log_proba(_numbers(rows))
        scores += self.categorical.predict_joint_log_proba(np.stack(codes).T)
        return _result(rows["id"], scores - self.categorical.class_log_prior_)


def _numbers(rows: pa.Table) -> np.ndarray:
    # Column-major, which both the copy and scikit-learn's sums prefer.
    return np.stack([rows[name].to_numpy() for name in NUMBERS]).T


class UsualPeer:
    """scikit-learn as it is more often written: a DataFrame and an OrdinalEncoder."""

    def fit(self, rows: pd.DataFrame) -> None:
        self.encoder = OrdinalEncoder(dtype=int)
        self.gaussian = GaussianNB(var_smoothing=0).fit(rows[NUMBERS], rows["y"])
        self.categorical = CategoricalNB().fit(self.encoder.fit_transform(rows[TEXTS]), rows["y"])

    def predict(self, rows: pd.DataFrame) -> pa.Table:
        scores = self.gaussian.predict_joint_log_proba(rows[NUMBERS])
        scores += self.categorical.predict_joint_log_proba(self.encoder.transform(rows[TEXTS]))
        return _result(pa.array(rows["id"]), scores - self.categorical.class_log_prior_)


def _result(ids: pa.Array, scores: np.ndarray) -> pa.Table:
    p = softmax(scores, axis=1)
    best = {"prediction": pa.array(CLASSES).take(p.argmax(axis=1)), "probability": p.max(axis=1)}
    return pa.table({"id": ids, **best, **{f"p_{c}": p[:, i] for i, c in enumerate(CLASSES)}})
