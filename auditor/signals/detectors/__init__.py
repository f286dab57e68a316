"""One module for each signal, and the table of all their columns. To add one, list it and run benchmarks/weights.py."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from auditor.corpus.examples import KEY_COLUMNS, entity_codes, of_documents, pair_columns
from auditor.model.memory import release_freed_memory
from auditor.signals.detectors import (
    entailment,
    entity_types,
    further,
    inverses,
    model_doubt,
    named,
    stated,
    structure,
    word_patterns,
)
from auditor.signals.signal import Offer, Signal, SignalInputs

SIGNALS = (
    model_doubt.SIGNAL,
    word_patterns.SIGNAL,
    structure.SIGNAL,
    inverses.SIGNAL,
    further.SIGNAL,
    entity_types.SIGNAL,
    named.SIGNAL,
    stated.SIGNAL,
    entailment.SIGNAL,
)
FEATURES = tuple(feature for signal in SIGNALS for feature in signal.features)
PLACE = {"": "", "_confidence": 0.0, "_reversed": False}  # an empty offer, by its columns' endings


def signal_table(inputs: SignalInputs) -> pd.DataFrame:
    """Every signal's columns for every example, with the two likeliest relations in place of its label."""
    empty = {place + ending: value for place in ("suggestion", "rival") for ending, value in PLACE.items()}
    return with_signals(_numbered(inputs).assign(in_document=of_documents(inputs.examples), **empty), inputs, SIGNALS)


def _numbered(inputs: SignalInputs) -> pd.DataFrame:
    """Codes for each example's `sentence` or document, `head` and `tail`, which are 0 where there is no text.

    Exact duplicates have the same `twin`.
    """
    examples = inputs.examples
    if not inputs.has_text:
        return pd.DataFrame({"sentence": 0, "head": 0, "tail": 0, "twin": np.arange(len(examples))}, examples.index)
    if of_documents(examples):
        sentences = pd.factorize(examples["document"])[0]
        heads, tails = (pd.factorize(examples[key])[0] for key in KEY_COLUMNS)
    else:
        sentences, (heads, tails) = pd.factorize(examples["text"])[0], entity_codes(examples)
    twins = examples.assign(text=sentences).groupby([*pair_columns(examples), "label"], sort=False).ngroup()
    return pd.DataFrame({"sentence": sentences + 1, "head": heads + 1, "tail": tails + 1, "twin": twins})


def with_signals(table: pd.DataFrame, inputs: SignalInputs, signals: Iterable[Signal]) -> pd.DataFrame:
    """The table, with these signals' columns and offers."""
    for signal in signals:
        release_freed_memory()
        columns, offers = signal.find(inputs)
        features = {each.name: np.asarray(columns.get(each.name, 0), np.float32) for each in signal.features}
        table = table.assign(**{**columns, **features})
        for offer in offers:
            for label, is_mirror in inputs.mirrors.items():
                offer = offer._replace(label=offer.label.mask(is_mirror & (offer.label == label), ""))
            table = _with_offer(table, offer)
    return table


def _with_offer(table: pd.DataFrame, offer: Offer) -> pd.DataFrame:
    """The surest offer is the `suggestion`, and the surest other one is its `rival`."""
    offered = offer.label != ""
    is_new = (offer.label != table["suggestion"]) | (offer.reversed != table["suggestion_reversed"])
    first = offered & (offer.confidence > table["suggestion_confidence"])
    second = offered & is_new & (offer.confidence > table["rival_confidence"])
    changed = {}
    for ending, value in zip(PLACE, offer, strict=True):
        suggestion, rival = table[f"suggestion{ending}"], table[f"rival{ending}"]
        changed[f"rival{ending}"] = rival.mask(second, value).mask(first & is_new, suggestion)
        changed[f"suggestion{ending}"] = suggestion.mask(first, value)
    return table.assign(**changed)
