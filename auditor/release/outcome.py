"""What verdicts and batches ask of a release, what its writer made of that, and the noise that is left."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.correcting import Release
from auditor.corpus.examples import Correction, Corrections, Directed, document_columns, mentions
from auditor.corpus.formats import FORMATS
from auditor.estimates.reviewed import Reviewed, reviewed_estimate
from auditor.fixes.batches import Settled
from auditor.fixes.kinds import NOTHING
from auditor.fixes.measuring import Precision
from auditor.release.repeats import without_repeats
from auditor.review.answers import in_words
from auditor.review.policy import Decision, Decisions
from auditor.stats.intervals import Interval
from auditor.store.folder import Store
from auditor.store.ledger import MODEL

VERDICT, GUESS = "verdict", "guess"
DIGITS = 3  # of a probability
CHANGE_KINDS = RELABELLED, REMOVED, ADDED = "relabelled", "removed", "added"

Writer = Callable[[Corrections], Release]


class Ground(NamedTuple):
    """What a change rests on."""

    by: str
    probability: float  # the model's that it is right, or NaN for a verdict's


class Request(NamedTuple):
    correction: Correction | None  # None removes the example
    by: str  # VERDICT, GUESS, or a batch's name
    listed: Mapping[Directed, Ground] = {}  # by each listed change's new relation, or NOTHING for a removal

    def ground_of(self, gained: Directed | None) -> Ground:
        """Of one change that the writer made. If it made another than was listed, the likeliest listed one's."""
        return self.listed.get(gained or NOTHING) or next(iter(self.listed.values()), Ground(self.by, np.nan))


class Counts(msgspec.Struct, frozen=True):
    relabelled: int
    removed: int
    added: int

    @classmethod
    def of(cls, changes: pd.DataFrame) -> "Counts":
        return cls(*(int((changes["change"] == kind).sum()) for kind in CHANGE_KINDS))

    def __str__(self) -> str:
        parts = [f"{count:,} {kind}" for kind, count in msgspec.structs.asdict(self).items() if count]
        return ", ".join(parts) or "nothing changed"


@dataclass(frozen=True)
class Outcome:
    """The one result that the list of changes, the card, the report and the commands' messages are views of."""

    release: Release
    changes: pd.DataFrame  # a row for each difference, in the dataset's order, as `export --changes` writes them
    unresolved: dict[str, str]  # labels that stay though they are rejected or disputed: why, by id
    examples: int  # that the release has
    precision: Precision  # of the changes that batches made
    slips: Interval | None  # the share of answers, where any were repeated
    left: Interval | None  # the share of wrong labels in the release

    @property
    def counts(self) -> Counts:
        return Counts.of(self.changes)

    @property
    def in_bulk(self) -> int:
        return self.precision.changes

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
    return (
        f"Repeated questions put the share of answers that were slips at {slips.estimate:.1%} "
        f"(95% interval {slips.low:.1%} to {slips.high:.1%})."
    )


def requests(decisions: Decisions, changes: pd.DataFrame, *, drop_rejected: bool = True) -> dict[str, Request]:
    """By id: what the verdicts ask for, and the listed `changes`, which say what each is `by`.

    Where a model's verdicts count, a batch that people vouched for still comes first.
    """
    asked = {id: Request(correction, VERDICT) for id, correction in _corrections(decisions).items()}
    # A fact is about entities, so a mention that is marked badly does not refute it.
    keeps_unjudged = decisions.store.dataset.has_documents
    rejected = (id for id, each in decisions.items() if each.lacks_label and (each.wrong or not keeps_unjudged))
    asked |= dict.fromkeys(rejected, Request(None, VERDICT))
    asked |= _requested(decisions.store, changes)
    if not _has_negative(decisions.store):
        asked = {
            id: each._replace(correction=_without(decisions.negative, each.correction)) for id, each in asked.items()
        }
    wanted = {id: each.correction for id, each in asked.items() if drop_rejected or each != Request(None, VERDICT)}
    return {id: asked[id]._replace(correction=each) for id, each in without_repeats(decisions.store, wanted).items()}


def _has_negative(store: Store) -> bool:
    """Whether its examples or its format have a label for no relation."""
    own = FORMATS.get(store.dataset.format)
    return bool(own and own.negative == store.negative) or bool((store.examples["label"] == store.negative).any())


def _without(negative: str, correction: Correction | None) -> Correction | None:
    """A dataset that has no label for no relation does not get one, so such an example goes."""
    if correction is None or correction.label != negative:
        return correction
    return Correction(*correction.also[0], correction.also[1:]) if correction.also else None


def _requested(store: Store, changes: pd.DataFrame) -> dict[str, Request]:
    by_example: dict[tuple[str, str], list[Any]] = defaultdict(list)
    examples = store.examples[["id", "label"]].iloc[changes["row"]].itertuples(index=False, name=None)
    for example, change in zip(examples, changes.itertuples(), strict=True):
        by_example[example].append(change)
    asked = {}
    for (id, label), own in by_example.items():
        kept = [Directed(label)] if all(each.adds for each in own) else []
        first, *others = [*kept, *(Directed(each.new, each.reversed) for each in own if each.new)] or [NOTHING]
        listed = {Directed(each.new, each.reversed): Ground(each.by, each.probability) for each in own}
        asked[id] = Request(Correction(*first, tuple(others)) if first != NOTHING else None, own[0].by, listed)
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
    return Correction(decision.label, also=tuple(each for each in decision.judgement.holds if each not in own))


