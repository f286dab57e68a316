"""How to spend the reviews that are left. A bad plan wastes reviews, and cannot make a bound wrong."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from auditor.stats.stakes import chance_for

MOST_POINTS = 300  # a long list is judged by evenly spaced rows
LEVELS, HIGHEST_STAKE = 24, 0.9
CAUTIONS = np.array([0.003, 0.01, 0.03, 0.08, 0.2])  # the higher, the fewer checks, and the more a failed one costs
LEAST_DOUBT = 0.002
MISJUDGED = 0.35  # how far off the forecast of failed checks may be, as a share of it


@dataclass(frozen=True)
class Plan:
    """For the first rows of the list, the stakes to add and the chances of a check."""

    stakes: np.ndarray
    chances: np.ndarray
    gain: float  # the errors that we expect to remove, less the right labels lost


def best_plan(
    right: np.ndarray, held: np.ndarray, secured: np.ndarray, allowed: float, *, reviews: int, precision: float
) -> Plan:
    """Raises a prefix of the list to one stake, checks doubtful rows more often, and reviews the next rows singly.

    `right` is each change's chance of being right, and `held` its stake so far; rows with a stake come first.
    `secured` ones are accepted already. Every stake, caution and prefix is tried.
    """
    count = len(right)
    step = -(-count // MOST_POINTS)
    doubts = (1 - right).clip(LEAST_DOUBT)
    doubt, had = doubts[step // 2 :: step], held[step // 2 :: step]
    levels = np.geomspace(HIGHEST_STAKE, min(0.3, 2 / ((1 - precision) * count)), LEVELS)
    levels = np.union1d(levels, had[had > 0])
    stake, penalty = levels[:, None, None], _penalties(CAUTIONS[:, None], doubt)
    chance = chance_for((stake - had).clip(0), penalty)  # [level, caution, row]

    def total(values: np.ndarray) -> np.ndarray:
        return step * values.cumsum(-1)

    checks, failures = total(chance), total(doubt * chance) + 1e-9
    cost = (total(doubt * chance * (penalty - had)) / failures).clip(0.01)  # of a failed check
    room = ((1 - precision) * total(1 - chance) + 0.5) * stake - allowed
    passes = _at_most(np.floor(room / cost), failures) * (checks <= reviews)
    # A row is accepted if any prefix that holds it passes.
    accepted = np.maximum.accumulate(passes[..., ::-1], -1)[..., ::-1]
    bulk = (1 - chance) * (1 - 2 * doubt)
    gain = total(chance * (1 - doubt) + bulk * np.maximum(secured[step // 2 :: step], accepted))
    ends, found = (step * np.arange(1, len(doubt) + 1)).clip(max=count), np.append(0, right.cumsum())
    gain += np.interp(ends + reviews - checks, np.arange(count + 1), found) - found[ends]
    gain[(checks > reviews) | (ends < np.count_nonzero(held))] = -np.inf
    level, caution, end = np.unravel_index(gain.argmax(), gain.shape)
    stakes = (levels[level] - held[: ends[end]]).clip(0)
    return Plan(stakes, chance_for(stakes, _penalties(CAUTIONS[caution], doubts[: ends[end]])), float(gain.max()))


def _penalties(caution: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """Near what makes the expected penalty least, for a given number of checks."""
    return np.log1p(np.sqrt(caution / doubt))


def _at_most(count: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """A Poisson count's square root is near normal. Its mean is itself in doubt."""
    gap = 2 * (np.sqrt(count.clip(0) + 0.75) - np.sqrt(mean))
    return special.ndtr(gap / np.sqrt(1 + MISJUDGED**2 * mean)) * (count >= 0)
