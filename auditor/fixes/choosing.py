"""Choosing the next round: checks of changes that may be made in bulk, or else suspects one by one."""

from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np

from auditor.fixes.evidence import Evidence, Round
from auditor.fixes.outlook import Outlook
from auditor.stats.plans import Plan, best_plan
from auditor.stats.stakes import ceiling, draw_in_order

ROUNDS, SMALLEST_ROUND = 10, 10
TEACHING = 12  # verdicts that the ranking must have had before anything is staked on it
WORTH_A_PLAN = 0.3  # a change with a lower chance of being right is never proposed
SURE = 0.93
MARGIN = 0.02  # by which a plan must beat going one by one
FEW_CHECKS, FEW_SCOUTS = 0.5, 0.15  # as shares of the later rounds, and of this one
NARROW = 2  # errors for each review
EXPLORING = 0.1  # of each early round goes to single examples, which is how new kinds of noise are found
LAST_ROUNDS = 3  # these come too late to explore


def round_size(reviews: int, rounds_done: int) -> int:
    """`reviews` are left of a budget that has had `rounds_done`."""
    return min(reviews, max(SMALLEST_ROUND, ceil(reviews / max(1, ROUNDS - rounds_done))))


def next_round(
    evidence: Evidence, outlook: Outlook, *, size: int, reviews: int, precision: float, random: np.random.Generator
) -> Round:
    """Asks about at most `size` of the `reviews` that are left. All is decided before the coins are tossed."""
    is_early, is_taught = reviews > LAST_ROUNDS * size, len(evidence.findings) >= TEACHING
    size = size if is_taught else min(size, TEACHING)
    options = _Options(evidence, outlook.right, reviews, precision)
    course = options.one_by_one(reviews - size, outlook.promising)
    if is_taught:
        course = max([course, *map(options.in_bulk, options.attempts)], key=lambda each: each.plan.gain)
    plan = course.plan
    raised = np.flatnonzero((plan.stakes > 0) & (not _should_wait(evidence, outlook, plan, size, reviews)))
    checks = ceil(size * (1 - EXPLORING * is_early))
    draw = draw_in_order(course.rows[raised], plan.stakes[raised], plan.chances[raised], checks, random)

    suspects = outlook.suspects[~evidence.seen[outlook.suspects]]
    if not is_early:
        suspects = suspects[np.argsort(-outlook.right[suspects], kind="stable")]
    suspects = suspects[np.argsort(np.isin(suspects, np.append(options.accepted, course.rows)), kind="stable")]
    wanted = np.concatenate([draw.checks, outlook.scouts[: size * is_early], suspects])
    asked = wanted[np.sort(np.unique(outlook.twins[wanted], return_index=True)[1])[:size]]
    attempt = course.attempt if len(raised) else evidence.attempt
    return Round(attempt, draw, outlook.targets[draw.rows], outlook.right[draw.rows], random.permutation(asked))


def _should_wait(evidence: Evidence, outlook: Outlook, plan: Plan, size: int, reviews: int) -> bool:
    """Learning first is free where few checks are needed, and wise where a narrow gain may not survive a surprise."""
    is_narrow = plan.gain < NARROW * reviews and not evidence.proposed.any()
    is_scouting = len(outlook.scouts) > FEW_SCOUTS * size and reviews > ROUNDS / 2 * size
    return bool(plan.chances.sum() <= FEW_CHECKS * (reviews - size) or (is_narrow and is_scouting))


class _Course(NamedTuple):
    attempt: int
    rows: np.ndarray  # kept for batches, so not reviewed singly
    plan: Plan


class _Options:
    """Ways to spend the `reviews` that are left. Each one's gain includes what is accepted already."""

    def __init__(self, evidence: Evidence, right: np.ndarray, reviews: int, precision: float) -> None:
        self.evidence, self.right, self.reviews, self.precision = evidence, right, reviews, precision
        self.accepted = evidence.accepted(precision).rows
        listed = np.flatnonzero(~evidence.seen & ~evidence.withdrawn & ((right > WORTH_A_PLAN) | evidence.proposed))
        self.listed = listed[np.argsort(-right[listed], kind="stable")]

    @property
    def attempts(self) -> list[int]:
        """A fresh start is worth a look once failed checks weigh more than it costs."""
        present = self.evidence.attempt
        return [present, present + 1] if self.evidence.position(present)[1] > ceiling(present + 1) else [present]

    def one_by_one(self, later: int, promising: np.ndarray) -> _Course:
        """The surest suspects wait for the `later` reviews, since they may yet make a batch."""
        rows = self.listed[~np.isin(self.listed, self.accepted)]
        gain = _net(self.right[self.accepted]) + (1 + MARGIN) * self.right[rows[: self.reviews]].sum()
        return _Course(
            self.evidence.attempt,
            rows[(self.right[rows] >= SURE) | promising[rows]][:later],
            Plan(np.empty(0), np.empty(0), gain),
        )

    def in_bulk(self, attempt: int) -> _Course:
        won = self.evidence.accepted(self.precision, attempt).rows
        held, allowed = self.evidence.position(attempt)
        rows = self.listed[~np.isin(self.listed, won)]
        if not len(rows):
            return _Course(attempt, rows, Plan(np.empty(0), np.empty(0), 0))
        rows = rows[np.argsort(held[rows] == 0, kind="stable")]
        secured = np.isin(rows, self.accepted)
        plan = best_plan(self.right[rows], held[rows], secured, allowed, reviews=self.reviews, precision=self.precision)
        return _Course(attempt, rows[: len(plan.stakes)], replace(plan, gain=plan.gain + _net(self.right[won])))


def _net(right: np.ndarray) -> float:
    """Errors removed less right labels lost, if these changes are made unseen."""
    return float((2 * right - 1).sum())
