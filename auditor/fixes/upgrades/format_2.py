"""Format 2's rounds: the batches that it had accepted are worked out once more by its rule, and then kept.

That rule had no second looks, so its bound is for a reviewer who does not slip. It could start its capital afresh, in
*attempts*, and accepted the changes with the highest stakes.
"""

from math import log

import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed
from auditor.fixes.kinds import NOTHING, OTHERS, Kind
from auditor.fixes.upgrades import format_3
from auditor.fixes.upgrades.format_3 import REMOVE, OldKind, located
from auditor.review.policy import Decisions
from auditor.signals.stored import audit_relations
from auditor.store.contents import StoredRecord
from auditor.store.folder import Store

PROPOSED, ASKED = "fix_proposed", "fix_asked"


class Format2Campaign(StoredRecord, frozen=True):
    entry = "fix"
    budget: int
    precision: float
    reviews: int
    attempts: tuple[int, ...]  # by round
    relations: tuple[Directed, ...]
    withdrawn: dict[str, tuple[tuple[str, int], ...]]  # each batch's labels and targets


def upgrade(store: Store, old: Format2Campaign) -> None:
    """To format 3."""
    kinds = {}
    if (asked := store.state.table(ASKED)) is not None:
        store.state.put_table(format_3.ASKS, asked)
    if (proposed := located(store, PROPOSED)) is not None:
        changes = _accepted_changes(store, old, proposed)
        relations, targets = audit_relations(store), [*old.relations, NOTHING]
        for name, label, target in changes[["batch", "label", "target"]].drop_duplicates().itertuples(index=False):
            if name == Kind("remove" if target == REMOVE else "relabel", label, targets[target]).name(relations):
                kinds[name] = OldKind(label, targets[target])
        ids = store.examples["id"].iloc[changes.pop("row")].array
        store.state.put_table(format_3.INHERITED, changes.assign(id=ids, version=store.dataset.fingerprint))
    settings = max(old.budget, old.reviews), old.precision, old.reviews, len(old.attempts), old.relations
    store.state.put(format_3.Format3Campaign(*settings, tuple(old.withdrawn), kinds))
    store.state.drop([Format2Campaign.entry, PROPOSED, ASKED])


def _accepted_changes(store: Store, old: Format2Campaign, proposed: pd.DataFrame) -> pd.DataFrame:
    """With those that restoring the withdrawn batches would have brought back, as a second pool."""
    decided = {each.row: each for each in Decisions(store).values()}
    proposed = proposed.assign(attempt=np.array(old.attempts, int)[proposed["round"]], logs=proposed["stakes"])
    drawn = proposed[proposed["drawn"]]
    proposed.loc[drawn.index, "logs"] = np.log1p(-np.expm1(drawn["stakes"]) * (1 / drawn["chances"] - 1))

    def confirmed(row: int, target: int) -> float:
        if (own := decided.get(row)) is None or own.wrong is None:
            return np.nan
        is_named = target == REMOVE or old.relations[target] in own.judgement.holds
        return 0.0 if not own.wrong else 1.0 if is_named else np.nan

    table = proposed[proposed["row"] >= 0].drop_duplicates("row").set_index("row").sort_index()[["targets"]]
    table["label"] = store.examples["label"].iloc[table.index].array
    table["right"] = [confirmed(*each) for each in table["targets"].items()]
    table["is_check"] = table.index.isin(drawn["row"]) & table.index.isin(list(decided))
    table["seen"] = table.index.isin([*drawn["row"], *decided])
    withdrawn = {change: name for name, changes in old.withdrawn.items() for change in changes}
    names = [withdrawn.get(change, "") for change in zip(table["label"], table["targets"].tolist(), strict=True)]
    table = _named(store, old, table.assign(batch=names))

    is_withdrawn = table["batch"].isin(old.withdrawn)
    kept, most_wrong = _accepted(proposed, table, ~is_withdrawn, old.precision)
    restorable, most_if_restored = _accepted(proposed, table, True, old.precision)
    table = table.assign(pool=is_withdrawn, most_wrong=np.where(is_withdrawn, most_if_restored, most_wrong))
    is_change = table.index.isin(kept) | (table.index.isin(restorable) & is_withdrawn)
    table = table[is_change | (table["is_check"] & table["batch"].isin(table["batch"][is_change]))]
    return table.assign(adds=False, failed=table["right"] != 1).reset_index()


def _named(store: Store, old: Format2Campaign, table: pd.DataFrame) -> pd.DataFrame:
    """With `target` and `batch`. A relabelling that its own checks did not bear out was a removal."""
    confirmed = (table["right"] == 1).astype(float).where(table["is_check"]).groupby([table["label"], table["targets"]])
    is_borne_out = (confirmed.transform("sum") >= 2) & (confirmed.transform("mean") >= old.precision)
    table = table.assign(target=table["targets"].where(is_borne_out, REMOVE))
    checks = table[(table["target"] == REMOVE) & (table["label"] != store.negative)].groupby("label")["is_check"].sum()
    apart, relations = set(checks.index[(checks >= 10) | (len(checks) == 1)]), audit_relations(store)

    def name(label: str, target: int) -> str:
        if target != REMOVE:
            plain = Kind("relabel", label, old.relations[target]).name(relations)
        elif label in apart or label == store.negative:
            plain = Kind("remove", label).name(relations)
        else:
            plain = OTHERS["remove"] if apart else "Remove doubted relations"
        while plain in old.withdrawn:
            plain += " again"
        return plain

    rows = table[["batch", "label", "target"]].itertuples(index=False)
    return table.assign(batch=[batch or name(label, target) for batch, label, target in rows])


def _accepted(
    proposed: pd.DataFrame, table: pd.DataFrame, may_change: pd.Series | bool, precision: float
) -> tuple[list[int], int]:
    """The rows, and how many can be wrong. Each round was also judged before each of its first four failures."""
    rows: list[int] = []
    most_wrong = 0
    for attempt, own in proposed.groupby("attempt"):
        ceiling = -log(0.05 * (0.1 / 2**attempt if attempt else 0.9))
        free = table.index[~table["seen"] & may_change].difference(rows)
        is_lost = own["row"] < 0
        has_failed = own["drawn"] & ~is_lost & (own["row"].map(table["right"]) != 1)
        best, wrong_in_best = free[:0], 0
        for number, part in own.groupby("round"):
            forfeit = -own["logs"][is_lost & (own["round"] <= number)].clip(upper=0).sum()
            forecasts = own[own["round"] <= number].groupby("row")["forecasts"].last()
            for stop in [*part.index[has_failed[part.index]][:4], part.index[-1] + 1]:
                logs = own[~is_lost & (own.index < stop)].groupby("row")["logs"].sum()
                seen = logs[table["seen"][logs.index]]
                won = ((1 - table["right"][seen.index]) * seen).fillna(seen.clip(upper=0)).sum()
                stakes = logs[logs.index.isin(free) & (logs > 0)].round(9)
                stakes = stakes.iloc[np.lexsort((-forecasts[stakes.index], -stakes))]
                totals, sizes = np.append(0, stakes.cumsum()), np.arange(1, len(stakes) + 1)
                wrong = (sizes - np.searchsorted(totals, totals[1:] - (ceiling - won + forfeit), side="right")).clip(0)
                for last in np.flatnonzero((sizes - wrong) / sizes >= precision)[-1:]:
                    if (last + 1, -wrong[last]) > (len(best), -wrong_in_best):
                        best, wrong_in_best = stakes.index[: last + 1], int(wrong[last])
        rows, most_wrong = rows + best.tolist(), most_wrong + wrong_in_best
    return rows, most_wrong
