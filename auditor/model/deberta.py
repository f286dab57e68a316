"""DeBERTa v3's classifier, for inference only: the same result as transformers gives, with less work.

Relative positions are projected once and not for every batch, only the distances that occur are scored, and the last
layer computes only the first token, which is all that the classifier reads.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from auditor.model.batches import padding_bias


def is_deberta_v3(config: Any) -> bool:
    return (
        config.model_type == "deberta-v2"
        and config.relative_attention
        and getattr(config, "share_att_key", False)
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
        and not getattr(config, "conv_kernel_size", 0)
    )


class QuickDeberta(nn.Module):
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
