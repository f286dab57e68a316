"""A reviewer's slips: which of a sample's verdicts to ask for again, and how to allow for the slips that remain.

Where most labels are right, nearly every slip is a false "wrong", so slips add up and do not cancel. An answer that
is rare in its stratum is therefore asked for a second time, and a third if those two differ: the last is the majority.
"""

from dataclasses import astuple, dataclass
from math import sqrt

import numpy as np

from auditor.stats.intervals import Interval, Rate, Stratified, Z

NOT_ASKED, RIGHT, WRONG, UNCLEAR = -1, 0, 1, 2
MOST_LOOKS = 3
# Checking one answer and not the other leaves the other's slips. Above this share, those would be the larger bias.
RARE = 1 / 3
BORROWED_DRAWS = 2  # from the whole sample, for a stratum that has few of its own

# The values that a fit tries. They are closest where they are rare.
SLIP_RATES = np.linspace(0, 0.5, 51) ** 2
ERROR_RATES = np.sin(np.linspace(0, np.pi / 2, 101)) ** 2
PLAUSIBLE = 2.576**2 / 2  # the fall in log-likelihood at the ends of a 99% interval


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


def slip_chances(strata: np.ndarray, answers: np.ndarray, *, is_due: bool) -> np.ndarray:
    """[3, draw] the chance that the answer which stands is a slip, with the arguments of `needs_another_look`.

    Every look is taken to slip with one same chance, of at most a quarter. That is fitted by maximum likelihood with
    each stratum's share of wrong labels, so it does not matter which answers were repeated. The rows are for the
    likeliest slip rate and for the ends of its 99% profile interval. While a second look `is_due`, little but the
    cleanest strata limits the rate, so the first row is 0. All rows are 0 once they are done and none has differed.
    An unclear answer is no slip.
    """
    wrongs, rights = (answers == WRONG).sum(1), (answers == RIGHT).sum(1)
    if not (is_due or (wrongs * rights).any()):
        return np.zeros((3, len(strata)))
    (wrongs, rights), patterns = np.unique([wrongs, rights], axis=1, return_inverse=True)
    counts = np.zeros((len(wrongs), strata.max() + 1))
    np.add.at(counts, (patterns, strata), 1)

    slip, share = SLIP_RATES[:, None, None], ERROR_RATES[:, None]
    if_wrong = share * ((1 - slip) ** wrongs * slip**rights)  # [slip rate, error rate, pattern]
    if_right = (1 - share) * (slip**wrongs * (1 - slip) ** rights)
    likelihoods = (if_wrong + if_right).clip(1e-300)
    fits = np.log(likelihoods) @ counts  # [slip rate, error rate, stratum]
    profile = fits.max(1).sum(1)
    plausible = np.flatnonzero(profile >= profile.max() - PLAUSIBLE)
    rates = np.array([0 if is_due else profile.argmax(), plausible[0], plausible[-1]])[:, None]

    own, standing = (rates, fits.argmax(1)[rates, strata], patterns), latest(answers)
    return (if_right[own] * (standing == WRONG) + if_wrong[own] * (standing == RIGHT)) / likelihoods[own]


def allow_for_slips(rate: Rate, design: Stratified, chances: np.ndarray, changes: np.ndarray, most: float = 1) -> Rate:
    """`rate`, a mean over the `design` of the answers as they stand, corrected and widened for slips.

    `chances` come from `slip_chances`. `changes` [draw] is what a draw's value would gain if its answer were a slip:
    for an outcome of 1 or 0 that follows the answer, `1 - 2 * outcome`. The estimate moves by the expected change.
    The interval holds the one for each of the three slip rates, with a margin for not knowing which answers slipped.
    """
    weights = design.sizes[design.strata] / design.drawn[design.strata] / design.sizes.sum()
    shifts = chances @ (weights * changes)
    spreads = Z * np.sqrt((chances * (1 - chances)) @ (weights * changes) ** 2)
    if not (shifts.any() or spreads.any()):
        return rate
    low = (rate.estimate + shifts - np.hypot(rate.estimate - rate.low, spreads)).min()
    high = (rate.estimate + shifts + np.hypot(rate.high - rate.estimate, spreads)).max()
    estimate, best, worst = np.add([rate.estimate, rate.best_case, rate.worst_case], shifts[0])
    return Rate(*np.clip([estimate, low, high, best, worst], 0, most).tolist())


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
