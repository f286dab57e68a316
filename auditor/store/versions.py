"""The earlier versions of an audit's dataset, and the one map from their examples to the present ones.

Verdicts, samples, predictions, sheets and the rounds of `fix` all find their examples through `earlier_examples`.
"""

import time
from collections.abc import Collection

import numpy as np
import pandas as pd

from auditor.corpus.matching import contents, places_in
from auditor.store.folder import Store
from auditor.store.state import Record


class Versions(Record, frozen=True):
    entry = "versions"
    replaced: dict[str, float] = {}  # when, by fingerprint


def versions(store: Store) -> dict[str, float]:
    return (store.state.get(Versions) or Versions()).replaced


def version_entries(store: Store) -> set[str]:
    return {Versions.entry, *map(_table_name, versions(store))}


def retire_version(store: Store) -> None:
    """Call it before the examples are replaced."""
    store.state.put_table(_table_name(store.dataset.fingerprint), present_contents(store))
    store.state.put(Versions({**versions(store), store.dataset.fingerprint: time.time()}))


def present_contents(store: Store) -> pd.DataFrame:
    return store.kept("contents", (), lambda: contents(store.data.examples))


def version_contents(store: Store, version: str) -> pd.DataFrame | None:
    return store.state.table(_table_name(version))


def earlier_examples(store: Store, version: str) -> pd.DataFrame:
    """The examples of the version with this fingerprint, in its order and indexed by its ids.

    `label` is as it was. `row` is the present example with the same sentence and spans, or -1. `unchanged_row` is
    that row only if it has the same label too, and then for just one of several duplicates.
    """

    def match() -> pd.DataFrame:
        old, present = version_contents(store, version), present_contents(store)
        assert old is not None
        rows = places_in(present, old)
        same_label = present["label"].iloc[rows].array == old["label"].array
        unchanged = np.where(same_label & ~pd.Index(rows).duplicated(), rows, -1)
        return old.assign(row=rows, unchanged_row=unchanged).set_index("id")

    return store.kept(_table_name(version), [_table_name(version)], match)


def unchanged_rows(store: Store, version: str, ids: Collection[str]) -> np.ndarray:
    """For ids of any version, the present one included: each example's row, or -1 if it has gone or changed."""
    if version == store.dataset.fingerprint:
        return store.rows_of(ids)
    return earlier_examples(store, version)["unchanged_row"].reindex(ids, fill_value=-1).to_numpy()


def earlier_rows(store: Store, version: str) -> np.ndarray:
    """The map turned round: each present example's row in that version, or its duplicate's, or -1 if it is new."""
    rows = earlier_examples(store, version)["row"].to_numpy()
    staying = np.flatnonzero((rows >= 0) & ~pd.Index(rows).duplicated())
    own, of_twins = np.full((2, len(store.twins)), -1)
    own[rows[staying]] = staying
    of_twins[store.twins[rows[staying]]] = staying
    return np.where(own >= 0, own, of_twins[store.twins])


def _table_name(version: str) -> str:
    return f"version {version}"
