"""What the text has of a triple's names. A language model's commonest error is to name what its text does not."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np

from auditor.corpus.examples import ABSENT_COLUMNS, ROLES, by_name, mentions
from auditor.corpus.passages import SHORT, share_found, share_together
from auditor.relations import Relations
from auditor.signals.signal import UNSUPPORTED, Feature, Found, Reason, Signal, SignalInputs

FEATURES = (
    Feature("words_absent", UNSUPPORTED, 3.0),  # the share of a name's words that the text lacks, for the worse name
    Feature("names_apart", UNSUPPORTED, 1.0),  # how much more of them a long text's best sentence lacks
    Feature("same_names", UNSUPPORTED, 3.0),
)


def find(inputs: SignalInputs) -> Found:
    if not by_name(examples := inputs.examples):
        return Found({})
    is_absent = (examples[ABSENT_COLUMNS] != "").to_numpy().tolist()
    triples = zip(examples["text"].tolist(), *(mentions(examples, role) for role in ROLES), is_absent, strict=True)
    values = np.array([_features(*each) for each in triples]).T * ~inputs.no_relation
    return Found({feature.name: column for feature, column in zip(FEATURES, values, strict=True)})


def _features(text: str, head: str, tail: str, is_absent: list[bool]) -> tuple[float, float, float]:
    found = min((share_found(text, name) for name in compress((head, tail), is_absent)), default=1.0)
    together = share_together(text, head, tail) if len(text) > SHORT else found
    return 1 - found, max(0, found - together), head.casefold() == tail.casefold()


def reasons(example: Any, relations: Relations) -> Iterator[Reason]:
    if example.words_absent:
        absent = " or ".join(f"“{name}”" for name in (example.head_absent, example.tail_absent) if name)
        yield Reason(f"the text does not name {absent}", ("words_absent",))
    yield Reason("no sentence has both names", ("names_apart",))
    yield Reason("the subject is its own object", ("same_names",))


SIGNAL = Signal("names", FEATURES, find, reasons)
