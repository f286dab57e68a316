"""Examples as a model sees them when they come from documents. None of this imports torch.

An example's own passage may come from its fact's evidence, and would give the label away. So a model gets the whole
document, and the two mentions that are nearest to each other.
"""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from auditor.corpus.examples import DOCUMENT_COLUMNS, ROLES, of_documents

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MENTION_COLUMNS = ["head_mentions", "tail_mentions"]


def whole_documents(examples: pd.DataFrame, documents: pd.DataFrame, mentions: pd.DataFrame) -> pd.DataFrame:
    """The examples, with their document as `text`, and their nearest mentions as the offsets.

    `head_mentions` and `tail_mentions` have all the spans of each entity.
    """
    mentions = mentions.sort_values(["document", "start", "end"], kind="stable", ignore_index=True)
    entity_of, heads, tails = entity_numbers(examples, mentions)
    starts, ends = mentions["start"].to_numpy(np.int32), mentions["end"].to_numpy(np.int32)
    sentence_starts = dict(zip(documents["document"], documents["sentence_starts"], strict=True))
    members = mentions.groupby("document").indices
    nearest = np.zeros((len(examples), 2), int)
    for document, rows in examples.groupby("document").indices.items():
        own = members[document]
        first = entity_of[own].min()
        entity, head, tail = entity_of[own] - first, heads[rows] - first, tails[rows] - first
        sentence = np.searchsorted(sentence_starts[document], starts[own], "right")
        nearest[rows] = own[_nearest_mentions(entity, starts[own], ends[own], sentence)[head, tail]]
    spans = pd.Series(list(zip(starts.tolist(), ends.tolist(), strict=True))).groupby(entity_of).agg(tuple).to_numpy()
    codes, texts = pd.factorize(documents["text"])
    places = pd.Index(documents["document"]).get_indexer(examples["document"])
    columns = {"text": pd.Categorical.from_codes(codes[places], texts)}  # each is held once
    for role, entity, mention in zip(ROLES, (heads, tails), nearest.T, strict=True):
        columns |= {
            f"{role}_start": starts[mention],
            f"{role}_end": ends[mention],
            f"{role}_mentions": spans[entity],
        }
    return examples.assign(**columns)


def entity_numbers(examples: pd.DataFrame, mentions: pd.DataFrame) -> list[np.ndarray]:
    """The entity of each mention, of each example's head and of its tail, numbered in the order of the `mentions`."""
    documents = pd.factorize(pd.concat([mentions["document"], examples["document"], examples["document"]]))[0]
    entities, names = pd.factorize(pd.concat([mentions["entity"], examples["head_entity"], examples["tail_entity"]]))
    return np.split(pd.factorize(documents * len(names) + entities)[0], [len(mentions), len(mentions) + len(examples)])


def _nearest_mentions(entity: np.ndarray, starts: np.ndarray, ends: np.ndarray, sentence: np.ndarray) -> np.ndarray:
    """[head, tail, head's or tail's], from one document's mentions in order: by sentences, and then by characters."""
    count, positions = entity.max() + 1, np.arange(len(entity))
    # Of each entity, the last mention up to each position, or -1.
    earlier = np.maximum.accumulate(np.where(entity[:, None] == np.arange(count), positions[:, None], -1))
    gaps = (sentence[:, None] - sentence[earlier]) * float(ends.max() + 1) + (starts[:, None] - ends[earlier]).clip(0)
    gaps = np.where(earlier < 0, np.inf, gaps)
    later = np.stack([own[gaps[own].argmin(0)] for own in map(np.flatnonzero, entity == np.arange(count)[:, None])])
    others = np.arange(count)
    gap, head_last = gaps[later, others], np.stack([later, earlier[later, others]], -1)
    is_nearer = (gap < gap.T) | ((gap == gap.T) & (later <= later.T))
    return np.where(is_nearer[..., None], head_last, head_last.transpose(1, 0, 2)[..., ::-1])


def is_whole(examples: pd.DataFrame) -> bool:
    """Whether these came from `whole_documents`."""
    return MENTION_COLUMNS[0] in examples


def other_facts(examples: pd.DataFrame, classes: np.ndarray, count: int) -> "csr_array":
    """[example, class], true where another row gives that class to the same pair, so that both may hold."""
    from scipy.sparse import csr_array

    rows, others = np.zeros((2, 0), int)
    if of_documents(examples):
        pairs = examples.groupby(DOCUMENT_COLUMNS, sort=False).ngroup().to_numpy()
        facts = pd.DataFrame({"pair": pairs, "own": classes}).reset_index(names="row")
        facts = facts[facts["pair"].duplicated(keep=False)]
        both = facts.merge(facts[["pair", "own"]].rename(columns={"own": "other"}), on="pair")
        rows, others = both.loc[(both["own"] != both["other"]) & (both["other"] >= 0), ["row", "other"]].to_numpy().T
    return csr_array((np.ones(len(rows), bool), (rows, others)), (len(examples), count))


def set_aside_other_facts(examples: pd.DataFrame, labels: list[str], probabilities: np.ndarray) -> np.ndarray:
    """Sets the probabilities of a pair's other facts to 0, in place, and scales each such row to sum to 1.

    Predicting another of the pair's facts is no disagreement. Where nothing is left, the row's own label gets it all.
    Returns the rows that changed.
    """
    own = pd.Index(labels).get_indexer(examples["label"])
    rows, others = other_facts(examples, own, len(labels)).nonzero()
    probabilities[rows, others] = 0
    rows = np.unique(rows)
    probabilities[rows, own[rows]] += ~probabilities[rows].any(1)
    probabilities[rows] /= probabilities[rows].sum(1, keepdims=True)
    return rows
