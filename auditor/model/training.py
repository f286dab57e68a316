"""Fitting a classifier."""

import math
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from auditor.errors import AuditorError
from auditor.model.batches import Batcher, by_token_budget, rounded_up
from auditor.model.checkpoints import restore_checkpoint, save_checkpoint
from auditor.model.classifier import Classifier
from auditor.model.directions import training_rows
from auditor.model.hardware import Hardware
from auditor.model.plans import plan_training
from auditor.progress import SILENT, Progress

CHECKPOINT_SECONDS = 60.0
WARMUP_SHARE = 0.1
TOKENS_AT_ONCE = 4096  # larger batches are accumulated, to bound memory
PAIR_STEP = 16


def train(
    classifier: Classifier,
    examples: pd.DataFrame,
    hardware: Hardware,
    *,
    checkpoint: Path | None = None,
    description: str = "Training",
    progress: Progress = SILENT,
) -> None:
    """Resumes from `checkpoint` if it exists, with the result that an unbroken run gives.

    A frozen encoder's head is small, and is checkpointed at the end too, so that it need not be saved otherwise.
    """
    settings, network = classifier.settings, classifier.network.to(hardware.device)
    # In bf16 on a CPU the fused kernel's backward pass is the slower one.
    if hardware.device.type == "cpu" and hardware.precision == "bf16" and not settings.is_frozen:
        network.encoder.set_attn_implementation("eager")
    table, classes, weights = training_rows(
        examples, classifier.labels, classifier.negative, both_directions=settings.one_pass
    )
    batcher = classifier.batcher(table, hardware.device)
    negative = classifier.labels.index(classifier.negative) if classifier.negative in classifier.labels else -1
    plan = plan_training(settings, settings.schedule(examples), batcher, classes == negative)
    steps = plan.steps
    # Training sees too few negatives. Building that in here leaves the network's own output calibrated.
    undersampling = torch.zeros(len(classifier.labels) + settings.one_pass, device=hardware.device)
    undersampling[negative] = math.log(plan.negative_rate)
    optimizer = _optimizer(classifier, hardware)
    rates = [group["lr"] for group in optimizer.param_groups]
    done = restore_checkpoint(checkpoint, network, optimizer) if checkpoint and checkpoint.exists() else 0
    if done == len(steps):
        return
    if done:
        progress.notice(f"{description}: resuming at step {done:,} of {len(steps):,}.")
    model = hardware.trained_together(network.train())
    usual_weight = np.mean([weights[rows].sum() for rows in steps])
    saved_at = time.monotonic()
    with progress.task(description, len(steps), done) as advance:
        for step in range(done, len(steps)):
            if classifier.frozen and (step == done or plan.blocks[step] is not plan.blocks[step - 1]):
                classifier.frozen.prepare(batcher.passages(plan.blocks[step]), hardware)
            torch.manual_seed((settings.seed * 1_000_003 + step) * hardware.processes + hardware.rank)
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate if settings.preset == "paper" else rate * _warm_then_cool(step, len(steps))
            parts = _own_parts(steps[step], batcher, hardware)
            # A process with no share of a small batch still has to join the exchange of gradients.
            scale = hardware.processes / usual_weight if parts else 0.0
            for number, rows in enumerate(parts or [steps[step][:1]], start=1):
                filler = (0, rounded_up(len(rows), PAIR_STEP if settings.one_pass else 1) - len(rows))
                rows, row_weights = np.pad(rows, filler, "edge"), np.pad(weights[rows], filler)
                if hardware.processes > 1:
                    model.require_backward_grad_sync = number >= len(parts)
                with nullcontext() if settings.is_frozen else hardware.mixed_precision(network.encoder.config):
                    logits, extras = model(batcher.batch(rows))
                losses = _losses(
                    logits + undersampling, extras, torch.from_numpy(classes[rows]).to(hardware.device), negative
                )
                (losses @ torch.from_numpy(row_weights).to(hardware.device) * scale).backward()
            if not torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
                raise AuditorError(f"Training diverged at step {step:,}. Lower --learning-rate.")
            optimizer.step()
            optimizer.zero_grad()
            advance(1)
            is_due = time.monotonic() - saved_at > CHECKPOINT_SECONDS or (settings.is_frozen and step + 1 == len(steps))
            if checkpoint and hardware.is_main and is_due:
                save_checkpoint(checkpoint, network, optimizer, step + 1)
                saved_at = time.monotonic()


def _own_parts(rows: np.ndarray, batcher: Batcher, hardware: Hardware) -> list[np.ndarray]:
    """This process's share of a step, in pieces that fit in memory."""
    passage = batcher.inputs.passage[rows]
    own = np.unique(passage)[hardware.rank :: hardware.processes]
    return [rows[np.isin(passage, own[part])] for part in by_token_budget(batcher.lengths[own], TOKENS_AT_ONCE)]


def _optimizer(classifier: Classifier, hardware: Hardware) -> torch.optim.Optimizer:
    trained = [(name, value) for name, value in classifier.network.named_parameters() if value.requires_grad]
    encoder = [value for name, value in trained if name.startswith("encoder.")]
    head = [value for name, value in trained if not name.startswith("encoder.")]
    groups = [
        {"params": encoder, "lr": classifier.settings.learning_rate},
        {"params": head, "lr": classifier.settings.head_learning_rate},
    ]
    return torch.optim.Adam(groups, fused=hardware.device.type != "mps")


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
