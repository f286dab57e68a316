"""The earlier versions of an audit's dataset, by which old verdicts, sheets and patches find their examples."""

import time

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


def version_contents(store: Store, fingerprint: str) -> pd.DataFrame | None:
    return store.state.table(_table_name(fingerprint))


def earlier_examples(store: Store, fingerprint: str) -> pd.DataFrame:
    """Indexed by the ids of that version: each `label` as it was, and the example's `row` now, or -1."""
    old = version_contents(store, fingerprint)
    assert old is not None
    return old.assign(row=places_in(present_contents(store), old)).set_index("id")


def _table_name(fingerprint: str) -> str:
    return f"version {fingerprint}"
