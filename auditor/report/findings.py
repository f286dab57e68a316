"""Everything that a report says, as plain data. This is also the JSON report."""

import json
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from auditor import __version__
from auditor.corpus.examples import segments
from auditor.files.writing import read_json
from auditor.predictions.categories import CONFUSED, count_categories, top_categories
from auditor.review.answers import in_words
from auditor.review.category_rates import category_rates, category_samples
from auditor.review.estimates import error_rate, reviewed_estimate, waiting_for
from auditor.review.policy import CONFLICT, Judged, agreement, judge, wrong_by_row
from auditor.review.sampling import category_order
from auditor.review.scores import evaluate
from auditor.signals.listing import Listing
from auditor.signals.ranking import KINDS
from auditor.store.database import now
from auditor.store.folder import Store
from auditor.wikidata.statements import how_related
from auditor.wikidata.types import entity_types

EXAMPLES_PER_CATEGORY = 2
SUSPECTS_PER_KIND = 8
HEATMAP_LABELS = 15
LISTED = 100
CONTEXT_CHARACTERS = 300


def findings(store: Store) -> dict[str, Any]:
    """An audit with no predictions yet gives the parts that need none."""
    dataset, has_text = store.dataset, store.dataset["has_text"]
    found = {
        "auditor": __version__,
        "created": now(),
        "synthetic": store.state.get("synthetic", False),
        "dataset": {
            name: dataset[name]
            for name in ("name", "format", "split", "file", "checksum", "fingerprint", "negative", "training")
        },
        **{name: dataset[name] for name in ("examples", "sentences", "skipped")},
        "skipped_examples": store.untyped("skipped").head(LISTED).to_dict("records") if has_text else [],
        "check": read_json(store.data_folder / "check.json") if has_text else None,
        "types": _types(store) if has_text else None,
        "experiments": list(store.state.get("experiments", {}).values()),
        "run": None,
        "disagreements": None,
        "categories": [],
        "error_rate": None,
    }
    return found | _about_predictions(store) if "run" in store.state else found


def _about_predictions(store: Store) -> dict[str, Any]:
    judged, listing = judge(store), Listing(store)
    categories = count_categories(store.examples["label"], store.predictions["prediction"], store.negative)
    rows, groups = category_rates(store, categories, judged)
    links = store.state.get("property_links", {})
    for row in rows:
        row["note"] = how_related(row["label"], row["prediction"], links) if row["group"] == CONFUSED else ""
    reviewed = reviewed_estimate(store, judged)
    suspects = pd.concat([listing.suspects(wrong_by_row(judged), SUSPECTS_PER_KIND, kind) for kind in KINDS])
    labels = {*store.examples["label"].unique(), *store.run["labels"], store.negative}
    return {
        "run": {name: value for name, value in store.run.items() if name not in ("labels", "inputs", "model")},
        "signals": store.state.get("signals", {}).get("entailment"),
        "names": {label: listing.relations[label].name for label in sorted(labels)},
        "disagreements": int(categories["count"].sum()),
        "categories": rows,
        "groups": groups,
        "error_rate": error_rate(reviewed),
        "error_rate_note": waiting_for(reviewed, judged),
        "category_examples": _shown(store, listing.rows(example_rows(store, categories)), judged),
        "suspects": _shown(store, suspects, judged),
        "confusion": _confusion(store, categories),
        "cleanlab": read_json(store.run_folder() / "noise.json"),
        "scores": evaluate(store),
        "corrected_scores": evaluate(store, judged, reviewed) if judged else None,
        "verdicts": {
            "examples": len(judged),
            "wrong": sum(bool(each.wrong) for each in judged.values()),
            "conflicts": sum(each.facts == CONFLICT for each in judged.values()),
            "sources": dict(Counter(each.source for each in judged.values())),
            "reviewers": dict(Counter(name for each in judged.values() for name in each.opinions)),
            "agreement": agreement(judged),
        },
        "credit": store.state["credit"] if store.state.get("credit", {}).get("run") == store.run["key"] else None,
    }


def example_rows(store: Store, categories: pd.DataFrame) -> np.ndarray:
    """Random examples of the top categories: the first of their samples, where they have any."""
    samples = category_samples(store)
    pairs = top_categories(categories)[["label", "prediction"]].itertuples(index=False, name=None)
    orders = (
        samples[pair][0] if pair in samples else category_order(store, pair, 0, EXAMPLES_PER_CATEGORY) for pair in pairs
    )
    return store.rows_of([id for order in orders for id in order[:EXAMPLES_PER_CATEGORY]])


def word_credit(store: Store) -> dict[str, str]:
    """By example id, as JSON; only where it belongs to the present predictions."""
    table = store.table("credit") if store.state.get("credit", {}).get("run") == store.run["key"] else None
    return {} if table is None else dict(zip(table["id"], table["words"], strict=True))


def pieces(example: Any, credit: str | None, *, shorten: bool) -> list[dict[str, Any]]:
    """The sentence for a page: each piece's text, role and credit."""
    words = json.loads(credit or "[]")
    found, position = [], 0
    for text, role in segments(example, tuple(edge for start, end, _ in words for edge in (start, end))):
        share = next((share for start, end, share in words if start <= position < end), 0)
        position += len(text)
        if shorten and len(text) > 2 * CONTEXT_CHARACTERS:
            text = f"{text[:CONTEXT_CHARACTERS]} […] {text[-CONTEXT_CHARACTERS:]}"
        found.append({"text": text, "role": role, "credit": share})
    return found


def _shown(store: Store, table: pd.DataFrame, judged: dict[str, Judged]) -> list[dict[str, Any]]:
    credit = word_credit(store)
    return [
        row
        | {
            "pieces": pieces(example, credit.get(row["id"]), shorten=True),
            "verdict": in_words(judged[row["id"]].facts) if row["id"] in judged else "",
        }
        for row, example in zip(table.to_dict("records"), store.examples.loc[table.index].itertuples(), strict=True)
    ]


def _confusion(store: Store, categories: pd.DataFrame) -> dict[str, Any]:
    """Among the labels that are in the most disagreements."""
    involved = pd.concat([categories.set_index(side)["count"] for side in ("label", "prediction")])
    labels = involved.groupby(level=0).sum().nlargest(HEATMAP_LABELS).index.tolist()
    counts = pd.DataFrame(
        {"label": store.examples["label"], "prediction": store.predictions["prediction"]}
    ).value_counts()
    return {
        "labels": labels,
        "counts": [[int(counts.get((label, prediction), 0)) for prediction in labels] for label in labels],
    }


def _types(store: Store) -> dict[str, Any]:
    """Coverage is of mentions, two an example; rules count entities."""
    own = store.untyped("examples")
    before, after = (pd.concat([table["head_type"], table["tail_type"]]) for table in (own, store.examples))
    resolved = store.table("types")
    rules = {}
    if resolved is not None:
        untyped = entity_types(own).loc[lambda types: types == ""].index
        rules = resolved["rule"][resolved["entity"].isin(untyped)].value_counts().to_dict()
    return {
        "coverage_before": float((before != "").mean()),
        "coverage_after": float((after != "").mean()),
        "by_rule": rules,
        "commonest": after[after != ""].value_counts().head(10).to_dict(),
    }
