"""Finding the same examples in another version of a dataset, by their content and whatever their ids or places."""

import hashlib

import numpy as np
import pandas as pd

from auditor.corpus.examples import pair_columns

MIXER = np.uint64(0x9E3779B97F4A7C15)


def contents(examples: pd.DataFrame) -> pd.DataFrame:
    """`id`, `label`, and `pair`: a hash of the `pair_columns`, which is stored and must never change."""
    pair = np.zeros(len(examples), np.uint64)
    for name in pair_columns(examples):
        if name == "text":
            codes, texts = pd.factorize(examples["text"])
            hashes = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts.tolist())
            pair = np.frombuffer(hashes, "<u8")[codes]
        else:
            pair = (pair ^ examples[name].to_numpy(np.uint64)) * MIXER
    return examples[["id", "label"]].assign(pair=pair).reset_index(drop=True)


def places_in(new: pd.DataFrame, old: pd.DataFrame) -> np.ndarray:
    """For each row of `old`, the row of `new` with the same pair, or -1. Both are `contents`.

    A pair may stand several times. Its rows go first to those with their id and label, then with their label, and then
    to any that are left. An exact duplicate that is gone goes to one that has stayed.
    """
    places = np.full(len(old), -1)
    free = np.ones(len(new), bool)
    for keys in (["pair", "label", "id"], ["pair", "label"], ["pair"]):
        sides = [
            table[keys].assign(row=np.arange(len(table)))[open] for table, open in ((old, places < 0), (new, free))
        ]
        left, right = (side.assign(turn=side.groupby(keys, sort=False).cumcount()) for side in sides)
        found = left.merge(right, on=[*keys, "turn"])
        places[found["row_x"]], free[found["row_y"]] = found["row_y"], False
    lost = old[["pair", "label"]].assign(row=np.arange(len(old)))[places < 0]
    found = lost.merge(new[["pair", "label"]].assign(row=np.arange(len(new))), on=["pair", "label"])
    places[found["row_x"]] = found["row_y"]
    return places
