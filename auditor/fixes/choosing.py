"""Choosing the next round: checks of changes that may be made in bulk, or else suspects one by one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed
from auditor.fixes.evidence import REMOVE, Evidence, Round
from auditor.fixes.fitting import Fitted
from auditor.stats.plans import Plan, best_plan
from auditor.stats.stakes import ceiling, draw_in_order

ROUNDS, SMALLEST_ROUND = 10, 10
TEACHING = 12  # verdicts that the ranking must have had before anything is staked on it
WORTH_A_PLAN = 0.3  # a change with a lower chance of being right is never proposed
SURE = 0.93  # suspects that are surer than this are reviewed last, in case they can make a batch
MARGIN = 0.02  # by which a plan must beat going one by one
LATER = 0.5  # checks that need less than this share of the later rounds wait for the ranking to learn more
FORECAST_WEIGHT = 3  # in failed checks: how much the ranking's word counts against its record
LEAST_CONFIRMATIONS, CONFIRMED_SHARE, UNSEEN_MISSES = 5, 0.95, 0.15
EXPLORING = 0.1
NO_PLAN = Plan(np.empty(0), np.empty(0), 0)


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
    accepted = evidence.accepted(precision).rows
    listed = np.flatnonzero(~evidence.seen & ~evidence.withdrawn & ((right > WORTH_A_PLAN) | evidence.proposed))
    listed = listed[np.argsort(-right[listed], kind="stable")]
    singly = listed[~np.isin(listed, accepted)]
    gain = _net(right[accepted]) + (1 + MARGIN) * right[singly[:reviews]].sum()
    attempt, plan, spared = evidence.attempt, NO_PLAN, singly[right[singly] >= SURE][: reviews - size]
    if len(evidence.findings) < TEACHING:
        size = min(size, TEACHING)
    # A fresh start is worth a look once failed checks weigh more than it costs.
    attempts = [attempt, attempt + 1] if evidence.position(attempt)[1] > ceiling(attempt + 1) else [attempt]
    for each in attempts if len(evidence.findings) >= TEACHING else ():
        rows, best = _plan(evidence, each, listed, right, accepted, reviews, precision)
        if best.gain > gain:
            gain, spared = best.gain, rows
            is_due = best.chances.sum() > LATER * (reviews - size)
            attempt, plan = (each, best) if is_due else (evidence.attempt, NO_PLAN)
    raised = np.flatnonzero(plan.stakes > 0)
    checks = size if reviews < 3 * size else ceil(size * (1 - EXPLORING))
    draw = draw_in_order(spared[raised], plan.stakes[raised], plan.chances[raised], checks, random)
    suspects = outlook.order[~evidence.seen[outlook.order]]
    suspects = suspects[np.argsort(np.isin(suspects, np.append(accepted, spared)), kind="stable")]
    wanted = np.append(draw.checks, suspects)
    asked = wanted[np.sort(np.unique(outlook.twins[wanted], return_index=True)[1])[:size]]
    return Round(attempt, draw, targets[draw.rows], right[draw.rows], random.permutation(asked))


def _plan(
    evidence: Evidence,
    attempt: int,
    listed: np.ndarray,
    right: np.ndarray,
    accepted: np.ndarray,
    reviews: int,
    precision: float,
) -> tuple[np.ndarray, Plan]:
    """The best plan for this attempt, and its rows. What earlier attempts have won adds to its gain."""
    won = evidence.accepted(precision, attempt).rows
    held, allowed = evidence.position(attempt)
    rows = listed[~np.isin(listed, won)]
    rows = rows[np.argsort(held[rows] == 0, kind="stable")]
    if not len(rows):
        return rows, NO_PLAN
    plan = best_plan(right[rows], held[rows], np.isin(rows, accepted), allowed, reviews=reviews, precision=precision)
    return rows[: len(plan.stakes)], replace(plan, gain=plan.gain + _net(right[won]))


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
