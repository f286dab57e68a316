"""Keeping an audit's predictions for the examples that a new version of its dataset still has."""

from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from auditor.predictions.current import PREDICTIONS, choose
from auditor.predictions.runs import Files, Predictions, Recipe, examples_identity, save_run
from auditor.store.folder import Store

SUMMARISED_ELSEWHERE = r"^(prediction|predicted|reverse_.*)$"


def carry_predictions(store: Store, old: Predictions, recipe: Recipe, sources: np.ndarray) -> None:
    """`sources` has each example's row in `old`, or -1. Such a new example is marked as not `predicted`."""
    known, labels = sources >= 0, store.examples["label"]
    if "predicted" in old.table:
        known &= old.table["predicted"].to_numpy()[sources]

    def carried(table: pd.DataFrame, guesses: list[str]) -> pd.DataFrame:
        rows = table.iloc[sources].reset_index(drop=True)
        return rows.assign(**{name: rows[name].where(known, labels) for name in guesses})

    def build(store: Store, recipe: Recipe, folder: Path) -> None:
        run = msgspec.structs.replace(old.run, labels=sorted({*old.run.labels, *labels.unique()}))
        columns = carried(old.table.filter(regex=SUMMARISED_ELSEWHERE), ["prediction"]).assign(predicted=known)
        for name, blank in (("reverse_relation", ""), ("reverse_probability", 0), ("reverse_related", np.nan)):
            if name in columns:
                columns[name] = columns[name].where(known, blank)
        names = pd.Index(run.labels)
        probabilities = np.zeros((len(labels), len(names)), np.float32)
        probabilities[np.arange(len(labels)), names.get_indexer(columns["prediction"])] = 1
        if (earlier := old.probabilities()) is not None:
            for rows in np.array_split(np.flatnonzero(known), 1 + len(labels) // 20_000):
                probabilities[np.ix_(rows, names.get_indexer(old.run.labels))] = earlier[sources[rows]]
        models = old.by_model()
        save_run(
            store,
            folder,
            run,
            probabilities,
            columns=columns,
            models=carried(models, list(models)) if len(models) else None,
        )

    source = recipe.source
    if isinstance(source, Files):  # they name the old ids, so they could not be read again
        source = Files((), source.content, source.version or recipe.examples[0])
    choose(
        store, Recipe(examples_identity(store), recipe.types, source, old.run.key), replace(PREDICTIONS, build=build)
    )
