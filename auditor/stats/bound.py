"""How many changes that nobody checked can be wrong: one bound for every set of them, at every time.

Each proposed change gets a stake and a chance of being drawn for a check, and then a coin is tossed. Imagine a capital
that a wrong change multiplies by exp(stake) when it is passed over, and by exp(-penalty) when its check fails. The
chance is set so that this bet is fair, or worse for a reviewer who slips less than we allow. However the rounds were
chosen, the capital is then a supermartingale, so the chance that it ever reaches 1 / RISK is at most RISK (Ville 1939).
We see every penalty, and that limits the stakes of the wrong changes that we do not see.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, log

import numpy as np

RISK = 0.05
CEILING = -log(RISK)
MOST_SLIPS = 0.1  # of a reviewer's answers
# A wrong change fails its check if the first answer is right, and two slips in a row do not come before two right ones.
CAUGHT = (1 - MOST_SLIPS) * (1 - MOST_SLIPS**2 / (1 - MOST_SLIPS * (1 - MOST_SLIPS)))


def chance_for(stakes: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """The chance of a check that makes the bet fair. It is 0 for no stake, and `penalties` must be positive."""
    return np.expm1(stakes) / (np.expm1(stakes) - CAUGHT * np.expm1(-penalties))


@dataclass(frozen=True)
class Tosses:
    """Every toss in order, as arrays. A change may be tossed for again, until it is drawn."""

    places: np.ndarray  # of its change in the list, which is in the order of their first tosses
    stakes: np.ndarray
    penalties: np.ndarray
    drawn: np.ndarray
    failed: np.ndarray  # drawn, and not known to have passed

    def only(self, kept: np.ndarray) -> "Tosses":
        return Tosses(*(values[kept] for values in vars(self).values()))


@dataclass(frozen=True)
class Bound:
    """What the first `tosses` show of the changes that they passed over, which are at these `places` of the list."""

    tosses: int
    places: np.ndarray
    stakes: np.ndarray  # [change] all that it was passed over with
    allowed: float  # the wrong ones' stakes add up to less

    def only(self, kept: np.ndarray) -> "Bound":
        return Bound(self.tosses, self.places[kept], self.stakes[kept], self.allowed)

    @property
    def most_wrong(self) -> np.ndarray:
        """[change] among it and those before it: as many as their smallest stakes that fit into what is allowed."""
        wrong, left = np.zeros(len(self.stakes)), np.full(len(self.stakes), self.allowed + 1e-9)
        for stake in np.unique(self.stakes):  # there are few, since each round raises them to one level
            fitting = np.minimum((self.stakes == stake).cumsum(), left // stake)
            wrong, left = wrong + fitting, left - fitting * stake
        return wrong.astype(int)


def bounds_over_time(tosses: Tosses, count: int) -> Iterator[Bound]:
    """For a list of `count` changes, whenever it is at its best: before each failed check, and at the end."""
    stakes, lost, is_open = np.zeros(count), np.zeros(count), np.ones(count, bool)
    start = 0
    for end in [*np.flatnonzero(tosses.failed).tolist(), len(tosses.places)]:
        new = tosses.only(np.arange(start, end))
        np.add.at(stakes, new.places, new.stakes * ~new.drawn)
        is_open[new.places[new.drawn]] = False
        lost[new.places[new.failed]] = new.penalties[new.failed]
        # A failed change's earlier stakes offset its penalty. No more is banked: it may have failed by slips.
        allowed = CEILING + float((lost - stakes).clip(0).sum())
        places = np.flatnonzero(is_open & (stakes > 0))
        yield Bound(end, places, stakes[places].round(9), allowed)
        start = end


def checks_needed(bound: Bound, failed: int, checks: int, precision: float) -> int | None:
    """About how many more checks would show `precision` for all of these changes, if they fail as often as so far.

    The best bet gains the Kullback-Leibler divergence of the failures' rate from the highest that the precision allows
    (Kelly 1956). None if they fail more often than that, or if it would take more checks than there are changes.
    """
    rate, highest = (failed + 0.5) / (checks + 1), (1 - precision) * CAUGHT
    if rate >= highest:
        return None
    gain = rate * log(rate / highest) + (1 - rate) * log((1 - rate) / (1 - highest))
    needed = ceil(max(bound.allowed - (1 - precision) * bound.stakes.sum(), gain) / gain)
    return needed if needed < len(bound.places) else None
