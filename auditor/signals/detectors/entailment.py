"""Whether the sentence states the label, or the suggested relation, by a reader that has not seen the labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed
from auditor.relations import Relations
from auditor.signals.signal import MISSING, UNSUPPORTED, Feature, Found, Reason, Signal, SignalInputs

OWN_SHARE = 0.2  # of a label's own reading, among those of similar examples; chosen on `kbp` with no classifier


def find(inputs: SignalInputs) -> Found:
    if (read := inputs.entailment) is None:
        return Found({name: np.zeros(len(inputs.examples), bool) for name in ("was_read", "has_reading")})
    no_relation, labels = inputs.no_relation, inputs.examples["label"]
    own, expected = read["log_odds"].to_numpy(), read["expected"].to_numpy()
    stated = np.where(np.isnan(own), expected, own)
    usual = pd.Series(stated).groupby(labels).transform("mean").to_numpy()
    guessed = labels.isin([label for label in labels.unique() if inputs.relations[label].is_open_guess])
    steadied = OWN_SHARE * stated + (1 - OWN_SHARE) * expected
    features = {
        "suggestion_stated": no_relation * stated,
        # The fewer relations there are, the less it leaves open that the suggested one is not stated.
        "any_relation_stated": no_relation * stated / max(1, labels[~no_relation].nunique()),
        "label_not_stated": ~no_relation * -stated,
        # One reading is noisy, and those of similar examples steady it.
        "similar_not_stated": ~no_relation * -np.where(np.isnan(expected), stated, steadied),
        # Where a guessed wording is seldom stated, the guess may be at fault.
        "guess_often_stated": guessed.to_numpy() * usual,
    }
    columns = {name: np.nan_to_num(values) for name, values in features.items()}
    return Found({**columns, "was_read": ~np.isnan(own), "has_reading": ~np.isnan(stated)})


def reasons(example: Any, relations: Relations) -> Iterator[Reason]:
    unit = "passage" if example.in_document else "sentence"
    if example.label == relations.negative:
        suggestion = relations.title(Directed(example.suggestion, example.suggestion_reversed))
        yield Reason(f"the {unit} seems to state {suggestion}", ("suggestion_stated", "any_relation_stated"))
        return
    subject = f"{unit}s like this one do not"
    if example.was_read and example.label_not_stated > 0:
        subject = f"the {unit} does not"
    guessed = ", in its guessed wording" if relations[example.label].source == "guessed" else ""
    text = f"{subject} seem to state {relations.title(example.label)}{guessed}"
    yield Reason(text, ("label_not_stated", "similar_not_stated"))


RELATION_FEATURES = ("label_not_stated", "similar_not_stated", "guess_often_stated")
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
