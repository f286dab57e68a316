"""How the signals add up to the log-odds of a wrong label, before any verdict. benchmarks/weights.py fits them."""

from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from auditor.signals.detectors import FEATURES
from auditor.signals.signal import FURTHER, MISSING, Feature

FILE = Path(__file__).with_name("weights.json")
# Beside a user's own probabilities, the signals that know something that a classifier does not keep their assumed
# weights. Word patterns mostly repeat it, so they only reorder the pairs with no relation a little.
OUTSIDE_KNOWLEDGE = ("known_inverse", "now_stated", "not_stated")
WORDS_WEIGHT = 0.2


class Formula(msgspec.Struct, frozen=True):
    """For one kind of label, with the reader's answer or without, in sentences or in documents."""

    kind: str
    has_reading: bool
    in_document: bool = False
    intercept: float = 0.0
    weights: dict[str, float] = {}

    @property
    def features(self) -> list[Feature]:
        return [each for each in FEATURES if each.kind == self.kind and (self.has_reading or not each.needs_reader)]

    def weight(self, feature: Feature) -> float:
        return self.weights.get(feature.name, feature.assumed)

    def covers(self, signals: pd.DataFrame, no_relation: np.ndarray) -> np.ndarray:
        """[example] whether this is its formula."""
        if self.kind == FURTHER:
            return (signals["further"] != "").to_numpy()
        alike = (signals["has_reading"] == self.has_reading) & (signals["in_document"] == self.in_document)
        return (no_relation == (self.kind == MISSING)) & alike.to_numpy()

    def log_odds(self, signals: pd.DataFrame) -> np.ndarray:
        terms = (self.weight(feature) * signals[feature.name].to_numpy() for feature in self.features)
        return self.intercept + np.asarray(sum(terms))


Weights = tuple[Formula, ...]


@cache
def bundled_weights() -> Weights:
    return msgspec.json.decode(FILE.read_bytes(), type=Weights)


def prior_log_odds(signals: pd.DataFrame, no_relation: np.ndarray, weights: Weights) -> np.ndarray:
    """[example] the log-odds that its label is wrong. `no_relation` [example] says which labels are "no relation"."""
    odds = np.zeros(len(signals))
    for formula in weights:
        if formula.kind != FURTHER and (rows := formula.covers(signals, no_relation)).any():
            odds += rows * formula.log_odds(signals)
    if "model_odds" in signals and signals["model_odds"].notna().any():
        return np.where(signals["model_odds"].isna(), odds, signals["model_odds"] + _beside(signals, no_relation))
    return odds


def _beside(signals: pd.DataFrame, no_relation: np.ndarray) -> np.ndarray:
    """[example] what the other signals add to the log-odds from a user's own probabilities."""
    words = signals["words_related"].where(no_relation & signals["has_word_pattern"])
    known = sum(each.assumed * signals[each.name] for each in FEATURES if each.name in OUTSIDE_KNOWLEDGE)
    return (known + WORDS_WEIGHT * (words - words.mean()).fillna(0)).to_numpy()


def further_log_odds(signals: pd.DataFrame, weights: Weights) -> np.ndarray:
    """[example] the log-odds that the relation in `further` holds, where there is one."""
    return next((each for each in weights if each.kind == FURTHER), Formula(FURTHER, False)).log_odds(signals)
