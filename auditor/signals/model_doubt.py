"""What the routing model, or the imported ones, think of each label."""

import numpy as np
import pandas as pd

from auditor.signals.taught import REVERSED

FLOOR = 1e-5


def logit(probability: np.ndarray) -> np.ndarray:
    bounded = np.clip(np.asarray(probability, float), FLOOR, 1 - FLOOR)
    return np.log(bounded / (1 - bounded))


def softened(probability: pd.Series, *, votes: bool) -> np.ndarray:
    """A share of votes is no probability: a unanimous model is still often wrong."""
    return (0.03 + 0.75 * probability if votes else probability).to_numpy(float)


def related_log_odds(predictions: pd.DataFrame, *, votes: bool) -> np.ndarray:
    """Of some relation holding, averaged over both directions where both were predicted."""
    related = predictions["related_probability"]
    both = (related + predictions.get("reverse_related", related).fillna(related)) / 2
    return logit(softened(both, votes=votes))


def label_doubt(labels: pd.Series, predictions: pd.DataFrame, *, votes: bool) -> np.ndarray:
    """cleanlab's self-confidence against its label's threshold, on a log scale.

    A model doubts every example of a label that it has not learned, so that doubt counts for less.
    """
    confidence = pd.Series(softened(predictions["label_probability"], votes=votes)).clip(lower=FLOOR)
    threshold = confidence.groupby(labels).transform("mean")
    return (np.log(threshold / confidence).clip(-1, 6) * np.sqrt(threshold)).to_numpy()


def likeliest_other(labels: pd.Series, predictions: pd.DataFrame, negative: str) -> pd.Series:
    """The model's best label other than the given one; for a no-relation pair, in either direction."""
    relation = predictions["relation_1"]
    if "reverse_relation" in predictions:
        turned = predictions["reverse_probability"] > predictions["relation_probability"]
        relation = relation.where(~turned, predictions["reverse_relation"] + REVERSED)
    instead = predictions["prediction"].where(predictions["prediction"] != labels, negative)
    return relation.where(labels == negative, instead)
