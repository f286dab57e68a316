"""Keeping a frozen encoder's states, so that it reads each passage once."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from auditor.model.encoders import by_token_budget, hidden_states, padded, token_budget
from auditor.model.hardware import Hardware
from auditor.model.integers import quantise
from auditor.model.memory import release_freed_memory
from auditor.progress import SILENT, Progress

KEPT_BYTES = 700_000_000  # the memory that the states may take
QUICK_FROM_TOKENS = 30_000  # with fewer, a lower precision would save only a second or two
TAKE_INTEGERS = ("bert", "roberta", "xlm-roberta")


class FrozenStates:
    """What a frozen encoder makes of each passage, computed once for every epoch and fold."""

    def __init__(self, encoder: Any, depths: Sequence[int], pad_id: int, limit: int) -> None:
        self.encoder, self.depths, self.pad_id, self.limit = encoder, depths, pad_id, limit
        self.width = len(depths) * encoder.config.hidden_size
        self.capacity = KEPT_BYTES // (2 * self.width)  # tokens
        self.exact = False
        self._kept: dict[bytes, np.ndarray] = {}

    def has(self, passages: Sequence[np.ndarray]) -> bool:
        return all(passage.tobytes() in self._kept for passage in passages)

    def prepare(self, passages: Sequence[np.ndarray], hardware: Hardware, progress: Progress = SILENT) -> None:
        """Forgets the others if any of these is new. Every process calls this, does a part, and keeps the whole."""
        if self.has(passages):
            return
        wanted = {passage.tobytes(): passage for passage in passages}
        self._kept = {key: self._kept[key] for key in wanted if key in self._kept}
        release_freed_memory()
        missing = [passage for key, passage in wanted.items() if key not in self._kept]
        lengths = np.array([len(passage) for passage in missing])
        groups = [[missing[at] for at in group] for group in by_token_budget(lengths, token_budget(hardware.device))]
        encoder, own, found = self._quickest(hardware, lengths.sum(), groups), hardware.own_share(groups), []
        with progress.task("Encoding the sentences", sum(map(len, own))) as advance:
            for states in hardware.in_threads(lambda group: self._read(encoder, group), own):
                found += states
                advance(len(states))
        self._kept.update(hardware.gather(found))

    def of(self, passages: Sequence[np.ndarray], length: int) -> Tensor:
        """[passage, token, depths × d], padded with zeros."""
        states = np.zeros((len(passages), length, self.width), np.float16)
        for row, passage in zip(states, passages, strict=True):
            row[: len(passage)] = self._kept[passage.tobytes()]
        return torch.from_numpy(states)

    def _quickest(self, hardware: Hardware, tokens: int, groups: list[list[np.ndarray]]) -> Any:
        encoder = self.encoder.to(hardware.device).eval()
        if self.exact or hardware.precision == "fp32" or tokens < QUICK_FROM_TOKENS:
            return encoder
        quick = deepcopy(encoder).to(hardware.dtype(encoder.config))
        if hardware.precision == "int8" and encoder.config.model_type in TAKE_INTEGERS:
            quantise(quick, lambda: self._read(quick, groups[len(groups) // 2]))
        return quick

    @torch.no_grad()
    def _read(self, encoder: Any, passages: list[np.ndarray]) -> list[tuple[bytes, np.ndarray]]:
        ids, present = padded(passages, self.pad_id, encoder.device)
        states = torch.stack(hidden_states(encoder, ids, present, self.depths, self.limit), 2).float()
        rows = F.layer_norm(states, states.shape[-1:]).flatten(2).half().cpu().numpy()
        return [(passage.tobytes(), row[: len(passage)].copy()) for passage, row in zip(passages, rows, strict=True)]
