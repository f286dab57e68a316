"""What verdicts and batches ask of a release, what its writer made of that, and the noise that is left."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from math import hypot
from typing import NamedTuple

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.examples import Correction, Directed
from auditor.corpus.formats import FORMATS
from auditor.corpus.releases import Release
from auditor.fixes.batches import Promise, Settled
from auditor.fixes.repeats import without_repeats
from auditor.review.answers import in_words
from auditor.review.estimates import error_rate, reviewed_estimate
from auditor.review.policy import CONFLICT, Decision, Decisions
from auditor.review.second_looks import awaiting_a_look, sample_repeats
from auditor.stats.bound import MOST_SLIPS
from auditor.stats.intervals import Interval, Rate
from auditor.store.folder import Store
from auditor.store.ledger import SOURCES

VERDICT, GUESS = "verdict", "guess"
KINDS = RELABELLED, REMOVED, ADDED = "relabelled", "removed", "added"

Writer = Callable[[Mapping[str, Correction], Collection[str]], Release]


class Request(NamedTuple):
    correction: Correction | None  # None removes the example
    by: str  # VERDICT, GUESS, or a batch's name


class Counts(msgspec.Struct, frozen=True):
    relabelled: int
    removed: int
    added: int

    @classmethod
    def of(cls, changes: pd.DataFrame) -> "Counts":
        return cls(*(int((changes["change"] == kind).sum()) for kind in KINDS))

    def __str__(self) -> str:
        parts = [f"{count:,} {kind}" for kind, count in msgspec.structs.asdict(self).items() if count]
        return ", ".join(parts) or "nothing changed"


@dataclass(frozen=True)
class Outcome:
    """The one result that the list of changes, the card, the report and the commands' messages are views of."""

    release: Release
    changes: pd.DataFrame  # id, label, corrected, by, change: a row for each difference, in the dataset's order
    unresolved: dict[str, str]  # labels that stay though they are rejected or disputed: why, by id
    examples: int  # that the release has
    promise: Promise  # on the examples that batches changed
    slips: Interval | None  # the share of answers, where any were repeated
    left: Interval | None  # the share of wrong labels in the release

    @property
    def counts(self) -> Counts:
        return Counts.of(self.changes)

    @property
    def in_bulk(self) -> int:
        return self.promise.changes

    @property
    def grounds(self) -> dict[str, int]:
        """How many changes rest on a verdict, a batch and a guess."""
        verdicts, guesses = (int((self.changes["by"] == by).sum()) for by in (VERDICT, GUESS))
        return {VERDICT: verdicts, "batch": len(self.changes) - verdicts - guesses, GUESS: guesses}

    @property
    def grounds_in_words(self) -> str:
        return "Changes: " + ", ".join(f"{count:,} by {by}" for by, count in self.grounds.items()) + "."


def slips_in_words(slips: Interval | None) -> str:
    if slips is None:
        return ""
    text = (
        f"Repeated questions put the share of answers that were slips at {slips.estimate:.1%} "
        f"(95% interval {slips.low:.1%} to {slips.high:.1%})."
    )
    if slips.low > MOST_SLIPS:
        return f"{text} That is more than the {MOST_SLIPS:.0%} that the bound on the batches allows for."
    return text


def requests(
    decisions: Decisions, settled: Settled, *, drop_rejected: bool = True, reviewed_only: bool = False
) -> dict[str, Request]:
    """By id. Where a model's verdicts count, a batch that people vouched for still comes first."""
    asked = {id: Request(correction, VERDICT) for id, correction in _corrections(decisions).items()}
    # A fact is about entities, so a mention that is marked badly does not refute it.
    keeps_unjudged = decisions.store.dataset.has_documents
    rejected = (id for id, each in decisions.items() if each.lacks_label and (each.wrong or not keeps_unjudged))
    asked |= dict.fromkeys(rejected, Request(None, VERDICT))
    if not reviewed_only:
        asked |= requested(settled.changes)
    if not _has_negative(decisions.store):
        asked = {id: Request(_without(decisions.negative, each.correction), each.by) for id, each in asked.items()}
    changes = {id: each.correction for id, each in asked.items() if drop_rejected or each != Request(None, VERDICT)}
    return {id: Request(each, asked[id].by) for id, each in without_repeats(decisions.store, changes).items()}


