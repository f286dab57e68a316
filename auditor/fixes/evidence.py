"""What the rounds so far have proposed, and which of those changes their checks vouch for. It needs no store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from auditor.corpus.examples import Directed
from auditor.signals.taught import Finding
from auditor.stats.stakes import Draw, allowance, longest_passing

REMOVE = -1  # in place of a new label's number
MOST_STOPS = 4  # a round is also judged as it stood before each of its first failed checks
SAME_STAKE = 9  # decimals; stakes that were raised to one level differ by rounding


@dataclass(frozen=True)
class Round:
    attempt: int  # a new one starts without the earlier ones' stakes and failed checks
    draw: Draw
    targets: np.ndarray  # [proposal] the new label's number, or REMOVE. A row keeps the one that it first had.
    forecasts: np.ndarray  # [proposal] the chance that we gave the change of being right
    asked: np.ndarray  # the rows for the reviewer: checks and single suspects, shuffled together
    forfeit: float = 0  # what its checks count against us, where a new version of the dataset lacks their examples


@dataclass(frozen=True)
class Accepted:
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    checks: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # those of the rounds that vouch for them
    likely_wrong: float = 0  # as their checks estimate it
    most_wrong: int = 0  # with 95% confidence

    @property
    def precision_low(self) -> float | None:
        return (len(self.rows) - self.most_wrong) / len(self.rows) if len(self.rows) else None

    def __add__(self, other: "Accepted") -> "Accepted":
        rows, checks = np.append(self.rows, other.rows), np.append(self.checks, other.checks)
        return Accepted(rows, checks, self.likely_wrong + other.likely_wrong, self.most_wrong + other.most_wrong)


@dataclass(frozen=True)
class Evidence:
    rounds: Sequence[Round]
    relations: Sequence[Directed]  # the new labels, by number
    findings: Mapping[int, Finding]
    withdrawn: np.ndarray  # [row] not to be changed in bulk

    @property
    def attempt(self) -> int:
        return self.rounds[-1].attempt if self.rounds else 0

    @cached_property
    def checked(self) -> np.ndarray:
        """The rows that were drawn at random."""
        return np.concatenate([np.empty(0, int), *(each.draw.checks for each in self.rounds)])

    @cached_property
    def answered_checks(self) -> np.ndarray:
        return self.checked[np.isin(self.checked, list(self.findings))]

    @cached_property
    def seen(self) -> np.ndarray:
        """[row] has a verdict, or was drawn to get one."""
        seen = np.zeros(len(self.withdrawn), bool)
        seen[self.checked] = seen[list(self.findings)] = True
        return seen

    @cached_property
    def proposed(self) -> np.ndarray:
        proposed = np.zeros(len(self.withdrawn), bool)
        for each in self.rounds:
            proposed[each.draw.rows] = True
        return proposed

    @cached_property
    def targets(self) -> np.ndarray:
        targets = np.full(len(self.withdrawn), REMOVE)
        for each in self.rounds:
            targets[each.draw.rows] = each.targets
        return targets

    @cached_property
    def right(self) -> np.ndarray:
        """[row] 1 where a verdict confirms the proposed change, 0 where the label was right, and otherwise NaN."""
        right = np.full(len(self.withdrawn), np.nan)
        for row, finding in self.findings.items():
            target = self.targets[row]
            if finding.wrong is False:
                right[row] = 0
            elif finding.wrong and (target == REMOVE or self.relations[target] in finding.holds):
                right[row] = 1
        return right

    def position(self, attempt: int) -> tuple[np.ndarray, float]:
        """The stake on each row that may change, and the allowance for the wrong ones among them."""
        logs, rounds = np.zeros(len(self.withdrawn)), [each for each in self.rounds if each.attempt == attempt]
        for each in rounds:
            logs[each.draw.rows] += each.draw.log_factors
        allowed = allowance(logs[self.seen], self.right[self.seen], attempt) + sum(each.forfeit for each in rounds)
        return np.where(self.seen | self.withdrawn, 0, logs.round(SAME_STAKE)), allowed

    def accepted(self, precision: float, attempts: int | None = None) -> Accepted:
        """The most changes whose precision is shown, in the first `attempts` or in all."""
        accepted = Accepted()
        for attempt in range(self.attempt + 1 if attempts is None else attempts):
            accepted += self._accepted_in(attempt, precision, accepted.rows)
        return accepted

    def _accepted_in(self, attempt: int, precision: float, taken: np.ndarray) -> Accepted:
        """The bound holds after every toss of a coin, so later failures undo nothing."""
        best, seen = Accepted(), np.flatnonzero(self.seen)
        free = np.setdiff1d(np.flatnonzero(self.proposed & ~self.seen & ~self.withdrawn), taken, assume_unique=True)
        logs, forecasts, forfeit = np.zeros(len(self.seen)), np.zeros(len(self.seen)), 0.0
        checks, stand_for = np.empty(0, int), np.empty(0)  # each for the rows that were passed over in drawing it
        for each in (each for each in self.rounds if each.attempt == attempt):
            forecasts[each.draw.rows], forfeit = each.forecasts, forfeit + each.forfeit
            failures = np.flatnonzero(each.draw.drawn & (self.right[each.draw.rows] != 1))
            for part in each.draw.split(failures[:MOST_STOPS]):
                logs[part.rows] += part.log_factors
                checks, stand_for = (
                    np.append(checks, part.checks),
                    np.append(stand_for, 1 / part.chances[part.drawn] - 1),
                )
                rows = free[logs[free] > 0]
                stakes = logs[rows].round(SAME_STAKE)
                order = np.lexsort((-forecasts[rows], -stakes))
                allowed = allowance(logs[seen], self.right[seen], attempt) + forfeit
                size, wrong = longest_passing(stakes[order], allowed, precision)
                if size > len(best.rows) or (size == len(best.rows) and wrong < best.most_wrong):
                    failed = stand_for @ (self.right[checks] != 1) / (stand_for.sum() or 1)
                    best = Accepted(rows[order[:size]], checks, min(wrong, size * failed), wrong)
        return best
