"""Everything that a report says, as plain data. This is also the JSON report."""

import json
from typing import Any

import pandas as pd
from msgspec import to_builtins

from auditor import __version__
from auditor.corpus.examples import segments
from auditor.experiments.running import Experiments, current_credit, word_credit
from auditor.files.writing import read_json
from auditor.predictions.current import categories_of, has_predictions, predictions_of
from auditor.review.answers import in_words
from auditor.review.category_rates import category_rates, example_rows
from auditor.review.estimates import error_rate, waiting_for
from auditor.review.evaluation import evaluate
from auditor.review.policy import Decisions
from auditor.review.reviewers import reviews
from auditor.signals.listing import Listing
from auditor.signals.ranking import KINDS
from auditor.store.database import now
from auditor.store.folder import Store
from auditor.store.records import TYPES
from auditor.wikidata.types import entity_types

SUSPECTS_PER_KIND = 8
HEATMAP_LABELS = 15
LISTED = 100
CONTEXT_CHARACTERS = 300


def findings(decisions: Decisions) -> dict[str, Any]:
    """An audit with no predictions yet gives the parts that need none."""
    store = decisions.store
    dataset, has_text = to_builtins(store.dataset), store.dataset.has_text
    found = {
        "auditor": __version__,
        "created": now(),
        "synthetic": store.is_demo,
        "dataset": {
            name: dataset[name]
            for name in ("name", "format", "split", "file", "checksum", "fingerprint", "negative", "training")
        },
        **{name: dataset[name] for name in ("examples", "sentences", "skipped")},
        "skipped_examples": store.data.part("skipped").head(LISTED).to_dict("records") if has_text else [],
        "check": read_json(store.data.folder / "check.json") if has_text else None,
        "types": _types(store) if has_text else None,
        "experiments": list((store.state.get(Experiments) or Experiments()).results.values()),
        "run": None,
        "disagreements": None,
        "categories": [],
        "error_rate": error_rate(decisions),
        "error_rate_note": waiting_for(decisions),
        "verdicts": reviews(decisions),
    }
    return to_builtins(found | _about_predictions(store, decisions) if has_predictions(store) else found)


def _about_predictions(store: Store, judged: Decisions) -> dict[str, Any]:
    listing, predictions, categories = Listing(store), predictions_of(store), categories_of(store)
    rows, groups = category_rates(judged)
    suspects = pd.concat([listing.suspects(judged.taught(), SUSPECTS_PER_KIND, kind) for kind in KINDS])
    labels = {*store.examples["label"].unique(), *predictions.run.labels, store.negative}
    return {
        "run": {name: value for name, value in to_builtins(predictions.run).items() if name != "labels"},
        "signals": None,
        "names": {label: listing.relations[label].name for label in sorted(labels)},
        "disagreements": int(categories["count"].sum()),
        "categories": rows,
        "groups": groups,
        "category_examples": _shown(store, listing.rows(example_rows(store)), judged),
        "suspects": _shown(store, suspects, judged),
        "confusion": _confusion(store, categories),
        "cleanlab": predictions.noise,
        "scores": evaluate(store),
        "corrected_scores": evaluate(store, judged) if judged else None,
        "credit": current_credit(store),
    }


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


def _shown(store: Store, table: pd.DataFrame, judged: Decisions) -> list[dict[str, Any]]:
    credit = word_credit(store)
    return [
        row
        | {
            "pieces": pieces(example, credit.get(row["id"]), shorten=True),
            "verdict": in_words(judged[row["id"]].facts, row["label"]) if row["id"] in judged else "",
        }
        for row, example in zip(table.to_dict("records"), store.examples.loc[table.index].itertuples(), strict=True)
    ]


def _confusion(store: Store, categories: pd.DataFrame) -> dict[str, Any]:
    """Among the labels that are in the most disagreements."""
    involved = pd.concat([categories.set_index(side)["count"] for side in ("label", "prediction")])
    labels = involved.groupby(level=0).sum().nlargest(HEATMAP_LABELS).index.tolist()
    counts = pd.DataFrame(
        {"label": store.examples["label"], "prediction": predictions_of(store).table["prediction"]}
    ).value_counts()
    return {
        "labels": labels,
        "counts": [[int(counts.get((label, prediction), 0)) for prediction in labels] for label in labels],
    }


def _types(store: Store) -> dict[str, Any]:
    """Coverage is of mentions, two an example; rules count entities."""
    own = store.data.examples
    before, after = (pd.concat([table["head_type"], table["tail_type"]]) for table in (own, store.examples))
    resolved = store.state.table(TYPES)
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
