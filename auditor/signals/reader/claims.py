"""What the reader is shown: an example's sentence, and a wording with the example's entities in it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from auditor.corpus.examples import SPAN_COLUMNS, by_name, mentions, names, of_documents, passage
from auditor.model.settings import REVISIONS, SMALL_READER
from auditor.relations import Relations
from auditor.relations.relation import filled, turned
from auditor.signals.reader.small import NEGATION, cropped

CONTEXT_CHARACTERS = 200  # on each side of an entity
PASSAGE_CONTEXT = 500  # a passage is chosen for its sentences, so little of it can go
MIXER = np.uint64(0x9E3779B97F4A7C15)


class ClaimWriter:
    """Makes tables of claims, and their texts.

    A table has the example's `row`, the `wording`, whether the reader `is_small`, and a `key`. Claims that read the
    same have the same key.
    """

    def __init__(self, examples: pd.DataFrame) -> None:
        self.examples = examples
        self.context = PASSAGE_CONTEXT if of_documents(examples) else CONTEXT_CHARACTERS

    def worded(self, rows: np.ndarray, wordings: pd.Series | Sequence[str]) -> pd.DataFrame:
        """A claim for each row whose wording is not empty."""
        claims = pd.DataFrame({"row": rows}).assign(wording=list(wordings))
        claims = claims[claims["wording"] != ""].astype({"wording": "str"})
        keys = self._pair_keys[claims["row"]] * MIXER + pd.util.hash_pandas_object(claims["wording"], index=False)
        return claims.assign(is_small=False, key=keys)

    def for_small_reader(self, claims: pd.DataFrame) -> pd.DataFrame:
        """The same on cropped sentences. They have keys of their own, so one folder keeps both readers' answers."""
        places = self.examples[SPAN_COLUMNS].iloc[claims["row"]].astype("int64").assign(model=REVISIONS[SMALL_READER])
        keys = claims["key"].to_numpy() * MIXER + pd.util.hash_pandas_object(places, index=False).to_numpy()
        return claims.assign(is_small=True, key=keys)

    def of_relations(self, labels: pd.Series, is_reversed: np.ndarray, relations: Relations) -> pd.DataFrame:
        """A claim for each example whose entry in `labels` can be said."""
        forward: Mapping[str, str] = {label: relations[label].wording for label in labels.unique()}
        backward = {label: turned(wording) for label, wording in forward.items()}
        return self.worded(np.arange(len(labels)), labels.map(forward).mask(is_reversed, labels.map(backward)))

    def texts(self, claims: pd.DataFrame) -> tuple[list[str], list[str]]:
        """The sentences, and the statements."""
        sentences, statements = [], []
        for example, claim in zip(self.examples.iloc[claims["row"]].itertuples(), claims.itertuples(), strict=True):
            sentences.append(self._sentence(example, is_small=claim.is_small))
            statements.append(filled(claim.wording, *(name[:CONTEXT_CHARACTERS] for name in names(example))))
        return sentences, statements

    def _sentence(self, example: Any, *, is_small: bool) -> str:
        if by_name(self.examples):
            return passage(example).text
        spans = sorted([(example.head_start, example.head_end), (example.tail_start, example.tail_end)])
        sentence = _around(example.text, spans[0], spans[1], self.context)
        if not is_small or NEGATION.search(sentence):  # a negation anywhere can turn the answer round
            return sentence
        return min(cropped(example.text, *spans), sentence, key=len)

    @cached_property
    def _pair_keys(self) -> np.ndarray:
        examples = self.examples
        pairs = examples[["text"]].assign(head=mentions(examples, "head"), tail=mentions(examples, "tail"))
        # In a long text, what is read depends on where the entities are.
        places = examples[SPAN_COLUMNS].astype("int64").mul(examples["text"].str.len() > 2 * self.context, axis=0)
        return pd.util.hash_pandas_object(pairs.join(places), index=False).to_numpy()


def _around(text: str, first: tuple[int, int], second: tuple[int, int], context: int) -> str:
    """A long text is cut away from the entities, which saves time, and the model's own limit never cuts them off."""
    if len(text) <= 2 * context:
        return text
    start, end = max(0, first[0] - context), max(first[1], second[1]) + context
    if second[0] - first[1] <= 2 * context:
        return text[start:end]
    return f"{text[start : first[1] + context]} ... {text[second[0] - context : end]}"
