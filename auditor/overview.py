"""Where an audit stands, in a few lines, example by example, and in the examples that people will look at."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from auditor.corpus.snapshots import Description
from auditor.estimates.category_rates import example_rows
from auditor.predictions.current import Chosen, has_predictions, predictions_of
from auditor.predictions.runs import IMPORTED, Files, Loaded, Trained
from auditor.ranking.suspects import Listing
from auditor.review.answers import in_words
from auditor.review.policy import Decisions
from auditor.signals.reading import has_ranking
from auditor.store.folder import Store
from auditor.store.samples import read_samples

METHODS = {Files: IMPORTED, Loaded: "from a saved model", Trained: "from a model trained here"}


@dataclass(frozen=True)
class Overview:
    folder: Path
    dataset: Description | None = None
    predictions: str | None = None  # how they were made
    is_demo: bool = False

    @property
    def has_text(self) -> bool:
        return self.dataset is not None and self.dataset.has_text

    @property
    def is_imported(self) -> bool:
        return self.predictions == IMPORTED


def overview(store: Store) -> Overview:
    if not store.has_dataset:
        return Overview(store.folder)
    chosen = store.state.get(Chosen) if has_predictions(store) else None
    method = METHODS[type(chosen.recipe.source)] if chosen else None
    return Overview(store.folder, store.dataset, method, store.is_demo)


def annotated_examples(store: Store) -> pd.DataFrame:
    table, decisions = store.examples.copy(deep=False), Decisions(store)
    if has_predictions(store):
        table = table.assign(**predictions_of(store).table.filter(["prediction", "confidence", "flagged"]))
    if has_ranking(store):
        table["score"] = Listing(store).scores(decisions.taught())

    def column(values: dict[int, object], dtype: str) -> pd.Series:
        return pd.Series(values, dtype=dtype).reindex(table.index)

    words = {
        "verdict": {each.row: in_words(each.judgement, each.label) for each in decisions.values()},
        "reviewer": {each.row: ", ".join(one.reviewer for one in each.deciders) for each in decisions.values()},
        "model_verdict": {each.row: in_words(each.judgement, each.label) for each in decisions.evidence.values()},
    }
    return table.assign(
        wrong=column({each.row: each.wrong for each in decisions.values()}, "boolean"),
        **{name: column(dict(values), "str").fillna("") for name, values in words.items()},
    )


def rows_of_interest(store: Store, suspects: int) -> np.ndarray:
    """The sampled examples, those that the report shows, and the top suspects; 0 is all of them."""
    sampled = store.rows_of([id for sample in read_samples(store.database) for id in sample.examples])
    ranked = Listing(store).ranked(Decisions(store).taught())[: suspects or None]
    shown = example_rows(store) if has_predictions(store) else ranked[:0]
    return np.unique(np.concatenate([sampled, shown, ranked]))
