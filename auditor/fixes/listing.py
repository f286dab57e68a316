"""The list of changes: what the model of claims would do to each example that has no verdict.

A relation goes only if its claim is unlikely, and comes only if its claim is likely. "No relation" goes only if some
relation's claim is likely.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed
from auditor.fixes.kinds import Kind
from auditor.ranking.paths import NO_STEP
from auditor.ranking.proposals import NO_RULE, Proposals

LIKELY = 0.6  # the least probability of a listed change; lower ones gain next to nothing on the benchmarks
# The confidence from which a wrong label gets the proposed relation, and is not removed. A wrong relation leaves an
# error that a removal would not, while removing a pair that lacks a relation gives nobody that relation. Tuned on
# the benchmarks of `fix`, where teaching overrates a replacement: it asks about the pairs that seem most related.
SURE_ENOUGH = {"relation": 0.97, "no relation": 0.8}
OWN_BATCH = 10  # changes of one kind
# `new` is empty for a removal. A change that `adds` leaves the label in place. It follows from the facts in the two
# `premise` rows, or -1.
COLUMNS = {
    "row": int,
    "new": "str",
    "reversed": bool,
    "adds": bool,
    "probability": float,
    "kind": object,
    "first_premise": int,
    "second_premise": int,
}
PREMISES = ["first_premise", "second_premise"]


def likely_changes(proposals: Proposals, *, removing: float = LIKELY, filling: float | None = None) -> pd.DataFrame:
    """A table with `COLUMNS`, likeliest first. A document's pair may get several facts, and a sentence's gets one.

    A label goes from a probability of `removing` that it is wrong. With `filling`, a pair that has no relation gets
    its likeliest one from that probability on.
    """
    fitted, ranker = proposals.fitted, proposals.ranker
    wrong, is_open = fitted.probability, np.ones(len(ranker.prior), bool)
    is_open[list(fitted.taught.verdicts)] = False
    rejected = fitted.said_wrong.index[fitted.said_wrong == 1]
    may_gain = (wrong >= min(LIKELY, filling or 1)) | (ranker.in_documents & ~ranker.missing)
    offers = proposals.of(np.flatnonzero(is_open & may_gain))
    is_missing, is_best = ranker.missing[offers["row"]], ~offers["row"].duplicated()
    is_taken = offers["probability"] >= LIKELY
    if not ranker.in_documents:
        needed = np.where(is_missing, SURE_ENOUGH["no relation"], SURE_ENOUGH["relation"])
        is_taken &= is_best & (offers["confidence"] >= needed) & (is_missing | (wrong[offers["row"]] >= removing))
        # Reviewers who never name a relation could not confirm one in the sample. Guesses are not checked anyway.
        is_taken &= bool(filling) or any(fitted.taught.verdicts[row].holds for row in rejected)
    if filling:
        is_taken |= is_best & is_missing & (offers["probability"] >= filling)
    taken = offers[is_taken].rename(columns={"label": "new"})

    # A pair that seems related, though no relation fits, is often rightly labelled. So its best claim decides.
    best = offers["probability"][is_best].set_axis(offers["row"][is_best]).reindex(range(len(wrong)), fill_value=0)
    against = np.where(ranker.missing, best, wrong)
    # A document's pair without a fact is not in the file, so it cannot be removed.
    goes = is_open & (against >= removing) & ~(ranker.in_documents & ranker.missing)
    goes[taken["row"][~taken["adds"]]] = False
    removals = pd.DataFrame({"row": np.flatnonzero(goes), "probability": against[goes]})
    changes = pd.concat([taken, removals.assign(new="", reversed=False, adds=False, rule=NO_RULE)], ignore_index=True)
    changes = _with_kinds(changes, proposals)
    unfounded = [*changes["row"][~changes["adds"]], *rejected]
    changes = changes[~changes[PREMISES].isin(unfounded).any(axis=1)]
    return changes.sort_values("probability", ascending=False, kind="stable", ignore_index=True)


def _with_kinds(changes: pd.DataFrame, proposals: Proposals) -> pd.DataFrame:
    ranker, names = proposals.ranker, proposals.ranker.label_names
    rules = ranker.paths.reindex(changes["rule"], fill_value=NO_STEP).set_axis(changes.index)
    alike = changes[["new", "reversed"]].assign(label=ranker.labels[changes["row"]], **rules[["first", "second"]])

    def kind(new: str, is_reversed: bool, label: int, *steps: int) -> Kind:
        if not new:
            return Kind("remove", names[label])
        path = tuple(Directed(names[step // 2], bool(step % 2)) for step in steps if step != NO_STEP)
        if ranker.in_documents:
            return Kind("add", "", Directed(new, is_reversed), path)
        return Kind(
            "relabel", names[label], Directed(new, is_reversed), path if names[label] == ranker.negative else ()
        )

    kinds = [kind(*each) for each in alike.drop_duplicates().itertuples(index=False)]
    numbers = alike.groupby(list(alike.columns), sort=False).ngroup()
    premises = dict(zip(PREMISES, (rules["first_row"], rules["second_row"]), strict=True))
    return changes.assign(kind=pd.Series(kinds, dtype=object)[numbers].to_numpy(), **premises)[list(COLUMNS)].astype(
        COLUMNS
    )


def in_batches(changes: pd.DataFrame, negative: str, withdrawn: Collection[Kind]) -> pd.DataFrame:
    """With the rare kinds put together, unless the user has withdrawn one or it removes pairs without a relation."""
    sizes = changes["kind"].value_counts()
    apart = {*sizes.index[sizes >= OWN_BATCH], *withdrawn, Kind("remove", negative)}
    return changes.assign(kind=changes["kind"].map(lambda kind: kind if kind in apart else Kind(kind.action)))
