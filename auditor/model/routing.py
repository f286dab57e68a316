"""The networks that classify a pair: the routing layer, then the routing heads that are built from it."""

from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from auditor.model.encoders import drop_layers_above, hidden_states, padding_bias
from auditor.model.inputs import Mentions, Minibatch


def _normal(*shape: int, deviation: float) -> nn.Parameter:
    return nn.Parameter(torch.randn(shape) * deviation)


def _zeros(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(shape))


class Routing(nn.Module):
    """Sequence routing (Heinsen 2022, arXiv 2211.11754), under that paper's parameter names.

    Maps n vectors of size d_in to n_out of size d_out. With `n_in` None, n may vary.
    """

    def __init__(self, n_in: int | None, n_out: int, d_in: int, d_out: int, iterations: int = 2) -> None:
        super().__init__()
        self.variable_length, self.n_out, self.d_out, self.iterations = n_in is None, n_out, d_out, iterations
        rows = n_in or 1
        self.W_A = _normal(rows, d_in, deviation=2 / d_in**0.5)
        self.B_A = _zeros(rows)
        self.W_F1 = _normal(n_out, d_in, deviation=1)
        self.W_F2 = _normal(d_in, d_out, deviation=2 / d_in**0.5)
        self.B_F2 = _zeros(n_out, d_out)
        self.W_G1 = _normal(d_out, d_in, deviation=1 / d_out**0.5)
        self.W_G2 = _normal(n_out, d_in, deviation=1)
        self.B_G2 = _zeros(n_out, d_in)
        self.W_S = _normal(rows, n_out, deviation=1 / d_in**0.5)
        self.B_S = _zeros(rows, n_out)
        if self.variable_length:
            self.W_use = _normal(n_out, d_in, deviation=1 / d_in**0.5)
            self.B_use = _zeros(n_out)
            self.W_ign = _normal(n_out, d_in, deviation=1 / d_in**0.5)
            self.B_ign = _zeros(n_out)
        else:
            self.beta_use = _normal(rows, n_out, deviation=1)
            self.beta_ign = _normal(rows, n_out, deviation=1)

    def forward(self, x: Tensor, present: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """x [b, i, d_in], and which inputs are not padding [b, i] -> y [b, j, d_out], credit phi [b, i, j]."""
        # u = x * scale, applied to the smaller operand of each product.
        scale = x.shape[1] ** -0.5 if present is None else present.sum(1)[:, None, None].float().rsqrt()
        a = torch.sigmoid((x * self.W_A.to(x.dtype)).sum(-1, keepdim=True) * scale + self.B_A[:, None])  # [b, i, 1]
        if present is not None:
            a = a * present[..., None]
        if self.variable_length:
            beta_use, beta_ign = F.linear(x, self.W_use, self.B_use), F.linear(x, self.W_ign, self.B_ign)
        else:
            beta_use, beta_ign = self.beta_use, self.beta_ign

        R: Tensor | float = 1 / self.n_out
        for iteration in range(self.iterations):
            phi = a * (beta_use * R - beta_ign * (1 - R))  # [b, i, j]
            shares = (phi * scale).transpose(1, 2) @ x  # [b, j, d_in]
            y = self._normalised((shares * self.W_F1.to(shares.dtype)) @ self.W_F2 + phi.sum(1)[..., None] * self.B_F2)
            if iteration < self.iterations - 1:
                q = y @ self.W_G1
                q = torch.addcmul(self.B_G2.to(q.dtype), q, self.W_G2.to(q.dtype))  # [b, j, d_in]
                R = F.logsigmoid((x @ q.transpose(1, 2)) * self.W_S + self.B_S).softmax(-1)
        return y, phi

    def _normalised(self, y: Tensor) -> Tensor:
        return y if self.d_out == 1 else F.layer_norm(y, (self.d_out,))


# The one-pass networks: the encoder reads a sentence once, and a small routing head reads each of its pairs.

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


# The paper's networks, which read each pair apart.

FEATURES = 512
SIZES = {"h1": (128, 2), "h2": (256, FEATURES), "h3": (256, FEATURES)}
DECODER_LAYERS = 6
ENTITY_TOKENS = 64


class RoutingHead(nn.Module):
    """Every hidden state -> h vectors -> h vectors -> k scalars."""

    def __init__(self, depths: int, width: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(depths, width))
        self.bias = nn.Parameter(torch.zeros(depths, width))
        self.gather = Routing(None, hidden, width, width)
        self.mix = Routing(hidden, hidden, width, width)
        self.decide = Routing(hidden, outputs, width, 1)

    def forward(self, states: tuple[Tensor, ...], present: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs [b, k], and the first layer's credit."""
        x = torch.stack(states, 2)  # [b, token, depth, d]
        x = (F.layer_norm(x, x.shape[-1:]) * self.scale + self.bias).flatten(1, 2)
        y, credit = self.gather(x, present.repeat_interleave(len(states), 1))
        y, _ = self.mix(y)
        y, _ = self.decide(y)
        return y.squeeze(-1), credit


class Decoder(nn.Module):
    """Writes the entities and then the relation, from the sentence. The relation comes last, so it is never read."""

    def __init__(self, config: Any, embedding_width: int, classes: int) -> None:
        super().__init__()
        width = config.hidden_size
        self.read, self.write = nn.Linear(embedding_width, width), nn.Linear(width, embedding_width)
        self.position = nn.Embedding(ENTITY_TOKENS, width)
        layer = nn.TransformerDecoderLayer(width, config.num_attention_heads, 2048, batch_first=True, norm_first=True)
        self.layers = nn.TransformerDecoder(layer, DECODER_LAYERS, nn.LayerNorm(width))
        self.relation = nn.Linear(width, classes)
        self.features = nn.Linear(width, FEATURES)

    def forward(
        self, ids: Tensor, present: Tensor, memory: Tensor, in_memory: Tensor, embeddings: Tensor
    ) -> tuple[Tensor, dict[str, Tensor]]:
        length = ids.shape[1]
        words = F.embedding(ids, embeddings)
        x = self.read(F.layer_norm(words, words.shape[-1:])) + self.position.weight[:length]
        future = torch.ones(length, length, dtype=torch.bool, device=ids.device).triu(1)
        y = self.layers(x, memory, tgt_mask=future, tgt_is_causal=True, memory_key_padding_mask=~in_memory)
        last = y[torch.arange(len(y)), present.sum(1) - 1]
        extras = {"relation": self.relation(last)}
        if self.training:
            follows = present[:, 1:]
            next_words = self.write(y[:, :-1][follows]) @ embeddings.detach().T
            extras["entity_loss"] = F.cross_entropy(next_words.float(), ids[:, 1:][follows])
        return self.features(last), extras


class PaperNetwork(nn.Module):
    """The encoder reads each marked pair, and H1, H2, H3 or the Decoder read the encoder."""

    def __init__(self, encoder: Any, heads: tuple[str, ...], classes: int, frame: tuple[int, int]) -> None:
        super().__init__()
        self.encoder, self.frame = encoder, frame
        config = encoder.config
        self.routing_heads = nn.ModuleDict(
            {
                name: RoutingHead(config.num_hidden_layers + 1, config.hidden_size, *SIZES[name])
                for name in heads
                if name in SIZES
            }
        )
        self.widen = nn.Linear(2, FEATURES) if "h1" in heads else None
        self.decoder = (
            Decoder(config, encoder.get_input_embeddings().embedding_dim, classes) if "decoder" in heads else None
        )
        self.reads_sentence = heads != ("h2",)
        layers: list[nn.Module] = []
        for width in (FEATURES * len(heads), FEATURES):
            layers += [nn.Linear(width, FEATURES), nn.GELU(), nn.LayerNorm(FEATURES), nn.Dropout(0.2)]
        self.classifier = nn.Sequential(*layers, nn.Linear(FEATURES, classes))

    def forward(self, batch: Minibatch) -> tuple[Tensor, dict[str, Tensor]]:
        features, extras, _ = self.read(batch)
        return self.classifier(torch.cat(list(features.values()), -1)), extras

    def read(self, batch: Minibatch) -> tuple[dict[str, Tensor], dict[str, Tensor], dict[str, Tensor]]:
        """Each head's features, the outputs that have losses of their own, and the routing heads' credit."""
        ids, present = batch.ids[batch.passage], batch.present[batch.passage]
        sentence = self._states(ids, present) if self.reads_sentence else ()
        features, extras, credit = {}, {}, {}
        if "h2" in self.routing_heads or self.decoder is not None:
            entity_ids, in_entities = self._entities_alone(ids, present, batch.markers)
        for name, head in self.routing_heads.items():
            read = (self._states(entity_ids, in_entities), in_entities) if name == "h2" else (sentence, present)
            features[name], credit[name] = head(*read)
        if self.widen is not None:
            extras["related"] = features["h1"]
            features["h1"] = self.widen(features["h1"])
        if self.decoder is not None:
            embeddings = self.encoder.get_input_embeddings().weight
            features["decoder"], written = self.decoder(entity_ids, in_entities, sentence[-1], present, embeddings)
            extras.update(written)
        return features, extras, credit

    def _states(self, ids: Tensor, present: Tensor) -> tuple[Tensor, ...]:
        return self.encoder(input_ids=ids, attention_mask=present, output_hidden_states=True).hidden_states

    def _entities_alone(self, ids: Tensor, present: Tensor, markers: Tensor) -> tuple[Tensor, Tensor]:
        """The marked head and then the marked tail, whatever their order in the sentence."""
        prefix, suffix = self.frame
        rows = []
        for row, length, (head, head_end, tail, tail_end) in zip(
            ids, present.sum(1).tolist(), markers.tolist(), strict=True
        ):
            half = (ENTITY_TOKENS - prefix - suffix) // 2
            entities = row[head : head_end + 1][:half], row[tail : tail_end + 1][:half]
            rows.append(torch.cat([row[:prefix], *entities, row[length - suffix : length]]))
        pad = nn.utils.rnn.pad_sequence
        in_entities = pad([torch.ones_like(row, dtype=torch.bool) for row in rows], batch_first=True)
        return pad(rows, batch_first=True, padding_value=self.encoder.config.pad_token_id or 0), in_entities


class EntityMarkerNetwork(nn.Module):
    """The usual baseline, with no routing: the two opening markers' last states (Zhou & Chen 2022)."""

    def __init__(self, encoder: Any, classes: int) -> None:
        super().__init__()
        self.encoder = encoder
        width = encoder.config.hidden_size
        self.classifier = nn.Sequential(
            nn.Linear(2 * width, width), nn.ReLU(), nn.Dropout(0.1), nn.Linear(width, classes)
        )

    def forward(self, batch: Minibatch) -> tuple[Tensor, dict[str, Tensor]]:
        states = self.encoder(input_ids=batch.ids, attention_mask=batch.present).last_hidden_state
        return self.classifier(states[batch.passage[:, None], batch.markers[:, ::2]].flatten(1)), {}
