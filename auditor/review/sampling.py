"""Drawing random samples, and deciding which of their verdicts may be counted."""

import hashlib
import heapq
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from auditor.errors import AuditorError
from auditor.review.policy import Judged
from auditor.stats.designs import review_order, stratify
from auditor.store.folder import Store
from auditor.store.samples import Sample, pack_strata, read_samples, save_samples

SKIPPED_SHARE = 0.1


def lot(seed: int, id: str) -> bytes:
    """An example's place in a random order. It stays the same after retraining, so verdicts carry over."""
    return hashlib.blake2b(f"{seed} {id}".encode(), digest_size=8).digest()


def category_order(store: Store, pair: tuple[str, str], seed: int, size: int) -> list[str]:
    label, prediction = pair
    members = (store.examples["label"] == label) & (store.predictions["prediction"] == prediction)
    return heapq.nsmallest(size, store.examples["id"][members].tolist(), key=lambda id: lot(seed, id))


def draw_categories(store: Store, pairs: Iterable[tuple[str, str]], size: int, seed: int) -> list[Sample]:
    samples = [
        Sample("category", seed, category_order(store, pair, seed, size), *pair, store.run["key"]) for pair in pairs
    ]
    save_samples(store, [sample for sample in samples if sample.examples])
    return samples


def draw_estimate(store: Store, scores: np.ndarray, size: int, seed: int) -> Sample:
    """A seed that was used before keeps its design, whatever has been retrained since."""
    if size < 2:
        raise AuditorError("--estimate needs at least 2 examples. 400 usually give an interval of 5 to 10 points.")
    sample = next((each for each in read_samples(store.database, "estimate") if each.seed == seed), None)
    if sample is None:
        strata, design = stratify((store.examples["label"] == store.negative).to_numpy(), scores, size)
        save_samples(store, [Sample("estimate", seed, [], design=design, packed_strata=pack_strata(strata))])
        return draw_estimate(store, scores, size, seed)  # reads back whichever design was stored first
    if size > len(sample.examples):
        order = store.examples["id"].iloc[review_order(sample.strata, sample.design, seed, size)].tolist()
        sample = replace(sample, examples=list(dict.fromkeys([*sample.examples, *order]))[:size])
        save_samples(store, [sample])
    return replace(sample, examples=sample.examples[:size])


def counted_part(order: list[str], kind: str, judged: Mapping[str, Judged]) -> list[str]:
    """The part of a sample that is itself a random sample.

    That is all of it once it is fully reviewed. Before then it is the longest prefix that ends on a verdict given
    through this kind of sample and has few skipped rows. Verdicts elsewhere were chosen by something other than chance.
    """
    if all(id in judged for id in order):
        return order
    length = skipped = 0
    for position, id in enumerate(order, start=1):
        skipped += id not in judged
        if id in judged and kind in judged[id].through and skipped <= SKIPPED_SHARE * position:
            length = position
    return order[:length]
