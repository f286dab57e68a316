"""The share of wrong labels in the whole dataset."""

from dataclasses import dataclass

import msgspec
import numpy as np

from auditor.review.policy import KINDS, MISSING, Decision, Decisions
from auditor.review.sampling import counted_part
from auditor.stats.intervals import Rate, Stratified, bounded_share, reviews_needed, share_where_possible
from auditor.store.samples import ESTIMATE, Sample, Stratum, read_samples

MARGINS = (0.1, 0.05, 0.03, 0.02, 0.01, 0.005, 0.002)


class ReviewedStratum(Stratum, frozen=True):
    reviewed: int
    wrong: int


class Narrower(msgspec.Struct, frozen=True):
    """The reviews that a margin needs, if as many of them stay undecided as so far."""

    margin: float
    total: int
    more: int


class ErrorRate(Rate, frozen=True):
    reviewed: int
    undecided: int
    drawn: int
    seed: int
    kinds: dict[str, Rate | None]  # all 0 for a kind that this dataset cannot have
    strata: list[ReviewedStratum]
    narrower: list[Narrower]
    caveat: str


@dataclass(frozen=True)
class Reviewed:
    """The counted part of an estimate sample. A skipped example is None in `judged`."""

    sample: Sample
    rows: np.ndarray
    judged: list[Decision | None]

    @property
    def design(self) -> Stratified:
        sizes = np.array([stratum.size for stratum in self.sample.design])
        return Stratified(sizes, self.sample.strata[self.rows].astype(int))

    @property
    def wrong(self) -> np.ndarray:
        """1, 0, or NaN for unknown."""
        return np.array([each and each.wrong for each in self.judged], float)


def reviewed_estimate(decisions: Decisions) -> Reviewed | None:
    """Of several estimate samples, the one with the most counted reviews."""
    samples = read_samples(decisions.store.database, ESTIMATE)
    if not samples:
        return None
    parts = [(sample, counted_part(sample.examples, sample.sizes, ESTIMATE, decisions)) for sample in samples]
    sample, counted = max(reversed(parts), key=lambda part: len(part[1]))
    return Reviewed(sample, decisions.store.rows_of(counted), [decisions.get(id) for id in counted])


def error_rate(decisions: Decisions) -> ErrorRate | None:
    """None until every stratum has a decided verdict."""
    if (reviewed := reviewed_estimate(decisions)) is None:
        return None
    design, wrong, sample = reviewed.design, reviewed.wrong, reviewed.sample
    if (rate := bounded_share(design.sizes, design.strata, wrong)) is None:
        return None
    known = ~np.isnan(wrong)
    is_negative = (decisions.store.examples["label"] == decisions.negative).to_numpy()
    kinds = {}
    for kind in KINDS:
        answers = np.where(known, [bool(each and each.kind == kind) for each in reviewed.judged], np.nan)
        kinds[kind] = share_where_possible(sample.strata, is_negative == (kind == MISSING), reviewed.rows, answers)
    counts = (np.bincount(design.strata[part], minlength=len(sample.design)).tolist() for part in (known, wrong == 1))
    return ErrorRate(
        **msgspec.structs.asdict(rate),
        reviewed=int(known.sum()),
        undecided=int((~known).sum()),
        drawn=len(sample.examples),
        seed=sample.seed,
        kinds=kinds,
        strata=[
            ReviewedStratum(each.name, each.size, each.share, decided, found)
            for each, decided, found in zip(sample.design, *counts, strict=True)
        ],
        narrower=_narrower(rate, len(wrong), len(is_negative)),
        caveat=decisions.caveat,
    )


def _narrower(rate: Rate, reviews: int, population: int) -> list[Narrower]:
    goals = [margin for margin in MARGINS if margin < 0.45 * (rate.high - rate.low)][:2]
    totals = {goal: min(population, total) for goal in goals if (total := reviews_needed(rate, reviews, goal))}
    return [Narrower(goal, total, total - reviews) for goal, total in totals.items() if total > reviews]


def waiting_for(decisions: Decisions) -> str:
    """Why the estimate sample does not count in full yet, or the empty string."""
    if (reviewed := reviewed_estimate(decisions)) is None:
        return ""
    drawn = reviewed.sample.examples
    uncounted = sum(id in decisions and ESTIMATE in decisions[id].through for id in drawn[len(reviewed.rows) :])
    left = sum(id not in decisions or decisions[id].is_open for id in drawn)
    if uncounted:
        return (
            f"{uncounted:,} verdicts in the estimate sample are not counted yet, because rows before them were "
            f"skipped, which could bias the estimate. Review the {left:,} rows that are left, in order."
        )
    if left:
        return f"{left:,} of the estimate sample's {len(drawn):,} examples are not reviewed yet."
    if len(set(reviewed.design.strata[~np.isnan(reviewed.wrong)])) < len(reviewed.sample.design):
        return (
            "Some parts of the dataset have no decided verdict yet. Extend the sample with "
            f"`auditor sample --estimate {max(50, 2 * len(drawn))} --seed {reviewed.sample.seed}`."
        )
    return ""