def _has_negative(store: Store) -> bool:
    """Whether its examples or its format have a label for no relation."""
    own = FORMATS.get(store.dataset.format)
    return bool(own and own.negative == store.negative) or bool((store.examples["label"] == store.negative).any())


def _without(negative: str, correction: Correction | None) -> Correction | None:
    """A dataset that has no label for no relation does not get one, so such an example goes."""
    if correction is None or correction.label != negative:
        return correction
    return Correction(*correction.also[0], correction.also[1:]) if correction.also else None


def requested(changes: pd.DataFrame) -> dict[str, Request]:
    """Of batches or guesses."""
    asked, columns = {}, ["id", "label", "corrected", "swap", "adds", "by"]
    for id, label, corrected, swap, adds, by in changes[columns].itertuples(index=False):
        correction = Correction(label, also=(Directed(corrected, swap),)) if adds else Correction(corrected, swap)
        asked[id] = Request(correction if corrected else None, by)
    return asked


def _corrections(decisions: Decisions) -> dict[str, Correction]:
    """A further relation is added beside a right label too."""
    in_documents = decisions.store.dataset.has_documents
    named = {id: correction for id, each in decisions.items() if (correction := _correction(each, in_documents))}
    return {id: each for id, each in named.items() if each != Correction(decisions[id].label)}


def _correction(decision: Decision, in_documents: bool) -> Correction | None:
    """A document takes the facts that a verdict names even where the row's own is left unjudged."""
    if decision.wrong or (decision.wrong is None and not in_documents):
        return decision.correction
    own = (Directed(decision.label), Directed(decision.negative))
    return Correction(decision.label, also=tuple(each for each in decision.facts.holds if each not in own))


def outcome_of(decisions: Decisions, settled: Settled, asked: Mapping[str, Request], write: Writer) -> Outcome:
    store = decisions.store
    release = write(
        {id: each.correction for id, each in asked.items() if each.correction},
        [id for id, each in asked.items() if not each.correction],
    )
    changes, unmade = _listed(decisions, asked, release), set(release.effect.unmade)
    made = {each.cause for each in release.effect.differences} - unmade
    bulk = [asked[id] for id in made if asked[id].by not in (VERDICT, GUESS)]
    promise, slips = settled.promise.of_part(len(bulk)), (settled.trial.repeats + sample_repeats(decisions)).rate
    unresolved = {id: f"doubted: {asked[id].by}" for id in unmade} | {
        id: in_words(each.facts, each.label)
        for id, each in decisions.items()
        if id in unmade or (id not in asked and (each.wrong or each.lacks_label or each.facts == CONFLICT))
    }
    examples, left = len(store.examples) + release.effect.growth, None
    # A model's answers cannot also be the measure of the changes that they made, and guesses have no bound.
    is_unchecked = (decisions.sources == SOURCES and decisions.caveat) or any(asked[id].by == GUESS for id in made)
    if examples and not is_unchecked and (rate := error_rate(decisions)):
        judged = [decisions[id].wrong for id, each in asked.items() if each.by == VERDICT and id not in unmade]
        # A further relation beside a right label mends no label.
        mending = [id for id in made if asked[id].by != VERDICT and not _is_addition(asked[id])]
        leaving = min(sum(not each.correction for each in bulk), max(0, -release.effect.growth))
        most_wrong = min(len(mending), promise.most_wrong)
        likely_wrong = min(most_wrong, settled.likely_wrong_share * len(mending))
        left = share_left(
            rate,
            len(store.examples),
            examples,
            Bulk(len(mending), len(mending) - leaving, likely_wrong, most_wrong),
            fixed=judged.count(True),
            unclear=judged.count(None),
            slipped=_slipped(decisions, slips),
        )
    return Outcome(release, changes, unresolved, examples, promise, slips, left)


