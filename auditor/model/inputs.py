"""Turning examples into a network's input: marking their entities, and making minibatches. Labels never come here.

Markers are put among token ids and their positions kept, so no text can be mistaken for one.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from auditor.corpus.examples import ROLES
from auditor.model.documents import is_whole
from auditor.model.encoders import padded
from auditor.model.frozen import FrozenStates

MARKER_TOKENS = 4  # the paper's [e11], [e12], [e21] and [e22], added after the encoder's vocabulary
TYPE_TOKENS = 8  # a longer name of a type is cut
NO_WORD = (0, 0)

Span = tuple[int, int, str]


@dataclass(frozen=True)
class Inputs:
    """Marked passages, and where each example is in them."""

    passages: list[np.ndarray]
    passage: np.ndarray  # [example]
    markers: np.ndarray  # [example, 4]: where the head opens and closes, then the tail
    # Where the passages are whole documents:
    mentions: list[np.ndarray]  # for each, [mention, 3]: its entity, and where it opens and closes
    entities: np.ndarray  # [example, 2]: the head and the tail, numbered within the document


class Marked(NamedTuple):
    ids: list[int]
    characters: list[tuple[int, int]]  # each token's place in the sentence
    bounds: list[list[int]]  # each entity's opening and closing marker


class Marker:
    """With `one_pass`, a sentence is marked once for all its entities; otherwise once for each pair.

    With `reach`, only the tokens that near to an entity are kept. With `one_pass`, a whole document has every mention
    marked, and may be longer than `max_tokens`: the encoder then reads it in windows.
    """

    def __init__(
        self, tokenizer: Any, marking: str, *, one_pass: bool, max_tokens: int, reach: int | None = None
    ) -> None:
        self.reach = reach or np.inf
        self.tokenizer, self.marking, self.one_pass, self.max_tokens = (tokenizer, marking, one_pass, max_tokens)
        self.words = cache(lambda text: self._tokenize([" " + text])["input_ids"][0][:TYPE_TOKENS])
        framed = tokenizer("a", return_special_tokens_mask=True)
        inside = [at for at, special in enumerate(framed["special_tokens_mask"]) if not special]
        self.prefix, self.suffix = framed["input_ids"][: inside[0]], framed["input_ids"][inside[-1] + 1 :]

    def inputs(self, examples: pd.DataFrame) -> Inputs:
        if self.one_pass and is_whole(examples):
            return self._documents(examples)
        passages: list[np.ndarray] = []
        passage, markers = np.zeros(len(examples), int), np.zeros((len(examples), 4), int)
        for rows, marked, pairs in self.marked(examples):
            passage[rows] = len(passages)
            markers[rows] = [marked.bounds[head] + marked.bounds[tail] for head, tail in pairs]
            passages.append(np.array(marked.ids, np.int32))
        return Inputs(passages, passage, markers, [], np.zeros((0, 2), int))

    def _documents(self, examples: pd.DataFrame) -> Inputs:
        passages: list[np.ndarray] = []
        mentions = []
        passage, markers, entities = (np.zeros((len(examples), *width), int) for width in ((), (4,), (2,)))
        # Each [example, head or tail]
        starts, ends, types, spans = (
            np.stack([_shared(examples[f"{role}_{field}"]) for role in ROLES], 1)
            for field in ("start", "end", "type", "mentions")
        )
        for rows, ids, offsets in self._tokenized(examples):
            chosen = zip(starts[rows].flat, ends[rows].flat, types[rows].flat, strict=True)
            typed = list(zip(spans[rows].flat, types[rows].flat, strict=True))
            number = {entity: at for at, entity in enumerate(sorted(set(typed)))}
            owners = [(at, (*span, type_name)) for (own, type_name), at in number.items() for span in own]
            place = {span: at for at, span in enumerate(sorted({span for _, span in owners}))}
            marked = self._around_entities(self._mark(ids, offsets, list(place)))
            passage[rows] = len(passages)
            markers[rows] = np.array(marked.bounds)[[place[span] for span in chosen]].reshape(-1, 4)
            entities[rows] = np.reshape([number[entity] for entity in typed], (-1, 2))
            passages.append(np.array(marked.ids, np.int32))
            mentions.append(np.array([[at, *marked.bounds[place[span]]] for at, span in owners]))
        return Inputs(passages, passage, markers, mentions, entities)

    def marked(self, examples: pd.DataFrame) -> Iterator[tuple[list[int], Marked, list[tuple[int, int]]]]:
        """Each passage, with its examples' rows and their entities' numbers. A long one is cut around them."""
        heads, tails = (_spans(examples, role) for role in ROLES)
        for rows, ids, offsets in self._tokenized(examples):
            if self.one_pass:
                spans = sorted({span for row in rows for span in (heads[row], tails[row])})
                near = self._around_entities(self._mark(ids, offsets, spans))
                if len(near.ids) <= self.max_tokens:
                    place = {span: at for at, span in enumerate(spans)}
                    pairs = [(place[heads[row]], place[tails[row]]) for row in rows]
                    yield rows, near, pairs
                    continue
            for row in rows:
                pair = self._mark(ids, offsets, [heads[row], tails[row]])
                yield [row], self._around_entities(pair, self.max_tokens), [(0, 1)]

    def _tokenized(self, examples: pd.DataFrame) -> Iterator[tuple[list[int], list[int], list[tuple[int, int]]]]:
        """Each text's rows, its tokens, and their places in it."""
        codes, texts = pd.factorize(examples["text"])
        order = np.argsort(codes, kind="stable")
        starts = np.searchsorted(codes[order], np.arange(len(texts) + 1))
        for first in range(0, len(texts), 1_000):
            encoded = self._tokenize(texts[first : first + 1_000].tolist())
            for number, tokens in enumerate(zip(encoded["input_ids"], encoded["offset_mapping"], strict=True), first):
                yield order[starts[number] : starts[number + 1]].tolist(), *tokens

    def _tokenize(self, texts: list[str]) -> Any:
        return self.tokenizer(
            texts,
            add_special_tokens=False,
            return_offsets_mapping=True,
            return_attention_mask=False,
            return_token_type_ids=False,
            split_special_tokens=True,
            verbose=False,
        )

    def _brackets(self, number: int, type_name: str) -> tuple[list[int], list[int]]:
        if self.one_pass:
            opening, closing, before_type, after_type = self.words("["), self.words("]"), [], self.words(":")
        else:
            first = len(self.tokenizer) + 2 * number
            opening, closing = [first], [first + 1]
            before_type, after_type = self.words("+#"[number]), self.words("*&"[number])
        type_ids = self.words(type_name.replace("_", " ").lower() or "entity")
        inside = {
            "mix": before_type + type_ids + after_type if type_name else [],
            "entities": [],
            "mask": self.words("mask") if self.tokenizer.mask_token_id is None else [self.tokenizer.mask_token_id],
            "abstract": type_ids,
        }
        return opening + inside[self.marking], closing

    def _mark(self, ids: list[int], offsets: list[tuple[int, int]], spans: Sequence[Span]) -> Marked:
        token_starts, token_ends = [start for start, _ in offsets], [end for _, end in offsets]
        events = []
        for number, (start, end, type_name) in enumerate(spans):
            first = bisect_right(token_ends, start)
            last = max(bisect_left(token_starts, end), first + 1)
            opening, closing = self._brackets(number, type_name)
            # At one token: close before opening, and nest the shorter entity inside the longer.
            events += [(first, 1, -last, number, number, opening), (last, 0, -first, -number, number, closing)]
        marked = Marked(list(self.prefix), [NO_WORD] * len(self.prefix), [[0, 0] for _ in spans])
        hides_names = self.marking in ("mask", "abstract")
        copied = open_entities = 0
        for token, opens, _, _, number, inserted in sorted(events):
            if not (hides_names and open_entities):
                marked.ids.extend(ids[copied:token])
                marked.characters.extend(offsets[copied:token])
            copied = token
            open_entities += 1 if opens else -1
            marked.bounds[number][1 - opens] = len(marked.ids)
            marked.ids.extend(inserted)
            marked.characters.extend([NO_WORD] * len(inserted))
        marked.ids.extend(ids[copied:] + self.suffix)
        marked.characters.extend(offsets[copied:] + [NO_WORD] * len(self.suffix))
        return marked

    def _around_entities(self, marked: Marked, limit: int | None = None) -> Marked:
        """Drops the tokens that are out of reach, and then the farthest from any entity until `limit` are left."""
        positions = np.arange(len(marked.ids))
        edges = np.sort(np.ravel(marked.bounds))
        after = np.searchsorted(edges, positions).clip(1, len(edges) - 1)
        distance = np.minimum(np.abs(positions - edges[after - 1]), np.abs(positions - edges[after]))
        distance[: len(self.prefix)] = distance[len(positions) - len(self.suffix) :] = 0
        kept = np.sort(np.argsort(distance, kind="stable")[: (distance <= self.reach).sum()][:limit]).tolist()
        bounds = np.searchsorted(kept, marked.bounds).tolist()
        return Marked([marked.ids[at] for at in kept], [marked.characters[at] for at in kept], bounds)


