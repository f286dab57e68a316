"""Asking Wikidata about an audit's entities and relations."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from auditor.corpus.relations import ITEM, PROPERTY
from auditor.errors import AuditorError
from auditor.files.digests import digest
from auditor.files.tables import content_hash
from auditor.predictions.categories import count_categories
from auditor.progress import Progress
from auditor.report.findings import example_rows
from auditor.review.policy import judge, wrong_by_row
from auditor.signals.listing import Listing
from auditor.store.folder import Store
from auditor.store.samples import read_samples
from auditor.wikidata import statements, types

if TYPE_CHECKING:
    from auditor.wikidata.lookups import Lookups


@dataclass(frozen=True)
class Service:
    endpoint: str | None = None
    contact: str | None = None
    refresh: bool = False

    @contextmanager
    def lookups(self, store: Store, progress: Progress) -> Iterator["Lookups"]:
        from auditor.wikidata.client import ENDPOINT
        from auditor.wikidata.lookups import Lookups

        endpoint = self.endpoint or ENDPOINT
        folder = store.folder / "wikidata"
        with closing(
            Lookups(endpoint, folder, contact=self.contact, refresh=self.refresh, progress=progress)
        ) as lookups:
            yield lookups
            progress.notice(f"Sent {lookups.client.requests_sent:,} requests to {endpoint}.")


def resolve_types(store: Store, service: Service, types_file: Path | None, progress: Progress) -> pd.DataFrame:
    """For the entities without a type, in the audited and the training split."""
    parts = ["examples", "training"] if store.dataset["training"] else ["examples"]
    known = types.entity_types(pd.concat([store.untyped(part).drop(columns="text") for part in parts]))
    untyped = known.index[known == ""]
    if types_file:
        table = types.read_types(types_file)
        table = table[table["entity"].isin(untyped)].sort_values("entity", ignore_index=True)
    else:
        with service.lookups(store, progress) as lookups:
            table = types.resolve_types(untyped.tolist(), lookups)
    if unknown := len(untyped) - len(table):
        why = f"are not in {types_file}" if types_file else "have no Q-id, so Wikidata cannot be asked about them"
        progress.notice(f"{unknown:,} entities without a type {why}.")
    earlier = store.table("types")
    if earlier is not None:  # finding no class now does not take away a type that the audit has
        merged = pd.concat([earlier[earlier["entity"].isin(untyped)], table])
        merged = merged.sort_values("type_label", key=lambda names: names != "", kind="stable")
        merged = merged.drop_duplicates("entity", keep="last")
        table = merged.sort_values("entity", ignore_index=True)
    store.save_table("types", table, digest(content_hash(table)))
    return table


def rows_of_interest(store: Store, suspects: int) -> np.ndarray:
    """The sampled examples, those that the report shows, and the top suspects; 0 is all of them."""
    sampled = store.rows_of([id for sample in read_samples(store.database) for id in sample.examples])
    categories = count_categories(store.examples["label"], store.predictions["prediction"], store.negative)
    ranked = Listing(store).ranker.rank(wrong_by_row(judge(store)))[0][: suspects or None]
    return np.unique(np.concatenate([sampled, example_rows(store, categories), ranked]))


def fetch_statements(store: Store, service: Service, suspects: int, progress: Progress) -> dict[str, Any]:
    pairs = store.examples.iloc[rows_of_interest(store, suspects)][["head_id", "tail_id"]]
    earlier = store.table("statements")
    pairs = pd.concat([pairs, *([] if earlier is None else [earlier[["head_id", "tail_id"]]])])
    pairs = pairs[pairs["head_id"].str.fullmatch(ITEM.pattern) & pairs["tail_id"].str.fullmatch(ITEM.pattern)]
    properties = set(filter(PROPERTY.fullmatch, store.run["labels"])) - {store.negative}
    if pairs.empty and not properties:
        raise AuditorError("These examples have neither Q-ids nor Wikidata properties, so there is nothing to ask.")
    with service.lookups(store, progress) as lookups:
        table = statements.fetch_statements(pairs.itertuples(index=False, name=None), lookups)
        properties |= {
            id for way in ("forward", "backward") for ids in table[way].unique() for id in ids.split("|") if id
        }
        links, names = statements.fetch_property_links(properties, lookups), lookups.names(properties)
    store.record(
        property_links=dict(sorted(links.items())),
        fetched_relations={id: details for id, details in sorted(names.items()) if details},
    )
    store.save_table("statements", table, digest(content_hash(table)))
    linked = (table["forward"] != "") | (table["backward"] != "")
    return {"pairs": len(table), "linked": int(linked.sum()), "properties": len(properties)}
