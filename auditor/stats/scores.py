"""Precision, recall and F1, of all labels or estimated from a sample."""

from math import sqrt

import msgspec
import numpy as np
import pandas as pd

from auditor.stats.intervals import Rate, Stratified, Z

DIRECTION = r"\(e[12],e[12]\)$"


class Scores(msgspec.Struct, frozen=True):
    precision: float
    recall: float
    f1: float
    macro_f1: float
    accuracy: float


def score(gold: pd.Series, predicted: pd.Series, negative: str) -> Scores:
    """Micro precision, recall and F1 without the no-relation class, as TACRED's scorer has them.

    Macro F1 is over the relations that are given or predicted. As in SemEval's scorer, a relation's two directions
    are one class, in which the wrong direction is a miss. Accuracy counts no-relation as a class.
    A ratio with nothing below the line is 0.
    """
    codes, labels = pd.factorize(pd.concat([gold, predicted]))
    given, guessed = np.split(codes, 2)
    classes, names = pd.factorize(labels.astype("str").str.replace(DIRECTION, "", regex=True))
    relations = np.asarray(names != negative)
    right, claimed, actual = (
        np.bincount(classes[part], minlength=len(names))[relations]
        for part in (given[given == guessed], guessed, given)
    )
    return Scores(
        float(right.sum() / max(claimed.sum(), 1)),
        float(right.sum() / max(actual.sum(), 1)),
        float(2 * right.sum() / max(claimed.sum() + actual.sum(), 1)),
        float((2 * right / (claimed + actual)).mean()) if relations.any() else 0.0,
        float((given == guessed).sum() / max(len(given), 1)),
    )


def f1_terms(gold: np.ndarray | pd.Series, predicted: np.ndarray | pd.Series, negative: str) -> np.ndarray:
    """[2, example]: what each adds above and below the line of micro F1, which is 2 hits / (given + predicted).

    Both are 0 for a pair that has no relation and is predicted none.
    """
    related = gold != negative
    return np.array([2.0 * ((gold == predicted) & related), 1.0 * related + 1.0 * (predicted != negative)])


def estimated_ratio(
    design: Stratified, means: np.ndarray, likely: np.ndarray, least: np.ndarray, most: np.ndarray
) -> Rate | None:
    """A ratio of two known `means`, once they change as the sample shows. Each set of changes is [2, draw].

    `least` and `most` are the changes that the verdicts allow which make it lowest and highest. `likely` is NaN where
    nothing is known. This is the difference estimator, with a linearised interval (Särndal et al. 1992).
    None if a stratum has no known draw, or has only one draw of several examples, or if nothing is below the line.
    """
    known = ~np.isnan(likely[0])
    decided = Stratified(design.sizes, design.strata[known])
    if (design.drawn < np.minimum(2, design.sizes)).any() or not decided.drawn.all():
        return None
    ratios, margins = [], []
    for own, changes in ((design, least), (decided, likely[:, known]), (design, most)):
        above, below = means + [own.mean(change) for change in changes]
        if below <= 0:
            return None
        ratios.append(above / below)
        margins.append(Z * sqrt(own.variance(changes[0] - above / below * changes[1])) / below)
    lowest, estimate, highest = ratios
    values = [np.clip(estimate, lowest, highest), lowest - margins[0], highest + margins[2], highest, lowest]
    return Rate(*np.clip(values, 0, 1).tolist())
