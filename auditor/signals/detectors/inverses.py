"""What the reverse pair says of a pair with no relation: that the two are connected, or the very relation.

If the reverse pair is "part of", this one is its inverse, "has part". Other rules are learned from verdicts.
"""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from auditor.corpus.examples import pair_columns, swapped
from auditor.relations import Relations
from auditor.relations.relation import turned
from auditor.signals.signal import MISSING, Feature, Found, Offer, Reason, Signal, SignalInputs

CONFIDENCE = 0.9  # above any of the model's offers; on `docred` and `documents` all of these are right


def find(inputs: SignalInputs) -> Found:
    """The reverse pair must be in the same sentence or document."""
    examples = inputs.examples
    if not inputs.has_text or not inputs.no_relation.any():
        return Found({"reverse_label": pd.Series("", examples.index, dtype="str")})
    inverses, pair = inverse_labels(inputs), pair_columns(examples)
    facts = examples.loc[~inputs.no_relation, [*pair, "label"]]
    inverse_first = facts.sort_values("label", key=lambda labels: labels.map(inverses) == "", kind="stable")
    backward = swapped(inverse_first).drop_duplicates(pair)
    reverse = examples[pair].merge(backward, how="left", on=pair)["label"].set_axis(examples.index)
    reverse = reverse.where(inputs.no_relation)
    inverse = reverse.map(inverses).astype("str").fillna("")
    columns = {"known_inverse": inverse != "", "reverse_related": reverse.notna(), "reverse_label": reverse.fillna("")}
    return Found(columns, [Offer(inverse, CONFIDENCE)])


def inverse_labels(inputs: SignalInputs) -> dict[str, str]:
    """Each label's inverse among the labels, or "".

    Wikidata names a property's inverse. Another label's is the one with the same wording and the entities swapped.
    """
    relations = {label: inputs.relations[label] for label in inputs.examples["label"].unique()}
    by_wording = {each.wording: label for label, each in relations.items() if not each.direction_is_guessed}
    inverses = {}
    for label, each in relations.items():
        if each.id:
            known = [each.inverse, *inputs.links.get(label, {}).get("inverse", ())]
        else:
            known = [] if each.direction_is_guessed else [by_wording.get(turned(each.wording), "")]
        inverses[label] = next((other for other in known if other in relations), "")
    return inverses


def reasons(example: Any, relations: Relations) -> Iterator[Reason]:
    if example.reverse_label:
        text = f"the reverse pair is labelled {relations.title(example.reverse_label)}"
        yield Reason(text, ("known_inverse", "reverse_related"))


SIGNAL = Signal(
    "reverse pair", (Feature("known_inverse", MISSING, 3.0), Feature("reverse_related", MISSING, 1.0)), find, reasons
)
