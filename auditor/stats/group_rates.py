"""Wrong labels in each of many groups, most of which have few draws: a multilevel logistic model.

The draws decide how much the signals' score is worth, and how far groups stray from it. Results are simulated counts
among the unreviewed rows, so that their quantiles are intervals (Gelman and Little 1997, poststratification).
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse, special

SIMULATIONS = 1000
CURVES = 100  # of the simulations, how many have their own curve from score to rate
SCORE_STEP, SCORE_REACH = 0.5, 7.0  # in log-odds
KNOTS = np.array([-5.0, -2.5, 0.0, 2.5, 5.0])
# Priors. The score's slope may well be 0, and no group is taken to be like the others.
SLOPE, SLOPE_DEVIATION, LEVEL_DEVIATION, BEND_DEVIATION, STAKED_DEVIATION = 0.6, 0.5, 2.0, 0.6, 1.5
LEAST_SPREAD, SPREAD, SPREAD_DEVIATION = 0.3, 0.6, 0.7
SUGGESTION_WEIGHT, USUAL_WEIGHT, UNUSUAL = 2.0, 5.0, 0.2  # in draws
EFFECTS = np.linspace(-9, 9, 37)  # a group's possible effects, in spreads
LOG_PRIOR = special.log_softmax(-2.5 * np.log1p(EFFECTS**2 / 4))  # Student's t, with four degrees of freedom


@dataclass(frozen=True)
class Population:
    """[row] arrays. `scores` are log-odds that no verdict has shaped; `staked` rows were picked for a batch."""

    groups: np.ndarray
    scores: np.ndarray
    staked: np.ndarray


def simulate_wrong(
    population: Population, drawn: np.ndarray, wrong: np.ndarray, unknown: np.ndarray, groups: int
) -> np.ndarray:
    """[simulation, group] wrong labels among the `unknown` rows, given which of the `drawn` rows were `wrong`."""
    random = np.random.default_rng(0)
    seen, seen_cells = _cells(population, drawn)
    fit = _Fit(seen, np.bincount(seen_cells, wrong, len(seen.sizes)), groups)
    rest, _ = _cells(population, unknown)
    counts = []
    for weights in fit.plausible_weights(random):
        chances = fit.effect_chances(weights)[0].cumsum(1)
        picked = (random.random((SIMULATIONS // CURVES, groups, 1)) > chances[:, :-1]).sum(2)
        effects = _spread(weights) * (EFFECTS[picked] + random.uniform(-0.25, 0.25, picked.shape))
        rates = special.expit(rest.odds(weights) + effects[:, rest.groups])
        counts.append(random.binomial(rest.sizes, rates) @ rest.membership(groups).T)
    return np.concatenate(counts)


def simulate_shares(errors: np.ndarray, groups: np.ndarray, named: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """[..., relation] the errors that lack each relation, of `errors` [..., group]. Group r + 1 suggests relation r.

    `groups` [draw] and `named` [draw, relation] describe errors that were drawn. `usual` [relation] is a weak guess.
    """
    random, errors = np.random.default_rng(0), errors.astype(int)
    suggested = groups[:, None] == np.arange(named.shape[1]) + 1
    hits, misses = (suggested & named).sum(0), (suggested & ~named).sum(0)
    overall = random.beta(1 + hits.sum(), 1 + misses.sum(), (*errors.shape[:-1], 1))
    within = random.beta(SUGGESTION_WEIGHT * overall + hits, SUGGESTION_WEIGHT * (1 - overall) + misses)
    prior = USUAL_WEIGHT * usual + UNUSUAL
    outside = random.beta(
        prior + (~suggested & named).sum(0), USUAL_WEIGHT + (~suggested & ~named).sum(0), within.shape
    )
    own = errors[..., 1:]
    return random.binomial(own, within) + random.binomial(errors.sum(-1, keepdims=True) - own, outside)


@dataclass(frozen=True)
class _Cells:
    """Rows that the model cannot tell apart."""

    groups: np.ndarray
    sizes: np.ndarray
    scores: np.ndarray
    design: np.ndarray  # [cell, weight], scaled so that each weight's prior is standard normal

    def odds(self, weights: np.ndarray) -> np.ndarray:
        return SLOPE * self.scores + self.design @ weights[:-1]

    def membership(self, groups: int) -> sparse.csc_array:
        count = len(self.groups)
        return sparse.csc_array((np.ones(count), self.groups, np.arange(count + 1)), (groups, count))


def _cells(population: Population, rows: np.ndarray) -> tuple[_Cells, np.ndarray]:
    steps = np.rint((population.scores[rows].clip(-SCORE_REACH, SCORE_REACH) + SCORE_REACH) / SCORE_STEP).astype(int)
    shape = (population.groups.max(initial=0) + 1, round(2 * SCORE_REACH / SCORE_STEP) + 1, 2)
    keys = np.ravel_multi_index((population.groups[rows], steps, population.staked[rows].astype(int)), shape)
    keys, cells, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    groups, steps, staked = np.unravel_index(keys, shape)
    scores = steps * SCORE_STEP - SCORE_REACH
    bends = [BEND_DEVIATION * np.interp(scores, KNOTS, knot) for knot in np.eye(len(KNOTS))]
    columns = [np.full(len(keys), LEVEL_DEVIATION), SLOPE_DEVIATION * scores, STAKED_DEVIATION * staked, *bends]
    return _Cells(groups, sizes, scores, np.stack(columns, 1)), cells


def _spread(weights: np.ndarray) -> float:
    return LEAST_SPREAD + SPREAD * np.exp(SPREAD_DEVIATION * weights[-1])


class _Fit:
    """Groups' effects are summed out on a grid, since a group that is all wrong has a posterior far from normal."""

    def __init__(self, cells: _Cells, wrong: np.ndarray, groups: int) -> None:
        self.cells, self.wrong, self.membership = cells, wrong[:, None], cells.membership(groups)

    def effect_chances(self, weights: np.ndarray) -> tuple[np.ndarray, float]:
        """[group, effect] posterior chances, and the log-likelihood."""
        odds = self._odds(weights)
        joint = LOG_PRIOR + self.membership @ (self.wrong * odds - self.cells.sizes[:, None] * np.logaddexp(0, odds))
        peak = joint.max(1, keepdims=True)
        chances = np.exp(joint - peak)
        total = chances.sum(1, keepdims=True)
        return chances / total, float((peak + np.log(total)).sum())

    def plausible_weights(self, random: np.random.Generator) -> np.ndarray:
        """[curve, weight], from Laplace's approximation."""
        start = np.zeros(self.cells.design.shape[1] + 1)
        best = optimize.minimize(self._loss, start, jac=True, method="L-BFGS-B", tol=1e-6).x
        curvature = optimize.approx_fprime(best, lambda weights: self._loss(weights)[1], 1e-4)
        values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
        return best + random.normal(size=(CURVES, len(best))) / np.sqrt(values.clip(1)) @ vectors.T

    def _odds(self, weights: np.ndarray) -> np.ndarray:
        return self.cells.odds(weights)[:, None] + _spread(weights) * EFFECTS

    def _loss(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        chances, likelihood = self.effect_chances(weights)
        misses = (self.wrong - self.cells.sizes[:, None] * special.expit(self._odds(weights))) * chances[
            self.cells.groups
        ]
        by_spread = misses.sum(0) @ EFFECTS * (_spread(weights) - LEAST_SPREAD) * SPREAD_DEVIATION
        return weights @ weights / 2 - likelihood, weights - np.append(misses.sum(1) @ self.cells.design, by_spread)
