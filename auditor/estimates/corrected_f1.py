"""Micro F1 if every label were reviewed, and the difference between two models', from the error-rate sample.

The sample shows how reviews change F1's two sums, and that is applied to the whole dataset's. This is the difference
estimator, with a linearised interval (Särndal et al. 1992) around the extremes that the verdicts leave open.
"""

from dataclasses import dataclass
from math import hypot, sqrt
from statistics import NormalDist

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed
from auditor.estimates.reviewed import Reviewed
from auditor.review.policy import Decision
from auditor.stats.intervals import Interval, Rate, Stratified, Z
from auditor.stats.scores import f1_terms

ANOTHER = "\0another"  # a relation that is not the predicted one
HIT = 2  # what a right relation adds above the line
RISK = 0.05


def corrected_gold(decision: Decision, prediction: str) -> str | None:
    """Any relation that holds is right, and one that holds in reverse is not predicted. None leaves the example out."""
    if decision.lacks_label:
        return None
    if Directed(prediction) in decision.judgement.holds:
        return prediction
    return str(decision.judgement.holds[0]) if decision.wrong else decision.label


def _golds(decision: Decision | None, guess: str, negative: str) -> tuple[str, str, str]:
    """What the true label may be: the guess, none or another relation. What the verdicts rule out is replaced."""
    if decision and decision.wrong is not None and (gold := corrected_gold(decision, guess)):
        return gold, gold, gold
    own, none = (
        ANOTHER if decision and decision.truth_of(Directed(each)) is False else each for each in (guess, negative)
    )
    return ANOTHER if guess == negative else own, none, ANOTHER


@dataclass(frozen=True)
class Corrected:
    """One model's `f1_terms`: their `means` on the labels as given, and how the sample changes them, as [2, draw]."""

    reviewed: Reviewed
    predicted: pd.Series
    means: np.ndarray
    likely: np.ndarray  # NaN where nothing is known
    if_hit: np.ndarray
    if_none: np.ndarray
    if_another: np.ndarray
    if_slipped: np.ndarray

    @classmethod
    def of(cls, labels: pd.Series, predicted: pd.Series, reviewed: Reviewed, negative: str) -> "Corrected | None":
        """None if a stratum has no known draw, or has only one draw of several examples."""
        design = reviewed.design
        kept = np.array([not (each and each.judgement.status == "bad-span") for each in reviewed.judged], bool)
        is_unknown = np.isnan(reviewed.wrong) & kept
        known = Stratified(design.sizes, design.strata[~is_unknown])
        if (design.drawn < np.minimum(2, design.sizes)).any() or not known.drawn.all():
            return None
        given, guesses = (each.iloc[reviewed.rows].to_numpy(object) for each in (labels, predicted))
        golds = np.array([_golds(*pair, negative) for pair in zip(reviewed.judged, guesses, strict=True)], object)
        # If an answer slipped, a rejected label is right, and a confirmed one gives way to the prediction or to none.
        instead = np.where(guesses != given, guesses, np.where(given == negative, ANOTHER, negative))
        slipped = np.where(reviewed.wrong == 1, given, instead)
        terms = f1_terms(labels, predicted, negative)
        hit, none, another, slip = (
            kept * f1_terms(gold, guesses, negative) - terms[:, reviewed.rows] for gold in (*golds.T, slipped)
        )
        # With no more said, a rejected relation is unsupported, as in the error rate. A missing one may be the guess.
        likely = np.where(golds[:, 1] == ANOTHER, (hit + another) / 2, none)
        likely[:, is_unknown] = np.nan
        return cls(reviewed, predicted, terms.mean(1), likely, hit, none, another, slip)


def estimated_f1(model: Corrected) -> Rate | None:
    """None if no relation is given or predicted."""
    possible = np.array([[model.if_hit], [model.if_none], [model.if_another]])
    ends = _estimate([model], possible, model.reviewed.design.heaviest_draw, Z)
    return ends and Rate(*np.clip(msgspec.structs.astuple(ends), 0, 1).tolist())


