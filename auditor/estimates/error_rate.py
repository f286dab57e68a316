"""The share of wrong labels in the whole dataset."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from auditor.corpus.examples import Directed
from auditor.errors import counted
from auditor.review.policy import KINDS, MISSING, UNSUPPORTED, WRONG_RELATION, Decision, Decisions
from auditor.review.sampling import counted_part
from auditor.review.second_looks import CODES, SampleLooks, awaiting_a_look
from auditor.stats.intervals import (
    Interval,
    Rate,
    Stratified,
    bounded_share,
    ratio_total,
    reviews_needed,
    share_where_possible,
)
from auditor.stats.slips import MOST_LOOKS, NOT_ASKED, allow_for_slips, latest, slip_chances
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
    kinds: dict[str, Rate | None]  # all 0 if this dataset cannot have the kind, and None if no verdict tells
    strata: list[ReviewedStratum]
    narrower: list[Narrower]
    caveat: str


@dataclass(frozen=True)
class Reviewed:
    """The counted draws of an error-rate sample, and then any stratum that is wholly known.

    A skipped example is None in `judged`.
    """

    sample: Sample
    rows: np.ndarray
    judged: list[Decision | None]
    looks: np.ndarray | None = None  # [draw, MOST_LOOKS] the answers behind each decision. None if none can be a slip.
    is_due: bool = False  # a second look is

    @cached_property
    def is_known(self) -> np.ndarray:
        """[example] whether it is in a stratum that was known, and not drawn from."""
        return np.isin(np.arange(len(self.sample.strata)), self.sample.known_rows)

    @property
    def draws(self) -> int:
        return len(self.rows) - int(self.is_known.sum())

    @property
    def is_whole(self) -> bool:
        return self.draws == len(self.sample.examples)

    @property
    def covers_all(self) -> bool:
        """Whether each stratum has a decided verdict."""
        return len(set(self.design.strata[~np.isnan(self.wrong)])) == len(self.sample.design)

    @cached_property
    def design(self) -> Stratified:
        sizes = np.array([stratum.size for stratum in self.sample.design])
        return Stratified(sizes, self.sample.strata[self.rows].astype(int))

    @cached_property
    def wrong(self) -> np.ndarray:
        """1, 0, or NaN for unknown."""
        return np.array([each and each.wrong for each in self.judged], float)

    def is_kind(self, kind: str) -> np.ndarray:
        """As `wrong`, for one kind of error."""
        return np.where(np.isnan(self.wrong), np.nan, [bool(each and each.kind == kind) for each in self.judged])

    @cached_property
    def slips(self) -> np.ndarray:
        """[3, draw] the `slip_chances` of the decisions. A ruling is no slip."""
        if self.looks is None or not len(self.rows):
            return np.zeros((3, len(self.rows)))
        is_ruled = np.array([bool(each and each.ruling) for each in self.judged])
        chances = slip_chances(self.design.strata, self.looks, is_due=self.is_due)
        return chances * ((latest(self.looks) == self.wrong) & ~is_ruled)

    def with_slips(self, rate: Rate, changes: np.ndarray, most: float = 1) -> Rate:
        """`allow_for_slips` in the decided draws."""
        known = ~np.isnan(self.wrong)
        decided = Stratified(self.design.sizes, self.design.strata[known])
        return allow_for_slips(rate, decided, self.slips[:, known], changes[known], most)

    def total(self, units: np.ndarray, wrong: np.ndarray, *, undecided: bool = True) -> Interval:
        """How many of all the examples' `units` [example] are wrong, such as their changes or their labels.

        `wrong` [example] counts an example's wrong units, or is NaN; only the draws' are read. In each stratum, the
        draws' share of wrong units is applied to all its units. A stratum with no decided draw may be wrong
        throughout. So may an undecided draw, unless `undecided` is False, which leaves those out.
        """
        own, failed = units[self.rows], wrong[self.rows]
        is_used = (own > 0) & (undecided | ~np.isnan(failed))
        sizes = np.bincount(self.sample.strata, units, len(self.sample.design))
        count = ratio_total(sizes, self.design.strata[is_used], own[is_used], failed[is_used])
        if not self.slips.any():
            return count
        shares = np.divide(msgspec.structs.astuple(count), len(units)).tolist()
        rate = self.with_slips(Rate(*shares, *shares[1:]), np.nan_to_num(own - 2 * failed) * (own > 0), np.inf)
        return Interval(*(len(units) * each for each in (rate.estimate, rate.low, rate.high)))

    def if_slipped(self, kind: str) -> np.ndarray:
        """[draw] what `is_kind` would gain. A label that was wrongly confirmed counts as if it had been rejected."""
        rejected = [each and (MISSING if each.label == each.negative else UNSUPPORTED) for each in self.judged]
        return (self.wrong == 0) * np.array([each == kind for each in rejected]) - self.is_kind(kind)


def reviewed_sample(decisions: Decisions, sample: Sample) -> Reviewed:
    store, looks = decisions.store, SampleLooks(decisions, sample)
    ids = counted_part(sample.examples, sample.sizes, ESTIMATE, decisions)
    ids += store.examples["id"].iloc[sample.known_rows].tolist()
    rows, judged = store.rows_of(ids), [decisions.get(id) for id in ids]
    answers = {each.row: given for each, given in zip(looks.decided, looks.answers, strict=True)}
    later = [NOT_ASKED] * (MOST_LOOKS - 1)
    by_draw = [
        answers.get(row, [CODES[each.wrong if each else None], *later]) for row, each in zip(rows, judged, strict=True)
    ]
    return Reviewed(sample, rows, judged, np.array(by_draw), is_due=bool(looks.doubted))


def reviewed_estimate(decisions: Decisions) -> Reviewed | None:
    """Of several error-rate samples, the one with the most counted draws, or of equals the newest."""
    samples = (reviewed_sample(decisions, each) for each in read_samples(decisions.store.database, ESTIMATE)[::-1])
    return max(samples, key=lambda each: each.draws, default=None)


def error_rate(decisions: Decisions) -> ErrorRate | None:
    """`rate_from` the audit's error-rate sample. None until each of its strata has a decided verdict."""
    if (reviewed := reviewed_estimate(decisions)) is None:
        return None
    is_negative = (decisions.store.examples["label"] == decisions.negative).to_numpy()
    return rate_from(reviewed, is_negative, decisions.values(), rate_caveat(decisions))


