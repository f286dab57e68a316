"""The rounds of `fix`, kept in the audit's database. Nothing that was accepted is kept: the verdicts decide it anew."""

from collections.abc import Sequence
from dataclasses import fields

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed
from auditor.fixes.evidence import REMOVE, Evidence, Round
from auditor.review.policy import Decisions
from auditor.stats.stakes import Draw
from auditor.store.folder import Store
from auditor.store.state import Record
from auditor.store.versions import earlier_examples

PROPOSED, ASKED = "fix_proposed", "fix_asked"
BUDGET, PRECISION = 300, 0.9
Change = tuple[str, int]  # a label, and the number of the one that replaces it or REMOVE


class Campaign(Record, frozen=True):
    entry = "fix"
    budget: int = BUDGET
    precision: float = PRECISION
    reviews: int = 0  # that all rounds have asked for
    attempts: tuple[int, ...] = ()  # by round
    budget_from: int = 0  # the rounds before the budget was last set
    relations: tuple[Directed, ...] = ()  # new labels, by number
    withdrawn: dict[str, tuple[Change, ...]] = {}  # by batch


ENTRIES = (Campaign.entry, PROPOSED, ASKED)


def campaign_of(store: Store) -> Campaign:
    return store.state.get(Campaign) or Campaign(budget=0)


def add_round(store: Store, new: Round, offered: np.ndarray, relations: Sequence[Directed]) -> None:
    """`offered` [asked] numbers the relation that the sheet shows beside each label."""
    campaign = campaign_of(store)
    proposed = {**vars(new.draw), "targets": new.targets, "forecasts": new.forecasts}
    for name, columns in ((PROPOSED, proposed), (ASKED, {"rows": new.asked, "offered": offered})):
        ids = store.examples["id"].iloc[columns.pop("rows")]
        table = pd.DataFrame({**columns, "id": ids, "version": store.dataset.fingerprint})
        store.state.put_table(name, pd.concat([store.state.table(name), table.assign(round=len(campaign.attempts))]))
    store.state.put(
        msgspec.structs.replace(
            campaign,
            reviews=campaign.reviews + len(new.asked),
            attempts=(*campaign.attempts, new.attempt),
            relations=tuple(relations),
        )
    )


def located(store: Store, name: str) -> pd.DataFrame:
    """A table of the rounds, with each example's place in `rows`: -1 if the dataset has since lost or changed it."""

    def locate() -> pd.DataFrame:
        table = store.state.table(name)
        assert table is not None
        rows = np.full(len(table), -1)
        for version, part in table.groupby("version"):
            rows[part.index] = _rows_now(store, str(version), part["id"])
        return table.assign(rows=rows)

    return store.kept(name, [name], locate)


def evidence_of(store: Store, decisions: Decisions) -> Evidence:
    campaign = campaign_of(store)
    rounds = [_round(store, number, attempt) for number, attempt in enumerate(campaign.attempts)]
    targets = np.full(len(store.examples), REMOVE)
    for each in rounds:
        targets[each.draw.rows] = each.targets
    return Evidence(rounds, campaign.relations, decisions.taught().findings, withdrawn_rows(store, targets))


def withdrawn_rows(store: Store, targets: np.ndarray) -> np.ndarray:
    """[row] whether a withdrawn batch held changes from its label to this target."""
    withdrawn = np.zeros(len(targets), bool)
    for changes in campaign_of(store).withdrawn.values():
        for label, target in changes:
            withdrawn |= (targets == target) & (store.examples["label"] == label).to_numpy()
    return withdrawn


def _round(store: Store, number: int, attempt: int) -> Round:
    proposed, asked = (table[table["round"] == number] for table in (located(store, PROPOSED), located(store, ASKED)))
    kept, lost = proposed[proposed["rows"] >= 0], proposed[proposed["rows"] < 0]
    return Round(
        attempt,
        _draw(kept),
        kept["targets"].to_numpy(),
        kept["forecasts"].to_numpy(),
        asked["rows"][asked["rows"] >= 0].to_numpy(),
        -float(_draw(lost).log_factors.clip(max=0).sum()),
    )


def _draw(table: pd.DataFrame) -> Draw:
    return Draw(*(table[field.name].to_numpy() for field in fields(Draw)))


def _rows_now(store: Store, version: str, ids: pd.Series) -> np.ndarray:
    if version == store.dataset.fingerprint:
        return store.rows_of(ids)
    then = store.kept(f"examples of {version}", (), lambda: earlier_examples(store, version))
    same = (store.examples["label"].iloc[then["row"]].array == then["label"]) & ~then["row"].duplicated()
    return then["row"].where(same, -1)[ids].to_numpy()
