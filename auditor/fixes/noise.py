"""How noisy the dataset is, by relation, and how noisy it is once it is fixed."""

from dataclasses import replace

import msgspec
import numpy as np

from auditor.fixes.batches import Settled
from auditor.fixes.by_relation import Labelled, RelationNoise, noise_by_relation
from auditor.predictions.current import has_predictions
from auditor.review.estimates import error_rate, reviewed_estimate
from auditor.review.policy import Decisions
from auditor.signals.listing import Listing
from auditor.store.folder import Store


class Noise(msgspec.Struct, frozen=True):
    relations: list[RelationNoise]


def noise(store: Store, decisions: Decisions, settled: Settled) -> Noise:
    """`before` and `after` need an estimate sample. Without one, relations have a rate where `fix` drew enough."""
    rate, reviewed = error_rate(decisions), reviewed_estimate(decisions)
    sampled = reviewed.rows if reviewed and rate else np.empty(0, int)
    evidence = replace(settled.evidence, findings=decisions.taught().findings)
    return Noise(
        noise_by_relation(_labelled(store, bool(len(sampled) or evidence.rounds)), evidence, sampled),
    )


def _labelled(store: Store, has_draws: bool) -> Labelled:
    labels = store.examples["label"]
    if not (has_draws and has_predictions(store)):
        return Labelled(labels, store.negative, np.zeros(len(labels)), labels)
    listing = Listing(store)
    return Labelled(labels, store.negative, listing.ranker.prior, listing.signals["suggestion"])
