"""The rounds of `fix`, kept in the audit's database. What they show is worked out from the verdicts each time."""

from collections.abc import Mapping, Sequence

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed
from auditor.fixes import inherited
from auditor.fixes.acceptance import ASK, TOSS, Trial, table_of
from auditor.review.policy import Decisions
from auditor.review.second_looks import looks_at
from auditor.store.folder import Store
from auditor.store.state import Record
from auditor.store.versions import unchanged_rows

TOSSES, ASKS, INHERITED = "fix_tosses", "fix_asks", "fix_inherited"
BUDGET, PRECISION = 300, 0.9


class Campaign(Record, frozen=True):
    entry = "fixing"
    budget: int = BUDGET
    precision: float = PRECISION
    reviews: int = 0  # that all rounds have asked for
    rounds: int = 0
    budget_from: int = 0  # the rounds before the budget was last set
    relations: tuple[Directed, ...] = ()  # new labels, by number
    withdrawn: tuple[str, ...] = ()  # batches


ENTRIES = (Campaign.entry, TOSSES, ASKS, INHERITED, *inherited.ENTRIES)


def started(store: Store) -> bool:
    return bool({Campaign.entry, inherited.OldCampaign.entry} & store.state.names())


def campaign_of(store: Store) -> Campaign:
    if (old := store.state.get(inherited.OldCampaign)) is not None:
        _migrate(store, old)
    return store.state.get(Campaign) or Campaign(budget=0)


def add_round(store: Store, tosses: pd.DataFrame, asks: pd.DataFrame, relations: Sequence[Directed]) -> None:
    campaign = campaign_of(store)
    for name, table in ((TOSSES, tosses), (ASKS, asks)):
        ids = store.examples["id"].iloc[table["row"]].array
        table = table.drop(columns="row").assign(id=ids, version=store.dataset.fingerprint, round=campaign.rounds)
        store.state.put_table(name, pd.concat([store.state.table(name), table]))
    counts = {"reviews": campaign.reviews + len(asks), "rounds": campaign.rounds + 1}
    store.state.put(msgspec.structs.replace(campaign, **counts, relations=tuple(relations)))


def located(store: Store, name: str, types: Mapping[str, object]) -> pd.DataFrame:
    """A table of the rounds, with each example's `row`. A lost or changed one has a number of its own below 0."""

    def locate() -> pd.DataFrame:
        if (table := store.state.table(name)) is None:
            return table_of(types)
        rows = -1 - table.groupby(["version", "id"]).ngroup().to_numpy()
        for version, part in table.groupby("version"):
            found = unchanged_rows(store, str(version), part["id"])
            rows[part.index] = np.where(found < 0, rows[part.index], found)
        return table.assign(row=rows)[list(types)]

    return store.kept(name, [name], locate)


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


def _migrate(store: Store, old: inherited.OldCampaign) -> None:
    """From format 2. It needs the verdicts, so it waits until the rounds are first looked at."""
    with store.state.together():
        if (asked := store.state.table(inherited.ASKED)) is not None:
            store.state.put_table(ASKS, asked.assign(look=1, watched=False, forecast=np.nan))
            changes = inherited.accepted_changes(store, old, located(store, inherited.PROPOSED, inherited.PROPOSAL))
            ids = store.examples["id"].iloc[changes.pop("row")].array
            store.state.put_table(INHERITED, changes.assign(id=ids, version=store.dataset.fingerprint))
        settings = old.budget, old.precision, old.reviews, len(old.attempts), old.budget_from, old.relations
        store.state.put(Campaign(*settings, withdrawn=tuple(old.withdrawn)))
        store.state.drop(inherited.ENTRIES)
