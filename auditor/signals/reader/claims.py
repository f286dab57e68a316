"""What is put to the reader: an example's sentence, and a wording filled with its entities."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from auditor.corpus.examples import SPAN_COLUMNS, mentions
from auditor.corpus.relations import Relations
from auditor.corpus.relations.relation import filled, turned

CONTEXT_CHARACTERS = 200
MIXER = np.uint64(0x9E3779B97F4A7C15)


class Claims:
    """A table of claims has `row`, `wording` and `key`. Those that read the same have the same key."""

    def __init__(self, examples: pd.DataFrame) -> None:
        self.examples = examples

    def worded(self, rows: np.ndarray, wordings: pd.Series | Sequence[str] | str) -> pd.DataFrame:
        claims = pd.DataFrame({"row": rows}).assign(wording=wordings if isinstance(wordings, str) else list(wordings))
        claims = claims[claims["wording"] != ""].astype({"wording": "str"})
        keys = self._pair_keys[claims["row"]] * MIXER + pd.util.hash_pandas_object(claims["wording"], index=False)
        return claims.assign(key=keys)

    def of_relations(self, labels: pd.Series, is_reversed: np.ndarray, relations: Relations) -> pd.DataFrame:
        """A claim for each example whose entry in `labels` can be said."""
        forward: Mapping[str, str] = {label: relations[label].wording for label in labels.unique()}
        backward = {label: turned(wording) for label, wording in forward.items()}
        return self.worded(np.arange(len(labels)), labels.map(forward).mask(is_reversed, labels.map(backward)))

    def texts(self, claims: pd.DataFrame) -> tuple[list[str], list[str]]:
        """The sentences, and the statements."""
        sentences, statements = [], []
        for example, wording in zip(self.examples.iloc[claims["row"]].itertuples(), claims["wording"], strict=True):
            spans = (example.head_start, example.head_end), (example.tail_start, example.tail_end)
            sentences.append(_around(example.text, *sorted(spans)))
            statements.append(filled(wording, *(example.text[start:end][:CONTEXT_CHARACTERS] for start, end in spans)))
        return sentences, statements

    @cached_property
    def _pair_keys(self) -> np.ndarray:
        examples = self.examples
        pairs = examples[["text"]].assign(head=mentions(examples, "head"), tail=mentions(examples, "tail"))
        # In a long text, what is read depends on where the entities are.
        places = examples[SPAN_COLUMNS].astype("int64").mul(examples["text"].str.len() > 2 * CONTEXT_CHARACTERS, axis=0)
        return pd.util.hash_pandas_object(pairs.join(places), index=False).to_numpy()


def _around(text: str, first: tuple[int, int], second: tuple[int, int]) -> str:
    """A long text is cut away from the entities, which saves time, and the model's own limit never cuts them off."""
    if len(text) <= 2 * CONTEXT_CHARACTERS:
        return text
    start, end = max(0, first[0] - CONTEXT_CHARACTERS), max(first[1], second[1]) + CONTEXT_CHARACTERS
    if second[0] - first[1] <= 2 * CONTEXT_CHARACTERS:
        return text[start:end]
    return f"{text[start : first[1] + CONTEXT_CHARACTERS]} ... {text[second[0] - CONTEXT_CHARACTERS : end]}"
