"""An example's whole document, with its passage and every mention marked."""

from bisect import bisect_left
from collections import defaultdict
from itertools import pairwise

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.passages import GAP
from auditor.errors import AuditorError
from auditor.review.names import entity_names
from auditor.store.folder import Store


class Stretch(msgspec.Struct, frozen=True):
    text: str
    role: str  # as in `Piece`
    entity: str  # that it mentions, if any
    in_passage: bool
    covered: dict[str, str]  # by entity, the names of those whose mention ends here and has no stretch of its own


def document_of(store: Store, row: int) -> list[Stretch]:
    if not store.dataset.has_documents:
        return []
    example = store.examples.iloc[row]
    text = _of_document(store.documents, example.document)["text"].iloc[0]
    mentions = _of_document(store.mentions, example.document)
    passage = _located(example.text, text)
    edges = sorted({0, len(text), *mentions["start"], *mentions["end"], *(edge for part in passage for edge in part)})
    mentioned: list[list[str]] = [[] for _ in edges[1:]]  # by stretch, the innermost first
    for each in sorted(mentions.itertuples(), key=lambda each: each.end - each.start):
        for at in range(bisect_left(edges, each.start), bisect_left(edges, each.end)):
            mentioned[at].append(each.entity)
    names, covered = entity_names(store), defaultdict[int, dict[str, str]](dict)
    for each in mentions.itertuples():
        start, end = bisect_left(edges, each.start), bisect_left(edges, each.end)
        if all(entities[0] != each.entity for entities in mentioned[start:end]):
            about = ", ".join(filter(None, [each.type, each.entity]))
            covered[each.end][each.entity] = f"{names[each.document, each.entity]} ({about})"
    roles = {"head": example.head_entity, "tail": example.tail_entity}
    return [
        Stretch(
            text[start:end],
            " ".join(role for role, entity in roles.items() if entity in entities),
            entities[0] if entities else "",
            any(low <= start < high for low, high in passage),
            covered[end],
        )
        for (start, end), entities in zip(pairwise(edges), mentioned, strict=True)
    ]


def example_between(store: Store, row: int, head: str, tail: str) -> str:
    """The id of an example about these two entities of the row's document.

    Where the dataset has the pair in only one order, as it does if its relations have no direction, that order serves.
    """
    examples = _of_document(store.examples, store.examples["document"].iloc[row])
    for first, second in ((head, tail), (tail, head)):
        found = examples["id"][(examples["head_entity"] == first) & (examples["tail_entity"] == second)]
        if len(found):
            return str(found.iloc[0])
    raise AuditorError("This dataset has no place for a fact between these two.")


def _of_document(table: pd.DataFrame, document: str) -> pd.DataFrame:
    return table.iloc[np.flatnonzero(table["document"] == document)]


def _located(passage: str, text: str) -> list[tuple[int, int]]:
    """Where each run of the passage's sentences is in the document."""
    parts, position = [], 0
    for run in passage.split(GAP):
        start = text.find(run, position)
        position = start + len(run)
        parts.append((start, position))
    return parts
