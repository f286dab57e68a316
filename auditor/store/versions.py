"""The earlier versions of an audit's dataset, and the one map from their examples to the present ones.

Verdicts, samples, predictions, sheets and the rounds of `fix` all find their examples through `earlier_examples`.
"""

import time
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from auditor.corpus.matching import contents, places_in
from auditor.store.contents import NewNames, Versions
from auditor.store.folder import Store


def new_names(store: Store) -> dict[str, str]:
    return store.state.or_default(NewNames).labels


def versions(store: Store) -> dict[str, float]:
    return store.state.or_default(Versions).replaced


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

    `label` is as it was. `row` is the present example, as `places_in` finds it, or -1. `unchanged_row` is
    that row only if it has the same label too, and then for just one of several duplicates.
    """

    def match() -> pd.DataFrame:
        old, present = version_contents(store, version), present_contents(store)
        assert old is not None
        rows = places_in(present, old.replace({"label": new_names(store)}))
        same_label = present["label"].iloc[rows].array == old["label"].array
        unchanged = np.where(same_label & ~pd.Index(rows).duplicated(), rows, -1)
        return old.assign(row=rows, unchanged_row=unchanged).set_index("id")

    return store.kept(_table_name(version), [_table_name(version), NewNames.entry], match)


def unchanged_rows(store: Store, version: str, ids: Collection[str]) -> np.ndarray:
    """For ids of any version, the present one included: each example's row, or -1 if it has gone or changed."""
    if version == store.dataset.fingerprint:
        return store.rows_of(ids)
    return earlier_examples(store, version)["unchanged_row"].reindex(ids, fill_value=-1).to_numpy()


def with_version(store: Store, table: pd.DataFrame, columns: Sequence[str] = ("row",)) -> pd.DataFrame:
    """A table to store: these `columns` of rows become ids, empty for -1, and `version` says whose they are."""
    ids = {name: store.examples["id"].reindex(table[name], fill_value="").array for name in columns}
    return table.assign(**ids, version=store.dataset.fingerprint)


def locate(store: Store, table: pd.DataFrame, columns: Sequence[str] = ("row",)) -> pd.DataFrame:
    """The reverse of `with_version`. It leaves out the lines whose first column's example has gone or changed."""
    rows = {name: np.full(len(table), -1) for name in columns}
    for version, places in table.groupby("version").indices.items():
        for name in columns:
            rows[name][places] = unchanged_rows(store, str(version), table[name].iloc[places])
    return table.drop(columns="version").assign(**rows)[rows[columns[0]] >= 0].reset_index(drop=True)


def earlier_rows(store: Store, version: str) -> np.ndarray:
    """Each present example's row in that version, or else the first with its pair, or -1 if the pair is new."""
    earlier = earlier_examples(store, version).reset_index()
    first = earlier.drop_duplicates("pair")
    found = pd.Index(first["pair"]).get_indexer(present_contents(store)["pair"])
    rows = np.where(found < 0, -1, first.index[found])
    staying = earlier[earlier["row"] >= 0].drop_duplicates("row")
    rows[staying["row"]] = staying.index
    return rows


def _table_name(version: str) -> str:
    return f"version {version}"
