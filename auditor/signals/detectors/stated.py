"""What Wikidata's present statements say about each label."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed, reverse_rows
from auditor.relations import Relations
from auditor.signals.signal import MISSING, UNSUPPORTED, Feature, Found, Offer, Reason, Signal, SignalInputs
from auditor.wikidata.statements import is_not_stated, stated_relations, with_statements

CONFIDENCE = 0.95  # above every other offer


def find(inputs: SignalInputs) -> Found:
    """`now_stated`: a relation links a no-relation pair. `not_stated`: the label no longer links its pair."""
    if inputs.statements is None or not inputs.has_text:
        return Found({})
    examples, links = inputs.examples, inputs.links
    labels = set(examples["label"].unique())
    asked = with_statements(examples, inputs.statements)
    asked = asked.assign(label=examples["label"], listed_once=reverse_rows(examples) < 0).dropna()
    linking = np.full(len(examples), "", object)
    is_reversed, not_stated = np.zeros((2, len(examples)), bool)
    for row, forward, backward, label, listed_once in asked.itertuples():
        if not inputs.no_relation[row]:
            not_stated[row] = is_not_stated(label, forward, backward, links)
            continue
        ahead = [*forward.split("|"), *sorted(stated_relations(forward, backward, links))]
        ways = [*map(Directed, ahead), *(Directed(id, True) for id in backward.split("|") if listed_once)]
        linking[row], is_reversed[row] = next((way for way in ways if way.label in labels), Directed(""))
    offer = Offer(pd.Series(linking, dtype="str"), CONFIDENCE, is_reversed)
    return Found({"now_stated": linking != "", "not_stated": not_stated}, [offer])


def reasons(example: Any, relations: Relations) -> Iterator[Reason]:
    if example.now_stated:  # no offer is surer, so it is the suggestion
        suggestion = Directed(example.suggestion, example.suggestion_reversed)
        yield Reason(f"Wikidata now states {relations.title(suggestion)}", ("now_stated",))
    if example.not_stated:
        yield Reason("Wikidata does not state it now", ("not_stated",))


SIGNAL = Signal(
    "Wikidata", (Feature("now_stated", MISSING, 2.0), Feature("not_stated", UNSUPPORTED, 0.5)), find, reasons
)
