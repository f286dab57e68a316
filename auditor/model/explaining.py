"""Looking into a classifier: the words that a prediction rests on, and how its encoder represents the entities."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch

from auditor.model.classifier import Classifier
from auditor.model.encoders import by_token_budget
from auditor.model.hardware import Hardware
from auditor.model.paper_networks import PaperNetwork
from auditor.model.predicting import TOKEN_BUDGET, predict
from auditor.progress import Advance

REMOVED_WORDS = 3
Word = tuple[int, int, float]  # start, end, and credit as a share of the highest


def word_credit(
    classifier: Classifier, examples: pd.DataFrame, hardware: Hardware, advance: Advance
) -> Iterator[list[Word]]:
    """Which words each prediction rests on (the paper's Figure 2), for models that route over tokens."""
    for row in range(len(examples)):
        example = examples.iloc[[row]]
        _, marked, _ = next(classifier.marker.marked(example))
        credit = _token_credit(classifier, example, hardware)[: len(marked.ids)]
        starts, ends = np.array(marked.characters).T
        words = [word.span() for word in re.finditer(r"\S+", example["text"].iloc[0])]
        totals = np.array([credit[(starts < end) & (ends > start)].sum() for start, end in words]).clip(0)
        advance(1)
        yield [(*word, round(float(total / (totals.max() or 1)), 3)) for word, total in zip(words, totals, strict=True)]


def _token_credit(classifier: Classifier, example: pd.DataFrame, hardware: Hardware) -> np.ndarray:
    """The first routing layer's credit from each token, weighted by what that credit does for the predicted class."""
    network = classifier.network.to(hardware.device).eval()
    assert isinstance(network, PaperNetwork)
    batch = classifier.batcher(example, hardware.device).batch(np.array([0]))
    features, _, credits = network.read(batch)
    odds = network.classifier(torch.cat(list(features.values()), -1))[0]
    first = [credits[name] for name in ("h1", "h3") if name in credits]
    effects = torch.autograd.grad(odds.max() - odds.mean(), first)
    by_input = torch.stack([(phi * effect).sum(-1)[0] for phi, effect in zip(first, effects, strict=True)]).sum(0)
    return by_input.view(batch.ids.shape[1], -1).sum(1).detach().cpu().numpy()


def removal_test(
    classifier: Classifier, examples: pd.DataFrame, credit: list[list[Word]], hardware: Hardware
) -> np.ndarray:
    """[example, 2]: the fall in the prediction's probability without its most credited words, and without random ones.

    Entities' own words stay, since an example needs them.
    """
    random = np.random.default_rng(0)
    variants = []
    for example, words in zip(examples.to_dict("records"), credit, strict=True):
        spans = [(example[f"{role}_start"], example[f"{role}_end"]) for role in ("head", "tail")]
        free = [word for word in words if not any(word[0] < end and word[1] > start for start, end in spans)]
        most_credited = sorted(free, key=lambda word: -word[2])[:REMOVED_WORDS]
        any_words = [free[at] for at in random.permutation(len(free))[:REMOVED_WORDS]]
        variants += [example, _without(example, most_credited), _without(example, any_words)]
    probabilities = predict(classifier, pd.DataFrame(variants), hardware).reshape(len(examples), 3, -1)
    own = probabilities[np.arange(len(examples)), :, probabilities[:, 0].argmax(1)]
    return own[:, :1] - own[:, 1:]


def _without(example: dict[str, Any], words: list[Word]) -> dict[str, Any]:
    changed = dict(example)
    for start, end, _ in sorted(words, reverse=True):
        end += changed["text"][end : end + 1] == " "
        changed["text"] = changed["text"][:start] + changed["text"][end:]
        for name in ("head_start", "head_end", "tail_start", "tail_end"):
            changed[name] -= (end - start) * (changed[name] >= end)
    return changed


@torch.inference_mode()
def entity_states(classifier: Classifier, examples: pd.DataFrame, hardware: Hardware) -> np.ndarray:
    """[example, head or tail, depth, d]: the mean state of the tokens between an entity's markers."""
    encoder = classifier.network.encoder.to(hardware.device).eval()
    batcher = classifier.batcher(examples, hardware.device)
    means = np.zeros((len(examples), 2, encoder.config.num_hidden_layers + 1, encoder.config.hidden_size), np.float32)
    for passages in by_token_budget(batcher.lengths, TOKEN_BUDGET):
        rows = batcher.rows(passages)
        batch = batcher.batch(rows)
        states = torch.stack(
            encoder(input_ids=batch.ids, attention_mask=batch.present, output_hidden_states=True).hidden_states, 2
        )
        positions = torch.arange(batch.ids.shape[1], device=hardware.device)
        inside = ((positions > batch.markers[:, ::2, None]) & (positions < batch.markers[:, 1::2, None])).float()
        shares = inside / inside.sum(-1, keepdim=True).clamp(min=1)
        means[rows] = torch.einsum("bet,btld->beld", shares, states[batch.passage]).cpu().numpy()
    return means
