"""How noisy the dataset is, by relation, and how noisy it is once it is fixed."""

from dataclasses import replace
from math import hypot

import msgspec
import numpy as np
import pandas as pd

from auditor.fixes.batches import Settled
from auditor.fixes.by_relation import Interval, Labelled, RelationNoise, noise_by_relation
from auditor.fixes.changes import VERDICT, list_changes
from auditor.fixes.evidence import Accepted
from auditor.predictions.current import has_predictions
from auditor.review.estimates import error_rate, reviewed_estimate
from auditor.review.policy import Decisions
from auditor.signals.listing import Listing
from auditor.stats.intervals import Rate
from auditor.store.folder import Store


class Noise(msgspec.Struct, frozen=True):
    relations: list[RelationNoise]
    before: Interval | None
    after: Interval | None  # of the dataset as `export --drop-rejected` writes it


def noise(store: Store, decisions: Decisions, settled: Settled) -> Noise:
    """`before` and `after` need an estimate sample. Without one, relations have a rate where `fix` drew enough."""
    rate, reviewed = error_rate(decisions), reviewed_estimate(decisions)
    sampled = reviewed.rows if reviewed and rate else np.empty(0, int)
    evidence = replace(settled.evidence, findings=decisions.taught().findings)
    return Noise(
        noise_by_relation(_labelled(store, bool(len(sampled) or evidence.rounds)), evidence, sampled),
        Interval(rate.estimate, rate.low, rate.high) if rate else None,
        noise_after(decisions, settled, list_changes(decisions, settled, drop_rejected=True)),
    )


def noise_after(decisions: Decisions, settled: Settled, changes: pd.DataFrame) -> Interval | None:
    """The share of wrong labels once these changes are made."""
    if (rate := error_rate(decisions)) is None:
        return None
    judged, removed = changes["by"] == VERDICT, changes["corrected"] == ""
    wrong = [decisions[id].wrong for id in changes["id"][judged]]
    return share_left(
        rate,
        len(decisions.store.examples),
        settled.accepted if not judged.all() else Accepted(),
        fixed=wrong.count(True),
        unclear=wrong.count(None),
        relabelled=int((~judged & ~removed).sum()),
        removed=int(removed.sum()),
    )


def share_left(
    before: Rate, examples: int, accepted: Accepted, *, fixed: int, unclear: int, relabelled: int, removed: int
) -> Interval | None:
    """The errors before, less those that verdicts `fixed`, less the bulk changes that were right.

    No fit enters it, so it stays honest although the sample's verdicts also shaped the batches. `unclear` examples
    were removed without being known to be wrong. A wrong relabelling may have made an error as well as leaving one.
    """
    if removed == examples:
        return None
    bulk = len(accepted.rows)
    likely, most = accepted.likely_wrong, accepted.most_wrong
    likely, most = likely * (1 + relabelled / max(1, bulk) / 2), most + min(most, relabelled)
    gone = fixed + bulk - likely
    # Two independent margins add as squares (Zou and Donner 2008).
    low = examples * before.best_case - gone - unclear - hypot(examples * (before.best_case - before.low), likely)
    high = max(0, examples * before.worst_case - gone) + hypot(
        examples * (before.high - before.worst_case), most - likely
    )
    return Interval(
        *np.clip(np.array([examples * before.estimate - gone, low, high]) / (examples - removed), 0, 1).tolist()
    )


def _labelled(store: Store, has_draws: bool) -> Labelled:
    labels = store.examples["label"]
    if not (has_draws and has_predictions(store)):
        return Labelled(labels, store.negative, np.zeros(len(labels)), labels)
    listing = Listing(store)
    return Labelled(labels, store.negative, listing.ranker.prior, listing.signals["suggestion"])
