"""Choosing the next round. A bad plan wastes reviews, and cannot make the bound wrong.

The first rounds teach the ranking where it is in doubt. Each later round lists the open changes, surest first, and
tries every stake and every length of that list for the plan that expects to remove the most errors with the reviews
that are left. It checks doubtful changes more often than sure ones, and spends what remains on single suspects. The
checks end two rounds early, so that a failed one can still be asked again.
"""

from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd
from scipy import special

from auditor.fixes.acceptance import ASK, TOSS, Trial, table_of
from auditor.fixes.outlook import Outlook
from auditor.stats.bound import CEILING, chance_for

ROUNDS, SMALLEST_ROUND = 10, 10
CHECKING_ROUNDS = ROUNDS - 2
TEACHING_ROUNDS, TAUGHT = 2, 100  # they are needless after so many verdicts
IN_DOUBT = (0.5, 0.9)  # the chances of a right change at which a verdict teaches most, and still mostly fixes one
WORTH_A_PLAN = 0.3
LIKELY_SLIP = 1 / 3  # a single suspect's answer is asked again if it is this likely to be one
MOST_POINTS = 150  # a long list is judged by evenly spaced rows
STAKES, HIGHEST_STAKE = 20, 0.9
CAUTIONS = np.array([0.003, 0.01, 0.03, 0.1, 0.3])  # the higher, the fewer checks, and the more a failed one costs
LEAST_DOUBT = 0.002
MISJUDGED = 0.8  # how far off the forecast of failed checks may be, as a share of it


@dataclass(frozen=True)
class Round:
    tosses: pd.DataFrame
    asks: pd.DataFrame


@dataclass(frozen=True)
class Plan:
    """For the first rows of a list, the stakes to add and what a failed check will cost."""

    stakes: np.ndarray
    penalties: np.ndarray
    gain: float  # the errors that we expect to remove, less the right labels lost


def next_round(
    trial: Trial, outlook: Outlook, *, reviews: int, rounds_done: int, precision: float, random: np.random.Generator
) -> Round:
    """`reviews` are left of a budget that has had `rounds_done`. All is decided before any coin is tossed."""
    size = min(reviews, max(SMALLEST_ROUND, ceil(reviews / max(1, ROUNDS - rounds_done))))
    right, slips, again = outlook.right, trial.repeats.expected_rate, np.array(trial.doubted, int)
    singles = _surest_first(np.flatnonzero(outlook.is_open), outlook.finds)
    scouts = outlook.scouts(size if rounds_done < CHECKING_ROUNDS - 2 else 0)
    tosses = table_of(TOSS)
    if trial.rounds < TEACHING_ROUNDS and len(trial.findings) < TAUGHT:
        in_doubt = singles[(outlook.finds[singles] > IN_DOUBT[0]) & (outlook.finds[singles] < IN_DOUBT[1])]
        singles = np.append(random.permutation(in_doubt), singles)
        singles = singles[np.argsort(outlook.is_ruled[singles], kind="stable")]
    elif rounds_done < CHECKING_ROUNDS:
        spare = reviews - len(again) * (1 + 5 * slips)
        rows, plan = _plan(trial, outlook, spare, precision, outlook.finds[singles[: reviews - len(again)]].sum())
        rounds_left = min(CHECKING_ROUNDS - rounds_done, ceil(reviews / size))
        chances = chance_for(plan.stakes, plan.penalties)
        share = max(size - len(again) - len(scouts), ceil(chances.sum() / rounds_left))
        checks = int(min(share if rounds_left > 1 else spare, spare / (1.05 + 2 * slips)))
        # While the checks fit into later rounds, it costs nothing to learn more first.
        if chances.sum() > size * (rounds_left - 1):
            tosses = _tossed(rows, plan, chances, checks, outlook, random).assign(round=trial.rounds)
        # What may yet be changed in bulk is not spent on single reviews.
        can_wait = outlook.is_ruled[singles] & (rounds_left > 1)
        singles = singles[np.argsort(np.isin(singles, rows) | can_wait, kind="stable")]

    checked = tosses["row"][tosses["drawn"]].to_numpy()
    needed = len(np.unique(outlook.twins[np.append(again, checked)]))
    wanted = np.concatenate([again, checked, scouts, singles])
    firsts = np.sort(np.unique(outlook.twins[wanted], return_index=True)[1])
    asked = random.permutation(wanted[firsts[: min(reviews, max(size, needed))]])
    is_sure = (slips * right[asked] > LIKELY_SLIP * (slips * right[asked] + 1 - right[asked])) & ~outlook.adds[asked]
    asks = table_of(
        ASK,
        row=asked,
        round=trial.rounds,
        look=[len(trial.looks.get(row, ())) + 1 for row in asked.tolist()],
        forecast=np.where(outlook.is_ruled[asked], np.nan, outlook.wrong[asked]),
        offered=outlook.suggestions[asked],
        watched=np.isin(asked, np.append(again, checked)) | (is_sure & (rounds_done < CHECKING_ROUNDS)),
    )
    return Round(tosses, asks)


def _surest_first(rows: np.ndarray, right: np.ndarray) -> np.ndarray:
    return rows[np.argsort(-right[rows], kind="stable")]


