"""Grouping passages of like length, so that little time goes on padding."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from auditor.model.marking import Inputs

if TYPE_CHECKING:
    from auditor.model.frozen import FrozenStates

PAIRS_AT_ONCE = 1024


class Batch(NamedTuple):
    ids: Tensor  # [passage, token]
    present: Tensor  # [passage, token], false on padding
    passage: Tensor  # [example]
    markers: Tensor  # [example, 4]
    frozen: Tensor | None  # [passage, token, d], where the encoder is frozen


def rounded_up(size: int, step: int) -> int:
    """CPU kernels are compiled for each new shape, so it pays to have few shapes."""
    return -(-size // step) * step


def padded(sequences: Sequence[np.ndarray], pad_id: int, device: torch.device) -> tuple[Tensor, Tensor]:
    lengths = np.array([len(sequence) for sequence in sequences])
    present = np.arange(rounded_up(lengths.max(), 2)) < lengths[:, None]
    ids = np.full(present.shape, pad_id, np.int64)
    ids[present] = np.concatenate(sequences)
    return torch.from_numpy(ids).to(device), torch.from_numpy(present).to(device)


def padding_bias(present: Tensor, like: Tensor) -> Tensor:
    """What attention adds to its scores, so as not to see padding."""
    return like.new_zeros(present.shape).masked_fill(~present, -torch.inf)


def token_budget(device: torch.device) -> int:
    """For a batch in inference. A CPU is quickest on what fits its cache."""
    return 768 if device.type == "cpu" else 16_384


def by_token_budget(lengths: np.ndarray, budget: int) -> list[np.ndarray]:
    """Positions in groups, shortest first. A padded group has at most `budget` tokens, or one member."""
    order = np.argsort(lengths, kind="stable")
    groups, first = [], 0
    for last, length in enumerate(lengths[order].tolist()):
        if last > first and (last + 1 - first) * length > budget:
            groups.append(order[first:last])
            first = last
    return [*groups, order[first:]] if len(order) else []


def in_parts(groups: Iterable[np.ndarray]) -> list[np.ndarray]:
    """Cuts each group of rows into parts that fit in memory, however many pairs a passage has."""
    return [part for rows in groups for part in np.array_split(rows, -(-len(rows) // PAIRS_AT_ONCE))]


class Batcher:
    def __init__(self, inputs: Inputs, pad_id: int, device: torch.device, frozen: "FrozenStates | None" = None) -> None:
        self.inputs, self.pad_id, self.device, self.frozen = inputs, pad_id, device, frozen
        self.lengths = np.array([len(passage) for passage in inputs.passages])
        self._rows = np.argsort(inputs.passage, kind="stable")
        self._starts = np.searchsorted(inputs.passage[self._rows], np.arange(len(self.lengths) + 1))

    def shuffled(self, passages: np.ndarray, size: int, random: np.random.Generator) -> list[np.ndarray]:
        order = passages[np.argsort(self.lengths[passages] * random.uniform(0.9, 1.1, len(passages)))]
        groups = np.split(order, range(size, len(order), size))
        return [groups[at] for at in random.permutation(len(groups))]

    def blocks(self, passages: np.ndarray) -> list[np.ndarray]:
        """The passages, in parts whose frozen states fit in memory."""
        capacity = self.frozen.capacity if self.frozen else np.inf
        return np.array_split(passages, int(self.lengths[passages].sum() // capacity) + 1)

    def rows(self, passages: np.ndarray) -> np.ndarray:
        return np.concatenate([self._rows[self._starts[at] : self._starts[at + 1]] for at in passages])

    def batch(self, rows: np.ndarray) -> Batch:
        passages, places = np.unique(self.inputs.passage[rows], return_inverse=True)
        own = self.passages(passages)
        ids, present = padded(own, self.pad_id, self.device)
        passage, markers = (torch.from_numpy(part).to(self.device) for part in (places, self.inputs.markers[rows]))
        states = self.frozen.of(own, ids.shape[1]).to(self.device).float() if self.frozen else None
        return Batch(ids, present, passage, markers, states)

    def passages(self, numbers: np.ndarray) -> list[np.ndarray]:
        return [self.inputs.passages[at] for at in numbers]