def _spans(examples: pd.DataFrame, role: str) -> list[Span]:
    return list(zip(*(examples[f"{role}_{field}"].tolist() for field in ("start", "end", "type")), strict=True))


def _shared(column: pd.Series) -> np.ndarray:
    """Rows with the same text share one string."""
    return np.asarray(column.astype("category") if column.dtype == "str" else column)


PAIRS_AT_ONCE = 1024  # bounds memory


class Mentions(NamedTuple):
    """Of a minibatch's documents. Entities and tokens are numbered through the whole batch."""

    entity: Tensor  # [mention]
    opens: Tensor  # [mention]
    closes: Tensor  # [mention]
    pairs: Tensor  # [example, 2]: the head's and the tail's entity


class Minibatch(NamedTuple):
    ids: Tensor  # [passage, token]
    present: Tensor  # [passage, token], false on padding
    passage: Tensor  # [example]
    markers: Tensor  # [example, 4]
    frozen: Tensor | None  # [passage, token, d], where the encoder is frozen
    mentions: Mentions | None  # where the passages are whole documents


def in_parts(groups: Iterable[np.ndarray]) -> list[np.ndarray]:
    """Cuts each group of rows into parts that fit in memory, however many pairs a passage has."""
    return [part for rows in groups for part in np.array_split(rows, -(-len(rows) // PAIRS_AT_ONCE))]


class Batcher:
    """Groups the passages of `inputs`, and turns chosen examples into a `Minibatch` on the device."""

    def __init__(self, inputs: Inputs, pad_id: int, device: torch.device, frozen: FrozenStates | None = None) -> None:
        self.inputs, self.pad_id, self.device, self.frozen = inputs, pad_id, device, frozen
        self.lengths = np.array([len(passage) for passage in inputs.passages])
        self._rows = np.argsort(inputs.passage, kind="stable")
        self._starts = np.searchsorted(inputs.passage[self._rows], np.arange(len(self.lengths) + 1))

    def shuffled(self, passages: np.ndarray, size: int, random: np.random.Generator) -> list[np.ndarray]:
        """The passages in groups of `size`, each of about one length, in random order."""
        order = passages[np.argsort(self.lengths[passages] * random.uniform(0.9, 1.1, len(passages)))]
        groups = np.split(order, range(size, len(order), size))
        return [groups[at] for at in random.permutation(len(groups))]

    def blocks(self, passages: np.ndarray) -> list[np.ndarray]:
        """The passages, in parts whose frozen states fit in memory."""
        capacity = self.frozen.capacity if self.frozen else np.inf
        return np.array_split(passages, int(self.lengths[passages].sum() // capacity) + 1)

    def rows(self, passages: np.ndarray) -> np.ndarray:
        return np.concatenate([self._rows[self._starts[at] : self._starts[at + 1]] for at in passages])

    def batch(self, rows: np.ndarray) -> Minibatch:
        passages, places = np.unique(self.inputs.passage[rows], return_inverse=True)
        own = self.passages(passages)
        ids, present = padded(own, self.pad_id, self.device)
        passage, markers = (torch.from_numpy(part).to(self.device) for part in (places, self.inputs.markers[rows]))
        states = self.frozen.of(own, ids.shape[1]).to(self.device).float() if self.frozen else None
        mentions = self._mentions(rows, passages, places, ids.shape[1]) if self.inputs.mentions else None
        return Minibatch(ids, present, passage, markers, states, mentions)

    def _mentions(self, rows: np.ndarray, passages: np.ndarray, places: np.ndarray, length: int) -> Mentions:
        own = [self.inputs.mentions[at] for at in passages]
        firsts = np.cumsum([0, *(each[:, 0].max() + 1 for each in own)])
        mentions = np.concatenate([each + [firsts[at], at * length, at * length] for at, each in enumerate(own)])
        pairs = self.inputs.entities[rows] + firsts[places, None]
        return Mentions(*(torch.from_numpy(part).to(self.device) for part in (*mentions.T, pairs)))

    def passages(self, numbers: np.ndarray) -> list[np.ndarray]:
        return [self.inputs.passages[at] for at in numbers]
