"""A linear model that learns the reader's answers from the words, and so scores the examples that were not read."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from auditor.corpus.examples import SPAN_COLUMNS, sentence_keys

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FEATURES = 2**20
FOLDS = 5
FEWEST_ANSWERS = 30
PENALTY = 2.0
PRIOR_EXAMPLES = 2  # at the mean of all labels, for each label's own
BLOCK_ROWS = 50_000
NEARBY_CHARACTERS = 300


class Student:
    """Of examples whose claim is their own label."""

    def __init__(self, examples: pd.DataFrame) -> None:
        self.examples, self.labels = examples, pd.factorize(examples["label"])[0]

    def expected(self, log_odds: np.ndarray) -> np.ndarray:
        """What the reader would say of each example, without regard to its answers on that example's sentence.

        `log_odds` is NaN where it has not answered. With too few answers, so is the result.
        """
        from sklearn.linear_model import Ridge

        read = np.flatnonzero(~np.isnan(log_odds))
        expected = np.full(len(log_odds), np.nan)
        folds = sentence_keys(self.examples["text"].iloc[read]) % FOLDS
        if len(read) < FEWEST_ANSWERS or len(np.unique(folds)) < 2:
            return expected
        splits = [(read, np.flatnonzero(np.isnan(log_odds)))]
        splits += [(read[folds != fold], read[folds == fold]) for fold in np.unique(folds)]
        for known, wanted in splits:
            if len(wanted):
                level = self._levels(known, log_odds[known])
                model = Ridge(PENALTY, fit_intercept=False, solver="lsqr", tol=1e-3)
                features = self._features[known]
                used = np.unique(features.indices)
                weights = np.zeros(FEATURES, np.float32)
                weights[used] = model.fit(features[:, used], log_odds[known] - level[known]).coef_
                expected[wanted] = level[wanted] + (self._features @ weights)[wanted]
        return expected.clip(log_odds[read].min(), log_odds[read].max())

    def _levels(self, rows: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
        sums, counts = (np.bincount(self.labels[rows], each, self.labels.max() + 1) for each in (log_odds, None))
        return ((sums + PRIOR_EXAMPLES * log_odds.mean()) / (counts + PRIOR_EXAMPLES))[self.labels]

    @cached_property
    def _features(self) -> "csr_array":
        from scipy import sparse

        blocks = (slice(start, start + BLOCK_ROWS) for start in range(0, len(self.labels), BLOCK_ROWS))
        return sparse.vstack([_features(self.examples.iloc[rows], self.labels[rows]) for rows in blocks], format="csr")


def _features(examples: pd.DataFrame, labels: np.ndarray) -> "csr_array":
    """Each kind of token is hashed by itself, and then moved to columns of the example's own label."""
    from scipy import sparse
    from sklearn.feature_extraction.text import HashingVectorizer

    around, between, shapes, distances = [], [], [], []
    for text, *edges in zip(*(examples[name].tolist() for name in ["text", *SPAN_COLUMNS]), strict=True):
        first, second = sorted([edges[:2], edges[2:]])
        gap, order = text[first[1] : second[0]].lower(), int(edges[0] < edges[2])
        words = gap.split()
        distance = int(1.5 * np.log2(len(words) + 1))
        around.append(text[max(0, first[0] - NEARBY_CHARACTERS) : second[1] + NEARBY_CHARACTERS])
        between.append(gap)
        shapes.append([f"{order}", f"{order} {distance}", f"{order} {words[:1]} ...", f"{order} ... {words[-1:]}"])
        shapes[-1] += [f"head {text[edges[0] : edges[1]]}", f"tail {text[edges[2] : edges[3]]}"]
        distances.append([f"distance {distance}"])
    hashed = {"n_features": FEATURES, "alternate_sign": False, "binary": True, "dtype": np.float32}
    parts = [
        (1.8, HashingVectorizer(token_pattern=r"\b\w{2,5}", **hashed).transform(around), labels + 1),  # rough stems
        (1.1, HashingVectorizer(token_pattern=r"\w+|[^\w\s]", **hashed).transform(between), labels + 1),
        (1.8, HashingVectorizer(analyzer=list, **hashed).transform(shapes), labels + 1),
        (1.5, HashingVectorizer(analyzer=list, **hashed).transform(distances), 0 * labels),
    ]
    total = sparse.csr_array((len(labels), FEATURES), dtype=np.float32)
    for number, (weight, part, owners) in enumerate(parts):
        shifts = np.repeat((owners * len(parts) + number) * 7919, np.diff(part.indptr))
        columns = ((part.indices + shifts) % FEATURES).astype(np.int32)
        total += sparse.csr_array((weight * part.data, columns, part.indptr), total.shape)
    return total
