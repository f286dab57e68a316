"""Which of a sample's verdicts to ask for again, so that a reviewer's slips do not move the rate.

Where most labels are right, nearly every slip is a false "wrong", so slips add up and do not cancel. An answer that
is rare in its stratum is therefore asked for a second time, and a third if those two differ: the last is the majority.
"""

from dataclasses import astuple, dataclass
from math import sqrt

import numpy as np

from auditor.stats.intervals import Interval, Stratified

NOT_ASKED, RIGHT, WRONG, UNCLEAR = -1, 0, 1, 2
MOST_LOOKS = 3
# Checking one answer and not the other leaves the other's slips. Above this share, those would be the larger bias.
RARE = 1 / 3
BORROWED_DRAWS = 2  # from the whole sample, for a stratum that has few of its own


USUAL_SLIPS, USUAL_WEIGHT = 0.05, 30  # what we expect of a reviewer, and how many answers that is worth


@dataclass(frozen=True)
class Repeats:
    """Counts of examples on which one of the two answers would be asked again.

    Whatever the truth, a reviewer who slips with chance s gives first that answer and then the other with chance
    s (1 - s). So these counts measure s, although only surprising answers are repeated.
    """

    watched: int = 0
    surprising: int = 0  # of the watched
    repeated: int = 0  # of the surprising
    reversed: int = 0  # of the repeated

    def __add__(self, other: "Repeats") -> "Repeats":
        return Repeats(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    @property
    def rate(self) -> Interval | None:
        """The share of answers that are slips, with Wilson's (1927) 95% interval. None until an answer is repeated."""
        if not self.repeated:
            return None
        count = round(self.watched * self.repeated / self.surprising)
        sample = Stratified(np.array([count + 1]), np.zeros(count, int))
        shares = sample.share((np.arange(count) < self.reversed).astype(float))
        return Interval(*((1 - sqrt(max(0, 1 - 4 * share))) / 2 for share in shares))

    @property
    def expected_rate(self) -> float:
        """For planning: it starts at the usual rate, and follows the answers."""
        return (USUAL_SLIPS * USUAL_WEIGHT + self.reversed) / (USUAL_WEIGHT + self.watched)


def repeats_in(strata: np.ndarray, answers: np.ndarray) -> Repeats:
    """Of a sample, with the arguments of `needs_another_look`."""
    first, second, _ = answers.T
    expected = _expected(strata, latest(answers))
    watched = np.isin(first, (RIGHT, WRONG)) & (np.minimum(expected, 1 - expected) < RARE)
    surprising = watched & ((first == WRONG) == (expected < RARE))
    repeated = surprising & np.isin(second, (RIGHT, WRONG))
    return Repeats(*(int(each.sum()) for each in (watched, surprising, repeated, repeated & (second != first))))


def needs_another_look(strata: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """[draw] whether to ask again, from each draw's stratum and its `answers` [draw, MOST_LOOKS], oldest first.

    That is so for a rare first answer, and for two answers that differ. The rule is our own, and `benchmarks/slips.py`
    measures it. A draw that has no answer, or only an unclear one, is not asked again.
    """
    first, second, third = answers.T
    disputed = (second != NOT_ASKED) & (second != first) & (third == NOT_ASKED)
    return disputed | ((second == NOT_ASKED) & _is_rare(strata, latest(answers)))


def latest(answers: np.ndarray) -> np.ndarray:
    """[draw] the answer that stands, which is the last one given. NOT_ASKED where there is none."""
    return answers[np.arange(len(answers)), (answers != NOT_ASKED).sum(1) - 1]


def _is_rare(strata: np.ndarray, answers: np.ndarray) -> np.ndarray:
    expected = _expected(strata, answers)
    return np.isin(answers, (RIGHT, WRONG)) & (np.where(answers == WRONG, expected, 1 - expected) < RARE)


def _expected(strata: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """[draw] the share of `WRONG` among its stratum's other draws, so it needs no model and no calibrated score."""
    wrong = (answers == WRONG).astype(float)
    decided = wrong + (answers == RIGHT)
    overall = (wrong.sum() - wrong + 0.5) / (decided.sum() - decided + 1)
    others_wrong, others = (np.bincount(strata, counted)[strata] - counted for counted in (wrong, decided))
    return (others_wrong + BORROWED_DRAWS * overall) / (others + BORROWED_DRAWS)
