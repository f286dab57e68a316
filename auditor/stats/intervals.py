"""Estimates from a stratified random sample (Cochran 1977), with 95% intervals."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

Z = 1.959963984540054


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


def bounded_share(sizes: np.ndarray, strata: np.ndarray, answers: np.ndarray) -> dict[str, float] | None:
    """A share from answers that are 1, 0 or NaN for unknown. None unless every stratum has a known answer.

    `estimate` is from the known answers. `best_case` and `worst_case` take the unknown ones as all 0 and as all 1,
    and the interval covers both.
    """
    known = ~np.isnan(answers)
    if not np.bincount(strata[known], minlength=len(sizes)).all():
        return None
    design = Stratified(sizes, strata)
    best, low, _ = design.share(np.nan_to_num(answers, nan=0))
    worst, _, high = design.share(np.nan_to_num(answers, nan=1))
    estimate = Stratified(sizes, strata[known]).mean(answers[known])
    return {"estimate": estimate, "low": low, "high": high, "best_case": best, "worst_case": worst}
