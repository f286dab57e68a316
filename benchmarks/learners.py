"""Two quick learners that stand for a user's model, and their F1. Neither has any of the product's code or scores."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher
from sklearn.linear_model import SGDClassifier
from transformers import AutoModel, AutoTokenizer

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MOST_BETWEEN = 12  # words; of a longer gap, only its ends count

# From the training features and labels, and the test features: the classes, and [test example, class] scores.
Learner = Callable[[Any, np.ndarray, Any, int], tuple[np.ndarray, np.ndarray]]


def hashed_words(examples: pd.DataFrame) -> sparse.csr_matrix:
    return FeatureHasher(2**17, input_type="string").transform(map(_words, examples.itertuples()))


def _words(example: Any) -> Iterator[str]:
    def words(start: int, end: int) -> list[str]:
        return re.findall(r"\w+|\S", re.sub(r"\d", "0", example.text[max(0, start) : end].lower()))

    spans = [(example.head_start, example.head_end), (example.tail_start, example.tail_end)]
    (first_start, first_end), (last_start, last_end) = sorted(spans)
    order, between = spans[0] < spans[1], words(first_end, last_start)
    types, gap = f"{example.head_type} {example.tail_type}", len(between).bit_length()
    yield from (f"types {types}", f"gap {order} {gap}", f"both {types} {order} {gap}")
    if len(between) > MOST_BETWEEN:
        between = [*between[:3], "…", *between[-3:]]
    yield from (f"between {order} {word}" for word in between)
    yield from (f"two {order} {one} {other}" for one, other in zip(["^", *between], [*between, "$"], strict=True))
    for role, (start, end) in zip(("head", "tail"), spans, strict=True):
        yield from (f"{role} {word}" for word in words(start, end))
        yield from (f"before {role} {word}" for word in words(start - 30, start)[-2:])
        yield from (f"after {role} {word}" for word in words(end, end + 30)[:1])


def linear(features: Any, labels: np.ndarray, test: Any, seed: int) -> tuple[np.ndarray, np.ndarray]:
    model = SGDClassifier(alpha=1 / len(labels), max_iter=8, tol=None, average=True, random_state=seed)
    scores = model.fit(features, labels).decision_function(test)
    return model.classes_, scores if scores.ndim == 2 else np.stack([-scores, scores], 1)


class Embedder:
    """A frozen encoder's mean vectors of the head, the tail and the words between. Each text is encoded once."""

    def __init__(self) -> None:
        self.tokenizer, self.model = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER)
        self.sums: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def __call__(self, examples: pd.DataFrame) -> np.ndarray:
        vectors = np.zeros((len(examples), 3 * self.model.config.hidden_size + 2), np.float32)
        spans = examples[["head_start", "head_end", "tail_start", "tail_end"]].to_numpy()
        for text, rows in examples.groupby("text", observed=True).indices.items():
            ends, sums = self._encoded(str(text))
            head, head_end, tail, tail_end = np.searchsorted(ends, spans[rows], "right").T
            parts = (head, head_end), (tail, tail_end), (np.minimum(head, tail), np.maximum(head_end, tail_end))
            means = [(sums[end] - sums[start]) / (end - start).clip(1)[:, None] for start, end in parts]
            vectors[rows] = np.column_stack([*means, 3 * np.sign(tail - head), np.log1p(abs(tail - head))])
        return vectors

    def _encoded(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        """Where each token ends, and the running sums of their vectors."""
        if text not in self.sums:
            inputs = self.tokenizer(text, return_offsets_mapping=True, truncation=True, return_tensors="pt")
            ends = inputs.pop("offset_mapping")[0, 1:-1, 1].numpy()
            with torch.no_grad():
                vectors = self.model(**inputs).last_hidden_state[0, :-1].cumsum(0)
            self.sums[text] = ends, vectors.numpy()
        return self.sums[text]


def network(features: np.ndarray, labels: np.ndarray, test: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    torch.manual_seed(seed)
    classes, codes = np.unique(labels, return_inverse=True)
    inputs, targets, layers = torch.from_numpy(features), torch.from_numpy(codes), torch.nn
    model = layers.Sequential(layers.Linear(inputs.shape[1], 128), layers.ReLU(), layers.Linear(128, len(classes)))
    batches = [rows for _ in range(12) for rows in torch.randperm(len(inputs)).split(128)]
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=len(batches))
    for rows in batches:
        optimiser.zero_grad()
        layers.functional.cross_entropy(model(inputs[rows]), targets[rows]).backward()
        optimiser.step()
        schedule.step()
    return classes, model(torch.from_numpy(test)).detach().numpy()


def predicted(classes: np.ndarray, scores: np.ndarray, negative: str, shift: float = 0) -> np.ndarray:
    """A `shift` lowers the threshold for "some relation"."""
    return classes[(scores - shift * (classes == negative)).argmax(1)]


def f1(holds: list[set[str]], predictions: np.ndarray, negative: str) -> float:
    """Micro F1 without the no-relation class, in points. Any one of the relations that hold for a pair is right."""
    right = sum(label in true for label, true in zip(predictions, holds, strict=True))
    return 200 * right / (sum(map(bool, holds)) + (predictions != negative).sum())
