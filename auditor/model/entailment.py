"""The reader's network: does a sentence state a claim? Asked of a natural language inference model."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AutoModelForSequenceClassification

from auditor.errors import AuditorError
from auditor.model.encoders import (
    by_token_budget,
    padded,
    padding_bias,
    pretrained,
    pretrained_tokenizer,
    token_budget,
    token_limit,
)
from auditor.model.hardware import Hardware
from auditor.model.integers import SAMPLE, quantise
from auditor.progress import Advance

HELPED = ContextVar("helped", default=False)  # whether other processes are waiting in `read_together`


class EntailmentModel:
    def __init__(self, name: str, hardware: Hardware) -> None:
        self.name, self.hardware = name, hardware
        try:
            self.tokenizer = pretrained_tokenizer(name)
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


def is_deberta_v3(config: Any) -> bool:
    return (
        config.model_type == "deberta-v2"
        and config.relative_attention
        and getattr(config, "share_att_key", False)
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
        and not getattr(config, "conv_kernel_size", 0)
    )


class QuickDeberta(nn.Module):
    """DeBERTa v3's classifier, for inference only: the same result as transformers gives, with less work.

    Relative positions are projected once and not for every batch, only the distances that occur are scored, and the
    last layer computes only the first token, which is all that the classifier reads.
    """

    @torch.no_grad()
    def __init__(self, network: Any, max_tokens: int) -> None:
        super().__init__()
        self.network, encoder = network, network.deberta.encoder
        embeddings = encoder.get_rel_embedding()
        buckets = encoder.get_rel_pos(embeddings.new_empty(max_tokens + 1, 1))[0]  # [query, key]
        by_distance = torch.cat([buckets[0].flip(0), buckets[1:, 0]])  # from -max_tokens to max_tokens
        rows = (by_distance + len(embeddings) // 2).clamp(0, len(embeddings) - 1)
        self.layers = nn.ModuleList(_Layer(layer, embeddings[rows]) for layer in encoder.layer)

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None
    ) -> dict[str, Tensor]:
        x = self.network.deberta.embeddings(input_ids=input_ids, token_type_ids=token_type_ids)
        padding = padding_bias(attention_mask, x)[:, None]
        for layer in self.layers:
            x = layer(x, x[:, :1] if layer is self.layers[-1] else x, padding)
        return {"logits": self.network.classifier(self.network.pooler(x))}


class _Layer(nn.Module):
    def __init__(self, layer: Any, positions: Tensor) -> None:
        super().__init__()
        self.layer, own = layer, layer.attention.self
        self.heads, self.scale = own.num_attention_heads, (3 * own.attention_head_size) ** -0.5
        # [head, distance, d], with the keys from the greatest distance down
        self.position_keys = self._by_head(own.key_proj(positions.flip(0)) * self.scale)
        self.position_queries = self._by_head(own.query_proj(positions) * self.scale)

    def forward(self, x: Tensor, asking: Tensor, padding: Tensor) -> Tensor:
        """The new states of `asking`, which are the first tokens of `x` [passage, token, d]."""
        own, count = self.layer.attention.self, asking.shape[1]
        q, k, v = (self._by_head(part) for part in (own.query_proj(asking), own.key_proj(x), own.value_proj(x)))
        bias = _by_distance(q, self.position_keys, x.shape[1]) + padding
        bias += _by_distance(k, self.position_queries, count).mT
        context = F.scaled_dot_product_attention(q, k, v, bias, scale=self.scale)
        x = self.layer.attention.output(context.movedim(0, -2).flatten(-2), asking)
        return self.layer.output(self.layer.intermediate(x), x)

    def _by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, -1)).movedim(-2, 0).contiguous()


def _by_distance(x: Tensor, table: Tensor, others: int) -> Tensor:
    """[head, passage, i, j]: x[i] times the table's row j - i from its middle, for j below `others`."""
    tokens, middle = x.shape[2], table.shape[1] // 2
    scores = x.flatten(1, 2) @ table[:, middle - tokens : middle + others].mT
    width = scores.shape[2]
    # Reading each row one place earlier than the last does the work of a gather, without a copy.
    return scores.as_strided((*x.shape[:3], others), (scores.stride(0), tokens * width, width - 1, 1), tokens)