def rate_from(
    reviewed: Reviewed, is_negative: np.ndarray, decided: Collection[Decision], caveat: str = ""
) -> ErrorRate | None:
    """The stratified share of wrong labels (Cochran 1977), and of each kind. None if a stratum has no decided verdict.

    They allow for slips, and are kept within what all the `decided` examples allow: never below the errors found.
    """
    design, wrong, sample = reviewed.design, reviewed.wrong, reviewed.sample
    if (rate := bounded_share(design.sizes, design.strata, wrong)) is None:
        return None
    known = ~np.isnan(wrong)
    shares = _shares_by_kind(reviewed, is_negative, decided)
    rate = reviewed.with_slips(rate, 1 - 2 * wrong).moved_to(sum(shares.values()))
    kinds = {kind: _kind_rate(reviewed, is_negative, kind, share) for kind, share in shares.items()}
    counts = (np.bincount(design.strata[part], minlength=len(sample.design)).tolist() for part in (known, wrong == 1))
    return ErrorRate(
        **msgspec.structs.asdict(rate),
        reviewed=int(known[: reviewed.draws].sum()),
        undecided=int((~known).sum()),
        drawn=len(sample.examples),
        seed=sample.seed,
        kinds=kinds,
        strata=[
            ReviewedStratum(each.name, each.size, each.share, decided, found)
            for each, decided, found in zip(sample.design, *counts, strict=True)
        ],
        narrower=_narrower(rate, reviewed.draws, len(is_negative)),
        caveat=caveat,
    )


