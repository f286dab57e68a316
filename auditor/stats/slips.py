"""A reviewer's slips: which of a sample's verdicts to ask for again, and how to allow for the slips that remain.

Where most labels are right, nearly every slip is a false "wrong", so slips add up and do not cancel. An answer that
is rare in its stratum is therefore asked for a second time, and a third if those two differ: the last is the majority.
"""

import numpy as np

from auditor.stats.intervals import Interval, Rate, Stratified, Z

NOT_ASKED, RIGHT, WRONG, UNCLEAR = -1, 0, 1, 2
MOST_LOOKS = 3
# Checking one answer and not the other leaves the other's slips. Above this share, those would be the larger bias.
RARE = 1 / 3
BORROWED_DRAWS = 2  # from the whole sample, for a stratum that has few of its own

# The values that a fit tries, which are closest together near 0 and 1. No slip rate is over a quarter.
SLIP_RATES = np.linspace(0, 0.5, 51) ** 2
ERROR_RATES = np.sin(np.linspace(0, np.pi / 2, 101)) ** 2
Z_99 = 2.576
TINY = 1e-300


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

    The rows are for the likeliest slip rate and for the ends of its 99% profile interval. While a second look `is_due`,
    little but the cleanest strata limits the rate, so the first row is 0. All rows are 0 once they are done and none
    has differed. An unclear answer is no slip.
    """
    if not (is_due or ((answers == WRONG).any(1) & (answers == RIGHT).any(1)).any()):
        return np.zeros((3, len(strata)))
    profile, shares = _fit(strata, answers)
    likeliest, low, high = _likeliest_and_ends(profile, Z_99)
    rates = np.array([0 if is_due else likeliest, low, high])[:, None]
    if_right, if_wrong = _likelihoods(SLIP_RATES[rates], shares[rates, strata], *_counts(answers))
    standing = latest(answers)
    return (if_right * (standing == WRONG) + if_wrong * (standing == RIGHT)) / (if_right + if_wrong).clip(TINY)


def slip_rate(strata: np.ndarray, answers: np.ndarray) -> Interval | None:
    """The share of answers that are slips, with its 95% profile interval. The arguments are `needs_another_look`'s.

    None unless an answer has been repeated.
    """
    if not (_counts(answers).sum(0) > 1).any():
        return None
    profile, _ = _fit(strata, answers)
    return Interval(*SLIP_RATES[_likeliest_and_ends(profile, Z)].tolist())


def _fit(strata: np.ndarray, answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of `SLIP_RATES`: the answers' log-likelihood, and [stratum] the likeliest share of wrong labels.

    Every answer is taken to slip with the same chance. It does not matter which answers were repeated.
    """
    patterns, own = np.unique(_counts(answers), axis=1, return_inverse=True)
    draws = np.zeros((patterns.shape[1], strata.max() + 1))  # [pattern, stratum]
    np.add.at(draws, (own, strata), 1)
    if_right, if_wrong = _likelihoods(SLIP_RATES[:, None, None], ERROR_RATES[:, None], *patterns)
    fits = np.log((if_right + if_wrong).clip(TINY)) @ draws  # [slip rate, error rate, stratum]
    return fits.max(1).sum(1), ERROR_RATES[fits.argmax(1)]


def _counts(answers: np.ndarray) -> np.ndarray:
    """[2, draw] how often the answer was RIGHT, and how often WRONG."""
    return np.array([(answers == RIGHT).sum(1), (answers == WRONG).sum(1)])


def _likelihoods(
    slip: np.ndarray, share: np.ndarray, rights: np.ndarray, wrongs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The chance of these answers with a right label, and with a wrong one, if a `share` of labels is wrong."""
    return (1 - share) * slip**wrongs * (1 - slip) ** rights, share * slip**rights * (1 - slip) ** wrongs


def _likeliest_and_ends(profile: np.ndarray, z: float) -> list[int]:
    """Places in `SLIP_RATES`. The ends are where the log-likelihood has fallen by z² / 2."""
    plausible = np.flatnonzero(profile >= profile.max() - z**2 / 2)
    return [int(profile.argmax()), plausible[0], plausible[-1]]


def allow_for_slips(rate: Rate, design: Stratified, chances: np.ndarray, changes: np.ndarray, most: float = 1) -> Rate:
    """`rate`, a mean over the `design` of the answers as they stand, corrected and widened for slips.

    `chances` come from `slip_chances`. `changes` [draw] is what a draw's value would gain if its answer were a slip:
    for an outcome of 1 or 0 that follows the answer, `1 - 2 * outcome`. The estimate moves by the expected change.
    The interval holds the one for each of the three slip rates, with a margin for not knowing which answers slipped.
    """
    weights = design.sizes[design.strata] / design.drawn[design.strata] / design.sizes.sum()
    shifts = chances @ (weights * changes)
    spreads = design.z * np.sqrt((chances * (1 - chances)) @ (weights * changes) ** 2)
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
