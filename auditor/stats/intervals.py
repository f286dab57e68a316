"""Estimates from a stratified random sample (Cochran 1977), with 95% intervals."""

from dataclasses import dataclass
from math import ceil, sqrt

import msgspec
import numpy as np

Z = 1.959963984540054


class Interval(msgspec.Struct, frozen=True):
    estimate: float
    low: float
    high: float


class Rate(msgspec.Struct, frozen=True):
    """The best and worst cases are the ends of what the unknown answers allow. The 95% interval covers both."""

    estimate: float
    low: float
    high: float
    best_case: float
    worst_case: float


@dataclass(frozen=True)
class Stratified:
    """`sizes` [stratum] counts the population; `strata` [draw] is each draw's stratum. Every stratum has a draw."""

    sizes: np.ndarray
    strata: np.ndarray

    @property
    def drawn(self) -> np.ndarray:
        return np.bincount(self.strata, minlength=len(self.sizes))

    def mean(self, values: np.ndarray) -> float:
        return float(np.clip(self._means(values) @ self.sizes / self.sizes.sum(), values.min(), values.max()))

    def variance(self, values: np.ndarray) -> float:
        """Of `mean`. It allows for one unseen value of 1 where draws are thinnest, so it is never a false 0."""
        spreads = (self._means(values**2) - self._means(values) ** 2).clip(0)
        seen = (self._open_weights**2 * spreads / (self.drawn - 1).clip(1)).sum()
        return float(seen + (self._open_weights / self.drawn).max() ** 2)

    def share(self, hits: np.ndarray) -> tuple[float, float, float]:
        """The share, and its score interval. With one stratum that is Wilson's (1927) interval."""
        estimate, rates = self.mean(hits), self._means(hits)
        return estimate, max(0.0, estimate - self._reach(1 - rates)), min(1.0, estimate + self._reach(rates))

    def _reach(self, rates: np.ndarray) -> float:
        """How far the share can rise before the score test rejects it.

        A Lagrange multiplier traces the likeliest stratum rates for each higher share, and the test statistic is
        that multiplier times the rise. A stratum without hits can rise too, so it is never taken as certain.
        """
        weights = self._open_weights
        low, high, rise = 1e-3, 1e12, 0.0
        for _ in range(40):
            multiplier = sqrt(low * high)
            pull = (multiplier * weights / self.drawn).clip(1e-9)
            raised = (pull - 1 + np.sqrt((1 - pull) ** 2 + 4 * pull * rates)) / (2 * pull)
            rise = float(weights @ (raised - rates))
            low, high = (multiplier, high) if multiplier * rise < Z**2 else (low, multiplier)
        return rise if rise > 1e-12 else 0.0

    @property
    def _open_weights(self) -> np.ndarray:
        """Each stratum's share of the population, or 0 if all of it was drawn and nothing is in doubt."""
        return self.sizes / self.sizes.sum() * (self.drawn < self.sizes)

    def _means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.strata, values, len(self.sizes)) / self.drawn


def bounded_share(sizes: np.ndarray, strata: np.ndarray, answers: np.ndarray) -> Rate | None:
    """A share from answers that are 1, 0 or NaN for unknown. None unless every stratum has a known answer."""
    known = ~np.isnan(answers)
    if not np.bincount(strata[known], minlength=len(sizes)).all():
        return None
    design = Stratified(sizes, strata)
    best, low, _ = design.share(np.nan_to_num(answers, nan=0))
    worst, _, high = design.share(np.nan_to_num(answers, nan=1))
    return Rate(Stratified(sizes, strata[known]).mean(answers[known]), low, high, best, worst)


def share_where_possible(
    strata: np.ndarray, possible: np.ndarray, rows: np.ndarray, answers: np.ndarray
) -> Rate | None:
    """The share of all examples, where only the `possible` ones can answer 1. `strata` is by example too."""
    if not possible.any():
        return Rate(0.0, 0.0, 0.0, 0.0, 0.0)
    sizes, own = np.bincount(strata[possible]), possible[rows]
    numbers = (sizes > 0).cumsum() - 1
    rate = bounded_share(sizes[sizes > 0], numbers[strata[rows[own]]], answers[own])
    return rate and Rate(*(float(possible.mean()) * value for value in msgspec.structs.astuple(rate)))


def reviews_needed(rate: Rate, reviews: int, margin: float) -> int | None:
    """For an interval of this half-width. None if unknown answers, at their present share, leave it wider."""
    unknown = (rate.worst_case - rate.best_case) / 2
    chance = (rate.high - rate.low) / 2 - unknown
    return ceil(reviews * (chance / (margin - unknown)) ** 2) if margin > unknown else None
