"""Where a pair's entities stand in their document: how they meet in its sentences, and what other facts they are in."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from auditor.model.documents import entity_numbers
from auditor.relations import Relations
from auditor.signals.signal import MISSING, UNSUPPORTED, Feature, Found, Reason, Signal, SignalInputs

OFTEN_TOGETHER = 0.5  # one sentence that has just the two


def find(inputs: SignalInputs) -> Found:
    from scipy.sparse import csr_array

    if inputs.documents is None:
        return Found({})
    (documents, mentions), no_fact = inputs.documents, inputs.no_relation
    entities, heads, tails = entity_numbers(inputs.examples, mentions)
    sentences, is_first = _sentences(documents, mentions)
    named = np.bincount(entities)  # [entity]
    present = (csr_array((np.ones(len(entities)), (entities, sentences))) > 0).astype(np.float32)  # [entity, sentence]
    shared = (present @ present.T)[heads, tails]
    # A sentence that names many entities says less of each pair.
    together = (present.multiply(1 / present.sum(0).clip(1)) @ present.T).tocsr()[heads, tails]
    opens = (np.bincount(entities, is_first) > 0).astype(np.float32)
    as_head, as_tail = (np.log1p(np.bincount(own[~no_fact], minlength=len(named))) for own in (heads, tails))
    return Found(
        {
            "tail_has_facts": no_fact * as_tail[tails],
            "head_is_subject": no_fact * (as_head * np.log(named))[heads],
            "in_first_sentence": no_fact * (opens[heads] + opens[tails]),
            "named_together": no_fact * together,
            "named_apart": ~no_fact * (np.log(2) - np.log1p(shared)),
        }
    )


def _sentences(documents: pd.DataFrame, mentions: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """[mention] its sentence, numbered through all the documents, and whether that is its document's first."""
    lengths = documents["text"].str.len().to_numpy()
    offsets = lengths.cumsum() - lengths
    starts = np.concatenate([offset + own for offset, own in zip(offsets, documents["sentence_starts"], strict=True)])
    own = offsets[pd.Index(documents["document"]).get_indexer(mentions["document"])]
    sentences = np.searchsorted(starts, own + mentions["start"].to_numpy(), "right") - 1
    return sentences, starts[sentences] == own


def reasons(example: Any, relations: Relations) -> Iterator[Reason]:
    yield Reason("the tail is in other facts of this document", ("tail_has_facts",))
    yield Reason("the head is often named, and is in other facts", ("head_is_subject",))
    yield Reason("both are named in the first sentence", ("in_first_sentence",))
    yield Reason("the two are often named together", ("named_together",))
    yield Reason("no sentence names both", ("named_apart",))


SIGNAL = Signal(
    "the document's structure",
    (
        Feature("tail_has_facts", MISSING),
        Feature("head_is_subject", MISSING),
        Feature("in_first_sentence", MISSING, neutral=1),
        Feature("named_together", MISSING, neutral=OFTEN_TOGETHER),
        Feature("named_apart", UNSUPPORTED),
    ),
    find,
    reasons,
)
