"""A symmetric relation is one fact, though a pair and its reverse are two examples. One of the two stands for it."""

import numpy as np
import pandas as pd

from auditor.corpus.examples import reverse_rows
from auditor.relations.catalogue import Relations

Mirrors = dict[str, np.ndarray]


def mirrors(examples: pd.DataFrame, relations: Relations) -> Mirrors:
    """By symmetric label, whether each example is a mirror: one that leaves that relation to its reverse pair.

    The direction that has the label stands for the fact, or else the one that comes first. A label that the dataset
    mostly states both ways round, as DocRED does for spouses, is left out, since each direction then needs it.
    """
    labels = [label for label in examples["label"].unique() if relations[label].symmetric]
    if not labels:
        return {}
    reverse = reverse_rows(examples)
    has_reverse = reverse >= 0
    first = reverse[reverse]  # of the rows that are about the same pair in the same direction
    found = {}
    for label in labels:
        is_fact = has_reverse & (examples["label"] == label).to_numpy()
        here, there = (has_reverse & np.isin(rows, first[is_fact]) for rows in (first, reverse))
        if there[is_fact].sum() <= is_fact.sum() / 2:
            found[label] = has_reverse & ~here & (there | (reverse < first))
    return found
