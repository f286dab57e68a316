"""Each label's wording, where it came from, and how far the label's own sentences bear it out."""

import numpy as np
import pandas as pd

from auditor.relations import Relation
from auditor.signals.stored import ReadSoFar, audit_relations, signals_of
from auditor.store.folder import Store

SELDOM = 0.25
FEWEST_EXAMPLES = 5  # for a low share to mean anything
FLAGS = {"guessed": "guessed", "turned": "turned round to fit the sentences", "none": "no wording"}


def relation_table(store: Store) -> pd.DataFrame:
    """A row per relation label, largest first. `--relations` takes it back, and `offered` shows what was edited.

    `support` is the share of its sentences that seem to state the wording, and is missing until the reader has read it.
    """
    relations, labels = audit_relations(store), store.examples["label"]
    sizes = labels[labels != store.negative].value_counts()
    stated = pd.Series(np.nan, labels.index)
    if store.state.get(ReadSoFar):
        signals = signals_of(store)
        stated = (signals["label_not_stated"] < 0).astype(float).where(signals["has_reading"])
        # The student also scores a wording that was never read, by what is usual for the other labels.
        stated = stated.where(signals["was_read"].groupby(labels).transform("any"))
    support = stated.groupby(labels).mean().round(2)
    rows = [
        (label, each.name, size, each.wording, each.source, support[label], _flag(each, size, support[label]))
        for label, size, each in zip(sizes.index, sizes, map(relations.__getitem__, sizes.index), strict=True)
    ]
    table = pd.DataFrame(rows, columns=["id", "name", "examples", "wording", "source", "support", "flag"])
    return table.assign(offered=table["wording"])


def _flag(relation: Relation, examples: int, support: float) -> str:
    flags = [FLAGS.get(relation.source), "seldom stated" if examples >= FEWEST_EXAMPLES and support < SELDOM else None]
    return "; ".join(filter(None, flags))
