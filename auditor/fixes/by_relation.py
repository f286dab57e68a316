"""Wrong and missing labels by relation, from whatever was drawn at random. It needs no store."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np
import pandas as pd

from auditor.fixes.evidence import Evidence
from auditor.stats.group_rates import Population, simulate_shares, simulate_wrong
from auditor.stats.intervals import Interval

WIDEST = 0.5  # a rate that rests on `fix` alone is left out when its interval is wider
TAILS = (0.02, 0.98)  # a little wider than 95%, since the model is an approximation


class RelationNoise(msgspec.Struct, frozen=True):
    label: str
    examples: int
    reviewed: int
    wrong: int  # found by verdicts
    error_rate: Interval | None
    wrong_count: Interval | None
    missing_count: Interval | None  # pairs without a relation that should have this one


@dataclass(frozen=True)
class Labelled:
    """By row. No verdict has shaped the log-odds or the suggestions."""

    labels: pd.Series
    negative: str
    log_odds: np.ndarray
    suggestions: pd.Series  # a label, whatever its direction


def noise_by_relation(data: Labelled, evidence: Evidence, sampled: np.ndarray) -> list[RelationNoise]:
    """`sampled` are the rows of an estimate sample, if it is far enough to give a rate. Commonest label first."""
    model = _Model(data, evidence, sampled)
    wrong, missing = model.from_sample() if len(sampled) else (model.from_checks(), {})
    reviewed = np.bincount(model.labels[list(evidence.findings)], minlength=len(model.sizes))
    results = []
    for at, (label, size) in enumerate(zip(model.sizes.index, model.sizes.tolist(), strict=True)):
        count = wrong[at] if len(sampled) or wrong[at].high - wrong[at].low <= WIDEST * size else None
        rate = count and Interval(count.estimate / size, count.low / size, count.high / size)
        found = int(model.known[at])
        results.append(RelationNoise(label, size, int(reviewed[at]), found, rate, count, missing.get(label)))
    return results


class _Model:
    """Labels are numbered by their place in `sizes`. A group is that number plus 1, and 0 is for no label."""

    def __init__(self, data: Labelled, evidence: Evidence, sampled: np.ndarray) -> None:
        self.findings, self.sampled, self.sizes = evidence.findings, sampled, data.labels.value_counts()
        self.labels = self.sizes.index.get_indexer(data.labels)
        self.negative = self.sizes.index == data.negative
        self.unrelated = self.negative[self.labels]
        # Pairs without a relation are grouped by the one that they may lack.
        groups = np.where(self.unrelated, self.sizes.index.get_indexer(data.suggestions), self.labels) + 1
        self.population = Population(groups, data.log_odds, evidence.proposed)
        self.found = np.full(len(groups), np.nan)
        self.found[list(self.findings)] = np.array([each.wrong for each in self.findings.values()], float)
        self.known = np.bincount(self.labels, self.found == 1, len(self.sizes))
        self.checks = np.unique(evidence.answered_checks)

    def from_sample(self) -> tuple[list[Interval], dict[str, Interval]]:
        """The wrong labels of each, and the missing ones."""
        related, unrelated = self._by_sample(~self.unrelated), self._by_sample(self.unrelated)
        wrong = _intervals(self.known + related[..., 1:] + self.negative * unrelated.sum(-1, keepdims=True))
        return wrong, self._missing(unrelated) if self.negative.any() else {}

    def from_checks(self) -> list[Interval]:
        """Rows that no check could have drawn may be anything. For the estimate, they are like the others."""
        reached = self.population.staked & ~self.unrelated
        beyond = np.bincount(self.labels, np.isnan(self.found) & ~reached, len(self.sizes)).tolist()
        whole, part = (_intervals(self.known + self._by_checks(rows)[..., 1:]) for rows in (~self.unrelated, reached))
        return [
            Interval(min(max(guess.estimate, sure.low), sure.high + rest), sure.low, sure.high + rest)
            for guess, sure, rest in zip(whole, part, beyond, strict=True)
        ]

    def _by_sample(self, among: np.ndarray) -> np.ndarray:
        """The sample speaks for all other rows, reviewed or not, and the checks only set limits.

        `fix` and the suspects take errors out, so the rows that they leave are cleaner than the sample.
        """
        unstaked = replace(self.population, staked=np.zeros_like(among))
        others = among.copy()
        others[self.sampled] = False
        unseen = self._simulated(unstaked, self.sampled, among, others) - self._count(others & (self.found == 1))
        least, most = _ends(self._by_checks(among & self.population.staked))
        return unseen.clip(least, most + self._count(among & ~self.population.staked & np.isnan(self.found)))

    def _by_checks(self, among: np.ndarray) -> np.ndarray:
        unknown = among & np.isnan(self.found)
        unknown[self.checks] = False
        return self._simulated(self.population, self.checks, among, unknown)

    def _simulated(self, population: Population, drawn: np.ndarray, among: np.ndarray, rest: np.ndarray) -> np.ndarray:
        """[case, simulation, group] wrong labels in the `rest`, with the undecided draws as right and as wrong."""
        drawn, groups = drawn[among[drawn]], len(self.sizes) + 1
        undecided = drawn[np.isnan(self.found[drawn])]
        cases = [
            simulate_wrong(population, drawn, np.nan_to_num(self.found[drawn], nan=case), np.flatnonzero(rest), groups)
            + case * self._count(undecided)
            for case in range(2 if len(undecided) else 1)
        ]
        return np.stack([cases[0], cases[-1]])

    def _count(self, rows: np.ndarray) -> np.ndarray:
        return np.bincount(self.population.groups[rows], minlength=len(self.sizes) + 1)

    def _missing(self, errors: np.ndarray) -> dict[str, Interval]:
        """Shares the simulated `errors` out among the relations, as the sample's verdicts named them."""
        rows = np.array(
            [row for row, each in self.findings.items() if each.wrong and each.holds and self.unrelated[row]], int
        )
        named = np.zeros((len(rows), len(self.sizes)), bool)
        for at, row in enumerate(rows.tolist()):
            named[at] = self.sizes.index.isin([relation.label for relation in self.findings[row].holds])
        drawn, usual = np.isin(rows, self.sampled), self.sizes.to_numpy() * ~self.negative
        shared = simulate_shares(errors, self.population.groups[rows[drawn]], named[drawn], usual / max(1, usual.sum()))
        counts = _intervals((named.sum(0) + shared)[..., ~self.negative])
        return dict(zip(self.sizes.index[~self.negative], counts, strict=True))


def _ends(counts: np.ndarray) -> list[np.ndarray]:
    return [np.quantile(case, tail, 0, method="nearest") for case, tail in zip(counts, TAILS, strict=True)]


def _intervals(counts: np.ndarray) -> list[Interval]:
    low, high = _ends(counts)
    estimate = counts.mean((0, 1)).clip(low, high).round(1)
    return [Interval(*each) for each in np.stack([estimate, low, high], 1).tolist()]
