"""What a model thinks of each example, for the ranking, which also works with no model at all."""

from typing import NamedTuple

import pandas as pd

from auditor.files.digests import digest
from auditor.predictions.current import has_predictions, predict_alongside, predictions_of
from auditor.predictions.runs import IMPORTED, examples_identity
from auditor.predictions.summaries import ALTERNATIVES
from auditor.store.contents import TYPES
from auditor.store.folder import Store

RARE = 2  # examples of a label, from which nothing can be learned out of fold


class Guesses(NamedTuple):
    """`table` is as that of `Predictions`. An example that is not `predicted` merely agrees with its label."""

    key: str
    table: pd.DataFrame
    labels: list[str]
    are_votes: bool = False
    imported: pd.DataFrame | None = None  # the user's own probabilities, with a column for each label


def guesses_of(store: Store) -> Guesses:
    if has_predictions(store):
        found = predictions_of(store)
        run, imported = found.run, None
        if run.method == IMPORTED and run.has_probabilities and (matrix := found.probabilities()) is not None:
            imported = pd.DataFrame(matrix, columns=run.labels, copy=False)
        return Guesses(run.key, found.table, run.labels, not run.has_probabilities, imported)
    return store.kept("guesses", [TYPES], lambda: _none_predicted(store))


def _none_predicted(store: Store) -> Guesses:
    """The likeliest relations are then the commonest ones between the example's types."""
    examples, labels = store.examples, store.examples["label"]
    types = examples.groupby(["head_type", "tail_type"], sort=False).ngroup().rename("types")
    shares = labels[labels != store.negative].groupby(types).value_counts(normalize=True).reset_index()
    places = shares.groupby("types").cumcount()
    table = pd.DataFrame({"prediction": labels, "predicted": False, "label_probability": 1.0})
    for place, name in enumerate(ALTERNATIVES):
        table[name] = types.map(shares[places == place].set_index("types")["label"]).astype("str").fillna("")
    table["relation_probability"] = types.map(shares.groupby("types")["proportion"].max()).fillna(0)
    table = table.assign(related_probability=1.0, other_relation="", other_probability=0.0)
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
        predict_alongside(store)
