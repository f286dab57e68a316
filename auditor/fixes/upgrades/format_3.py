"""Format 3's rounds: the changes that it had accepted are worked out once more by its rule, and then kept.

Each proposed change was given a *stake*, and then a coin was tossed for a check. With 95% confidence, the stakes of
the wrong changes that were not checked add up to less than log 20 plus the failed checks' *penalties* (Ville 1939).
It accepted the longest start of the list for which that ever showed the precision.
"""

from collections.abc import Iterator
from math import log

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed
from auditor.fixes import stored
from auditor.fixes.kinds import NOTHING, Action, Kind
from auditor.fixes.listing import PREMISES
from auditor.fixes.measuring import RISK, Accepted
from auditor.review.policy import Decision, Decisions, is_wrong
from auditor.stats.intervals import Interval
from auditor.store.contents import StoredRecord
from auditor.store.folder import Store
from auditor.store.ledger import Judgement
from auditor.store.versions import unchanged_rows

TOSSES, ASKS, INHERITED = "fix_tosses", "fix_asks", "fix_inherited"
REMOVE = -1  # in place of a new label's number
CAUGHT = 0.9 * (1 - 0.01 / 0.91)  # the chance that a wrong change failed its check, with 10% of slips


class OldKind(msgspec.Struct, frozen=True):
    label: str = ""
    new: Directed = NOTHING
    steps: tuple[Directed, ...] = ()


class Format3Campaign(StoredRecord, frozen=True):
    entry = "fixing"
    budget: int
    precision: float
    reviews: int
    rounds: int
    relations: tuple[Directed, ...]
    withdrawn: tuple[str, ...]
    kinds: dict[str, OldKind] = {}


def located(store: Store, name: str) -> pd.DataFrame | None:
    """A table of the rounds, with each example's `row`. A lost or changed one has a number of its own below 0."""
    if (table := store.state.table(name)) is None or table.empty:
        return None
    rows = -1 - table.groupby(["version", "id"]).ngroup().to_numpy()
    for version, part in table.groupby("version"):
        found = unchanged_rows(store, str(version), part["id"])
        rows[part.index] = np.where(found < 0, rows[part.index], found)
    return table.assign(row=rows)


def upgrade(store: Store, old: Format3Campaign) -> None:
    decisions = Decisions(store)
    decided = {each.row: each for each in decisions.values()}
    pools = []  # each has a bound of its own
    if (inherited := located(store, INHERITED)) is not None:
        share = inherited["failed"][inherited["is_check"]].mean() if inherited["is_check"].any() else 0
        pools += [(own, own["most_wrong"].iloc[0], share) for _, own in inherited.groupby("pool")]
    if (tosses := located(store, TOSSES)) is not None:
        pools.append(_accepted(tosses, old, decided))
    changes = pd.DataFrame(columns=[*stored.LISTED, "batch"]).astype(stored.LISTED)
    accepted: list[Accepted] = []
    for own, most_wrong, share in pools:
        if size := int((~own["is_check"]).sum()):
            changes = pd.concat([changes, _as_listed(store, old, own[own["row"] >= 0]).assign(band=-len(accepted))])
            wrong = Interval(float(min(share * size, most_wrong)), 0.0, float(most_wrong))
            accepted.append(Accepted(size, wrong, old.precision))
    stored.save_list(store, changes, accepted, seed=None)

    waiting = []
    if (asks := located(store, ASKS)) is not None:
        asks = asks[(asks["round"] == old.rounds - 1) & (asks["row"] >= 0) & ~asks["row"].isin(decided)]
        for id, offered in zip(store.examples["id"].iloc[asks["row"]], asks["offered"], strict=True):
            waiting.append(
                stored.Ask(id, decisions.next_look(id), () if offered == REMOVE else (old.relations[offered],))
            )
    withdrawn = tuple(changes["kind"][changes["batch"].isin(old.withdrawn)].unique())
    settings = old.budget, old.precision, withdrawn, old.rounds, old.reviews, tuple(waiting)
    store.state.put(stored.Campaign(*settings, teaching_since=old.reviews))
    store.state.drop([Format3Campaign.entry, TOSSES, ASKS, INHERITED])


def _as_listed(store: Store, old: Format3Campaign, changes: pd.DataFrame) -> pd.DataFrame:
    """A batch keeps its name where its kind would not tell it apart. Format 3 kept no probabilities."""
    titles = set(changes["batch"])
    targets = [[*old.relations, NOTHING][target] for target in changes["target"]]
    is_new_fact = (
        changes["adds"].to_numpy() | (store.examples["label"].iloc[changes["row"]] == store.negative).to_numpy()
    )

    def kind(title: str, new: Directed, adds: bool) -> Kind:
        action: Action = "remove" if new == NOTHING else "add" if adds and store.dataset.has_documents else "relabel"
        was = old.kinds.get(title, OldKind())
        is_plain = title in old.kinds and sum(old.kinds.get(name) == was for name in titles) == 1
        return Kind(action, was.label, was.new, was.steps, "" if is_plain else title)

    return changes[["row", "adds", "batch"]].assign(
        new=[each.label for each in targets],
        reversed=[each.reversed for each in targets],
        probability=np.nan,
        kind=list(map(kind, changes["batch"], targets, is_new_fact)),
        were_drawn=changes["is_check"],
        **dict.fromkeys(PREMISES, -1),
    )


