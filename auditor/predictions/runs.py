"""Keeping one set of predictions as the audit's own."""

from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from auditor.files.writing import read_json, remove, replacing, write_json
from auditor.predictions.summary import confident_learning, summarise
from auditor.store.database import now
from auditor.store.folder import Store

DETAILS = "run.json"  # written last, so it marks a finished run


def reuse_run(store: Store, key: str) -> bool:
    if not (store.run_folder(key) / DETAILS).exists():
        return False
    if store.state.get("run", {}).get("key") != key:
        store.record(run=read_json(store.run_folder(key) / DETAILS), signals=None)
    return True


def save_run(
    store: Store,
    key: str,
    details: dict[str, Any],
    labels: list[str],
    probabilities: np.ndarray,
    *,
    columns: pd.DataFrame,
    models: pd.DataFrame | None = None,
    are_probabilities: bool = True,
) -> None:
    """`columns` add to the summary or replace its own. `models` has each imported model's predictions."""
    folder, given = store.run_folder(key), store.examples["label"]
    summary = summarise(given, labels, probabilities, store.negative).assign(**columns)
    noise = None
    if are_probabilities and len(labels) > 1:
        summary["flagged"], noise = confident_learning(given, labels, probabilities)
        with replacing(folder / "probabilities.npy") as scratch:
            np.save(scratch, probabilities)
    for name, table in (("predictions", summary), ("models", models)):
        if table is not None:
            with replacing(folder / f"{name}.parquet") as scratch:
                table.to_parquet(scratch)
    write_json(folder / "noise.json", noise)
    versions = {name: version(name) for name in ("auditor", "cleanlab", "torch", "transformers")}
    write_json(folder / DETAILS, {**details, "key": key, "labels": labels, "created": now(), "versions": versions})
    remove(folder / "blocks")
    reuse_run(store, key)
