"""Which examples each training step sees."""

from dataclasses import dataclass

import numpy as np

from auditor.model.batches import Batcher
from auditor.model.settings import Settings

NEGATIVES_PER_RELATION = 3


@dataclass(frozen=True)
class Plan:
    steps: list[np.ndarray]  # rows
    blocks: list[np.ndarray]  # for each step, the passages of its block
    negative_rate: float  # the share of no-relation rows that an epoch draws


def plan_training(settings: Settings, schedule: tuple[int, int], batcher: Batcher, is_negative: np.ndarray) -> Plan:
    """Where no-relation swamps the rest, each epoch draws a share of it, and least from sentences with no relation
    at all. Those cost the most encoder time, and are the likeliest to have been left unlabelled."""
    random = np.random.default_rng(settings.seed)
    passage = batcher.inputs.passage
    epochs, batch_size = schedule
    negatives, relations = int(is_negative.sum()), int((~is_negative).sum())
    rate = 1.0
    if settings.preset != "paper" and negatives and relations:
        rate = min(1.0, NEGATIVES_PER_RELATION * relations / negatives)
    passage_rate = np.where(np.bincount(passage, ~is_negative) > 0, 1.0, min(1.0, 2 * rate))
    row_rate = rate / passage_rate[passage[is_negative]].mean() if rate < 1 else 1.0
    plan = Plan([], [], rate)
    # A block has all its epochs before the next, so that a frozen encoder reads each passage once.
    for block in batcher.blocks(random.permutation(len(batcher.lengths))):
        in_block = np.isin(passage, block)
        for _ in range(epochs):
            drawn = in_block & (random.random(len(passage_rate)) < passage_rate)[passage]
            drawn &= ~is_negative | (random.random(len(passage)) < row_rate)
            for passages in batcher.shuffled(np.unique(passage[drawn]), batch_size, random) if drawn.any() else ():
                rows = batcher.rows(passages)
                plan.steps.append(rows[drawn[rows]])
                plan.blocks.append(block)
    return Plan(plan.steps[: settings.max_steps], plan.blocks, rate)
