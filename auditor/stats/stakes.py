"""How many unreviewed changes can be wrong: one bound for every set of them, at every time.

Before a round, each proposed change gets a stake and a chance of being drawn for a check. A wrong change that is not
drawn multiplies a capital by exp(stake), and one that is drawn shrinks it by just enough to make the bet fair. So the
capital is a martingale however the rounds were chosen, and it seldom grows far (Ville's inequality).
We see the shrinking, which limits the stakes of the wrong changes that we do not see.
"""

from dataclasses import dataclass
from math import log

import numpy as np

RISK = 0.05
FIRST_ATTEMPT = 0.9  # its share of the risk; each fresh start gets half of what is left


@dataclass(frozen=True)
class Draw:
    """One round, as [proposal] arrays. All but `drawn` were fixed before the coins fell."""

    rows: np.ndarray
    stakes: np.ndarray
    chances: np.ndarray
    drawn: np.ndarray

    @property
    def checks(self) -> np.ndarray:
        return self.rows[self.drawn]

    def split(self, places: np.ndarray) -> list["Draw"]:
        """The parts that begin at the start and at each of these proposals."""
        return [Draw(*part) for part in zip(*(np.split(each, places) for each in vars(self).values()), strict=True)]

    @property
    def log_factors(self) -> np.ndarray:
        """What each proposal does to the capital if it is wrong."""
        logs, chances = self.stakes.copy(), self.chances[self.drawn]
        logs[self.drawn] = np.log1p(-np.expm1(self.stakes[self.drawn]) * (1 - chances) / chances)
        return logs


def chance_for(stakes: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """The chance of a check at which a failed one takes `penalties` off the capital's logarithm."""
    return np.expm1(stakes) / (np.exp(stakes) - np.exp(-penalties))


def draw_in_order(
    rows: np.ndarray, stakes: np.ndarray, chances: np.ndarray, checks: int, random: np.random.Generator
) -> Draw:
    """Tosses a coin for each row in turn, and stops at the last check. Later rows take no part."""
    drawn = random.random(len(rows)) < chances
    end = int(np.searchsorted(drawn.cumsum(), checks)) + 1
    return Draw(rows[:end], stakes[:end], chances[:end], drawn[:end])


def ceiling(attempt: int) -> float:
    """What the capital's logarithm stays under, in all attempts at once. The first is number 0."""
    return -log(RISK * ((1 - FIRST_ATTEMPT) / 2**attempt if attempt else FIRST_ATTEMPT))


def allowance(log_factors: np.ndarray, right: np.ndarray, attempt: int) -> float:
    """The stakes of the wrong changes among the unreviewed rows add up to less than this.

    Both arrays are of the drawn or reviewed rows. `right` is 1, 0, or NaN for whichever of the two is worse.
    """
    seen = np.where(np.isnan(right), np.minimum(log_factors, 0), (1 - right) * log_factors)
    return ceiling(attempt) - float(seen.sum())


def most_wrong(stakes: np.ndarray, allowed: float) -> np.ndarray:
    """For each prefix of rows, whose `stakes` fall, how many of its changes can be wrong."""
    totals = np.concatenate([[0], stakes.cumsum()])
    spared = np.searchsorted(totals, totals[1:] - allowed, side="right")
    return (np.arange(1, len(totals)) - spared).clip(0)


def longest_passing(stakes: np.ndarray, allowed: float, precision: float) -> tuple[int, int]:
    """The length of the longest prefix whose precision is shown, which may be 0, and how many in it can be wrong."""
    sizes, wrong = np.arange(1, len(stakes) + 1), most_wrong(stakes, allowed)
    passing = np.flatnonzero((sizes - wrong) / sizes >= precision)
    return (int(sizes[passing[-1]]), int(wrong[passing[-1]])) if len(passing) else (0, 0)
