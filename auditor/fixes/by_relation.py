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
    sizes = data.labels.value_counts()
    found = np.full(len(data.labels), np.nan)
    found[list(evidence.findings)] = np.array([each.wrong for each in evidence.findings.values()], float)
    drawn = np.union1d(sampled, evidence.checked[np.isin(evidence.checked, list(evidence.findings))])
    is_negative = (data.labels == data.negative).to_numpy()
    # Pairs without a relation are grouped by the one that they may lack. Group 0 is for any that is no label.
    codes = pd.Index(sizes.index).get_indexer
    groups = np.where(is_negative, codes(data.suggestions), labels := codes(data.labels)) + 1
    population = Population(groups, data.log_odds, evidence.proposed)
    related, unrelated = (
        _simulated(population, part, drawn, found, len(sizes) + 1) for part in (~is_negative, is_negative)
    )
    counts = related[..., 1:] + (sizes.index == data.negative) * unrelated.sum(-1, keepdims=True)
    known = np.bincount(labels, found == 1, len(sizes))
    wrong = _intervals(known + counts)
    if not len(sampled):  # so rows that `fix` never staked on could be anything
        unreached = np.isnan(found) & ~evidence.proposed
        reached = _simulated(population, ~is_negative & ~unreached, drawn, found, len(sizes) + 1)[..., 1:]
        beyond = np.bincount(labels, unreached | (is_negative & np.isnan(found)), len(sizes))
        wrong = [
            Interval(float(np.clip(whole.estimate, part.low, part.high + rest)), part.low, part.high + rest)
            for whole, part, rest in zip(wrong, _intervals(known + reached), beyond.tolist(), strict=True)
        ]
    missing = _missing(data, evidence, sampled, groups, unrelated, sizes) if len(sampled) and is_negative.any() else {}
    reviewed = np.bincount(labels[list(evidence.findings)], minlength=len(sizes))
    results = []
    for at, (label, size) in enumerate(zip(sizes.index, sizes.tolist(), strict=True)):
        count = wrong[at] if len(sampled) or wrong[at].high - wrong[at].low <= WIDEST * size else None
        rate = count and Interval(count.estimate / size, count.low / size, count.high / size)
        results.append(RelationNoise(label, size, int(reviewed[at]), int(known[at]), rate, count, missing.get(label)))
    return results


def _simulated(
    population: Population, part: np.ndarray, drawn: np.ndarray, found: np.ndarray, groups: int
) -> np.ndarray:
    """[case, simulation, group] wrong labels that no verdict shows, with undecided draws as right and as wrong."""
    drawn = drawn[part[drawn]]
    undecided, unknown = np.isnan(found[drawn]), part & np.isnan(found)
    unknown[drawn] = False
    cases = [
        simulate_wrong(population, drawn, np.nan_to_num(found[drawn], nan=case), np.flatnonzero(unknown), groups)
        + case * np.bincount(population.groups[drawn], undecided, groups)
        for case in range(1 + undecided.any())
    ]
    return np.stack([cases[0], cases[-1]])


def _missing(
    data: Labelled, evidence: Evidence, sampled: np.ndarray, groups: np.ndarray, errors: np.ndarray, sizes: pd.Series
) -> dict[str, Interval]:
    """Shares the simulated `errors` out among the relations, as the sample's verdicts named them."""
    labels = data.labels.iloc[list(evidence.findings)].tolist()
    names = {
        row: {relation.label for relation in finding.holds}
        for (row, finding), label in zip(evidence.findings.items(), labels, strict=True)
        if finding.wrong and finding.holds and label == data.negative
    }
    rows = np.array(list(names), int)
    named = np.array([[label in each for label in sizes.index] for each in names.values()], bool).reshape(
        -1, len(sizes)
    )
    drawn = np.isin(rows, sampled)
    usual = sizes.where(sizes.index != data.negative, 0).to_numpy(float)
    counts = named.sum(0) + simulate_shares(errors, groups[rows[drawn]], named[drawn], usual / max(1, usual.sum()))
    return {label: each for label, each in zip(sizes.index, _intervals(counts), strict=True) if label != data.negative}


def _intervals(counts: np.ndarray) -> list[Interval]:
    low, high = (np.quantile(case, tail, 0, method="nearest") for case, tail in zip(counts, TAILS, strict=True))
    estimate = counts.mean((0, 1)).clip(low, high).round(1)
    return [Interval(*each) for each in np.stack([estimate, low, high], 1).tolist()]
