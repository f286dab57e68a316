"""Estimates from a stratified random sample (Cochran 1977), with 95% intervals."""

from dataclasses import dataclass
from math import ceil, isclose, sqrt

import msgspec
import numpy as np

Z = 1.959963984540054


class Interval(msgspec.Struct, frozen=True):
    estimate: float
    low: float
    high: float

    def within(self, most: float) -> "Interval":
        """Kept between 0 and `most`, with the estimate between its ends."""
        estimate, low, high = np.clip(msgspec.structs.astuple(self), 0, most).tolist()
        return Interval(estimate, min(low, estimate), max(high, estimate))


class Rate(msgspec.Struct, frozen=True):
    """The best and worst cases are the ends of what the unknown answers allow. The 95% interval covers both."""

    estimate: float
    low: float
    high: float
    best_case: float
    worst_case: float

    def count_in(self, examples: int) -> Interval:
        return Interval(*(float(examples * each) for each in (self.estimate, self.low, self.high)))

    def moved_to(self, estimate: float) -> "Rate":
        """With another estimate. The ends on that side move as far, so the interval still covers what it did."""
        if isclose(estimate, self.estimate, abs_tol=1e-12):
            return self
        down, up = min(estimate - self.estimate, 0), max(estimate - self.estimate, 0)
        ends = np.clip([self.low + down, self.high + up, self.best_case + down, self.worst_case + up], 0, 1)
        return Rate(estimate, *ends.tolist())


@dataclass(frozen=True)
class Stratified:
    """`sizes` [stratum] counts the population; `strata` [draw] is each draw's stratum. Every stratum has a draw."""

    sizes: np.ndarray
    strata: np.ndarray
    z: float = Z  # how many standard errors an interval reaches

    @property
    def drawn(self) -> np.ndarray:
        return np.bincount(self.strata, minlength=len(self.sizes))

    def mean(self, values: np.ndarray) -> float:
        """Of the population, from `values` [draw]: each stratum's mean, weighted by its size (Cochran 1977, ch. 5)."""
        return float(np.clip(self._means(values) @ self.sizes / self.sizes.sum(), values.min(), values.max()))

    def variance(self, values: np.ndarray) -> float:
        """As `seen_variance`, but never a false 0: it allows for one unseen value of 1 where draws are thinnest."""
        return self.seen_variance(values) + self.heaviest_draw**2

    @property
    def heaviest_draw(self) -> float:
        """The largest share of the population that one draw stands for, in a stratum that is not wholly drawn."""
        return float((self._open_weights / self.drawn).max())

    def seen_variance(self, values: np.ndarray) -> float:
        """The sampling variance of `mean` (Cochran 1977, ch. 5), with no finite-population correction.

        A stratum that is wholly drawn adds nothing, and one with a single draw shows no spread.
        """
        spreads = (self._means(values**2) - self._means(values) ** 2).clip(0)
        return float((self._open_weights**2 * spreads / (self.drawn - 1).clip(1)).sum())

    def share(self, hits: np.ndarray) -> tuple[float, float, float]:
        """The share of `hits` [draw], which are 1 or 0, and the low and high ends of its 95% score interval.

        With one stratum that is Wilson's (1927) interval. It is a point only if every stratum is wholly drawn.
        """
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
            low, high = (multiplier, high) if multiplier * rise < self.z**2 else (low, multiplier)
        return rise if rise > 1e-12 else 0.0

    @property
    def _open_weights(self) -> np.ndarray:
        """Each stratum's share of the population, or 0 if all of it was drawn and nothing is in doubt."""
        return self.sizes / self.sizes.sum() * (self.drawn < self.sizes)

    def _means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.strata, values, len(self.sizes)) / self.drawn


def bounded_share(sizes: np.ndarray, strata: np.ndarray, answers: np.ndarray, z: float = Z) -> Rate | None:
    """A stratified share, from `answers` [draw] that are 1, 0 or NaN for unknown.

    The estimate leaves the unknown out. The low end counts them as 0 and the high end as 1, which are Manski's (1989)
    bounds with a score interval around them. None unless every stratum has a known answer.
    """
    known = ~np.isnan(answers)
    if not np.bincount(strata[known], minlength=len(sizes)).all():
        return None
    design = Stratified(sizes, strata, z)
    best, low, high = design.share(np.nan_to_num(answers, nan=0))
    worst = best
    if not known.all():
        worst, _, high = design.share(np.nan_to_num(answers, nan=1))
    return Rate(Stratified(sizes, strata[known]).mean(answers[known]), low, high, best, worst)


def ratio_total(sizes: np.ndarray, strata: np.ndarray, units: np.ndarray, hits: np.ndarray, z: float = Z) -> Interval:
    """How many units are hits, where the strata have `sizes` units, and each draw is a cluster of them.

    `strata`, `units` and `hits` are [draw], with NaN hits for unknown. This is the separate ratio estimator (Cochran
    1977, ch. 6), with the interval of `bounded_share`, in which a cluster counts as one draw. A stratum without a known
    draw is estimated like the others, and may have no hits or nothing else.
    """
    known = ~np.isnan(hits)
    is_seen = np.bincount(strata[known], minlength=len(sizes)) > 0
    seen, unseen = float(sizes[is_seen].sum()), float(sizes[~is_seen].sum())
    usual = np.bincount(strata[known], units[known], len(sizes)) / np.bincount(strata[known], None, len(sizes)).clip(1)
    own, numbers = is_seen[strata], is_seen.cumsum() - 1
    rate = bounded_share(sizes[is_seen], numbers[strata[own]], hits[own] / usual[strata[own]], z) if seen else None
    if rate is None:
        return Interval(unseen / 2, 0, unseen)
    return Interval((seen + unseen) * rate.estimate, seen * rate.low, seen * rate.high + unseen)


def share_where_possible(
    strata: np.ndarray, possible: np.ndarray, rows: np.ndarray, answers: np.ndarray
) -> Rate | None:
    """`bounded_share` among the `possible` examples, which alone can answer 1, as a share of all examples.

    `strata` and `possible` are [example], and `rows` and `answers` are [draw]. This is a domain of known size (Cochran
    1977, ch. 5A). Exactly 0 if none is possible, and None if a stratum's possible examples have no known answer.
    """
    if not possible.any():
        return Rate(0.0, 0.0, 0.0, 0.0, 0.0)
    sizes, own = np.bincount(strata[possible]), possible[rows]
    numbers = (sizes > 0).cumsum() - 1
    rate = bounded_share(sizes[sizes > 0], numbers[strata[rows[own]]], answers[own])
    return rate and Rate(*(float(possible.mean()) * value for value in msgspec.structs.astuple(rate)))


def reviews_needed(rate: Rate, reviews: int, margin: float) -> int | None:
    """The reviews in all that would narrow `rate`, which took `reviews`, to a half-width of `margin`.

    The sampling error falls with the square root of their number (Cochran 1977, ch. 4), and the part that is due to
    unknown answers stays. None if that part alone is as wide as the margin.
    """
    unknown = (rate.worst_case - rate.best_case) / 2
    chance = (rate.high - rate.low) / 2 - unknown
    return ceil(reviews * (chance / (margin - unknown)) ** 2) if margin > unknown else None
