"""What a model thinks of each example, for the ranking, which also works with no model at all."""

from typing import NamedTuple

import pandas as pd

from auditor.files.digests import digest
from auditor.predictions.current import Chosen, has_predictions, predict, predictions_of
from auditor.predictions.runs import examples_identity
from auditor.predictions.summaries import ALTERNATIVES
from auditor.store.folder import Store

RARE = 2  # examples of a label, from which nothing can be learned out of fold


class Guesses(NamedTuple):
    """`table` is as that of `Predictions`. An example that is not `predicted` merely agrees with its label."""

    key: str
    table: pd.DataFrame
    labels: list[str]
    are_votes: bool = False


def guesses_of(store: Store) -> Guesses:
    if has_predictions(store):
        found = predictions_of(store)
        return Guesses(found.run.key, found.table, found.run.labels, not found.run.has_probabilities)
    return store.kept("guesses", [Chosen.entry], lambda: _none_predicted(store))


def _none_predicted(store: Store) -> Guesses:
    labels = store.examples["label"]
    table = pd.DataFrame({"prediction": labels, "predicted": False, "label_probability": 1.0}).assign(
        **dict.fromkeys([*ALTERNATIVES, "other_relation"], ""),
        **dict.fromkeys(["related_probability", "relation_probability", "other_probability"], 0.0),
    )
    return Guesses(digest(examples_identity(store)), table, labels.unique().tolist())


def awaits_classifier(store: Store) -> bool:
    """A classifier adds to the ranking by finding missing relations, so it needs pairs with none, and common labels."""
    if has_predictions(store):
        return False
    counts = store.kept("label counts", (), store.examples["label"].value_counts)
    related = counts.drop(store.negative, errors="ignore")
    return store.negative in counts and related[related > RARE].sum() > related.sum() / 2


def predict_if_useful(store: Store) -> None:
    if awaits_classifier(store):
        with store.changing():
            predict(store, {})
