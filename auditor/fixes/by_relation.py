"""Wrong and missing labels by relation, from whatever was drawn at random. It needs no store."""

from dataclasses import dataclass

import msgspec
import numpy as np
import pandas as pd

from auditor.fixes.evidence import Evidence
from auditor.stats.group_rates import Population, simulate_shares, simulate_wrong

WIDEST = 0.5  # a rate that rests on `fix` alone is left out when its interval is wider
TAILS = (0.02, 0.98)  # a little wider than 95%, since the model is an approximation


class Interval(msgspec.Struct, frozen=True):
    estimate: float
    low: float
    high: float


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
        self.drawn = np.union1d(sampled, evidence.answered_checks)

    def from_sample(self) -> tuple[list[Interval], dict[str, Interval]]:
        """The wrong labels of each, and the missing ones."""
        related, unrelated = self._unseen_errors(~self.unrelated), self._unseen_errors(self.unrelated)
        wrong = _intervals(self.known + related[..., 1:] + self.negative * unrelated.sum(-1, keepdims=True))
        return wrong, self._missing(unrelated) if self.negative.any() else {}

    def from_checks(self) -> list[Interval]:
        """Rows that no check could have drawn may be anything. For the estimate, they are like the others."""
        reached = self.population.staked & ~self.unrelated
        beyond = np.bincount(self.labels, np.isnan(self.found) & ~reached, len(self.sizes)).tolist()
        whole, part = (
            _intervals(self.known + self._unseen_errors(rows)[..., 1:]) for rows in (~self.unrelated, reached)
        )
        return [
            Interval(min(max(guess.estimate, sure.low), sure.high + rest), sure.low, sure.high + rest)
            for guess, sure, rest in zip(whole, part, beyond, strict=True)
        ]

    def _unseen_errors(self, among: np.ndarray) -> np.ndarray:
        """[case, simulation, group] wrong labels that no verdict shows, with undecided draws as right and as wrong."""
        drawn, groups = self.drawn[among[self.drawn]], len(self.sizes) + 1
        undecided, unknown = np.isnan(self.found[drawn]), among & np.isnan(self.found)
        unknown[drawn] = False
        cases = [
            simulate_wrong(
                self.population, drawn, np.nan_to_num(self.found[drawn], nan=case), np.flatnonzero(unknown), groups
            )
            + case * np.bincount(self.population.groups[drawn], undecided, groups)
            for case in range(1 + undecided.any())
        ]
        return np.stack([cases[0], cases[-1]])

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


def _intervals(counts: np.ndarray) -> list[Interval]:
    low, high = (np.quantile(case, tail, 0, method="nearest") for case, tail in zip(counts, TAILS, strict=True))
    estimate = counts.mean((0, 1)).clip(low, high).round(1)
    return [Interval(*each) for each in np.stack([estimate, low, high], 1).tolist()]
