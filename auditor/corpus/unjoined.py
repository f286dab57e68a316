"""Leaving out a document's pairs whose types no fact joins, as none joins two diseases in BC5CDR."""

from dataclasses import replace

import numpy as np
import pandas as pd

from auditor.corpus.examples import Split, of_documents
from auditor.corpus.formats.base import TYPES_NOT_JOINED

# The facts that such pairs would have at the split's own rate. With fewer, having none may be chance.
EXPECTED_FACTS = 20


def without_unjoined(split: Split, negative: str) -> Split:
    """The split, with those pairs listed as skipped. The other examples keep their ids.

    Two types count as joined in both directions, so a pair's reverse is left out only with it.
    """
    examples = split.examples
    if not of_documents(examples):
        return split
    codes, types = pd.factorize(pd.concat([examples["head_type"], examples["tail_type"]]))
    first, second = np.sort(codes.reshape(2, -1), axis=0)
    kinds, is_fact = pd.factorize(first * len(types) + second)[0], (examples["label"] != negative).to_numpy()
    is_unjoined = (np.bincount(kinds, is_fact) == 0) & (np.bincount(kinds) * is_fact.mean() >= EXPECTED_FACTS)
    goes = is_unjoined[kinds] & ((examples["head_type"] != "") & (examples["tail_type"] != "")).to_numpy()
    if not goes.any():
        return split
    gone = examples.loc[goes, ["id", "head_type", "tail_type"]]
    reasons = f"{TYPES_NOT_JOINED}: " + gone["head_type"] + " and " + gone["tail_type"]
    skipped = pd.concat([split.skipped, gone[["id"]].assign(file=split.file, row=0, reason=reasons)], ignore_index=True)
    # Picking the table's rows would first join each column's chunks, which copies all the text once more.
    kept = pd.DataFrame({name: column.array[~goes] for name, column in examples.items()}, copy=False)
    return replace(split, examples=kept, skipped=skipped)