def tried_outcome(settled: Settled) -> Outcome:
    """What `export` would write with no options. Nothing is written."""
    return outcome_of(settled, requests(settled.decisions, settled.changes), settled.store.snapshot.tried)


def outcome_of(settled: Settled, asked: Mapping[str, Request], write: Writer) -> Outcome:
    decisions, store = settled.decisions, settled.store
    release = write({id: each.correction for id, each in asked.items()})
    changes, unmade, measured = _listed(store, asked, release), set(release.unmade), settled.measured
    unresolved = {id: f"doubted: {asked[id].by}" for id in unmade} | {
        id: in_words(each.judgement, each.label)
        for id, each in decisions.items()
        if id in unmade or (id not in asked and (each.wrong or each.judgement.status not in ("decided", "unsure")))
    }
    # A change that the format cannot make, or that was not asked for, counts as left out.
    causes = {each.cause for each in release.differences} - unmade
    is_made = measured.standing["row"].isin(
        store.rows_of([id for id in causes if asked[id].by not in (VERDICT, GUESS)])
    )
    part = measured.standing[is_made | (is_made.any() & measured.is_reviewed[measured.standing["row"]])]
    precision = measured.precision(part).of(int((~changes["by"].isin((VERDICT, GUESS))).sum()))
    labels, left = len(store.examples) + release.growth, None
    # A model's answers cannot also be the measure of the changes that they made, and no sample covers guesses.
    is_unchecked = (MODEL in decisions.sources and decisions.machine_caveat) or (changes["by"] == GUESS).any()
    if labels and not is_unchecked and (sample := _sample_for(settled, is_made.any())):
        kept = [each.wrong for id, each in decisions.items() if id in unmade or _keeps_label(asked.get(id), each)]
        left = measured.noise_left(part, sample, labels=labels, rejected=kept.count(True), undecided=kept.count(None))
    largest = reviewed_estimate(decisions)
    return Outcome(release, changes, unresolved, labels, precision, largest.slip_rate if largest else None, left)


def _keeps_label(request: Request | None, decision: Decision) -> bool:
    return request is None or bool(request.correction and Directed(decision.label) in request.correction.relations)


def _sample_for(settled: Settled, has_batches: bool) -> Reviewed | None:
    """The list's own sample if batches are made, and else the largest. Each stratum needs a decided verdict."""
    samples = [settled.measured.sample if has_batches else None, reviewed_estimate(settled.decisions)]
    return next((each for each in samples if each and each.covers_all), None)


def _listed(store: Store, asked: Mapping[str, Request], release: Release) -> pd.DataFrame:
    """`label` is empty where a relation is added beside another, and `corrected` where one is removed.

    `probability` is the model's that the change is right, and is empty for a verdict's.
    """
    differences = release.differences
    rows = store.rows_of([each.id for each in differences])
    examples, listed = store.examples.iloc[rows], []
    for each, label in zip(differences, examples["label"].tolist(), strict=True):
        corrected, (by, probability) = str(each.gained or ""), asked[each.cause].ground_of(each.gained)
        change = ADDED if not each.lost else RELABELLED if each.gained else REMOVED
        listed.append(
            (each.id, each.lost or (label if label == store.negative else ""), corrected, by, change, probability)
        )
    table = pd.DataFrame(listed, columns=["id", "label", "corrected", "by", "change", "probability"])
    table = table.astype("str").assign(probability=table["probability"].astype(float).round(DIGITS))
    names = {role: pd.array(mentions(examples, role), dtype="str") for role in ("head", "tail")}
    table = table.assign(**{**names, **document_columns(examples).reset_index(drop=True)})
    return table.iloc[np.argsort(rows, kind="stable")].reset_index(drop=True)


def counts_by_relation(store: Store, changes: pd.DataFrame) -> pd.DataFrame:
    """By relation, how many examples have it `before` and `after` the changes, with the most changed first."""
    before = store.examples["label"].value_counts()
    lost = changes["label"][changes["label"] != ""]
    lost = lost[~changes[["id", "label"]].duplicated()].value_counts()
    gained = changes["corrected"][changes["corrected"] != ""].str.removesuffix(":reversed").value_counts()
    counts = pd.DataFrame({"before": before, "lost": lost, "gained": gained}).fillna(0).astype(int)
    if store.dataset.has_documents:
        counts = counts.drop(store.negative, errors="ignore")
    counts = counts.assign(after=counts["before"] - counts["lost"] + counts["gained"])
    order = (counts["lost"] + counts["gained"]).sort_values(ascending=False, kind="stable")
    return counts.loc[order.index[order > 0], ["before", "after"]]