def _shares_by_kind(reviewed: Reviewed, is_negative: np.ndarray, decided: Collection[Decision]) -> dict[str, float]:
    """Each kind's stratified share among the decided draws, moved into the range that all verdicts leave for it."""
    known, examples = ~np.isnan(reviewed.wrong), len(is_negative)
    design = Stratified(reviewed.design.sizes, reviewed.design.strata[known])
    expected = {kind: reviewed.is_kind(kind) + reviewed.slips[0] * reviewed.if_slipped(kind) for kind in KINDS}
    counts = {kind: examples * design.mean(expected[kind][known]) for kind in KINDS}
    found = Counter(each.kind for each in decided)
    # The rows that are wrong, or may be.
    possible = np.ones(examples, bool)
    possible[[each.row for each in decided if each.wrong is False]] = False
    missing = np.clip(counts[MISSING], found[MISSING], possible[is_negative].sum())
    related = np.clip(
        counts[UNSUPPORTED] + counts[WRONG_RELATION],
        found[UNSUPPORTED] + found[WRONG_RELATION],
        possible[~is_negative].sum(),
    )
    another = np.clip(counts[WRONG_RELATION], found[WRONG_RELATION], related - found[UNSUPPORTED])
    return {
        kind: float(count / examples) for kind, count in zip(KINDS, (missing, related - another, another), strict=True)
    }


def _kind_rate(reviewed: Reviewed, is_negative: np.ndarray, kind: str, share: float) -> Rate | None:
    """A relation that was only rejected counts as unsupported, and may as well be a wrong relation."""
    answers, possible = reviewed.is_kind(kind), is_negative == (kind == MISSING)
    if (rate := share_where_possible(reviewed.sample.strata, possible, reviewed.rows, answers)) is None:
        return None
    if kind == WRONG_RELATION:
        untold = [
            bool(each and each.kind == UNSUPPORTED and each.truth_of(Directed(each.negative)) is None)
            for each in reviewed.judged
        ]
        if any(untold) and not share:
            return None
        most = share_where_possible(reviewed.sample.strata, possible, reviewed.rows, answers + untold) or rate
        rate = msgspec.structs.replace(rate, high=most.high, worst_case=most.worst_case)
    return reviewed.with_slips(rate, reviewed.if_slipped(kind)).moved_to(share)


def _narrower(rate: Rate, reviews: int, population: int) -> list[Narrower]:
    """The next two round margins that more reviews could reach, if there are any."""
    goals = [margin for margin in MARGINS if margin < 0.45 * (rate.high - rate.low)][:2]
    totals = {goal: min(population, total) for goal in goals if (total := reviews_needed(rate, reviews, goal))}
    return [Narrower(goal, total, total - reviews) for goal, total in totals.items() if total > reviews]


def provisional(decisions: Decisions) -> str:
    """What must stand beside the rate until the surprising answers have had a second look, or the empty string."""
    if not (doubted := len(awaiting_a_look(decisions) - decisions.habits.to_ask)):
        return ""
    return (
        f"The estimate is provisional: {counted(doubted, 'surprising answer has', 'surprising answers have')} not had "
        "a second look. Until then it may include slips, and its interval is wider to allow for them."
    )


def rate_caveat(decisions: Decisions) -> str:
    """All that must stand beside a figure from the error-rate sample, or the empty string."""
    return f"{decisions.caveat} {provisional(decisions)}".strip()


def waiting_for(decisions: Decisions) -> str:
    """Why the error-rate sample does not count in full yet, or the empty string."""
    if (reviewed := reviewed_estimate(decisions)) is None:
        return ""
    drawn = reviewed.sample.examples
    uncounted = sum(id in decisions and ESTIMATE in decisions[id].through for id in drawn[reviewed.draws :])
    left = sum(id not in decisions or decisions[id].is_open for id in drawn)
    if uncounted:
        return (
            f"{counted(uncounted, 'verdict in the error-rate sample is', 'verdicts in the error-rate sample are')} not "
            "counted yet, because earlier rows were skipped, which could bias the estimate. "
            f"Review the {counted(left, 'row that is', 'rows that are')} left, in order."
        )
    if left:
        verb = "is" if left == 1 else "are"
        return f"{left:,} of the error-rate sample's {len(drawn):,} examples {verb} not reviewed yet."
    if doubted := len(awaiting_a_look(decisions)):
        return (
            f"{counted(doubted, 'surprising answer')} in the error-rate sample should get a second look, since slips "
            f"would move the rate. `auditor review` asks them again. For a sheet in which they are empty, run "
            f"`auditor sample --estimate {len(drawn)} --seed {reviewed.sample.seed} --output FILE`."
        )
    if not reviewed.covers_all:
        return (
            "Some parts of the dataset have no decided verdict yet. Extend the sample with "
            f"`auditor sample --estimate {max(50, 2 * len(drawn))} --seed {reviewed.sample.seed}`."
        )
    return ""
