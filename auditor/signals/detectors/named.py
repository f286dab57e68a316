"""Signs of a wrong triple that need no model. A language model's commonest error is to name what its text does not."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from auditor.corpus.examples import by_name, names
from auditor.corpus.passages import SHORT, WORD, share_found, share_together
from auditor.relations import Relations
from auditor.signals.signal import UNSUPPORTED, Feature, Found, Reason, Signal, SignalInputs

WORDS_A_TRIPLE = 6  # a text seldom states more than one triple in so many words; chosen on `vicuna`
FEATURES = (
    Feature("name_absent", UNSUPPORTED, 0.5),
    Feature("words_absent", UNSUPPORTED, 3.0),  # the share of a name's words that the text lacks, for the worse name
    Feature("names_apart", UNSUPPORTED, 1.0),  # how much more of them a long text's best sentence lacks
    Feature("same_names", UNSUPPORTED, 3.0),
    Feature("running_on", UNSUPPORTED, 1.0),  # the log of how far the list has outgrown its text, by this triple
)


def find(inputs: SignalInputs) -> Found:
    if not by_name(examples := inputs.examples):
        return Found({})
    places = examples["id"].str.extract(r"^s\d+e(\d+)$")[0].fillna("0").astype(int)
    values = np.array(list(map(_features, examples.itertuples(), places.tolist()))).T * ~inputs.no_relation
    return Found({feature.name: column for feature, column in zip(FEATURES, values, strict=True)})


def _features(example: Any, place: int) -> list[float]:
    text, (head, tail), absent = example.text, names(example), _absent(example)
    found = min((share_found(text, name) for name in absent), default=1.0)
    together = share_together(text, head, tail) if len(text) > SHORT else found
    room = max(1, len(WORD.findall(text)) / WORDS_A_TRIPLE)
    is_same = head.casefold() == tail.casefold()
    return [bool(absent), 1 - found, max(0, found - together), is_same, max(0, np.log((place + 1) / room))]


def _absent(example: Any) -> list[str]:
    return list(filter(None, [example.head_absent, example.tail_absent]))


def reasons(example: Any, relations: Relations) -> Iterator[Reason]:
    if example.name_absent:
        absent = " or ".join(f"“{name}”" for name in _absent(example))
        yield Reason(f"the text does not name {absent}", ("name_absent", "words_absent"))
    yield Reason("no sentence has both names", ("names_apart",))
    yield Reason("the subject is its own object", ("same_names",))
    yield Reason("it comes late in a list that is long for its text", ("running_on",))


SIGNAL = Signal("names", FEATURES, find, reasons)
