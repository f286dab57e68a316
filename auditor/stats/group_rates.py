"""Sharing an estimated total out among groups, most of which have few draws, with the help of a model."""

import numpy as np

from auditor.stats.intervals import Interval, Z

# What a perfect ranking is worth, in random draws of a group. Tuned for coverage on benchmarks/relations.py.
MODEL_DRAWS = 10.0


def model_worth(scores: np.ndarray, hits: np.ndarray) -> float:
    """How many random draws of a group the model counts for, by how well its `scores` foretold the `hits`.

    Both are [draw], and a hit is 1, 0 or NaN. It is `MODEL_DRAWS` at a ROC AUC of 1, and nothing at a half or less. If
    all the answers are alike, nothing speaks against the model.
    """
    high, low = scores[hits == 1], scores[hits == 0]
    return MODEL_DRAWS * max(0.0, np.sign(high[:, None] - low).mean()) if len(high) and len(low) else MODEL_DRAWS


def counts_by_group(
    total: Interval, log_odds: np.ndarray, groups: np.ndarray, weights: np.ndarray, unknown: np.ndarray, worth: float
) -> np.ndarray:
    """[3, group] how many of each group's examples are hits: the estimate, and the ends of its 95% interval.

    `total` counts the hits of all groups. `log_odds` and `groups` are [example]. `weights` [draw, group] is how many of
    the group's examples each draw stands for, and `unknown` [draw] is whether it has no answer. `worth` is the
    `model_worth`.

    The estimate is the sum of the examples' chances, once all log-odds have moved by the one amount that gives the
    total (Rosenman, McCartan and Olivella 2023). The interval is Wilson's, widened for the unknown answers and for the
    total's own interval.
    """
    sizes = np.bincount(groups, minlength=weights.shape[1])
    ends = (total.estimate, total.low, total.high)
    counts = np.array([np.bincount(groups, _calibrated(log_odds, each), len(sizes)) for each in ends])
    draws = worth + _effective_draws(weights)
    low, high = _wilson(counts[0] / sizes.clip(1), draws, sizes)
    untold = (weights[unknown] > 0).sum(0) / (worth + (weights > 0).sum(0)).clip(1)
    return _widened(counts, sizes * low * (1 - untold), sizes * (high + untold * (1 - high))).clip(max=total.high)


def parts_of_total(total: Interval, expected: np.ndarray, weights: np.ndarray, worth: float) -> np.ndarray:
    """[3, group] each group's part of a `total`: the estimate, and the ends of its 95% interval.

    The parts are in proportion to what the model has `expected` [group]. `weights` [draw] is how much of the total
    each draw stands for. The interval is Wilson's for the group's share, on those draws and the model's `worth`,
    widened for the total's own interval.
    """
    shares = expected / expected.sum()
    low, high = _wilson(shares, worth + _effective_draws(weights), total.high)
    counts = np.outer([total.estimate, total.low, total.high], shares)
    return _widened(counts, total.estimate * low, total.estimate * high)


def _effective_draws(weights: np.ndarray) -> np.ndarray:
    """How many draws of equal weight would tell as much as these `weights` [draw, ...] (Kish 1965). 0 for none."""
    return weights.sum(0) ** 2 / (weights**2).sum(0).clip(1e-12)


def _calibrated(log_odds: np.ndarray, total: float) -> np.ndarray:
    """Chances that add up to `total`, or come as near to it as chances can."""
    from scipy import optimize, special  # slow to import

    if not 1e-9 < total < len(log_odds) - 1e-9:
        return np.full(len(log_odds), float(total > 0.5))
    shift = optimize.brentq(lambda shift: special.expit(log_odds + shift).sum() - total, -1000, 1000)
    return special.expit(log_odds + shift)


def _wilson(shares: np.ndarray, draws: np.ndarray, sizes: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """The ends for the share of hits among `sizes` unseen examples, where `draws` have shown these `shares`."""
    spread = Z**2 * (1 / np.maximum(draws, 1e-6) + 1 / np.maximum(sizes, 1))
    reach = np.sqrt(spread * shares * (1 - shares).clip(0) + spread**2 / 4)
    return (shares + spread / 2 - reach) / (1 + spread), (shares + spread / 2 + reach) / (1 + spread)


def _widened(counts: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Two intervals around the same estimates as one: their margins add as squares (Zou and Donner 2008)."""
    below, above = np.hypot(counts[1:] - counts[0], [low, high] - counts[0])
    return np.array([counts[0], np.floor(counts[0] - below).clip(0), np.ceil(counts[0] + above)])
