"""`fix`: takes in the verdicts so far, and draws the next round when the last is finished."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed
from auditor.errors import AuditorError, some
from auditor.fixes.batches import Settled, settle
from auditor.fixes.choosing import next_round, round_size
from auditor.fixes.evidence import REMOVE
from auditor.fixes.outlook import look_ahead
from auditor.fixes.stored import ASKED, Campaign, add_round, campaign_of, evidence_of, located, withdrawn_rows
from auditor.review.estimates import error_rate
from auditor.review.policy import Decisions
from auditor.review.sheets import as_sheet
from auditor.signals.listing import Listing
from auditor.signals.reading import read_claims
from auditor.store.folder import Store

LEAST_PRECISION = 0.5


class Ask(NamedTuple):
    id: str
    claim: Directed | None  # for one yes-or-no question, or None where the full question is wanted


@dataclass(frozen=True)
class Fixing:
    sheet: pd.DataFrame  # the open round's examples that await a verdict
    settled: Settled
    is_measured: bool  # an estimate sample gives the noise before and after
    caveat: str

    @property
    def to_review(self) -> int:
        return len(self.sheet)


def fix(
    store: Store,
    *,
    reviews: int | None = None,
    precision: float | None = None,
    withdraw: Collection[str] = (),
    restore: Collection[str] = (),
    seed: int | None = None,
    read: bool = True,
) -> Fixing:
    """What is not given stays as it was. Without a `seed`, nobody can foresee the draws.

    Without `read`, a round is drawn on what the reader has answered so far.
    """
    if reviews is not None and reviews < 0:
        raise AuditorError("--reviews is the budget of all rounds together, and cannot be negative.")
    if precision is not None and not LEAST_PRECISION <= precision < 1:
        raise AuditorError(f"--precision is a share from {LEAST_PRECISION} to under 1, such as 0.9. No sample shows 1.")
    with store.changing():
        listing, decisions = Listing(store), Decisions(store)
        old = store.state.get(Campaign) or Campaign()
        new = msgspec.structs.replace(
            old, precision=precision or old.precision, withdrawn=_withdrawn(store, decisions, withdraw, restore)
        )
        if reviews is not None and reviews != old.budget:
            new = msgspec.structs.replace(new, budget=reviews, budget_from=len(old.attempts))
        store.state.put(new)
        if new.reviews < new.budget and _waiting(store, decisions).empty:
            if read:
                read_claims(store)
            _draw_round(store, decisions, listing, np.random.default_rng(seed if seed is None else [seed, new.reviews]))
    is_measured = error_rate(decisions) is not None
    return Fixing(_sheet(store, decisions, listing), settle(store, decisions), is_measured, decisions.caveat)


def started(store: Store) -> bool:
    return store.state.get(Campaign) is not None


def open_round(store: Store, decisions: Decisions) -> list[Ask]:
    """Checks and single suspects are shuffled together, and asked alike."""
    waiting, evidence = _waiting(store, decisions), evidence_of(store, decisions)
    asks = []
    for row in waiting["rows"]:
        id, label, target = store.examples["id"].iloc[row], store.examples["label"].iloc[row], evidence.targets[row]
        # Only one answer can both reject a label and confirm another: yes to a relation, where none was labelled.
        if label == store.negative:
            asks.append(Ask(id, None if target == REMOVE else evidence.relations[target]))
        else:
            asks.append(Ask(id, Directed(label) if target == REMOVE else None))
    return asks


def _waiting(store: Store, decisions: Decisions) -> pd.DataFrame:
    if not campaign_of(store).attempts:
        return pd.DataFrame(columns=["rows", "offered"], dtype=int)
    asked = located(store, ASKED)
    return asked[~asked["rows"].isin([-1, *(each.row for each in decisions.values())])]


def _draw_round(store: Store, decisions: Decisions, listing: Listing, random: np.random.Generator) -> None:
    campaign = campaign_of(store)
    outlook, evidence = look_ahead(
        listing.fitted(decisions.taught()), evidence_of(store, decisions), store.twins, random
    )
    withdrawn = evidence.withdrawn | (~evidence.proposed & withdrawn_rows(store, outlook.suggestions))
    evidence = replace(evidence, withdrawn=withdrawn)
    left = campaign.budget - campaign.reviews
    size = round_size(left, len(campaign.attempts) - campaign.budget_from)
    new = next_round(evidence, outlook, size=size, reviews=left, precision=campaign.precision, random=random)
    if len(new.asked):
        add_round(store, new, outlook.suggestions[new.asked], evidence.relations)


def _sheet(store: Store, decisions: Decisions, listing: Listing) -> pd.DataFrame:
    """`prediction` is what we would put in the label's place, so that the answer `prediction` confirms it."""
    waiting, relations = _waiting(store, decisions), campaign_of(store).relations
    table = listing.rows(waiting["rows"].to_numpy())
    for at, number in enumerate(waiting["offered"]):
        if number != REMOVE:
            offered = relations[number]
            name = listing.relations[offered.label].name + (", from tail to head" if offered.reversed else "")
            table.loc[table.index[at], ["prediction", "prediction_name"]] = str(offered), name
    return as_sheet(decisions, table)


def _withdrawn(
    store: Store, decisions: Decisions, withdraw: Collection[str], restore: Collection[str]
) -> dict[str, tuple[tuple[str, int], ...]]:
    withdrawn = dict(campaign_of(store).withdrawn)
    if withdraw:
        contents = settle(store, decisions).contents | withdrawn
        withdrawn |= {name: contents[name] for name in (_named(each, contents, "batch") for each in withdraw)}
    for name in {_named(each, withdrawn, "withdrawn batch") for each in restore}:
        del withdrawn[name]
    return withdrawn


def _named(typed: str, names: Collection[str], kind: str) -> str:
    """A name, or words that only one name has."""
    words = _words(typed)
    found = [typed] if typed in names else [name for name in names if words <= _words(name)]
    if len(found) == 1 and words:
        return found[0]
    choices = f"Choose from: {some(found or list(names), most=20, separator='; ')}." if names else "There is none."
    raise AuditorError(f"{typed!r} does not name one {kind}. {choices}")


def _words(name: str) -> set[str]:
    return {word.strip("()") for word in name.casefold().split()}
