"""The one-pass models: the encoder reads a sentence once, and a small routing head reads each of its pairs."""

from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from auditor.model.batches import Batch
from auditor.model.routing import Routing

OUTPUTS, OUTPUT_WIDTH = 8, 64
DISTANCE_STEPS = torch.tensor([-32, -16, -8, -4, -2, -1, 0, 1, 2, 4, 8, 16, 32])


class PairHead(nn.Module):
    """Classifies each pair from `kinds` states of every token, and from `more` vectors that a subclass makes."""

    def __init__(self, encoder: Any, classes: int, width: int, kinds: int, more: int = 0) -> None:
        super().__init__()
        self.encoder = encoder
        self.distance = nn.Embedding(len(DISTANCE_STEPS) + 1, width)
        self.as_head, self.as_tail = nn.Linear(width, width), nn.Linear(width, width)
        self.routing = Routing(2 * kinds + 5 + more, OUTPUTS, width, OUTPUT_WIDTH)
        self.classifier = nn.Sequential(nn.Linear(OUTPUTS * OUTPUT_WIDTH, 256), nn.GELU(), nn.Linear(256, classes))

    def states(self, batch: Batch) -> list[Tensor]:
        """Each [passage, token, d], the deepest last."""
        raise NotImplementedError

    def more_vectors(self, batch: Batch, states: Tensor, head: Tensor, tail: Tensor) -> list[Tensor]:
        return []

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.encoder.eval()  # dropout in the encoder is slow on a CPU, and finds no more errors
        return self

    def forward(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        by_passage = self.states(batch)
        states = [kind.flatten(0, 1) for kind in by_passage]  # [token of the batch, d]
        markers = batch.markers + batch.passage[:, None] * batch.ids.shape[1]
        heads, tails = _entities(states, markers)
        head_open, head_close, tail_open, tail_close = markers.unbind(1)
        gap = torch.where(tail_open > head_open, tail_open - head_close, tail_close - head_open)
        between = torch.stack([torch.minimum(head_close, tail_close), torch.maximum(head_open, tail_open)])
        product = self.as_head(heads[:, -2]) * self.as_tail(tails[:, -2]) * 3  # each factor starts at deviation 1/√3
        pair = [
            product,
            normalised(_mean(states[-1], between.amin(0), between.amax(0))),
            self.distance(torch.bucketize(gap, DISTANCE_STEPS.to(gap.device))),
            *self.more_vectors(batch, by_passage[-1], heads[:, -2], tails[:, -2]),
        ]
        x = torch.cat([part.to(product.dtype) for part in (heads, tails, *(vector[:, None] for vector in pair))], 1)
        return self.classifier(self.routing(x)[0].flatten(1)), {}


class TunedNetwork(PairHead):
    """The head reads the encoder itself, whose upper layers learn with it."""

    def __init__(self, encoder: Any, classes: int) -> None:
        layers = encoder.config.num_hidden_layers
        self.depths = sorted({layers // 3, 2 * layers // 3, layers})
        super().__init__(encoder, classes, encoder.config.hidden_size, len(self.depths))

    def states(self, batch: Batch) -> list[Tensor]:
        encoded = self.encoder(input_ids=batch.ids, attention_mask=batch.present, output_hidden_states=True)
        return [encoded.hidden_states[depth] for depth in self.depths]


def _entities(states: list[Tensor], markers: Tensor) -> tuple[Tensor, ...]:
    """Heads and tails, each [example, vector, d]: the span's mean at each depth, then its opening marker on top.

    An entity is pooled once, however many pairs it is in.
    """
    tokens = len(states[-1])
    spans = torch.cat([markers[:, :2], markers[:, 2:]])
    keys, entity = torch.unique(spans[:, 0] * tokens + spans[:, 1], return_inverse=True)
    opens, closes = keys // tokens, keys % tokens
    pooled = torch.stack([*(_mean(depth, opens, closes) for depth in states), states[-1][opens]], 1)
    return normalised(pooled).index_select(0, entity).chunk(2)


def _mean(states: Tensor, first: Tensor, last: Tensor) -> Tensor:
    """[token, d] -> [span, d], with both ends included."""
    lengths = last - first + 1
    span = torch.arange(len(first), device=first.device).repeat_interleave(lengths)
    members = torch.arange(len(span), device=first.device) + (last + 1 - lengths.cumsum(0))[span]
    tokens = states.float().index_select(0, members)  # not embedding_bag, which MPS has only in recent versions
    return tokens.new_zeros(len(first), tokens.shape[1]).index_add(0, span, tokens) / lengths[:, None]


def normalised(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:])
