"""Logistic regression that starts from given log-odds, with a weight for each group of claims."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SLIPS = 0.02  # the share of outcomes that the fit takes for accidents, so that one cannot undo a rule
MIXER = np.uint64(0x9E3779B97F4A7C15)


class Term(NamedTuple):
    """Adds a weight to each claim's log-odds. Claims with the same key share the weight.

    Every weight has a standard normal prior, and is multiplied by `values`. So a constant value is how far the claims
    of a group are expected to differ from the others, and a feature as the value makes the weight a slope.
    """

    keys: np.ndarray
    values: np.ndarray | float
    claims: np.ndarray | None = None  # which claim each key is of, where claims can have several keys or none


def keyed(*codes: np.ndarray) -> np.ndarray:
    """One number for each combination of these integer codes. It does not depend on which other claims there are."""
    keys = np.zeros(len(codes[0]), np.uint64)
    for each in codes:
        keys = (keys ^ each.astype(np.uint64)) * MIXER
    return keys


@dataclass(frozen=True)
class Design:
    """Some claims, with their log-odds before any verdict, and the terms that verdicts can add."""

    prior: np.ndarray
    terms: Sequence[Term]

    def matrix(self) -> tuple["csr_array", list[np.ndarray]]:
        """[claim, weight], and for each term the keys of its columns."""
        from scipy import sparse

        blocks, columns = [], []
        for keys, values, claims in self.terms:
            codes, distinct = pd.factorize(keys)
            places = np.arange(len(keys)) if claims is None else claims
            entries = np.broadcast_to(values, len(keys)).astype(float), (places, codes)
            blocks.append(sparse.csr_array(entries, (len(self.prior), len(distinct))))
            columns.append(distinct)
        return sparse.hstack(blocks, format="csr"), columns

    def fit(self, outcomes: np.ndarray) -> list[pd.Series]:
        """The most probable weights, for each term by key. `outcomes` [claim] is 1 where it holds, and else 0."""
        from scipy import optimize, special

        matrix, columns = self.matrix()
        transposed, signs = matrix.T.tocsr(), 2 * outcomes - 1

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            expected = special.expit(signs * (self.prior + matrix @ weights))
            likelihood = SLIPS + (1 - 2 * SLIPS) * expected
            slopes = signs * (1 - 2 * SLIPS) * expected * (1 - expected) / likelihood
            return weights @ weights / 2 - np.log(likelihood).sum(), weights - transposed @ slopes

        weights = np.zeros(matrix.shape[1])
        if len(outcomes):
            weights = optimize.minimize(loss, weights, jac=True, method="L-BFGS-B", tol=1e-6).x
        parts = np.split(weights, np.cumsum([len(keys) for keys in columns])[:-1])
        return [pd.Series(part, keys) for part, keys in zip(parts, columns, strict=True)]

    def log_odds(self, weights: Sequence[pd.Series]) -> np.ndarray:
        """[claim], with the `weights` that a design of the same terms was fitted to."""
        odds = self.prior.astype(float)
        for term, own in zip(self.terms, weights, strict=True):
            added = added_by(term, own)
            odds += added if term.claims is None else np.bincount(term.claims, added, len(odds))
        return odds


def added_by(term: Term, weights: pd.Series) -> np.ndarray:
    """[key] what the term adds to the log-odds. A key that no verdict has touched adds nothing."""
    return np.append(weights.to_numpy(), 0)[weights.index.get_indexer(term.keys)] * term.values
