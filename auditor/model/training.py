"""Fitting a classifier: which rows it learns from, what each step sees, the steps, and their checkpoints."""

import math
import time
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.parallel import DistributedDataParallel

from auditor.corpus.examples import reverse_rows, swapped
from auditor.errors import AuditorError
from auditor.files.writing import replacing
from auditor.model.classifier import Classifier, as_os_error
from auditor.model.documents import other_facts
from auditor.model.encoders import by_token_budget, rounded_up
from auditor.model.hardware import Hardware
from auditor.model.inputs import Batcher, in_parts
from auditor.model.settings import Settings
from auditor.progress import SILENT, Progress


def training_rows(
    examples: pd.DataFrame, labels: list[str], negative: str, *, both_directions: bool
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The examples to train on, with their classes and weights.

    Where a dataset lists a pair only once, a no-relation pair's direction means nothing, and a model would take its
    usual word order for a sign of no relation. So these pairs count half in each direction. The reverse of a related
    pair gets a class of its own, since its inverse may hold; that class teaches direction and is never predicted.
    """
    classes = pd.Index(labels).get_indexer(examples["label"])
    weights = np.ones(len(examples), np.float32)
    is_negative = (examples["label"] == negative).to_numpy()
    if not both_directions or not is_negative.any():
        return examples, classes, weights
    once = reverse_rows(examples) < 0
    weights[once & is_negative] = 0.5
    return (
        pd.concat([examples, swapped(examples[once])], ignore_index=True),
        np.concatenate([classes, np.where(is_negative, classes, len(labels))[once]]),
        np.concatenate([weights, np.full(once.sum(), 0.5, np.float32)]),
    )


NEGATIVES_PER_RELATION = 3  # the most that an epoch draws; tuned on the sets of docs/benchmarks.md


@dataclass(frozen=True)
class Steps:
    """What each step of training sees."""

    rows: list[np.ndarray]
    blocks: list[np.ndarray]  # for each step, the passages of its block
    negative_rate: float  # the share of no-relation rows that an epoch draws


def draw_steps(settings: Settings, schedule: tuple[int, int], batcher: Batcher, is_negative: np.ndarray) -> Steps:
    """The rows that each step of training sees, for a `schedule` of epochs and batch size.

    Where no-relation swamps the rest, each epoch draws a share of it, and least from sentences with no relation at
    all. Those cost the most encoder time, and are the likeliest to have been left unlabelled.
    """
    random = np.random.default_rng(settings.seed)
    passage = batcher.inputs.passage
    epochs, batch_size = schedule
    negatives, relations = int(is_negative.sum()), int((~is_negative).sum())
    rate = 1.0
    if settings.preset != "paper" and negatives and relations:
        rate = min(1.0, NEGATIVES_PER_RELATION * relations / negatives)
    passage_rate = np.where(np.bincount(passage, ~is_negative) > 0, 1.0, min(1.0, 2 * rate))
    row_rate = rate / passage_rate[passage[is_negative]].mean() if rate < 1 else 1.0
    steps, blocks = [], []
    # A block has all its epochs before the next, so that a frozen encoder reads each passage once.
    for block in batcher.blocks(random.permutation(len(batcher.lengths))):
        in_block = np.isin(passage, block)
        for _ in range(epochs):
            drawn = in_block & (random.random(len(passage_rate)) < passage_rate)[passage]
            drawn &= ~is_negative | (random.random(len(passage)) < row_rate)
            for passages in batcher.shuffled(np.unique(passage[drawn]), batch_size, random) if drawn.any() else ():
                rows = batcher.rows(passages)
                steps.append(rows[drawn[rows]])
                blocks.append(block)
    return Steps(steps[: settings.max_steps], blocks, rate)


CHECKPOINT_SECONDS = 60.0
WARMUP_SHARE = 0.1
TOKENS_AT_ONCE = 4096  # larger batches are accumulated, to bound memory
PAIR_STEP = 16  # a batch is padded to a multiple of so many pairs; see `rounded_up`
STEPS_SIDE_BY_SIDE = 16  # between reports of progress, and chances to interrupt


class Trainer:
    """Resumes from `checkpoint` if it exists, with the result that an unbroken run gives.

    A frozen encoder's head is small, and is checkpointed at the end too, so that it need not be saved otherwise.
    """

    def __init__(
        self, classifier: Classifier, examples: pd.DataFrame, hardware: Hardware, checkpoint: Path | None = None
    ) -> None:
        self.classifier, self.hardware, self.checkpoint = classifier, hardware, checkpoint
        settings, labels, network = classifier.settings, classifier.labels, classifier.network.to(hardware.device)
        # In bf16 on a CPU the fused kernel's backward pass is the slower one.
        if hardware.device.type == "cpu" and hardware.precision == "bf16" and not settings.is_frozen:
            network.encoder.set_attn_implementation("eager")
        table, self.classes, self.weights = training_rows(
            examples, labels, classifier.negative, both_directions=settings.one_pass
        )
        self.batcher = classifier.batcher(table, hardware.device)
        self.other_facts = other_facts(table, self.classes, len(labels) + settings.one_pass)
        self.negative = labels.index(classifier.negative) if classifier.negative in labels else -1
        self.steps = draw_steps(settings, settings.schedule(examples), self.batcher, self.classes == self.negative)
        self.usual_weight = np.mean([self.weights[rows].sum() for rows in self.steps.rows])
        # Training sees too few negatives. Building that in here leaves the network's own output calibrated.
        self.undersampling = torch.zeros(len(labels) + settings.one_pass, device=hardware.device)
        self.undersampling[self.negative] = math.log(self.steps.negative_rate)
        self.optimizer = _optimizer(classifier, hardware)
        self.model = hardware.trained_together(network.train())
        self.done = restore_checkpoint(checkpoint, network, self.optimizer) if checkpoint and checkpoint.exists() else 0
        self.total, self.saved_at = len(self.steps.rows), time.monotonic()

    def take(self, steps: int) -> int:
        """Takes up to so many steps, and returns how many it took."""
        steps = min(steps, self.total - self.done)
        for _ in range(steps):
            self._step()
            self.done += 1
            is_last = self.classifier.settings.is_frozen and self.done == self.total
            is_due = is_last or time.monotonic() - self.saved_at > CHECKPOINT_SECONDS
            if self.checkpoint and self.hardware.is_main and is_due:
                save_checkpoint(self.checkpoint, self.classifier.network, self.optimizer, self.done)
                self.saved_at = time.monotonic()
        return steps

    def _step(self) -> None:
        classifier, hardware, settings = self.classifier, self.hardware, self.classifier.settings
        rows = self.steps.rows[self.done]
        if classifier.frozen and not classifier.frozen.has(self.batcher.passages(self.batcher.inputs.passage[rows])):
            classifier.frozen.prepare(self.batcher.passages(self.steps.blocks[self.done]), hardware)
        classifier.seed_dropout(self.done, hardware)
        share = 1.0 if settings.preset == "paper" else _warm_then_cool(self.done, self.total)
        encoder, head = self.optimizer.param_groups
        encoder["lr"], head["lr"] = share * settings.learning_rate, share * settings.head_learning_rate
        parts = _own_parts(rows, self.batcher, hardware)
        # A process with no share of a small batch still has to join the exchange of gradients.
        scale = hardware.processes / self.usual_weight if parts else 0.0
        for number, part in enumerate(parts or [rows[:1]], start=1):
            if isinstance(self.model, DistributedDataParallel):
                self.model.require_backward_grad_sync = number >= len(parts)
            (self._loss(part) * scale).backward()
        if not torch.nn.utils.clip_grad_norm_(encoder["params"] + head["params"], 1.0).isfinite():
            raise AuditorError(f"Training diverged at step {self.done:,}. Lower --learning-rate.")
        self.optimizer.step()
        self.optimizer.zero_grad()

    def _loss(self, rows: np.ndarray) -> Tensor:
        settings, device = self.classifier.settings, self.hardware.device
        filler = (0, rounded_up(len(rows), PAIR_STEP if settings.one_pass else 1) - len(rows))
        rows, weights = np.pad(rows, filler, "edge"), np.pad(self.weights[rows], filler)
        config = self.classifier.network.encoder.config
        with nullcontext() if settings.is_frozen else self.hardware.mixed_precision(config):
            logits, extras = self.model(self.batcher.batch(rows))
        targets = torch.from_numpy(self.classes[rows]).to(device)
        logits = logits + self.undersampling
        if self.other_facts.nnz:
            logits = logits.masked_fill(torch.from_numpy(self.other_facts[rows].toarray()).to(device), -torch.inf)
        losses = _losses(logits, extras, targets, self.negative)
        return losses @ torch.from_numpy(weights).to(device)


def train(*trainers: Trainer, description: str = "Training", progress: Progress = SILENT) -> None:
    """Trains each to its end. Several go side by side, since a small network cannot keep many cores busy."""
    done, total = sum(each.done for each in trainers), sum(each.total for each in trainers)
    if done == total:
        return
    if done:
        progress.notice(f"{description}: resuming at step {done:,} of {total:,}.")
    steps = STEPS_SIDE_BY_SIDE if len(trainers) > 1 else 1
    with progress.task(description, total, done) as advance:
        while unfinished := [each for each in trainers if each.done < each.total]:
            advance(sum(trainers[0].hardware.in_threads(lambda each: each.take(steps), unfinished)))


def _own_parts(rows: np.ndarray, batcher: Batcher, hardware: Hardware) -> list[np.ndarray]:
    """This process's share of a step, in pieces that fit in memory."""
    passage = batcher.inputs.passage[rows]
    own = np.unique(passage)[hardware.rank :: hardware.processes]
    return in_parts(rows[np.isin(passage, own[part])] for part in by_token_budget(batcher.lengths[own], TOKENS_AT_ONCE))


def _optimizer(classifier: Classifier, hardware: Hardware) -> torch.optim.Optimizer:
    trained = [(name, value) for name, value in classifier.network.named_parameters() if value.requires_grad]
    encoder = [value for name, value in trained if name.startswith("encoder.")]
    head = [value for name, value in trained if not name.startswith("encoder.")]
    return torch.optim.Adam([{"params": encoder}, {"params": head}], fused=hardware.device.type != "mps")


def _warm_then_cool(step: int, steps: int) -> float:
    done = (step + 0.5) / steps
    return min(done / WARMUP_SHARE, (1 - done) / (1 - WARMUP_SHARE))


def _losses(logits: Tensor, extras: dict[str, Tensor], targets: Tensor, negative: int) -> Tensor:
    """Per example: the classifier's loss, plus H1's and the Decoder's where they are present."""
    outputs = [
        (logits, targets),
        (extras.get("related"), (targets != negative).long()),
        (extras.get("relation"), targets),
    ]
    losses = [
        F.cross_entropy(output.float(), wanted, reduction="none") for output, wanted in outputs if output is not None
    ]
    return torch.stack(losses).sum(0) + extras.get("entity_loss", 0.0)


def save_checkpoint(path: Path, network: nn.Module, optimizer: torch.optim.Optimizer, step: int) -> None:
    """The state of unfinished training, in one file and with no pickle."""
    tensors = {f"weight/{name}": value.detach() for name, value in network.named_parameters() if value.requires_grad}
    for number, state in optimizer.state_dict()["state"].items():
        tensors.update({f"{number}/{name}": value for name, value in state.items()})
    with replacing(path) as scratch, as_os_error():
        save_file({**tensors, "step/": torch.tensor(step)}, scratch)


def restore_checkpoint(path: Path, network: nn.Module, optimizer: torch.optim.Optimizer) -> int:
    """Returns the number of steps already taken."""
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, value in load_file(path).items():
        group, _, name = key.partition("/")
        groups[group][name] = value
    step = int(groups.pop("step")[""])
    network.load_state_dict(groups.pop("weight"), strict=False)
    optimizer.load_state_dict(
        {**optimizer.state_dict(), "state": {int(number): state for number, state in groups.items()}}
    )
    return step
