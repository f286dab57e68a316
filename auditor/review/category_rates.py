"""The paper's Table 6, from randomly drawn examples only."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from auditor.predictions.categories import GROUPS
from auditor.review.policy import Judged
from auditor.review.sampling import category_order, counted_part
from auditor.stats.intervals import bounded_share
from auditor.store.folder import Store
from auditor.store.samples import read_samples

MEASURES = ("relation_holds", "error_rate")


def category_samples(store: Store) -> dict[tuple[str, str], list[list[str]]]:
    """For each sampled category, one order per seed. After retraining, the same lots order its present members."""
    sizes: dict[tuple[str, str, int], int] = defaultdict(int)
    current = {}
    for sample in read_samples(store.database, "category"):
        key = sample.label, sample.prediction, sample.seed
        sizes[key] = max(sizes[key], len(sample.examples))
        if sample.run == store.run["key"]:
            current[key] = sample.examples
    orders = defaultdict(list)
    for key, size in sizes.items():
        orders[key[:2]].append(current.get(key) or category_order(store, key[:2], key[2], size))
    return orders


def category_rates(
    store: Store, categories: pd.DataFrame, judged: Mapping[str, Judged]
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """A row per category, and an All row per group that is weighted by category size."""
    samples = category_samples(store)
    rows = categories.to_dict("records")
    answers: dict[str, list[tuple[int, np.ndarray]]] = defaultdict(list)
    for row in rows:
        orders = samples.get((row["label"], row["prediction"]), [])
        counted = {id for order in orders for id in counted_part(order, "category", judged)}
        reviewed = {
            id
            for order in orders
            for id in order
            if id in judged and (id in counted or "category" in judged[id].through)
        }
        relation = row["label"] if row["prediction"] == store.negative else row["prediction"]
        found = np.array([_answers(judged.get(id), relation) for id in counted], float).reshape(-1, len(MEASURES))
        row |= {"reviewed": len(reviewed), "counted": len(counted & reviewed), **_weighted([(row["count"], found)])}
        if row["error_rate"]:
            answers[row["group"]].append((row["count"], found))
    totals = []
    for group in GROUPS:
        members = [row for row in rows if row["group"] == group]
        count = sum(row["count"] for row in members)
        sampled_share = sum(size for size, _ in answers[group]) / count if count else 0.0
        reviewed_count = sum(row["reviewed"] for row in members)
        totals.append(
            {"group": group, "count": count, "categories": len(members), "reviewed": reviewed_count}
            | {"sampled_categories": len(answers[group]), "sampled_share": sampled_share, **_weighted(answers[group])}
        )
    return rows, totals


def _answers(judged: Judged | None, relation: str) -> tuple[bool | None, bool | None]:
    return (judged.facts.truth_of(relation, judged.negative), judged.wrong) if judged else (None, None)


def _weighted(categories: list[tuple[int, np.ndarray]]) -> dict[str, dict[str, float] | None]:
    if not any(len(found) for _, found in categories):
        return dict.fromkeys(MEASURES)
    sizes = np.array([size for size, _ in categories])
    strata = np.repeat(np.arange(len(sizes)), [len(found) for _, found in categories])
    answers = np.concatenate([found for _, found in categories])
    return {name: bounded_share(sizes, strata, answers[:, column]) for column, name in enumerate(MEASURES)}
