"""Finding the same examples in another version of a dataset, by their content and whatever their ids or places."""

import hashlib

import numpy as np
import pandas as pd

from auditor.corpus.examples import ABSENT_COLUMNS, pair_columns

MIXER = np.uint64(0x9E3779B97F4A7C15)


def contents(examples: pd.DataFrame) -> pd.DataFrame:
    """`id`, `label`, and `pair`: a hash of the `pair_columns`, which is stored and must never change."""
    pair = np.zeros(len(examples), np.uint64)
    for name in pair_columns(examples):
        if name == "text":
            pair = _hashes(examples[name])
        elif name in ABSENT_COLUMNS:
            pair = np.where(examples[name] == "", pair, (pair ^ _hashes(examples[name])) * MIXER)
        else:
            pair = (pair ^ examples[name].to_numpy(np.uint64)) * MIXER
    return examples[["id", "label"]].assign(pair=pair).reset_index(drop=True)


def _hashes(column: pd.Series) -> np.ndarray:
    codes, texts = pd.factorize(column)
    hashes = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts.tolist())
    return np.frombuffer(hashes, "<u8")[codes]


def places_in(new: pd.DataFrame, old: pd.DataFrame) -> np.ndarray:
    """For each row of `old`, its row in `new`, or -1. Both are `contents`.

    That is the row with the same pair and label. A row is found under another label only if its pair has just one label
    in each version. Exact duplicates go first to the row with their id, and those left over share the first.
    """
    old, new = (table.assign(row=np.arange(len(table))) for table in (old, new))
    single = (table.drop_duplicates(["pair", "label"]).drop_duplicates("pair", keep=False) for table in (old, new))
    labels = pd.merge(*single, on="pair").set_index("pair")["label_y"]
    old["label"] = labels.reindex(old["pair"]).set_axis(old.index).fillna(old["label"])
    places = np.full(len(old), -1)
    for keys in (["pair", "label", "id"], ["pair", "label"]):
        sides = old[places < 0], new[~new["row"].isin(places)]
        left, right = (side.assign(turn=side.groupby(keys, sort=False).cumcount()) for side in sides)
        found = left.merge(right, on=[*keys, "turn"])
        places[found["row_x"]] = found["row_y"]
    found = old[places < 0].merge(new.drop_duplicates(["pair", "label"]), on=["pair", "label"])
    places[found["row_x"]] = found["row_y"]
    return places
