"""The default model. Its encoder is frozen, and a narrow recurrent layer and attention learn on top of it."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from auditor.model.batches import Batch, padding_bias
from auditor.model.encoders import drop_layers_above
from auditor.model.one_pass import DISTANCE_STEPS, PairHead, normalised

WIDTH = 128
DROPOUT = 0.2
MASKS = 61  # of dropout, drawn for each step
GLANCES = 4  # attention heads, each of which sums up the passage for one pair
PLACES = len(DISTANCE_STEPS) + 1


class LightNetwork(PairHead):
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

    def states(self, batch: Batch) -> list[Tensor]:
        assert batch.frozen is not None
        words = self.narrow(batch.frozen * self._dropout(batch) if self.training else batch.frozen)
        x = normalised(words)
        # Each passage is turned round within its own length, so that padding comes last in both directions.
        turned = (batch.present.sum(1, keepdim=True) - 1 - torch.arange(x.shape[1], device=x.device)) % x.shape[1]
        passages = torch.arange(len(x), device=x.device)[:, None]
        context = [self.rightward(x)[0], self.leftward(x[passages, turned])[0][passages, turned]]
        return [words, words + 2 * torch.cat(context, -1)]

    def more_vectors(self, batch: Batch, states: Tensor, head: Tensor, tail: Tensor) -> list[Tensor]:
        x = normalised(states).index_select(0, batch.passage)  # [example, token, d]
        queries = self.queries(torch.cat([head, tail], 1)).unflatten(1, (GLANCES, WIDTH))
        offsets = torch.arange(x.shape[1], device=x.device) - batch.markers[..., None]
        distances = offsets[:, ::2].clamp(max=0) + offsets[:, 1::2].clamp(min=0)  # [example, head or tail, token]
        places = torch.bucketize(distances, DISTANCE_STEPS.to(x.device))
        # Adam moves a parameter by about its learning rate a step, so the factors make these learn faster.
        by_place = 4 * (self.from_head + self.from_tail.transpose(0, 1) + self.from_both).flatten(0, 1)
        scores = 2 * WIDTH**-0.5 * queries @ x.mT + F.embedding(places[:, 0] * PLACES + places[:, 1], by_place).mT
        scores = scores + padding_bias(batch.present, x)[batch.passage, None]
        return list(normalised(scores.softmax(-1) @ x).unbind(1))

    def _dropout(self, batch: Batch) -> Tensor:
        """[passage, 1, d]. The seed and a passage's tokens choose its mask, so threads and processes change nothing."""
        random = torch.Generator().manual_seed(self.dropout_seed)
        draws = torch.rand(MASKS, 1, self.narrow.in_features, generator=random)
        masks = ((draws >= DROPOUT) / (1 - DROPOUT)).to(batch.ids.device)
        return masks[(batch.ids * batch.present).sum(1) % MASKS]