def _is_addition(request: Request) -> bool:
    return bool(request.correction and request.correction.also)


def _slipped(decisions: Decisions, slips: Interval | None) -> "Slipped":
    reviewed = reviewed_estimate(decisions)
    if not (slips and slips.estimate and reviewed):
        return Slipped()
    doubted = awaiting_a_look(decisions)
    is_doubted = np.array([each is not None and each.deciders[0].example in doubted for each in reviewed.judged])
    unconfirmed = [reviewed.design.mean(1.0 * (is_doubted & (reviewed.wrong == answer))) for answer in (1, 0)]
    found_right = sum(each.wrong is False for each in decisions.values())
    return Slipped.at(slips, *unconfirmed, found_right=found_right)


def _listed(decisions: Decisions, asked: Mapping[str, Request], release: Release) -> pd.DataFrame:
    """`label` is empty where a relation is added beside another, and `corrected` where one is removed."""
    differences, store = release.effect.differences, decisions.store
    rows = store.rows_of([each.id for each in differences])
    is_negative = (store.examples["label"].iloc[rows] == store.negative).tolist()
    listed = [
        (
            each.id,
            each.lost or (store.negative if unrelated else ""),
            str(each.gained or ""),
            asked[each.cause].by,
            ADDED if not each.lost else RELABELLED if each.gained else REMOVED,
        )
        for each, unrelated in zip(differences, is_negative, strict=True)
    ]
    table = pd.DataFrame(listed, columns=["id", "label", "corrected", "by", "change"], dtype="str")
    return table.iloc[np.argsort(rows, kind="stable")].reset_index(drop=True)


class Bulk(NamedTuple):
    """The examples that batches changed."""

    size: int
    staying: int  # in the release, under another label
    likely_wrong: float
    most_wrong: int  # with 95% confidence


class Slipped(NamedTuple):
    """What a reviewer's slips may have done."""

    too_high: float = 0  # the sample's rate, by at most this share
    too_low: float = 0
    false_fixes: float = 0  # right labels that verdicts changed

    @classmethod
    def at(cls, slips: Interval, said_wrong: float, said_right: float, *, found_right: int) -> "Slipped":
        """The shares are of surprising answers that lack their second look. Two slips in three outlast even that."""
        most = min(slips.high, MOST_SLIPS) if slips.estimate < MOST_SLIPS else slips.estimate
        lasting = 2 * most**2
        return cls(min(said_wrong, most) + lasting, min(said_right, most) + lasting, found_right * slips.estimate)


def share_left(
    before: Rate, examples: int, kept: int, bulk: Bulk, *, fixed: int, unclear: int, slipped: Slipped
) -> Interval:
    """The errors before, less those that verdicts `fixed`, less the bulk changes that were right, over those `kept`.

    No fit enters it, so it stays honest although the sample's verdicts also shaped the batches. `unclear` examples
    were removed without being known to be wrong. A wrong change to an example that stays may have made an error as
    well as leaving one. The two independent margins add as squares (Zou and Donner 2008). `kept` must not be 0.
    """
    likely = bulk.likely_wrong * (1 + bulk.staying / max(1, bulk.size) / 2)
    most = bulk.most_wrong + min(bulk.most_wrong, bulk.staying)
    gone = fixed - slipped.false_fixes + bulk.size - likely
    below = hypot(examples * (before.best_case - before.low), likely)
    above = hypot(examples * (before.high - before.worst_case), most - likely)
    low = examples * (before.best_case - slipped.too_high) - gone - unclear - below
    high = max(0, examples * (before.worst_case + slipped.too_low) - gone) + above
    return Interval(*np.clip(np.array([examples * before.estimate - gone, low, high]) / kept, 0, 1).tolist())
