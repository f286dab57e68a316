"""The rounds of `fix`, kept in the audit's database. What they show is worked out from the verdicts each time."""

from collections.abc import Mapping, Sequence

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed
from auditor.fixes import inherited
from auditor.fixes.acceptance import ASK, TOSS, Trial, table_of
from auditor.fixes.kinds import Kind
from auditor.review.answers import renamed
from auditor.review.policy import Decisions
from auditor.review.second_looks import looks_at
from auditor.signals.stored import audit_relations
from auditor.store.folder import Store
from auditor.store.state import Record
from auditor.store.versions import unchanged_rows

TOSSES, ASKS, INHERITED = "fix_tosses", "fix_asks", "fix_inherited"
BUDGET, PRECISION = 300, 0.9


class Campaign(Record, frozen=True):
    entry = "fixing"
    budget: int = BUDGET  # one that was lowered still holds the reviews that were asked for
    precision: float = PRECISION
    reviews: int = 0  # that all rounds have asked for
    rounds: int = 0
    budget_from: int = 0  # the rounds before the budget was last set
    relations: tuple[Directed, ...] = ()  # new labels, by number
    withdrawn: tuple[str, ...] = ()  # batches
    kinds: dict[str, Kind] = {}  # by every name under which a batch is stored


ENTRIES = (Campaign.entry, TOSSES, ASKS, INHERITED, *inherited.ENTRIES)


def started(store: Store) -> bool:
    return bool({Campaign.entry, inherited.OldCampaign.entry} & store.state.names())


def campaign_of(store: Store) -> Campaign:
    """Its withdrawn batches have their present names."""
    if (old := store.state.get(inherited.OldCampaign)) is not None:
        _migrate(store, old)
    campaign, names = store.state.get(Campaign) or Campaign(budget=0), _present_names(store)
    kinds = campaign.kinds | {names[name]: kind for name, kind in campaign.kinds.items()}
    withdrawn = tuple(names.get(name, name) for name in campaign.withdrawn)
    return msgspec.structs.replace(campaign, withdrawn=withdrawn, kinds=kinds)


def _present_names(store: Store) -> dict[str, str]:
    """By the name that a batch is stored under. It changes with the relations' names and wording."""
    kinds, relations = (store.state.get(Campaign) or Campaign()).kinds, audit_relations(store)
    return {name: kind.name(relations) for name, kind in kinds.items()}


def add_round(
    store: Store, tosses: pd.DataFrame, asks: pd.DataFrame, relations: Sequence[Directed], kinds: Mapping[str, Kind]
) -> None:
    campaign = campaign_of(store)
    for name, table in ((TOSSES, tosses), (ASKS, asks)):
        ids = store.examples["id"].iloc[table["row"]].array
        table = table.drop(columns="row").assign(id=ids, version=store.dataset.fingerprint, round=campaign.rounds)
        store.state.put_table(name, pd.concat([store.state.table(name), table]))
    counts = {"reviews": campaign.reviews + len(asks), "rounds": campaign.rounds + 1}
    kinds = campaign.kinds | {name: kinds[name] for name in tosses["batch"].unique() if name in kinds}
    store.state.put(msgspec.structs.replace(campaign, **counts, relations=tuple(relations), kinds=kinds))


def located(store: Store, name: str, types: Mapping[str, object]) -> pd.DataFrame:
    """A table of the rounds, with each example's `row`. A lost or changed one has a number of its own below 0.

    Batches have their present names.
    """

    def locate() -> pd.DataFrame:
        if (table := store.state.table(name)) is None:
            return table_of(types)
        rows = -1 - table.groupby(["version", "id"]).ngroup().to_numpy()
        for version, part in table.groupby("version"):
            found = unchanged_rows(store, str(version), part["id"])
            rows[part.index] = np.where(found < 0, rows[part.index], found)
        return table.assign(row=rows)[list(types)]

    table = store.kept(name, [name], locate)
    names = {old: new for old, new in _present_names(store).items() if new != old}
    return table.replace({"batch": names}) if names else table


def trial_of(store: Store, decisions: Decisions) -> Trial:
    relations = campaign_of(store).relations
    tosses, asks = located(store, TOSSES, TOSS), located(store, ASKS, ASK)
    looks = looks_at(decisions, {*asks["row"].tolist(), *tosses["row"][tosses["drawn"]].tolist()})
    return Trial(tosses, asks, relations, decisions.taught().findings, looks)


def keep_outcomes(store: Store, decisions: Decisions) -> None:
    """Call it before a revision, which may well change the examples that checks found wrong."""
    coins = trial_of(store, decisions).coins
    if (tosses := store.state.table(TOSSES)) is not None:
        store.state.put_table(TOSSES, tosses.assign(had_passed=coins.drawn & ~coins.failed))


def rename_labels(store: Store, labels: Mapping[str, str]) -> None:
    """For a revision, after which the changes must give labels their new names."""
    if campaign := store.state.get(Campaign):
        relations = tuple(renamed(each, labels) for each in campaign.relations)
        kinds = {name: kind.renamed(labels) for name, kind in campaign.kinds.items()}
        store.state.put(msgspec.structs.replace(campaign, relations=relations, kinds=kinds))


def _migrate(store: Store, old: inherited.OldCampaign) -> None:
    """From format 2. It needs the verdicts, so it waits until the rounds are first looked at."""
    with store.state.together():
        if (asked := store.state.table(inherited.ASKED)) is not None:
            store.state.put_table(ASKS, asked.assign(look=1, watched=False, forecast=np.nan))
            changes = inherited.accepted_changes(store, old, located(store, inherited.PROPOSED, inherited.PROPOSAL))
            ids = store.examples["id"].iloc[changes.pop("row")].array
            store.state.put_table(INHERITED, changes.assign(id=ids, version=store.dataset.fingerprint))
        budget, rounds = max(old.budget, old.reviews), len(old.attempts)
        settings = budget, old.precision, old.reviews, rounds, old.budget_from, old.relations
        store.state.put(Campaign(*settings, tuple(old.withdrawn), inherited.withdrawn_kinds(store, old)))
        store.state.drop(inherited.ENTRIES)
