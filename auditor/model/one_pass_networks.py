"""The networks of `fast` and `thorough`. The encoder reads a sentence once, and a routing head reads each pair.

Their sizes were tuned on the sets of docs/benchmarks.md. Saved models depend on them.
"""

from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from auditor.model.encoders import drop_layers_above, hidden_states, padding_bias
from auditor.model.inputs import Mentions, Minibatch
from auditor.model.routing import Routing

OUTPUTS, OUTPUT_WIDTH = 8, 64
SIGHT = 16  # tokens on each side of a mention that a pair looks at in a document, so that length costs it nothing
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

    def states(self, batch: Minibatch) -> list[Tensor]:
        """Each [passage, token, d], the deepest last."""
        raise NotImplementedError

    def more_vectors(self, batch: Minibatch, states: Tensor, head: Tensor, tail: Tensor) -> list[Tensor]:
        return []

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.encoder.eval()  # dropout in the encoder is slow on a CPU, and finds no more errors
        return self

    def forward(self, batch: Minibatch) -> tuple[Tensor, dict[str, Tensor]]:
        by_passage = self.states(batch)
        states = [kind.flatten(0, 1) for kind in by_passage]  # [token of the batch, d]
        markers = batch.markers + batch.passage[:, None] * batch.ids.shape[1]
        heads, tails = _pooled_entities(states, batch.mentions) if batch.mentions else _entities(states, markers)
        head_open, head_close, tail_open, tail_close = markers.unbind(1)
        gap = torch.where(tail_open > head_open, tail_open - head_close, tail_close - head_open)
        between = torch.stack([torch.minimum(head_close, tail_close), torch.maximum(head_open, tail_open)])
        first, last = between.amin(0), between.amax(0)
        if batch.mentions:
            first = torch.maximum(first, last - SIGHT)
        product = self.as_head(heads[:, -2]) * self.as_tail(tails[:, -2]) * 3  # each factor starts at deviation 1/√3
        pair = [
            product,
            normalised(_mean(states[-1], first, last)),
            self.distance(torch.bucketize(gap, DISTANCE_STEPS.to(gap.device))),
            *self.more_vectors(batch, by_passage[-1], heads[:, -2], tails[:, -2]),
        ]
        x = torch.cat([part.to(product.dtype) for part in (heads, tails, *(vector[:, None] for vector in pair))], 1)
        return self.classifier(self.routing(x)[0].flatten(1)), {}


