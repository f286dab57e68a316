"""`fix`: its settings, its open round, and drawing the next round when the last is finished."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed
from auditor.errors import AuditorError, counted, some
from auditor.fixes.acceptance import REMOVE
from auditor.fixes.batches import Settled, settle
from auditor.fixes.outlook import Surveyor
from auditor.fixes.planning import next_round
from auditor.fixes.stored import Campaign, add_round, campaign_of, started, trial_of
from auditor.review.estimates import error_rate
from auditor.review.policy import Decisions
from auditor.review.queues import FIX, Turn
from auditor.review.sheets import as_sheet
from auditor.signals.listing import Listing
from auditor.signals.reading import read_claims
from auditor.store.folder import Store

LEAST_PRECISION = 0.5


@dataclass(frozen=True)
class Fixing:
    sheet: pd.DataFrame  # the open round's examples that await an answer
    settled: Settled
    is_measured: bool  # an error-rate sample gives the noise before and after
    caveat: str

    @property
    def to_review(self) -> int:
        return len(self.sheet)

    def as_dict(self) -> dict[str, Any]:
        """What `fix --json` prints."""
        names = ("reviewed", "budget", "rounds", "precision", "precision_low", "lower", "checks_needed", "advice")
        state = {name: getattr(self.settled, name) for name in (*names, "batches")}
        bound = {"changes": self.settled.promise.changes, "most_wrong": self.settled.promise.most_wrong}
        return msgspec.to_builtins({"to_review": self.to_review, **bound, **state, "caveat": self.caveat})

    def __repr__(self) -> str:
        settled = self.settled
        return (
            f"Fixing({settled.reviewed:,} of {settled.budget:,} reviews done, {self.to_review:,} to review, "
            f"{counted(len(settled.changes), 'change')} accepted in batches)"
        )


def fixing_state(store: Store) -> Fixing:
    """Looking spends nothing, and changes nothing."""
    decisions = Decisions(store)
    settled = settle(store, decisions)
    return Fixing(_sheet(decisions, settled), settled, error_rate(decisions) is not None, decisions.caveat)


def choose(
    store: Store,
    *,
    reviews: int | None = None,
    precision: float | None = None,
    withdraw: Collection[str] = (),
    restore: Collection[str] = (),
) -> None:
    """Changes the settings, and draws nothing. What is not given stays as it was."""
    if reviews is not None and reviews < 0:
        raise AuditorError("--reviews is the budget of all rounds together, and cannot be negative.")
    if precision is not None and not LEAST_PRECISION <= precision < 1:
        raise AuditorError(f"--precision is a share from {LEAST_PRECISION} to under 1, such as 0.9. No sample shows 1.")
    with store.changing():
        old = campaign_of(store) if started(store) else Campaign()
        withdrawn = _withdrawn(store, withdraw, restore)
        new = msgspec.structs.replace(old, precision=precision or old.precision, withdrawn=withdrawn)
        if reviews is not None and reviews != old.budget:
            new = msgspec.structs.replace(new, budget=max(reviews, old.reviews), budget_from=old.rounds)
        store.state.put(new)


def draw_round(store: Store, seed: int | None = None) -> None:
    """Unless one is open or the budget is spent. Without a `seed`, nobody can foresee the draws."""
    with store.changing():
        decisions = Decisions(store)
        settled = settle(store, decisions)
        campaign, trial = settled.campaign, settled.trial
        if campaign.reviews >= campaign.budget or len(trial.waiting):
            return
        read_claims(store)
        listing, random = Listing(store), np.random.default_rng(seed if seed is None else [seed, campaign.reviews])
        taken = settled.proposed.query("is_accepted")["row"].to_numpy()
        barred = {*campaign.withdrawn, *trial.barred(campaign.precision)}
        surveyor = Surveyor(listing.ranker, listing.relations)
        outlook, trial = surveyor.look_ahead(trial, decisions.taught(), taken, barred, random)
        new = next_round(
            trial,
            outlook,
            reviews=campaign.budget - campaign.reviews,
            rounds_done=campaign.rounds - campaign.budget_from,
            precision=campaign.precision,
            random=random,
        )
        if len(new.asks):
            add_round(store, new.tosses, new.asks, trial.relations, outlook.kinds)
        else:  # every example has been reviewed
            store.state.put(msgspec.structs.replace(campaign, budget=campaign.reviews))


def fix(store: Store, *, seed: int | None = None, **settings: Any) -> Fixing:
    """`choose`, and then the next round. Withdrawing or restoring a batch spends nothing."""
    with store.changing():
        choose(store, **settings)
        if not (settings.get("withdraw") or settings.get("restore")):
            draw_round(store, seed)
    return fixing_state(store)


def open_round(store: Store, decisions: Decisions) -> list[Turn]:
    """Checks, second looks and single suspects are shuffled together, and asked alike."""
    trial = trial_of(store, decisions)
    changes = trial.tosses[trial.tosses["drawn"]].set_index("row")
    examples, asks = store.examples[["id", "label"]].iloc[trial.waiting["row"]], []
    for (row, id, label), offered in zip(examples.itertuples(), trial.waiting["offered"], strict=True):
        suggestion = None if offered == REMOVE else trial.relations[offered]
        target, adds = changes.loc[row, ["target", "adds"]] if row in changes.index else (REMOVE, False)
        # Only the full question can both reject a relation and confirm another.
        if target != REMOVE:
            claim = trial.relations[target] if adds or label == store.negative else None
        else:
            claim = None if label == store.negative or store.dataset.has_documents else Directed(label)
        asks.append(Turn(id, FIX, claim, suggestion))
    return asks


def _sheet(decisions: Decisions, settled: Settled) -> pd.DataFrame:
    """`suggestion` is the relation that we would give it. `prediction` repeats it, so that that answer confirms it."""
    listing, waiting = Listing(decisions.store), settled.trial.waiting
    table = listing.rows(waiting["row"].to_numpy())
    offered = [settled.trial.relations[number] for number in waiting["offered"] if number != REMOVE]
    names = [listing.relations[each.label].name + (", from tail to head" if each.reversed else "") for each in offered]
    has_offer = (waiting["offered"] != REMOVE).to_numpy()
    table.loc[has_offer, "prediction"], table.loc[has_offer, "prediction_name"] = list(map(str, offered)), names
    # A second look is blind: it shows neither the first answer nor that there was one.
    return as_sheet(decisions, table.assign(suggestion=table["prediction"]), again=table["id"])


def _withdrawn(store: Store, withdraw: Collection[str], restore: Collection[str]) -> tuple[str, ...]:
    withdrawn = dict.fromkeys(campaign_of(store).withdrawn)
    if withdraw:
        batches = settle(store, Decisions(store)).batches
        accepted = [batch.name for batch in batches if batch.status == "accepted"]
        names = list(dict.fromkeys([*(batch.name for batch in batches), *withdrawn]))
        withdrawn |= dict.fromkeys(_named(each, names, "batch", accepted) for each in withdraw)
    for name in {_named(each, withdrawn, "withdrawn batch") for each in restore}:
        del withdrawn[name]
    return tuple(withdrawn)


def _named(typed: str, names: Collection[str], kind: str, preferred: Collection[str] = ()) -> str:
    """A name, or words that only one name has, or only one of the `preferred`."""
    words = _words(typed)
    found = [typed] if typed in names else [name for name in names if words and words <= _words(name)]
    if len(best := [name for name in found if name in preferred] or found) == 1:
        return best[0]
    choices = f"Choose from: {some(found or list(names), most=20, separator='; ')}." if names else "There is none."
    raise AuditorError(f"{typed!r} does not name one {kind}. {choices}")


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name.casefold()))
