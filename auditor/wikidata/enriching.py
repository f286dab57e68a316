"""Adding what Wikidata knows to an audit: its entities' types, and the statements between them."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from auditor.errors import AuditorError, counted
from auditor.relations import ITEM, PROPERTY
from auditor.store.contents import STATEMENTS, TYPES, Fetched
from auditor.store.folder import Store
from auditor.wikidata import statements, types
from auditor.wikidata.contact import users_contact

if TYPE_CHECKING:
    from auditor.wikidata.lookups import Lookups


@dataclass(frozen=True)
class Service:
    """The user's options for reaching Wikidata."""

    endpoint: str | None = None
    contact: str | None = None  # the user's settings remember it
    refresh: bool = False

    @contextmanager
    def lookups(self, store: Store) -> Iterator["Lookups"]:
        from auditor.wikidata.lookups import Lookups

        folder, contact = store.folder / "wikidata", users_contact(self.contact)
        try:
            lookups = Lookups(self.endpoint, folder, contact=contact, refresh=self.refresh, progress=store.progress)
            with closing(lookups):
                yield lookups
        except sqlite3.DatabaseError as error:
            raise AuditorError(f"The cached replies cannot be used: {error}. Remove {folder}, and try again.") from None
        store.progress.notice(f"Sent {counted(lookups.client.requests_sent, 'request')} to {lookups.source}.")


def resolve_types(store: Store, service: Service, types_file: Path | None) -> pd.DataFrame:
    """Stores and returns a type for each entity that lacks one, in the audited and the training split."""
    parts = [store.data.examples, *([store.data.part("training")] if store.dataset.training else [])]
    known = types.entity_types(pd.concat([part.drop(columns="text") for part in parts]))
    untyped = known.index[known == ""]
    if types_file:
        table = types.read_types(types_file)
        table = table[table["entity"].isin(untyped)].sort_values("entity", ignore_index=True)
    else:
        with service.lookups(store) as lookups:
            table = types.resolve_types(untyped.tolist(), lookups)
    if unknown := len(untyped) - len(table):
        why = f"{types_file} lacks" if types_file else "There is no Q-id by which to ask Wikidata about"
        store.progress.notice(f"{why} {counted(unknown, 'entity', 'entities')} without a type.")
    earlier = store.state.table(TYPES)
    if earlier is not None:  # finding no class now does not take away a type that the audit has
        merged = pd.concat([earlier[earlier["entity"].isin(untyped)], table])
        merged = merged.sort_values("type_label", key=lambda names: names != "", kind="stable")
        merged = merged.drop_duplicates("entity", keep="last")
        table = merged.sort_values("entity", ignore_index=True)
    store.state.put_table(TYPES, table)
    return table


def fetch_statements(store: Store, service: Service, rows: np.ndarray, labels: Iterable[str]) -> dict[str, int]:
    """Stores what links the pairs in `rows` and those asked before, with the details of the properties in `labels`.

    Returns how many `pairs` were asked about, how many of them are `linked`, and how many `properties` were looked up.
    """
    pairs = store.examples.iloc[rows][["head_id", "tail_id"]]
    earlier = store.state.table(STATEMENTS)
    pairs = pd.concat([pairs, *([] if earlier is None else [earlier[["head_id", "tail_id"]]])])
    pairs = pairs[pairs["head_id"].str.fullmatch(ITEM.pattern) & pairs["tail_id"].str.fullmatch(ITEM.pattern)]
    properties = set(filter(PROPERTY.fullmatch, labels)) - {store.negative}
    if pairs.empty and not properties:
        raise AuditorError("These examples have neither Q-ids nor Wikidata properties, so there is nothing to ask.")
    with service.lookups(store) as lookups:
        table = statements.fetch_statements(pairs.itertuples(index=False, name=None), lookups)
        properties |= {
            id for way in ("forward", "backward") for ids in table[way].unique() for id in ids.split("|") if id
        }
        links, names = statements.fetch_property_links(properties, lookups), lookups.names(properties)
    with store.state.together():
        store.state.put(
            Fetched({id: found for id, found in sorted(names.items()) if found}, dict(sorted(links.items())))
        )
        store.state.put_table(STATEMENTS, table)
    linked = (table["forward"] != "") | (table["backward"] != "")
    return {"pairs": len(table), "linked": int(linked.sum()), "properties": len(properties)}
