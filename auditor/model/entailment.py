"""Does a sentence state a claim? Asked of a natural language inference model."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from auditor.errors import AuditorError
from auditor.model.batches import by_token_budget, padded, token_budget
from auditor.model.deberta import QuickDeberta, is_deberta_v3
from auditor.model.encoders import pretrained, token_limit
from auditor.model.hardware import Hardware
from auditor.model.integers import SAMPLE, quantise
from auditor.progress import Advance

HELPED = ContextVar("helped", default=False)  # whether other processes are waiting in `read_together`


class EntailmentModel:
    def __init__(self, name: str, hardware: Hardware) -> None:
        self.name, self.hardware = name, hardware
        try:
            self.tokenizer = pretrained(AutoTokenizer, name)
        except AuditorError as error:
            raise AuditorError(f"{error} Or do without it: --entailment-budget 0.") from None
        network = pretrained(AutoModelForSequenceClassification, name, dtype=torch.float32).eval()
        config = network.config
        classes = {label.casefold(): number for number, label in config.id2label.items()}
        if "entailment" not in classes:
            raise AuditorError(f"{name} has no class named entailment. --entailment-model takes an NLI model.")
        self.entailed, self.max_tokens = classes["entailment"], token_limit(self.tokenizer, config)
        network.to(hardware.device, hardware.dtype(config))
        self.network = QuickDeberta(network, self.max_tokens) if is_deberta_v3(config) else network
        if hardware.precision == "int8" and isinstance(self.network, QuickDeberta):
            sample = self._encoded([SAMPLE], ["Mary Johnson was born in Lyon."])
            quantise(self.network.layers, lambda: self._read(sample, np.array([0])))

    def log_odds(self, sentences: Sequence[str], claims: Sequence[str], advance: Advance) -> np.ndarray:
        """Of each sentence entailing its claim."""
        if not HELPED.get():
            return self._odds(sentences, claims, advance)
        self.hardware.gather([self.name, list(sentences), list(claims)])
        shares = self.read_share(sentences, claims, lambda amount: advance(amount * self.hardware.processes))
        odds = np.zeros(len(sentences), np.float32)
        for rank, share in enumerate(shares):
            odds[rank :: len(shares)] = share
        return odds

    def read_share(self, sentences: Sequence[str], claims: Sequence[str], advance: Advance) -> list[np.ndarray]:
        """Reads this process's share, and returns every process's."""
        own = self.hardware.own_share
        return self.hardware.gather([self._odds(own(sentences), own(claims), advance)])

    def _odds(self, sentences: Sequence[str], claims: Sequence[str], advance: Advance) -> np.ndarray:
        odds = np.zeros(len(sentences), np.float32)
        if not len(odds):
            return odds
        encoded = self._encoded(sentences, claims)
        lengths = np.array([len(ids) for ids in encoded["input_ids"]])
        batches = by_token_budget(lengths, token_budget(self.hardware.device))
        answers = self.hardware.in_threads(lambda rows: self._read(encoded, rows), batches)
        for rows, answer in zip(batches, answers, strict=True):
            odds[rows] = answer
            advance(len(rows))
        return odds

    def _encoded(self, sentences: Sequence[str], claims: Sequence[str]) -> Any:
        return self.tokenizer(
            list(sentences),
            list(claims),
            truncation=True,
            max_length=self.max_tokens,
            split_special_tokens=True,
            return_attention_mask=False,
        )

    @torch.no_grad()
    def _read(self, encoded: Any, rows: np.ndarray) -> np.ndarray:
        inputs, device = {}, self.hardware.device
        for name, sequences in encoded.items():
            filler = (self.tokenizer.pad_token_id or 0) if name == "input_ids" else 0
            inputs[name], inputs["attention_mask"] = padded([sequences[row] for row in rows], filler, device)
        logits = self.network(**inputs)["logits"].float()
        others = logits.index_fill(1, torch.tensor(self.entailed, device=device), -torch.inf)
        return (logits[:, self.entailed] - others.logsumexp(1)).cpu().numpy()
