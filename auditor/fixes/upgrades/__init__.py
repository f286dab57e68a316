"""Turning the rounds that earlier releases stored into the list of changes that they had accepted.

That needs the verdicts, so it waits until `fix` is first looked at, and is no step of the database's own migration.
"""

from auditor.fixes.upgrades import format_2, format_3
from auditor.store.folder import Store


def upgrade(store: Store) -> None:
    with store.state.together():
        if second := store.state.get(format_2.Format2Campaign):
            format_2.upgrade(store, second)
        if third := store.state.get(format_3.Format3Campaign):
            format_3.upgrade(store, third)
