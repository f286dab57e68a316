"""What the audit's database keeps of `fix`: its settings, its questions, and the frozen list of changes."""

from collections.abc import Sequence

import msgspec
import pandas as pd

from auditor.corpus.examples import Directed
from auditor.corpus.parts import splits_named
from auditor.fixes.kinds import Kind
from auditor.fixes.listing import COLUMNS, PREMISES
from auditor.fixes.measuring import Accepted
from auditor.relations.relation import turned
from auditor.signals.stored import audit_relations
from auditor.store.contents import StoredRecord
from auditor.store.folder import Store
from auditor.store.versions import locate, new_names, with_version

CHANGES = "changes"
BUDGET = 300
FOR_TESTING = 0.9  # the precision that is promised on a test or validation split, unless the user asks otherwise
LISTED = {**COLUMNS, "band": int, "were_drawn": bool}


class Ask(msgspec.Struct, frozen=True):
    id: str
    look: str  # the example's `next_look` when it was asked, which an answer changes
    offered: tuple[Directed, ...]  # the relations that we would give it
    likely: tuple[Directed, ...] = ()  # those of them that are worth a row of their own in a sheet


class Campaign(StoredRecord, frozen=True):
    entry = "campaign"
    budget: int = BUDGET
    precision: float | None = None  # None until the user chooses one. 0 promises nothing.
    withdrawn: tuple[Kind, ...] = ()
    rounds: int = 0
    asked: int = 0  # answers, in all rounds
    asks: tuple[Ask, ...] = ()  # of all rounds, so that a question is open again if its answer is undone
    teaching_since: int = 0  # the answers that earlier lists took
    frozen_for: int = 0  # the budget when the list was frozen, or 0 while the model is being taught


class Frozen(StoredRecord, frozen=True):
    """Goes with the table of changes."""

    entry = "frozen"
    kinds: tuple[Kind, ...] = ()  # which the table has by number
    wordings: dict[str, str] = {}  # of the relations, as they were then
    accepted: tuple[Accepted, ...] = ()
    seed: int | None = None  # of the sample that measures it
    picked: int = 0  # the band after which the user has cut it, or 0


ENTRIES = (Campaign.entry, Frozen.entry, CHANGES)


def started(store: Store) -> bool:
    return Campaign.entry in store.state.names()


def campaign_of(store: Store) -> Campaign:
    """With a budget of 0 if `fix` has not been started. Withdrawn kinds have the labels' present names."""
    campaign = store.state.get(Campaign) or Campaign(budget=0)
    withdrawn = tuple(kind.renamed(new_names(store)) for kind in campaign.withdrawn)
    return msgspec.structs.replace(campaign, withdrawn=withdrawn)


def promised_precision(store: Store) -> float:
    """0 for none."""
    if (chosen := campaign_of(store).precision) is not None:
        return chosen
    return FOR_TESTING if {"test", "validation"} & set(splits_named(store.dataset.split)) else 0


def save_list(store: Store, changes: pd.DataFrame, accepted: Sequence[Accepted], seed: int | None) -> None:
    """`changes` has the columns `LISTED`."""
    numbers, kinds = pd.factorize(changes["kind"])
    relations, labels = audit_relations(store), {*store.examples["label"].unique(), *changes["new"].unique()} - {""}
    wordings = {label: relations[label].wording for label in labels}
    store.state.put(Frozen(tuple(kinds), wordings, tuple(accepted), seed))
    store.state.put_table(CHANGES, with_version(store, changes[list(LISTED)].assign(kind=numbers), ["row", *PREMISES]))


def stored_list(store: Store) -> pd.DataFrame:
    """The changes whose examples are still as they were, under the labels' present names.

    A change is left out once its relation's wording has been turned round, since it was checked against the old one.
    """
    frozen, table = store.state.get(Frozen), store.state.table(CHANGES)
    if frozen is None or table is None:
        return pd.DataFrame(columns=list(LISTED)).astype(LISTED)
    changes, names, relations = locate(store, table, ["row", *PREMISES]), new_names(store), audit_relations(store)
    kinds = pd.Series([kind.renamed(names) for kind in frozen.kinds], dtype=object)
    changes = changes.assign(kind=kinds[changes["kind"]].to_numpy(), new=changes["new"].replace(names))
    were_turned = [label for label, old in frozen.wordings.items() if old != relations[label].wording == turned(old)]
    labels = store.examples["label"].iloc[changes["row"]].set_axis(changes.index).mask(changes["adds"], "")
    return changes[~labels.isin(were_turned) & ~changes["new"].isin(were_turned)]
