"""Datasets of unusual shapes, for timing. They are made from `webred` and `kbp`, and their labels mean little."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from common import data_path

from auditor.corpus.examples import SPAN_COLUMNS

FIRST_HANZI, HANZI = 0x4E00, 3000


def _pairs(name: str) -> pd.DataFrame:
    return pd.read_csv(data_path(f"bench/{name}/pairs.csv"), keep_default_na=False)[["text", *SPAN_COLUMNS, "label"]]


def small() -> pd.DataFrame:
    return _pairs("kbp").sample(1000, random_state=0)


def long_sentences() -> pd.DataFrame:
    """Ten other sentences stand on each side, which makes about 3,500 characters."""
    table, others, random = small(), _pairs("webred")["text"].to_numpy(object), np.random.default_rng(0)
    before, after = (pd.Series([" ".join(random.choice(others, 10)) for _ in table.index], table.index) for _ in "ab")
    spans = table[SPAN_COLUMNS].add(before.str.len() + 1, axis=0)
    return table.assign(text=before + " " + table["text"] + " " + after, **spans)


def chinese() -> pd.DataFrame:
    """Forty random characters, with no spaces."""
    table, random = small(), np.random.default_rng(0)
    texts = ["".join(map(chr, FIRST_HANZI + random.integers(HANZI, size=40))) + "。" for _ in table.index]
    return table.assign(text=texts, head_start=2, head_end=5, tail_start=20, tail_end=24)


def many_labels() -> pd.DataFrame:
    """20,000 examples with 5,000 labels, of which a few are common."""
    table, random = _pairs("webred").sample(20_000, replace=True, random_state=0), np.random.default_rng(0)
    numbers = np.concatenate([np.arange(5000), (5000 ** random.random(15_000)).astype(int)])
    texts = [f"{text} {row}" for row, text in enumerate(table["text"])]
    return table.assign(text=texts, label=[f"member of group {number}" for number in numbers])


SHAPES: dict[str, Callable[[], pd.DataFrame]] = {
    "small": small,
    "long": long_sentences,
    "chinese": chinese,
    "labels": many_labels,
}
