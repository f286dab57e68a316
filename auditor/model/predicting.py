"""Predicting with a classifier, in blocks that an interrupted run does not compute again."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from auditor.files.writing import replacing
from auditor.model.classifier import Classifier
from auditor.model.encoders import (
    by_token_budget,
)
from auditor.model.hardware import Hardware
from auditor.model.inputs import Batcher, in_parts
from auditor.progress import SILENT, Progress

TOKEN_BUDGET = 2048  # for one batch
BLOCK_SENTENCES, BLOCK_ROWS = 10_000, 100_000

Part = tuple[np.ndarray, np.ndarray]  # rows, and their probabilities


def predict(
    classifier: Classifier, examples: pd.DataFrame, hardware: Hardware, *, progress: Progress = SILENT
) -> np.ndarray:
    """Each example's probability of each class, as [example, class]."""
    return _in_order(predict_in_blocks(classifier, examples, hardware, progress=progress))


def predict_in_blocks(
    classifier: Classifier,
    examples: pd.DataFrame,
    hardware: Hardware,
    *,
    blocks: Path | None = None,
    description: str = "Predicting",
    progress: Progress = SILENT,
) -> Iterator[Part]:
    """Yields each block's rows and probabilities. They are kept in the folder `blocks`, and read from it if there."""
    texts = pd.factorize(examples["text"])[0]
    sizes = np.bincount(texts)
    ends = np.arange(len(sizes)) // BLOCK_SENTENCES + (sizes.cumsum() - sizes) // BLOCK_ROWS
    block_of = pd.factorize(ends)[0][texts]
    finished = {path.name for path in blocks.glob("*.npy")} if blocks else set()
    hardware.wait()  # every process must see the same finished blocks
    with progress.task(description, len(examples)) as advance:
        for number in range(block_of.max() + 1):
            rows, name = np.flatnonzero(block_of == number), f"{number}.npy"
            if blocks and name in finished:
                yield rows, np.load(blocks / name)
                advance(len(rows))
                continue
            batcher = classifier.batcher(examples.iloc[rows], hardware.device)
            own = []
            for part in _own_share(classifier, batcher, hardware):
                own.append(part)
                advance(len(part[0]) * hardware.processes)
            probabilities = _in_order(hardware.gather(own))
            if blocks and hardware.is_main:
                with replacing(blocks / name) as scratch:
                    np.save(scratch, probabilities)
            yield rows, probabilities


def _in_order(parts: Iterable[Part]) -> np.ndarray:
    rows, probabilities = (np.concatenate(each) for each in zip(*parts, strict=True))
    return probabilities[rows.argsort()]


def _own_share(classifier: Classifier, batcher: Batcher, hardware: Hardware) -> Iterator[Part]:
    # Full precision: in bf16, rounding would let an example's batch tip its prediction.
    network = classifier.network.to(hardware.device).eval()

    @torch.no_grad()
    def answer(rows: np.ndarray) -> Part:
        return rows, network(batcher.batch(rows))[0].softmax(-1).cpu().numpy()

    for block in batcher.blocks(np.arange(len(batcher.lengths))):
        if classifier.frozen:
            classifier.frozen.prepare(batcher.passages(block), hardware)
        groups = (batcher.rows(block[group]) for group in by_token_budget(batcher.lengths[block], TOKEN_BUDGET))
        yield from hardware.in_threads(answer, hardware.own_share(in_parts(groups)))