class TunedNetwork(PairHead):
    """The head reads the encoder itself, whose upper layers learn with it."""

    def __init__(self, encoder: Any, classes: int, limit: int) -> None:
        layers = encoder.config.num_hidden_layers
        self.depths, self.limit = sorted({layers // 3, 2 * layers // 3, layers}), limit
        super().__init__(encoder, classes, encoder.config.hidden_size, len(self.depths))

    def states(self, batch: Minibatch) -> list[Tensor]:
        return hidden_states(self.encoder, batch.ids, batch.present, self.depths, self.limit)


def _entities(states: list[Tensor], markers: Tensor) -> tuple[Tensor, ...]:
    """Heads and tails, each [example, vector, d]. An entity is pooled once, however many pairs it is in."""
    tokens = len(states[-1])
    spans = torch.cat([markers[:, :2], markers[:, 2:]])
    keys, entity = torch.unique(spans[:, 0] * tokens + spans[:, 1], return_inverse=True)
    return normalised(_spans(states, keys // tokens, keys % tokens)).index_select(0, entity).chunk(2)


def _pooled_entities(states: list[Tensor], mentions: Mentions) -> tuple[Tensor, ...]:
    """As `_entities`, with each entity the mean of its mentions."""
    spans = _spans(states, mentions.opens, mentions.closes)
    entities = normalised(torch.zeros_like(spans).index_add(0, mentions.entity, spans))
    return entities.index_select(0, mentions.pairs.T.flatten()).chunk(2)


def _spans(states: list[Tensor], opens: Tensor, closes: Tensor) -> Tensor:
    """[span, vector, d]: the span's mean at each depth, then its opening marker on top."""
    return torch.stack([*(_mean(depth, opens, closes) for depth in states), states[-1][opens]], 1)


def _mean(states: Tensor, first: Tensor, last: Tensor) -> Tensor:
    """[token, d] -> [span, d], with both ends included."""
    lengths = last - first + 1
    span = torch.arange(len(first), device=first.device).repeat_interleave(lengths)
    members = torch.arange(len(span), device=first.device) + (last + 1 - lengths.cumsum(0))[span]
    tokens = states.float().index_select(0, members)  # not embedding_bag, which MPS has only in recent versions
    return tokens.new_zeros(len(first), tokens.shape[1]).index_add(0, span, tokens) / lengths[:, None]


def normalised(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:])


WIDTH = 128
DROPOUT = 0.2
MASKS = 61  # of dropout, drawn for each step
GLANCES = 4  # attention heads, each of which sums up the passage for one pair
PLACES = len(DISTANCE_STEPS) + 1


class LightNetwork(PairHead):
    """The default. Its encoder is frozen, and a narrow recurrent layer and attention learn on top of it."""

    def __init__(self, encoder: Any, classes: int) -> None:
        super().__init__(encoder, classes, WIDTH, kinds=2, more=GLANCES)
        # The top third of a sentence encoder serves the whole sentence's meaning, and tells no more about a pair.
        layers = encoder.config.num_hidden_layers
        self.depths = [layers // 3, max(1, 2 * layers // 3)]
        drop_layers_above(encoder, self.depths[-1])
        self.narrow = nn.Linear(len(self.depths) * encoder.config.hidden_size, WIDTH)
        self.rightward, self.leftward = (nn.LSTM(WIDTH, WIDTH // 2, batch_first=True) for _ in range(2))
        self.dropout_seed = 0
        self.queries = nn.Sequential(nn.Linear(2 * WIDTH, 64), nn.GELU(), nn.Linear(64, GLANCES * WIDTH))
        # A token's place is its distance from the head, from the tail, and the two together.
        self.from_head, self.from_tail = (nn.Parameter(torch.randn(PLACES, 1, GLANCES) * 0.3) for _ in range(2))
        self.from_both = nn.Parameter(torch.randn(PLACES, PLACES, GLANCES) * 0.1)

    def states(self, batch: Minibatch) -> list[Tensor]:
        assert batch.frozen is not None
        words = self.narrow(batch.frozen * self._dropout(batch) if self.training else batch.frozen)
        x = normalised(words)
        # Each passage is turned round within its own length, so that padding comes last in both directions.
        turned = (batch.present.sum(1, keepdim=True) - 1 - torch.arange(x.shape[1], device=x.device)) % x.shape[1]
        passages = torch.arange(len(x), device=x.device)[:, None]
        context = [self.rightward(x)[0], self.leftward(x[passages, turned])[0][passages, turned]]
        return [words, words + 2 * torch.cat(context, -1)]

    def more_vectors(self, batch: Minibatch, states: Tensor, head: Tensor, tail: Tensor) -> list[Tensor]:
        positions, present, x = _in_sight(batch, normalised(states))
        queries = self.queries(torch.cat([head, tail], 1)).unflatten(1, (GLANCES, WIDTH))
        offsets = positions[:, None] - batch.markers[..., None]
        distances = offsets[:, ::2].clamp(max=0) + offsets[:, 1::2].clamp(min=0)  # [example, head or tail, token]
        places = torch.bucketize(distances, DISTANCE_STEPS.to(x.device))
        # Adam moves a parameter by about its learning rate a step, so the factors make these learn faster.
        by_place = 4 * (self.from_head + self.from_tail.transpose(0, 1) + self.from_both).flatten(0, 1)
        scores = 2 * WIDTH**-0.5 * queries @ x.mT + F.embedding(places[:, 0] * PLACES + places[:, 1], by_place).mT
        scores = scores + padding_bias(present, x)[:, None]
        return list(normalised(scores.softmax(-1) @ x).unbind(1))

    def _dropout(self, batch: Minibatch) -> Tensor:
        """[passage, 1, d]. The seed and a passage's tokens choose its mask, so threads and processes change nothing."""
        random = torch.Generator().manual_seed(self.dropout_seed)
        draws = torch.rand(MASKS, 1, self.narrow.in_features, generator=random)
        masks = ((draws >= DROPOUT) / (1 - DROPOUT)).to(batch.ids.device)
        return masks[(batch.ids * batch.present).sum(1) % MASKS]


def _in_sight(batch: Minibatch, states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """What each pair looks at: positions [example or 1, token], which are no padding, and [example, token, d]."""
    length = states.shape[1]
    if not batch.mentions:
        positions = torch.arange(length, device=states.device)[None]
        return positions, batch.present[batch.passage], states.index_select(0, batch.passage)
    middles = (batch.markers[:, ::2] + batch.markers[:, 1::2]) // 2
    positions = (middles[..., None] + torch.arange(-SIGHT, SIGHT, device=states.device)).flatten(1)
    tokens = batch.passage[:, None] * length + positions.clamp(0, length - 1)
    present = batch.present.flatten()[tokens] & (positions >= 0) & (positions < length)
    return positions, present, F.embedding(tokens, states.flatten(0, 1))
