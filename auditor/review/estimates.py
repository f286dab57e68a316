"""The share of wrong labels in the whole dataset."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from auditor.review.policy import KINDS, Judged
from auditor.review.sampling import counted_part
from auditor.stats.intervals import bounded_share
from auditor.store.folder import Store
from auditor.store.samples import Sample, read_samples


@dataclass(frozen=True)
class Reviewed:
    """The counted part of an estimate sample. A skipped example is None in `judged`."""

    sample: Sample
    rows: np.ndarray
    judged: list[Judged | None]

    @property
    def sizes(self) -> np.ndarray:
        return np.array([stratum["size"] for stratum in self.sample.design])

    @property
    def strata(self) -> np.ndarray:
        return self.sample.strata[self.rows].astype(int)


def reviewed_estimate(store: Store, judged: Mapping[str, Judged]) -> Reviewed | None:
    """Of several estimate samples, the one with the most counted reviews."""
    samples = read_samples(store.database, "estimate")
    if not samples:
        return None
    sample = max(reversed(samples), key=lambda each: len(counted_part(each.examples, "estimate", judged)))
    counted = counted_part(sample.examples, "estimate", judged)
    return Reviewed(sample, store.rows_of(counted), [judged.get(id) for id in counted])


def error_rate(reviewed: Reviewed | None) -> dict[str, Any] | None:
    """None until every stratum has a decided verdict."""
    if reviewed is None:
        return None
    sizes, strata = reviewed.sizes, reviewed.strata
    wrong = np.array([each and each.wrong for each in reviewed.judged], float)
    rate = bounded_share(sizes, strata, wrong)
    if rate is None:
        return None
    kinds = {}
    for kind in KINDS:
        answers = np.where(np.isnan(wrong), np.nan, [bool(each and each.kind == kind) for each in reviewed.judged])
        kinds[kind] = bounded_share(sizes, strata, answers)
    by_stratum = [
        {
            **stratum,
            "reviewed": int((~np.isnan(wrong[strata == number])).sum()),
            "wrong": int(np.nansum(wrong[strata == number])),
        }
        for number, stratum in enumerate(reviewed.sample.design)
    ]
    return {
        **rate,
        "reviewed": int((~np.isnan(wrong)).sum()),
        "undecided": int(np.isnan(wrong).sum()),
        "drawn": len(reviewed.sample.examples),
        "seed": reviewed.sample.seed,
        "kinds": kinds,
        "strata": by_stratum,
        "narrower": _narrower(rate, len(wrong), int(sizes.sum())),
    }


def _narrower(rate: dict[str, float], reviews: int, population: int) -> list[dict[str, float]]:
    """The reviews that the next round margins need, if undecided verdicts are settled too."""
    margin = (rate["high"] - rate["worst_case"] + rate["best_case"] - rate["low"]) / 2
    goals = [goal for goal in (0.1, 0.05, 0.03, 0.02, 0.01, 0.005, 0.002) if goal < 0.9 * margin][:2]
    totals = [min(population, ceil(reviews * (margin / goal) ** 2)) for goal in goals]
    return [
        {"margin": goal, "total": total, "more": total - reviews} for goal, total in zip(goals, totals, strict=True)
    ]


def waiting_for(reviewed: Reviewed | None, judged: Mapping[str, Judged]) -> str:
    """Why verdicts in the estimate sample are not all counted yet, or the empty string."""
    if reviewed is None:
        return ""
    drawn = reviewed.sample.examples
    uncounted = sum(id in judged and "estimate" in judged[id].through for id in drawn[len(reviewed.rows) :])
    left = sum(id not in judged for id in drawn)
    if uncounted:
        return (
            f"{uncounted:,} verdicts in the estimate sample are not counted yet, because rows before them were "
            f"skipped, which could bias the estimate. Review the {left:,} rows that are left, in order."
        )
    return f"{left:,} of the estimate sample's {len(drawn):,} examples are not reviewed yet." if left else ""
