"""Choosing the next round: checks of changes that may be made in bulk, or else suspects one by one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed
from auditor.fixes.evidence import REMOVE, Evidence, Round
from auditor.signals.ranking import Fitted
from auditor.stats.plans import Plan, best_plan
from auditor.stats.stakes import ceiling, draw_in_order

ROUNDS, SMALLEST_ROUND = 10, 10
TEACHING = 12  # verdicts that the ranking must have had before anything is staked on it
WORTH_A_PLAN = 0.3  # a change with a lower chance of being right is never proposed
SURE = 0.93
MARGIN = 0.02  # by which a plan must beat going one by one
LATER = 0.5  # checks that need less than this share of the later rounds wait for the ranking to learn more
FORECAST_WEIGHT = 3  # in failed checks: how much the ranking's word counts against its record
LEAST_CONFIRMATIONS, CONFIRMED_SHARE, UNSEEN_MISSES = 5, 0.95, 0.15
EXPLORING = 0.1  # of each early round goes to single suspects, which is how the ranking finds new kinds of noise


@dataclass(frozen=True)
class Outlook:
    """What the ranking makes of the verdicts so far. All but `order` are [row] arrays."""

    wrong: np.ndarray  # the chance that the label is wrong
    order: np.ndarray  # the suspects, first to review first
    suggestions: np.ndarray  # as numbers among the evidence's relations, or REMOVE for none
    labels: np.ndarray  # as numbers
    twins: np.ndarray  # a number that exact duplicates share


def outlook_of(
    fitted: Fitted, labels: pd.Series, twins: np.ndarray, known: Sequence[Directed]
) -> tuple[Outlook, list[Directed]]:
    """Also returns the relations that it numbers, with the `known` ones first."""
    names, found = pd.factorize(fitted.suggestions["label"])
    ways = [Directed(name, turned) for name in found for turned in (False, True)]
    relations = list(dict.fromkeys([*known, *(way for way in ways if way.label)]))
    numbers = np.array([relations.index(way) if way.label else REMOVE for way in ways])
    suggestions = numbers[2 * names + fitted.suggestions["reversed"].to_numpy()]
    return Outlook(fitted.probability, fitted.order()[0], suggestions, pd.factorize(labels)[0], twins), relations


def round_size(reviews: int, rounds_done: int) -> int:
    """`reviews` are left of a budget that has had `rounds_done`."""
    return min(reviews, max(SMALLEST_ROUND, ceil(reviews / max(1, ROUNDS - rounds_done))))


def next_round(
    evidence: Evidence, outlook: Outlook, *, size: int, reviews: int, precision: float, random: np.random.Generator
) -> Round:
    """Asks about at most `size` of the `reviews` that are left. All is decided before `random` is used."""
    targets, right = _changes(evidence, outlook)
    if is_untaught := len(evidence.findings) < TEACHING:
        size = min(size, TEACHING)
    options = _Options(evidence, right, reviews, precision)
    course = options.one_by_one(reviews - size)
    if not is_untaught:
        course = max([course, *map(options.in_bulk, options.attempts)], key=lambda each: each.plan.gain)
    stakes, chances = course.plan.stakes, course.plan.chances
    raised = np.flatnonzero((stakes > 0) & (chances.sum() > LATER * (reviews - size)))
    checks = size if reviews < 3 * size else ceil(size * (1 - EXPLORING))
    draw = draw_in_order(course.rows[raised], stakes[raised], chances[raised], checks, random)

    suspects = outlook.order[~evidence.seen[outlook.order]]
    suspects = suspects[np.argsort(np.isin(suspects, np.append(options.accepted, course.rows)), kind="stable")]
    wanted = np.append(draw.checks, suspects)
    asked = wanted[np.sort(np.unique(outlook.twins[wanted], return_index=True)[1])[:size]]
    attempt = course.attempt if len(raised) else evidence.attempt
    return Round(attempt, draw, targets[draw.rows], right[draw.rows], random.permutation(asked))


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

    def one_by_one(self, later: int) -> _Course:
        """The surest suspects wait for the `later` reviews, since they may yet make a batch."""
        rows = self.listed[~np.isin(self.listed, self.accepted)]
        gain = _net(self.right[self.accepted]) + (1 + MARGIN) * self.right[rows[: self.reviews]].sum()
        return _Course(
            self.evidence.attempt, rows[self.right[rows] >= SURE][:later], Plan(np.empty(0), np.empty(0), gain)
        )

    def in_bulk(self, attempt: int) -> _Course:
        won = self.evidence.accepted(self.precision, attempt).rows
        held, allowed = self.evidence.position(attempt)
        rows = self.listed[~np.isin(self.listed, won)]
        if not len(rows):
            return self.one_by_one(0)
        rows = rows[np.argsort(held[rows] == 0, kind="stable")]
        secured = np.isin(rows, self.accepted)
        plan = best_plan(self.right[rows], held[rows], secured, allowed, reviews=self.reviews, precision=self.precision)
        return _Course(attempt, rows[: len(plan.stakes)], replace(plan, gain=plan.gain + _net(self.right[won])))


def _net(right: np.ndarray) -> float:
    """Errors removed less right labels lost, if these changes are made unseen."""
    return float((2 * right - 1).sum())


def _changes(evidence: Evidence, outlook: Outlook) -> tuple[np.ndarray, np.ndarray]:
    """Each row's change, and its chance of being confirmed. We relabel where verdicts keep naming the suggestion."""
    suggestions = np.where(evidence.targets == REMOVE, outlook.suggestions, evidence.targets)
    pairs = outlook.labels.astype(int) * (len(evidence.relations) + 1) + suggestions + 1
    errors = [row for row, finding in evidence.findings.items() if finding.wrong and suggestions[row] != REMOVE]
    named = [evidence.relations[suggestions[row]] in evidence.findings[row].holds for row in errors]
    seen, confirmed = (np.bincount(pairs[errors], weights, pairs.max() + 1)[pairs] for weights in (None, named))
    relabel = (confirmed >= LEAST_CONFIRMATIONS) & (confirmed >= CONFIRMED_SHARE * seen)
    targets = np.where(evidence.proposed, evidence.targets, np.where(relabel, suggestions, REMOVE))
    right = outlook.wrong * np.where(targets == REMOVE, 1, (confirmed + 1) / (seen + 1 + UNSEEN_MISSES))
    return targets, right / (right + (1 - right) * _surprise(evidence))


def _surprise(evidence: Evidence) -> float:
    """How many times more often checks have failed than we forecast."""
    rounds = [each for each in evidence.rounds if each.attempt == evidence.attempt]
    failed = sum((evidence.right[each.draw.checks] != 1).sum() for each in rounds)
    forecast = sum((1 - each.forecasts[each.draw.drawn]).sum() for each in rounds)
    return (FORECAST_WEIGHT + failed) / (FORECAST_WEIGHT + forecast)
