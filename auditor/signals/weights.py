"""How the signals add up to the log-odds of a wrong label, before any verdict. benchmarks/weights.py fits them."""

from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from auditor.signals.detectors import FEATURES
from auditor.signals.signal import MISSING, Feature

FILE = Path(__file__).with_name("weights.json")


class Formula(msgspec.Struct, frozen=True):
    """For one kind of label, with the reader's answer or without."""

    kind: str
    has_reading: bool
    intercept: float = 0.0
    weights: dict[str, float] = {}

    @property
    def features(self) -> list[Feature]:
        return [each for each in FEATURES if each.kind == self.kind and (self.has_reading or not each.needs_reader)]

    def weight(self, feature: Feature) -> float:
        return self.weights.get(feature.name, feature.assumed)

    def covers(self, signals: pd.DataFrame, missing: np.ndarray) -> np.ndarray:
        return (missing == (self.kind == MISSING)) & (signals["has_reading"].to_numpy() == self.has_reading)


Weights = tuple[Formula, ...]


@cache
def bundled_weights() -> Weights:
    return msgspec.json.decode(FILE.read_bytes(), type=Weights)


def prior_log_odds(signals: pd.DataFrame, missing: np.ndarray, weights: Weights) -> np.ndarray:
    odds = np.zeros(len(signals))
    for formula in weights:
        terms = (formula.weight(feature) * signals[feature.name].to_numpy() for feature in formula.features)
        odds += formula.covers(signals, missing) * (formula.intercept + sum(terms))
    return odds
