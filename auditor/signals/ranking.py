"""The order of the suspects: the signals' score, refitted to the verdicts so far."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from auditor.corpus.examples import entity_codes
from auditor.errors import AuditorError
from auditor.signals.signals import SIGNALS, prior_log_odds

KINDS = ("missing", "unsupported")
RESERVED_SHARE = 0.4
WORTH_A_PLACE = 0.3
WEIGHT_DEVIATION = 0.25  # how far the verdicts may move a signal's weight, as a share of it
EXPLORATION = 0.5


class Ranker:
    """Logistic regression on top of the prior log-odds, with Gaussian priors centred on no change.

    It has a weight for each signal, and an effect for each group of examples that could share a kind of noise.
    """

    def __init__(self, examples: pd.DataFrame, signals: pd.DataFrame, negative: str) -> None:
        self.examples, self.signals = examples, signals
        self.missing = (examples["label"] == negative).to_numpy()
        self.prior = prior_log_odds(signals)

    def rank(self, wrong: Mapping[int, bool | None], kind: str | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Unreviewed rows, first to check first, with scores that fall down the list. `wrong` is by reviewed row."""
        if kind not in (None, *KINDS):
            raise AuditorError(f"There is no kind {kind!r}. Use {' or '.join(KINDS)}.")
        rows = np.array([row for row, answer in wrong.items() if answer is not None], int)
        answers = np.array([wrong[row] for row in rows], float)
        scores = 1 / (1 + np.exp(-(self._refitted(rows, answers) if len(rows) else self.prior)))
        open_rows = np.ones(len(scores), bool) if kind is None else self.missing == (kind == "missing")
        open_rows[list(wrong)] = False
        order = np.flatnonzero(open_rows)
        order = order[np.argsort(-scores[order], kind="stable")]
        places = np.arange(len(order), dtype=float)
        for missing in (True, False):
            # Each kind keeps a share of the list, until its verdicts show that there is little to find.
            seen = answers[self.missing[rows] == missing]
            share = RESERVED_SHARE * min(1.0, (seen.sum() + 1) / (len(seen) + 1)) ** 2
            own = np.flatnonzero((self.missing[order] == missing) & (scores[order] > WORTH_A_PLACE))
            places[own] = np.minimum(places[own], (np.arange(len(own)) + 0.5) / share * (1 - share))
        return order[np.argsort(places, kind="stable")], scores[order]

    @cached_property
    def groups(self) -> list[tuple[np.ndarray, float]]:
        """Each way of grouping, as a code per example (0 for none), and the deviation expected of its effects."""
        examples, signals = self.examples, self.signals
        ways = [
            (pd.Series(self.missing), 2.0),
            (signals["suggestion"].where(self.missing, examples["label"]), 0.7),
            (signals["inverse_from"], 2.0),
            (signals["chain_from"], 0.7),
            (examples["head_type"] + examples["tail_type"], 0.5),
            (examples["text"], 1.0),
        ]
        if (examples["text"] != "").any():
            ways += [(pd.Series(codes), 0.7) for codes in entity_codes(examples)]
        return [
            ((2 * pd.factorize(values)[0] + self.missing + 1) * (values != "").to_numpy(), deviation)
            for values, deviation in ways
        ]

    def _refitted(self, rows: np.ndarray, answers: np.ndarray) -> np.ndarray:
        from scipy import optimize, sparse, special

        values = self.signals[SIGNALS].to_numpy(np.float32) * WEIGHT_DEVIATION
        sides = (self.missing, ~self.missing)
        blocks = [sparse.csr_array(values[rows] * side[rows, None]) for side in sides]
        seen = []
        for codes, deviation in self.groups:
            present, columns = np.unique(codes[rows], return_inverse=True)
            blocks.append(sparse.csr_array((deviation * (codes[rows] > 0), (np.arange(len(rows)), columns))))
            seen.append(present)
        design = sparse.hstack(blocks, format="csr").astype(float)

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            odds = self.prior[rows] + design @ weights
            misfit = np.logaddexp(0, odds) - answers * odds
            return misfit.sum() + weights @ weights / 2, design.T @ (special.expit(odds) - answers) + weights

        weights = optimize.minimize(loss, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B").x
        parts = np.split(weights, np.cumsum([block.shape[1] for block in blocks])[:-1])
        odds = self.prior + sum(side * (values @ part) for side, part in zip(sides, parts, strict=False))
        variance = np.zeros(len(odds))
        for (codes, deviation), present, part in zip(self.groups, seen, parts[len(sides) :], strict=True):
            effects = np.zeros(codes.max() + 1)
            effects[present] = part * deviation
            odds += effects[codes]
            # Optimism about groups that few verdicts have touched is what finds new kinds of noise.
            reviews = np.bincount(codes[rows], minlength=len(effects))
            variance += (codes > 0) / (1 / deviation**2 + reviews[codes] / 4)
        return odds + EXPLORATION * (np.sqrt(variance) - np.sqrt(variance).mean())
