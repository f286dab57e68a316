"""The paper's networks and its baseline. The encoder reads each pair of a sentence apart."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from auditor.model.inputs import Minibatch
from auditor.model.routing import Routing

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