def differences_from_best(models: dict[str, Corrected], estimates: dict[str, float]) -> dict[str, Interval]:
    """Each model's estimated F1 less the highest of the `estimates`, best first.

    The same sample picks the best, which has probably been lucky. So the upper ends share their risk among the rivals
    that might have been picked, as in Hsu's (1984) comparisons with the best, by Bonferroni's rule.
    """
    best, *others = sorted(models, key=lambda name: -estimates[name])

    def differences(z: float) -> dict[str, Interval]:
        return {name: _difference(models[name], models[best], estimates[name] - estimates[best], z) for name in others}

    rivals = sum(each.high >= 0 for each in differences(Z).values())
    return {best: Interval(0.0, 0.0, 0.0)} | differences(-NormalDist().inv_cdf(RISK / max(2, rivals)))


def _difference(own: Corrected, best: Corrected, estimate: float, z: float) -> Interval:
    """Both are scored against the same true label, so what the verdicts leave open cancels where they agree."""
    reviewed, differ = own.reviewed, (own.predicted != best.predicted).to_numpy()
    if not differ.any():
        return Interval(0.0, 0.0, 0.0)
    in_draws = differ[reviewed.rows]
    possible = [
        [own.if_hit, np.where(in_draws, best.if_another, best.if_hit)],
        [np.where(in_draws, own.if_another, own.if_hit), best.if_hit],
        [own.if_none, best.if_none],
        [own.if_another, best.if_another],
    ]
    ends = _estimate([own, best], np.array(possible), _unseen(reviewed, differ), z) or Interval(estimate, -1, 1)
    return Interval(estimate, max(-1.0, min(estimate, ends.low)), min(1.0, max(estimate, ends.high)))


def _unseen(reviewed: Reviewed, differ: np.ndarray) -> float:
    """A standard error for the examples on which two models `differ`, of which the draws may show few or none.

    Those that were not drawn may be wrong as often as their stratum. And so may one more draw, at Laplace's odds, in
    the stratum where it would stand for most.
    """
    design = reviewed.design
    drawn = np.bincount(design.strata, differ[reviewed.rows])
    left = np.bincount(reviewed.sample.strata, differ) - drawn
    rates = np.bincount(design.strata, reviewed.wrong != 0) / design.drawn
    return HIT * hypot(sqrt(left @ rates), (left / (drawn + 2)).max()) / len(differ)


def _estimate(models: list[Corrected], possible: np.ndarray, unseen: float, z: float) -> Rate | None:
    """One model's F1, or the first's less the second's, with the `possible` changes as [truth, model, 2, draw].

    The upper end lies `z` standard errors out. Both ends also allow for an `unseen` change in the mean above the line.
    """
    reviewed, signs = models[0].reviewed, np.array([1, -1])[: len(models)]
    design, likely = reviewed.design, np.array([each.likely for each in models])

    def linearised(design: Stratified, changes: np.ndarray) -> tuple[float, np.ndarray]:
        """The value, and [model, 2] its slopes in the sums. NaN if nothing is below the line."""
        shifts = [[design.mean(change) for change in own] for own in changes]
        above, below = np.add([each.means for each in models], shifts).T
        below[below <= 0] = np.nan
        return signs @ (above / below), (signs * [1 / below, -above / below**2]).T

    def extreme(truths: np.ndarray, z: float) -> tuple[float, float]:
        """The value and its margin, if these are the `truths` [draw]."""
        changes = np.take_along_axis(possible, truths[None, None, None], 0)[0]
        value, slopes = linearised(design, changes)
        error = sqrt(design.seen_variance(np.tensordot(slopes, changes)))
        return value, hypot(z * error, Z * unseen * slopes[0, 0])

    known = ~np.isnan(likely[0, 0])
    estimate, slopes = linearised(Stratified(design.sizes, design.strata[known]), likely[..., known])
    effects = np.einsum("ms,tmsd->td", slopes, possible)
    (lowest, below), (highest, above) = extreme(effects.argmin(0), Z), extreme(effects.argmax(0), z)
    if np.isnan([estimate, lowest, highest]).any():
        return None
    ends = np.array([np.clip(estimate, lowest, highest), lowest - below, highest + above, highest, lowest])
    if reviewed.slips.any():
        slipped = np.tensordot(slopes, [each.if_slipped - each.likely for each in models])
        raised = reviewed.with_slips(Rate(*ends + 1), slipped, most=2)  # since it keeps a rate from going below 0
        ends = np.subtract(msgspec.structs.astuple(raised), 1)
    return Rate(*ends.tolist())
