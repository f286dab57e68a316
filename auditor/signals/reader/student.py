"""A linear model that learns the reader's answers, to score the labels that were not read."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from auditor.corpus.examples import SPAN_COLUMNS, sentence_keys

if TYPE_CHECKING:
    from scipy.sparse import csr_array


HASH_COLUMNS = 2**20
FOLDS = 5
FEWEST_ANSWERS = 30
BLOCK_ROWS = 50_000
NEARBY_CHARACTERS, WORD_CHARACTERS = 300, 40
# Chosen on `webred`, `kbp` and `korean`.
PENALTY = 0.5
PRIOR_EXAMPLES = 2  # at the mean of all labels, for each label's own
DOUBT_SCALE = 0.5  # of the model's doubt, against the words


class Student:
    """For examples with one claim each. `labels` numbers the relations that are claimed.

    It sees their words, and the routing model's `doubt`, which tells much on some datasets and nothing on others.
    """

    def __init__(self, examples: pd.DataFrame, labels: np.ndarray, doubt: np.ndarray) -> None:
        self.examples, self.labels, self.doubt = examples, labels, doubt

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
                weights = np.zeros(HASH_COLUMNS, np.float32)
                weights[used] = model.fit(features[:, used], log_odds[known] - level[known]).coef_
                expected[wanted] = level[wanted] + (self._features @ weights)[wanted]
        return expected.clip(log_odds[read].min(), log_odds[read].max())

    def _levels(self, rows: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
        """[example] the mean answer for its label, from the answers at `rows`."""
        sums, counts = (np.bincount(self.labels[rows], each, self.labels.max() + 1) for each in (log_odds, None))
        return ((sums + PRIOR_EXAMPLES * log_odds.mean()) / (counts + PRIOR_EXAMPLES))[self.labels]

    @cached_property
    def _features(self) -> "csr_array":
        from scipy import sparse

        blocks = (slice(start, start + BLOCK_ROWS) for start in range(0, len(self.labels), BLOCK_ROWS))
        doubt = DOUBT_SCALE * (self.doubt - self.doubt.mean()) / (self.doubt.std() or 1)
        parts = [_features(self.examples.iloc[rows], self.labels[rows], doubt[rows]) for rows in blocks]
        return sparse.vstack(parts, format="csr")


def _features(examples: pd.DataFrame, labels: np.ndarray, doubt: np.ndarray) -> "csr_array":
    """[example, column] the stems near the entities, the pair's outline, and the doubt.

    A stem means something else under each label, so each label has its own columns for them.
    """
    from scipy import sparse
    from sklearn.feature_extraction.text import HashingVectorizer

    around, outlines = [], []
    for text, *edges in zip(*(examples[name].tolist() for name in ["text", *SPAN_COLUMNS]), strict=True):
        first, second = sorted([edges[:2], edges[2:]])
        around.append(text[max(0, first[0] - NEARBY_CHARACTERS) : second[1] + NEARBY_CHARACTERS])
        outlines.append(_outline(text, first, second))
    hashed = {"n_features": HASH_COLUMNS - 1, "alternate_sign": False, "binary": True, "dtype": np.float32}
    stems = HashingVectorizer(token_pattern=r"\b\w{2,5}", **hashed).transform(around)
    shifts = np.repeat(labels * 7919, np.diff(stems.indptr))  # any large prime
    columns = ((stems.indices + shifts) % stems.shape[1]).astype(np.int32)
    words = sparse.csr_array((stems.data, columns, stems.indptr), stems.shape)
    words += sparse.csr_array(HashingVectorizer(analyzer=list, **hashed).transform(outlines))
    return sparse.hstack([words, sparse.csr_array(doubt[:, None], dtype=np.float32)], format="csr")


def _outline(text: str, first: list[int], second: list[int]) -> list[str]:
    """What lies between the two spans, and the word on each side of each."""
    gap = text[first[1] : second[0]]
    words = gap.lower().split()
    before = text[max(0, first[0] - WORD_CHARACTERS) : first[0]].lower().split()[-1:]
    after = text[second[1] : second[1] + WORD_CHARACTERS].lower().split()[:1]
    return [
        f"distance {int(1.5 * np.log2(len(words) + 1))}",
        f"commas {min(3, gap.count(','))}",
        f"names {min(4, sum(word[0].isupper() for word in gap.split()))}",
        f"before {before}",
        f"{words[:1]} ...",
        f"... {words[-1:]}",
        f"after {after}",
    ]
