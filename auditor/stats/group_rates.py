"""Counts of wrong labels in many groups, most of which have few draws, made to add up to a known total.

A logistic regression on the draws turns each example's score into a chance. Each group shifts the log-odds of all its
examples by one amount, which its own draws update from a fixed prior. Counts are simulated from those chances.
"""

import numpy as np
import pandas as pd
from scipy import optimize, special

from auditor.stats.intervals import Interval, Z

SIMULATIONS = 1000
TAILS = (0.02, 0.98)  # a little wider than 95%, since the model is an approximation
SHIFTS = np.linspace(-10, 10, 101)  # in log-odds
SHIFT_PRIOR = -2 * np.log1p((SHIFTS / 1.1) ** 2 / 3)  # Student's t: its tails let a relation be wrong throughout
PRIOR_DRAWS, LEAST_DRAWS = 10.0, 0.2  # what a guess at the shares is worth, and what any share is at least


def simulate_wrong(
    groups: np.ndarray, scores: np.ndarray, drawn: np.ndarray, wrong: np.ndarray, count: int
) -> np.ndarray:
    """[simulation, group] wrong labels, given which of the `drawn` rows were `wrong` (1 or 0).

    `groups` [row] are below `count`, and `scores` [row] are log-odds. The draws' chances may depend on the scores only.
    This is regression and poststratification (Gelman and Little 1997), with the curve fitted first.
    A group without draws keeps its prior, and with no draws at all every chance is a half.
    """
    random, odds = np.random.default_rng(0), _calibrated(scores, drawn, wrong)
    posterior = np.tile(SHIFT_PRIOR, (count, 1))
    np.add.at(posterior, groups[drawn], special.log_expit((2 * wrong[:, None] - 1) * (odds[drawn, None] + SHIFTS)))
    shifts = np.array([random.choice(SHIFTS, SIMULATIONS, p=special.softmax(each)) for each in posterior])
    counts = np.tile(np.bincount(groups[drawn], wrong, count).astype(float), (SIMULATIONS, 1))
    # Rows of one group with about the same chance are simulated at once.
    cells = pd.DataFrame({"group": groups, "odds": np.round(2 * odds) / 2}).drop(drawn).value_counts()
    for (group, level), size in cells.sort_index().items():
        counts[:, group] += random.binomial(size, special.expit(level + shifts[group]))
    return counts


def _calibrated(scores: np.ndarray, drawn: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """Log-odds from the draws. Half a wrong and half a right draw are added, so that they are always finite."""
    from sklearn.linear_model import LogisticRegression  # slow to import

    seen = np.append(scores[drawn], [0.0, 0.0])[:, None]
    fit = LogisticRegression().fit(seen, np.append(wrong, [0, 1]), np.append(np.ones(len(drawn)), [0.5, 0.5]))
    return fit.decision_function(scores[:, None])


def share_out(total: Interval, weights: np.ndarray, parts: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """[3, group] each group's part of a total: the estimate, and the ends of its 95% interval.

    `parts` [draw, group] divides each draw among the groups, and `weights` [draw] is how many examples it stands for.
    A share is beta-binomial, on Kish's (1965) effective number of draws, with `guess` [group] as its prior mean.
    Without draws the shares are the guess. The estimates add up to the total's.
    """
    random = np.random.default_rng(0)
    hits = PRIOR_DRAWS * guess
    if len(weights):
        hits = hits + weights @ parts * weights.sum() / (weights**2).sum()
    shares = random.beta(hits + LEAST_DRAWS, hits.sum() - hits + LEAST_DRAWS, (SIMULATIONS, len(hits)))
    totals = np.interp(random.normal(size=(SIMULATIONS, 1)), [-Z, 0, Z], [total.low, total.estimate, total.high])
    low, high = np.quantile(totals * shares, TAILS, 0)
    return np.array([total.estimate * hits / hits.sum(), np.floor(low), np.ceil(high)])


def apportion(total: float, guesses: np.ndarray, least: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Counts near the `guesses` that add up to `total`, each between its `least` and its `most`.

    Every guess's place in its range moves by the same log-odds: the logit shift (Rosenman, McCartan and Olivella 2023).
    A total that is out of reach gives the nearer ends.
    """
    room = most - least
    if total <= least.sum() + 1e-6:
        return least
    if total >= most.sum() - 1e-6:
        return most
    odds = special.logit(((guesses - least) / room.clip(1e-9)).clip(1e-6, 1 - 1e-6))
    shift = optimize.brentq(lambda shift: (least + room * special.expit(odds + shift)).sum() - total, -60, 60)
    return least + room * special.expit(odds + shift)