def _accepted(
    tosses: pd.DataFrame, old: Format3Campaign, decided: dict[int, Decision]
) -> tuple[pd.DataFrame, int, float]:
    """The accepted changes with their batches' checks, how many can be wrong, and the share that probably is."""
    listed = tosses.drop_duplicates("row").reset_index(drop=True)
    says, is_unsettled = _verdicts_on(listed, old, decided)
    tosses = tosses.assign(place=pd.Index(listed["row"]).get_indexer(tosses["row"]))
    has_passed = ((says == 1) & ~is_unsettled)[tosses["place"]] | ((tosses["row"] < 0) & tosses["had_passed"])
    tosses["failed"] = tosses["drawn"] & ~has_passed
    checks = tosses[tosses["drawn"]]
    checks = checks.assign(weight=-CAUGHT * np.expm1(-checks["penalty"]) / np.expm1(checks["stake"]))
    is_gone = ((listed["row"] < 0) | listed["row"].isin(decided)).to_numpy()

    best, reach, most_wrong = np.empty(0, int), -1, 0
    for last_round, stakes, allowed in _over_time(tosses, len(listed)):
        places = np.flatnonzero(stakes)
        may_join = ~listed["batch"].isin(_refuted(checks[checks["round"] <= last_round], old.precision)).to_numpy()
        may_join[best] = True
        is_stale = is_gone[places] & (stakes[places] < np.maximum.accumulate(stakes[places][::-1])[::-1])
        places = places[may_join[places] & ~is_stale]
        wrong = _most_wrong(stakes[places], allowed)
        is_shown = wrong <= (1 - old.precision) * np.arange(1, len(places) + 1) + 1e-9
        for last in np.flatnonzero(is_shown & ((says == 0)[places].cumsum() <= wrong))[-1:]:
            if (places[last], -wrong[last]) > (reach, -most_wrong):
                best, reach, most_wrong = places[: last + 1], places[last], int(wrong[last])
    checks = checks[checks["row"].isin(decided) & checks["batch"].isin(listed["batch"].iloc[best])]
    near = checks[checks["place"] <= reach]
    share = float(np.average(near["failed"], weights=near["weight"])) if len(near) else 0.0
    changes = listed.iloc[best].assign(is_check=False)
    return pd.concat([changes, checks[~checks["row"].isin(changes["row"])].assign(is_check=True)]), most_wrong, share


def _verdicts_on(
    listed: pd.DataFrame, old: Format3Campaign, decided: dict[int, Decision]
) -> tuple[np.ndarray, np.ndarray]:
    """[change] 1, 0 or NaN for whether its verdict confirms it, and whether its answers still go no, yes, no."""

    def confirms(own: Decision, judgement: Judgement, target: int, adds: bool) -> bool | None:
        wrong = is_wrong(judgement, own.label, own.negative)
        if judgement.status != "decided":
            return None
        if target != REMOVE and old.relations[target] in judgement.holds and (adds or wrong):
            return True
        if wrong and not adds:
            return True if target == REMOVE else None
        return False

    says, is_unsettled = np.full(len(listed), np.nan), np.zeros(len(listed), bool)
    for at, row, *change in listed[["row", "target", "adds"]].itertuples():
        if own := decided.get(row):
            if (confirmed := confirms(own, own.judgement, *change)) is not None or own.judgement.holds:
                says[at] = bool(confirmed)
            looks = [confirms(own, each.judgement, *change) for each in own.answers]
            is_unsettled[at] = not own.ruling and all(look is bool(turn % 2) for turn, look in enumerate(looks))
    return says, is_unsettled


def _over_time(tosses: pd.DataFrame, count: int) -> Iterator[tuple[int, np.ndarray, float]]:
    """Before each failed check and at the end: the round, the unchecked changes' stakes, and what is allowed."""
    for end in filter(None, [*np.flatnonzero(tosses["failed"]).tolist(), len(tosses)]):
        so_far = tosses.iloc[:end]
        stakes = np.bincount(so_far["place"], so_far["stake"] * ~so_far["drawn"], count)
        lost = np.bincount(so_far["place"], so_far["penalty"] * so_far["failed"], count)
        allowed = -log(RISK) + float((lost - stakes).clip(0).sum())
        stakes[so_far["place"][so_far["drawn"]]] = 0
        yield so_far["round"].iloc[-1], stakes.round(9), allowed


def _most_wrong(stakes: np.ndarray, allowed: float) -> np.ndarray:
    """[change] among it and those before it: as many as their smallest stakes that fit into what is `allowed`."""
    wrong, left = np.zeros(len(stakes)), np.full(len(stakes), allowed + 1e-9)
    for stake in np.unique(stakes):
        fitting = np.minimum((stakes == stake).cumsum(), left // stake)
        wrong, left = wrong + fitting, left - fitting * stake
    return wrong.astype(int)


def _refuted(checks: pd.DataFrame, precision: float) -> set[str]:
    """The batches that a binomial test on their checks' effective number puts under the precision."""
    from scipy.special import betainc

    sums = checks[["batch", "weight"]].assign(squares=checks["weight"] ** 2, failed=checks["weight"] * checks["failed"])
    sums = sums.groupby("batch").sum().query("failed > 0")
    size, failures = (sums[name] * sums["weight"] / sums["squares"] for name in ("weight", "failed"))
    return set(sums.index[betainc(failures, size - failures + 1, 1 - precision) < RISK])
