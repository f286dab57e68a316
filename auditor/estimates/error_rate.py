"""The share of wrong labels in the whole dataset."""

from collections import Counter
from collections.abc import Collection

import msgspec
import numpy as np

from auditor.corpus.examples import Directed
from auditor.errors import counted
from auditor.estimates.reviewed import Reviewed, reviewed_estimate
from auditor.review.policy import ERROR_KINDS, MISSING, UNSUPPORTED, WRONG_RELATION, Decision, Decisions
from auditor.review.second_looks import awaiting_a_look
from auditor.stats.intervals import Rate, Stratified, bounded_share, reviews_needed
from auditor.store.samples import ESTIMATE, Stratum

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

    @property
    def basis(self) -> str:
        """What it rests on, in words."""
        if self.reviewed + self.undecided == sum(each.size for each in self.strata):
            return "a review of every example"
        return f"a stratified random sample of {self.reviewed:,}"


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
    expected = {kind: reviewed.is_kind(kind) + reviewed.slips[0] * reviewed.if_slipped(kind) for kind in ERROR_KINDS}
    counts = {kind: examples * design.mean(expected[kind][known]) for kind in ERROR_KINDS}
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
        kind: float(count / examples)
        for kind, count in zip(ERROR_KINDS, (missing, related - another, another), strict=True)
    }


def _kind_rate(reviewed: Reviewed, is_negative: np.ndarray, kind: str, share: float) -> Rate | None:
    """The interval around a kind's `share`. None if no verdict tells whether there are such errors.

    A relation that was only rejected counts as unsupported, and may as well be a wrong relation.
    """
    answers, possible = reviewed.is_kind(kind), is_negative == (kind == MISSING)
    if (rate := reviewed.share(possible, answers)) is None:
        return None
    if kind == WRONG_RELATION:
        untold = [
            bool(each and each.kind == UNSUPPORTED and each.truth_of(Directed(each.negative)) is None)
            for each in reviewed.judged
        ]
        if any(untold) and not share:
            return None
        most = reviewed.share(possible, answers + untold) or rate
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
