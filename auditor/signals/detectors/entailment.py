"""Whether the sentence states the label, or the suggested relation, by a reader that has not seen the labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed
from auditor.relations import Relations
from auditor.signals.signal import MISSING, UNSUPPORTED, Feature, Found, Offer, Reason, Signal, SignalInputs

CLEARLY_BETTER = 2.5  # log-odds by which the second suggestion must beat the first
PREFERRED = 0.7
SELDOM = -2.0  # a label's mean log-odds


def find(inputs: SignalInputs) -> Found:
    if (read := inputs.entailment) is None:
        return Found({name: np.zeros(len(inputs.examples), bool) for name in ("was_read", "has_reading")})
    missing, labels = inputs.missing, inputs.examples["label"]
    own, rival, expected = (read[name].to_numpy() for name in ("log_odds", "rival_log_odds", "expected"))
    better = (rival > 0) & (rival > own + CLEARLY_BETTER) & (read["suggestion_rule"] == "").to_numpy()
    own = np.where(better, rival, own)
    stated = np.where(missing, own, np.where(np.isnan(own), expected, own))
    usual = pd.Series(stated).groupby(labels).transform("mean").to_numpy()
    guessed = labels.isin([label for label in labels.unique() if inputs.relations[label].source == "guessed"])
    features = {
        "suggestion_stated": missing * stated,
        # The fewer relations there are, the less it leaves open that the suggested one is not stated.
        "any_relation_stated": missing * stated / max(1, labels[~missing].nunique()),
        "label_not_stated": ~missing * -stated,
        # One reading is noisy, and those of similar examples steady it.
        "similar_not_stated": ~missing * -np.where(np.isnan(expected), stated, expected),
        "label_seldom_stated": ~missing * -usual,
        # Where a guessed wording is seldom stated, the guess may be at fault.
        "guess_often_stated": guessed.to_numpy() * usual,
    }
    columns = {name: np.nan_to_num(values) for name, values in features.items()}
    confidence = np.maximum(PREFERRED, read["suggestion_confidence"].to_numpy() + 0.01)
    offer = Offer(read["rival"].where(better, ""), confidence, read["rival_reversed"].to_numpy())
    return Found({**columns, "was_read": ~np.isnan(own), "has_reading": ~np.isnan(stated)}, [offer])


def reasons(example: Any, relations: Relations) -> Iterator[Reason]:
    unit = "passage" if example.in_document else "sentence"
    if example.label == relations.negative:
        suggestion = relations.title(Directed(example.suggestion, example.suggestion_reversed))
        yield Reason(0.2 * example.suggestion_stated, f"the {unit} seems to state {suggestion}")
        return
    subject = f"the {unit} does not" if example.was_read else f"{unit}s like this one do not"
    guessed = ", in its guessed wording" if relations[example.label].source == "guessed" else ""
    if example.has_reading:
        text = f"{subject} seem to state {relations.title(example.label)}{guessed}"
        yield Reason(0.4 * (example.label_not_stated + 1), text)
    if example.label_seldom_stated > -SELDOM:
        yield Reason(0.1 * example.label_seldom_stated, f"{unit}s with this label seldom seem to state it")


RELATION_FEATURES = ("label_not_stated", "similar_not_stated", "label_seldom_stated", "guess_often_stated")
SIGNAL = Signal(
    "entailment",
    (
        Feature("suggestion_stated", MISSING, 0.15, needs_reader=True),
        Feature("any_relation_stated", MISSING, needs_reader=True),
        *(Feature(name, UNSUPPORTED, 0.15, needs_reader=True) for name in RELATION_FEATURES),
    ),
    find,
    reasons,
)
