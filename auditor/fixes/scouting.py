"""Looking for rules that always point at a wrong label, such as a pair that lacks the inverse of a relation.

The ranking values a review for the one error that it may find. Here it may find a batch, so we look sooner.
"""

import numpy as np
import pandas as pd
from scipy import special

from auditor.signals.ranking import Effects

PURE = 0.997  # the share of wrong labels under a rule that holds
LIKELIEST = 0.9  # before any verdict, a rule is as likely to hold as its examples are to be wrong, up to this
STEADINESS = 12.0  # in verdicts: how closely the examples of a rule that does not hold keep to their signals
PROMISING, FOUND = 0.3, 0.8  # chances that a rule holds
ENOUGH = 4  # verdicts on a rule, after which checks take over
WORTH_A_LOOK = 1.0  # the errors that a rule must be expected to give


class Rules:
    """`prior` is each row's chance of a wrong label before any verdict. `wrong` is 0 or 1, at the `decided` rows."""

    def __init__(self, groups: Effects, prior: np.ndarray, decided: np.ndarray, wrong: np.ndarray) -> None:
        everything = np.arange(len(prior))
        self.codes, self.sizes = groups.codes, groups.counts(everything)
        self.hits, self.misses = groups.counts(decided, wrong), groups.counts(decided, 1 - wrong)
        rates = (groups.counts(everything, prior) / self.sizes.clip(1)).clip(0.01, LIKELIEST)
        hits, misses = STEADINESS * rates, STEADINESS * (1 - rates)
        if_pure = self.hits * np.log(PURE) + self.misses * np.log(1 - PURE)
        otherwise = special.betaln(hits + self.hits, misses + self.misses) - special.betaln(hits, misses)
        self.holds = special.expit(special.logit(rates) + if_pure - otherwise)
        self.holds[0] = 0  # the rows that no rule points at
        self.otherwise = (hits + self.hits) / (STEADINESS + self.hits + self.misses)

    @property
    def promising(self) -> np.ndarray:
        """By row."""
        return ((self.holds > PROMISING) & (self.hits > 0))[self.codes]

    @property
    def wrong(self) -> np.ndarray:
        """Each row's chance of a wrong label, judging by its rule alone."""
        return (self.holds * PURE + (1 - self.holds) * self.otherwise)[self.codes]

    def scouts(self, unseen: np.ndarray, tries: int, random: np.random.Generator) -> np.ndarray:
        """Rows to review, best first. Until a rule is found to hold, only `tries` new ones are looked at."""
        worth, is_new = self.holds * (self.sizes - self.hits - ENOUGH), self.hits + self.misses == 0
        wanted = np.minimum(self.hits + 1, ENOUGH - self.hits) * (worth >= WORTH_A_LOOK) * (self.misses == 0)
        if not ((self.holds > FOUND) & ~is_new).any():
            new = np.flatnonzero(is_new)
            wanted[new[np.argsort(-worth[new], kind="stable")][tries:]] = 0
        # At random, since a rule's best rows would say little about its others.
        rows = random.permutation(np.flatnonzero(unseen & (wanted[self.codes] > 0)))
        codes = self.codes[rows]
        rows = rows[pd.Series(codes).groupby(codes).cumcount().to_numpy() < wanted[codes]]
        return rows[np.argsort(-worth[self.codes[rows]], kind="stable")]
