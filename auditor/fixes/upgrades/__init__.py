"""Turning the rounds that earlier releases stored into the list of changes that they had accepted.

That needs the verdicts, so it waits until `fix` is first looked at, and is no step of the database's own migration.
"""

from auditor.fixes.upgrades import format_2, format_3
from auditor.store.folder import Store


def upgrade(store: Store) -> None:
    with store.state.together():
        for earlier in (format_2, format_3):
            if (campaign := store.state.get(earlier.Campaign)) is not None:
                earlier.upgrade(store, campaign)
