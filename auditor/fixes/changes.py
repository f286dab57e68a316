"""What verdicts and batches ask of a release, what its writer made of that, and the noise that is left."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from math import hypot
from typing import NamedTuple

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.examples import PAIR_COLUMNS, Correction, Directed
from auditor.corpus.releases import Release
from auditor.fixes.batches import Settled
from auditor.review.answers import in_words
from auditor.review.estimates import error_rate
from auditor.review.policy import CONFLICT, Decision, Decisions
from auditor.stats.intervals import Interval, Rate
from auditor.store.ledger import SOURCES

VERDICT = "verdict"
KINDS = RELABELLED, REMOVED, ADDED = "relabelled", "removed", "added"

Writer = Callable[[Mapping[str, Correction], Collection[str]], Release]


class Request(NamedTuple):
    correction: Correction | None  # None removes the example
    by: str  # VERDICT, or a batch's name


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
    in_bulk: int  # examples that batches changed
    precision_low: float | None  # of those together, with 95% confidence
    left: Interval | None  # the share of wrong labels in the release

    @property
    def counts(self) -> Counts:
        return Counts.of(self.changes)

    @property
    def promise(self) -> str:
        """The bound in words, or the empty string if no batch changed anything."""
        if self.precision_low is None:
            return ""
        return (
            f"With 95% confidence, at least {floored(self.precision_low)} of the {self.in_bulk:,} changes made in "
            "batches are right, taken together."
        )


def floored(share: float) -> str:
    """A lower bound is never rounded up."""
    return f"{int(share * 1000 + 1e-9) / 1000:.1%}"


def requests(
    decisions: Decisions, settled: Settled, *, drop_rejected: bool = True, reviewed_only: bool = False
) -> dict[str, Request]:
    """By id. Where a model's verdicts count, a batch that people vouched for still comes first."""
    asked = {id: Request(correction, VERDICT) for id, correction in _corrections(decisions).items()}
    if drop_rejected:
        asked |= {id: Request(None, VERDICT) for id, each in decisions.items() if each.lacks_label}
    if not reviewed_only:
        for id, label, swap, by in settled.changes[["id", "corrected", "swap", "by"]].itertuples(index=False):
            asked[id] = Request(Correction(label, swap) if label else None, by)
    return asked


def _corrections(decisions: Decisions) -> dict[str, Correction]:
    """A further relation is added beside a right label too, unless another example already states it."""
    named = {id: correction for id, each in decisions.items() if (correction := _correction(each))}
    examples = decisions.store.examples
    further = examples.iloc[[decisions[id].row for id, each in named.items() if each.also]]
    neighbours = examples[examples["text"].isin(further["text"])]
    forward = {decisions[id].row: each.label for id, each in named.items() if not each.swap}
    corrected = examples.iloc[list(forward)].assign(label=list(forward.values()))
    stated = {*_statements(neighbours), *_statements(corrected)}
    for id, text, *spans in further[["id", *PAIR_COLUMNS]].itertuples(index=False):
        ends = {False: spans, True: spans[2:] + spans[:2]}
        keys = {each: (text, *ends[each.reversed], each.label) for each in named[id].also}
        named[id] = named[id]._replace(also=tuple(each for each, key in keys.items() if key not in stated))
        stated.update(keys.values())
    return {id: each for id, each in named.items() if each != Correction(decisions[id].label)}


def _statements(examples: pd.DataFrame) -> Iterable[tuple[object, ...]]:
    return examples[[*PAIR_COLUMNS, "label"]].itertuples(index=False, name=None)


def _correction(decision: Decision) -> Correction | None:
    if decision.wrong is not False:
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
    bulk = [asked[id] for id in made if asked[id].by != VERDICT]
    most_wrong = min(len(bulk), settled.accepted.most_wrong)
    unresolved = {id: f"doubted: {asked[id].by}" for id in unmade} | {
        id: in_words(each.facts, each.label)
        for id, each in decisions.items()
        if id in unmade or (id not in asked and (each.lacks_label or each.facts == CONFLICT))
    }
    examples, left = len(store.examples) + release.effect.growth, None
    # A model's answers cannot also be the measure of the changes that they made.
    if examples and not (decisions.sources == SOURCES and decisions.caveat) and (rate := error_rate(decisions)):
        judged = [decisions[id].wrong for id, each in asked.items() if each.by == VERDICT and id not in unmade]
        leaving = min(sum(not each.correction for each in bulk), max(0, -release.effect.growth))
        likely_wrong = settled.accepted.likely_wrong * len(bulk) / max(1, len(settled.changes))
        left = share_left(
            rate,
            len(store.examples),
            examples,
            Bulk(len(bulk), len(bulk) - leaving, likely_wrong, most_wrong),
            fixed=judged.count(True),
            unclear=judged.count(None),
        )
    precision_low = 1 - most_wrong / len(bulk) if bulk else None
    return Outcome(release, changes, unresolved, examples, len(bulk), precision_low, left)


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


def share_left(before: Rate, examples: int, kept: int, bulk: Bulk, *, fixed: int, unclear: int) -> Interval:
    """The errors before, less those that verdicts `fixed`, less the bulk changes that were right, over those `kept`.

    No fit enters it, so it stays honest although the sample's verdicts also shaped the batches. `unclear` examples
    were removed without being known to be wrong. A wrong change to an example that stays may have made an error as
    well as leaving one. The two independent margins add as squares (Zou and Donner 2008). `kept` must not be 0.
    """
    likely = bulk.likely_wrong * (1 + bulk.staying / max(1, bulk.size) / 2)
    most = bulk.most_wrong + min(bulk.most_wrong, bulk.staying)
    gone = fixed + bulk.size - likely
    below = hypot(examples * (before.best_case - before.low), likely)
    above = hypot(examples * (before.high - before.worst_case), most - likely)
    low = examples * before.best_case - gone - unclear - below
    high = max(0, examples * before.worst_case - gone) + above
    return Interval(*np.clip(np.array([examples * before.estimate - gone, low, high]) / kept, 0, 1).tolist())
