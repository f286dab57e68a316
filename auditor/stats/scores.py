"""Precision, recall and F1."""

import msgspec
import numpy as np
import pandas as pd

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
