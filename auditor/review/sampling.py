"""Drawing random samples, and deciding which of their verdicts may be counted."""

import hashlib
import heapq
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from auditor.errors import AuditorError
from auditor.predictions.categories import parse_pair, top_pairs
from auditor.predictions.current import categories_of, has_predictions, predictions_of
from auditor.predictions.guesses import predict_if_useful
from auditor.ranking.suspects import Listing
from auditor.review.habits import remember_questions
from auditor.review.policy import Decision, Decisions
from auditor.signals.reading import read_claims
from auditor.stats.designs import dispute, review_order, stratify
from auditor.store.folder import Store
from auditor.store.samples import CATEGORY, ESTIMATE, Sample, packed, read_samples, save_samples
from auditor.store.versions import versions

SKIPPED_SHARE = 0.1


def lot(seed: int, id: str) -> bytes:
    """An example's place in a random order. It stays the same after retraining, so verdicts carry over."""
    return hashlib.blake2b(f"{seed} {id}".encode(), digest_size=8).digest()


def category_order(store: Store, pair: tuple[str, str], seed: int, size: int) -> list[str]:
    label, prediction = pair
    members = (store.examples["label"] == label) & (predictions_of(store).table["prediction"] == prediction)
    return heapq.nsmallest(size, store.examples["id"][members].tolist(), key=lambda id: lot(seed, id))


def draw_categories(store: Store, pair: str | None, size: int, seed: int) -> list[str]:
    """From one category, or from each of the top ones."""
    run = predictions_of(store).run
    if pair:
        pairs = [parse_pair(pair, [*run.labels, store.negative], store.negative)]
    else:
        pairs = top_pairs(categories_of(store))
    drawn = {each.key: each.examples for each in read_samples(store.database, CATEGORY)}
    orders = {
        each: _extended(drawn.get((CATEGORY, *each, seed, run.key), []), category_order(store, each, seed, size), size)
        for each in pairs
    }
    if pair and not any(orders.values()):
        label, prediction = next(iter(orders))
        raise AuditorError(
            f"No example is labelled {label} and predicted {prediction}. `auditor disagreements` lists the pairs."
        )
    save_samples(store, [Sample(CATEGORY, seed, ids, *each, run.key, [len(ids)]) for each, ids in orders.items()])
    return [id for ids in orders.values() for id in ids]


def draw_estimate(decisions: Decisions, size: int, seed: int) -> list[str]:
    """A seed that was used before keeps its design, whatever has been retrained since."""
    store = decisions.store
    if size < 2:
        raise AuditorError("--estimate needs at least 2 examples. 400 usually give an interval of 5 to 10 points.")
    sample = next((each for each in read_samples(store.database, ESTIMATE) if each.seed == seed), None)
    if sample is None and seed < 0:
        raise AuditorError("--seed is 0 or more. Only the samples that `auditor fix` has drawn have negative ones.")
    if sample is None:
        is_negative, scores = (store.examples["label"] == store.negative).to_numpy(), _final_scores(decisions)
        has_models = has_predictions(store) and len(predictions_of(store).run.models) > 1
        disputed = dispute(predictions_of(store).by_model()) if has_models else None
        strata, design = stratify(is_negative, scores, disputed=disputed)
        save_samples(store, [Sample(ESTIMATE, seed, [], design=design, packed_strata=packed(strata))])
        return draw_estimate(decisions, size, seed)  # reads back whichever design was stored first
    # After a revision the same seed must not bring up the examples whose review led to it.
    rows = review_order(sample.strata, sample.design, abs(seed) + (len(versions(store)) << 32), size)
    ids = _extended(sample.examples, store.examples["id"].iloc[rows].tolist(), size)
    save_samples(store, [replace(sample, examples=ids, sizes=[len(ids)])])
    if new := ids[len(sample.examples) :]:
        remember_questions(store, store.rows_of(new), Listing(store).fitted(decisions.taught()))
    return ids


def _final_scores(decisions: Decisions) -> np.ndarray:
    """Strata are fixed for good, so they wait for the reader, whichever command is running it."""
    store = decisions.store
    predict_if_useful(store)
    try:
        read_claims(store, wait=True)
    except AuditorError as error:
        store.progress.notice(
            "The sample is drawn without the reader's full evidence, so its interval is still right, but wider. "
            f"The reader could not run: {error}"
        )
    return Listing(store).scores(decisions.taught())


def _extended(drawn: list[str], order: list[str], size: int) -> list[str]:
    return list(dict.fromkeys([*drawn, *order]))[:size]


def counted_part(order: list[str], sizes: Iterable[int], kind: str, decisions: Mapping[str, Decision]) -> list[str]:
    """The part of a sample that is itself a random sample.

    That is any size that was asked for and is fully reviewed. Beyond it, it is the longest prefix that ends on a
    verdict given through this kind of sample and has few skipped rows. Verdicts elsewhere were not chosen by chance.
    """
    whole, length, skipped = {*sizes, len(order)}, 0, 0
    for position, id in enumerate(order, start=1):
        skipped += not (is_reviewed := id in decisions and not decisions[id].is_open)
        in_order = is_reviewed and kind in decisions[id].through and skipped <= SKIPPED_SHARE * position
        if in_order or (position in whole and not skipped):
            length = position
    return order[:length]