def _plan(
    trial: Trial, outlook: Outlook, reviews: float, precision: float, one_by_one: float
) -> tuple[np.ndarray, Plan]:
    """The rows that the best plan stakes on. There are none if going `one_by_one` would remove more errors."""
    listed, coins, right = trial.listed["row"].to_numpy(), trial.coins, outlook.right
    staked = np.bincount(coins.places, coins.stakes * ~coins.drawn, len(listed))
    places = np.flatnonzero((listed >= 0) & outlook.may_change[listed.clip(0)])
    new = np.setdiff1d(np.flatnonzero(outlook.may_change & outlook.is_open & (right > WORTH_A_PLAN)), listed)
    rows = np.append(listed[places], _surest_first(new, right))
    nothing = rows[:0], Plan(np.empty(0), np.empty(0), 0)
    if not len(rows) or reviews < 1:
        return nothing
    secured, slips = ~outlook.is_open[rows], trial.repeats.expected_rate
    allowed = CEILING + (coins.penalties - staked[coins.places]).clip(0) @ _likely_failed(trial, slips)
    held = np.append(staked[places], np.zeros(len(new)))
    others = np.sort(outlook.finds[outlook.is_open & (right < IN_DOUBT[0])])[::-1][: int(reviews)]
    plan = best_plan(right[rows], held, secured, others, allowed, reviews=reviews, precision=precision, slips=slips)
    if plan.gain <= one_by_one + (2 * right[rows[secured]] - 1).sum():
        return nothing
    return rows[: len(plan.stakes)], plan


def _likely_failed(trial: Trial, slips: float) -> np.ndarray:
    """[toss] the chance that it ends as a failed check, where another look is still to come."""
    failed = trial.coins.failed.astype(float)
    for at in np.flatnonzero(trial.coins.failed & trial.tosses["row"].isin(trial.doubted)):
        doubt = max(0.01, 1 - trial.tosses["forecast"].iloc[at])
        is_tied = len(trial.looks[trial.tosses["row"].iloc[at]]) % 2 == 0
        failed[at] = doubt if is_tied else doubt / (doubt + slips)
    return failed


def _tossed(
    rows: np.ndarray, plan: Plan, chances: np.ndarray, checks: int, outlook: Outlook, random: np.random.Generator
) -> pd.DataFrame:
    """Tosses a coin for each row in turn, and stops at the last check. Later rows take no part."""
    raised = np.flatnonzero((plan.stakes > 0) & (checks > 0))
    drawn = random.random(len(raised)) < chances[raised]
    end = int(np.searchsorted(drawn.cumsum(), checks)) + 1
    raised, rows = raised[:end], rows[raised[:end]]
    return table_of(
        TOSS,
        row=rows,
        target=outlook.targets[rows],
        adds=outlook.adds[rows],
        batch=outlook.batches[rows],
        round=0,
        stake=plan.stakes[raised],
        penalty=plan.penalties[raised],
        drawn=drawn[:end],
        forecast=outlook.right[rows],
        had_passed=False,
    )


def best_plan(
    right: np.ndarray,
    held: np.ndarray,
    secured: np.ndarray,
    others: np.ndarray,
    allowed: float,
    *,
    reviews: float,
    precision: float,
    slips: float,
) -> Plan:
    """Raises a prefix of the list to one stake, and reviews singly the next rows, or `others` with these chances.

    `right` is each change's chance of being right, `held` its stake so far, and `secured` whether it is accepted.
    """
    count = len(right)
    step = ceil(count / MOST_POINTS)
    doubts = 1 - right + LEAST_DOUBT + 2 * slips**2  # the chance that its check fails
    doubt, had, is_secured = (each[step // 2 :: step] for each in (doubts, held, secured))
    levels = np.geomspace(HIGHEST_STAKE, min(0.3, 2 / ((1 - precision) * count)), STAKES)
    levels = np.union1d(levels, had[had > 0].round(6))
    stake, penalty = levels[:, None, None], _penalties(CAUTIONS[:, None], doubt)
    chance = chance_for((stake - had).clip(0), penalty)  # [level, caution, row]

    def total(values: np.ndarray) -> np.ndarray:
        return step * values.cumsum(-1)

    failures = total(doubt * chance) + 1e-9
    answers = (1 + 2 * slips) * total(chance) + failures
    cost = (total(doubt * chance * (penalty - had).clip(0)) / failures).clip(0.01)  # of a failed check
    room = ((1 - precision) * total(1 - chance) + 0.5) * stake - allowed
    passes = _at_most(np.floor(room / cost), failures) * (answers <= reviews)
    # A row is accepted if any prefix that holds it passes.
    accepted = np.maximum.accumulate(passes[..., ::-1], -1)[..., ::-1]
    gain = total(chance * (1 - doubt) + (1 - chance) * (1 - 2 * doubt) * np.maximum(is_secured, accepted))
    ends, found = (step * np.arange(1, len(doubt) + 1)).clip(max=count), np.append(0, right.cumsum())
    gain += np.maximum(
        np.interp(ends + reviews - answers, np.arange(count + 1), found) - found[ends],
        np.interp(reviews - answers, np.arange(len(others) + 1), np.append(0, others.cumsum())),
    )
    gain[answers > reviews] = -np.inf
    level, caution, end = np.unravel_index(gain.argmax(), gain.shape)
    stakes = (levels[level] - held[: ends[end]]).clip(0)
    return Plan(stakes * (stakes > 1e-6), _penalties(CAUTIONS[caution], doubts[: ends[end]]), float(gain.max()))


def _penalties(caution: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """Near what makes the expected penalty least, for a given number of checks."""
    return np.log1p(np.sqrt(caution / doubt))


def _at_most(count: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The chance of so few failures. A Poisson count's square root is near normal, and its mean is itself in doubt."""
    gap = 2 * (np.sqrt(count.clip(0) + 0.75) - np.sqrt(mean))
    return special.ndtr(gap / np.sqrt(1 + MISJUDGED**2 * mean)) * (count >= 0)
