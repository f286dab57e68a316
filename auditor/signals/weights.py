"""How the signals add up to the log-odds of a wrong label, before any verdict. benchmarks/weights.py fits them."""

from functools import cache, cached_property
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from auditor.signals.detectors import FEATURES
from auditor.signals.signal import FURTHER, MISSING, Feature

FILE = Path(__file__).with_name("weights.json")
IMPORTED = "imported"  # no kind of wrong label: any label, where the user's own probabilities rank it with no reader


class Formula(msgspec.Struct, frozen=True, dict=True):
    """For one kind of label, with the reader's answer or without, in sentences or in documents."""

    kind: str
    has_reading: bool
    in_document: bool = False
    intercept: float = 0.0
    weights: dict[str, float] = {}

    @cached_property
    def features(self) -> list[Feature]:
        return [each for each in FEATURES if each.kind == self.kind and (self.has_reading or not each.needs_reader)]

    def weight(self, feature: Feature) -> float:
        return self.weights.get(feature.name, feature.assumed)

    def covers(self, signals: pd.DataFrame, no_relation: np.ndarray) -> np.ndarray:
        """[example] whether this is its formula."""
        if self.kind == FURTHER:
            return (signals["further"] != "").to_numpy()
        if self.kind == IMPORTED:
            return np.broadcast_to(pd.notna(signals.get("imported_odds")), len(signals))
        alike = (signals["has_reading"] == self.has_reading) & (signals["in_document"] == self.in_document)
        return (no_relation == (self.kind == MISSING)) & alike.to_numpy()

    def log_odds(self, signals: pd.DataFrame) -> np.ndarray:
        weights = {feature.name: self.weight(feature) for feature in self.features} or self.weights
        terms = (weight * signals[name].to_numpy() for name, weight in weights.items())
        return self.intercept + np.asarray(sum(terms))


Weights = tuple[Formula, ...]  # where two cover a label, the later one counts

# Not fitted. What a classifier cannot know keeps its assumed weight, and word patterns mostly repeat what it knows.
FOR_IMPORTED = Formula(
    IMPORTED,
    has_reading=False,
    weights={"imported_odds": 1, "words_above_usual": 0.2, "known_inverse": 3, "now_stated": 2, "not_stated": 0.5},
)


@cache
def bundled_weights() -> Weights:
    return (*msgspec.json.decode(FILE.read_bytes(), type=Weights), FOR_IMPORTED)


def prior_log_odds(signals: pd.DataFrame, no_relation: np.ndarray, weights: Weights) -> np.ndarray:
    """[example] the log-odds that its label is wrong. `no_relation` [example] says which labels are "no relation"."""
    odds = np.zeros(len(signals))
    for formula in weights:
        if formula.kind != FURTHER and (rows := formula.covers(signals, no_relation)).any():
            odds = np.where(rows, formula.log_odds(signals), odds)
    return odds


def further_log_odds(signals: pd.DataFrame, weights: Weights) -> np.ndarray:
    """[example] the log-odds that the relation in `further` holds, where there is one."""
    return next((each for each in weights if each.kind == FURTHER), Formula(FURTHER, False)).log_odds(signals)
