"""The proposed changes as batches with names, and what the verdicts so far make of them."""

from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.examples import Correction, Directed
from auditor.fixes.evidence import REMOVE, Accepted, Evidence
from auditor.fixes.stored import Change, campaign_of, evidence_of
from auditor.review.policy import Decisions
from auditor.signals.stored import audit_relations
from auditor.store.folder import Store
from auditor.store.ledger import MODEL

OWN_BATCH = 10  # the checks from which a label's removals are a batch of their own
CHECKED_NEW_LABEL = 2  # the checks that must have named a new label, or else its examples are only removed
EXAMPLES = 5
Status = Literal["accepted", "checking", "unproven", "withdrawn"]


class Batch(msgspec.Struct, frozen=True):
    name: str
    size: int  # the changes that `export` makes; of a batch that is not accepted, those proposed
    action: Literal["relabel", "remove"]
    status: Status
    precision_low: float | None  # of all accepted batches together, with 95% confidence
    checks: int  # its own random checks, in the rounds that it rests on
    confirmed: int
    examples: list[str]


@dataclass(frozen=True)
class Settled:
    batches: list[Batch]
    changes: pd.DataFrame  # the accepted ones: row, id, label, corrected, swap, by. `corrected` is empty for a removal.
    precision: float  # that was asked for
    budget: int
    reviewed: int
    rounds: int
    accepted: Accepted
    evidence: Evidence
    contents: dict[str, tuple[Change, ...]]  # by batch

    @property
    def precision_low(self) -> float | None:
        return self.accepted.precision_low

    @property
    def promise(self) -> str:
        """The bound in words, or the empty string if nothing is accepted."""
        if self.precision_low is None:
            return ""
        return (
            f"With 95% confidence, at least {floored(self.precision_low)} of the {len(self.changes):,} changes made in "
            "batches are right."
        )

    @property
    def corrections(self) -> dict[str, Correction | None]:
        columns = (self.changes[name].tolist() for name in ("id", "corrected", "swap"))
        return {id: Correction(label, swap) if label else None for id, label, swap in zip(*columns, strict=True)}


def floored(share: float) -> str:
    """A lower bound is never rounded up."""
    return f"{int(share * 1000 + 1e-9) / 1000:.1%}"


def settle(store: Store, decisions: Decisions) -> Settled:
    """Reads only. A model's verdicts vouch for nothing, even where `decisions` count them."""
    campaign = campaign_of(store)
    evidence = evidence_of(store, Decisions(store) if MODEL in decisions.sources else decisions)
    accepted = evidence.accepted(campaign.precision)
    waiting = sum(row not in evidence.findings for each in evidence.rounds for row in each.asked.tolist())
    unaccepted: Status = "checking" if waiting or campaign.reviews < campaign.budget else "unproven"
    table = _proposals(store, evidence, accepted, campaign.precision)
    batches, contents = [], {}
    for name, members in table.groupby("by"):
        taken = members[members["accepted"]]
        shown = taken if len(taken) else members[~evidence.seen[members["row"]]]
        checks = members[members["checked"] & (members["row"].isin(accepted.checks) | taken.empty)]
        if len(shown):
            contents[str(name)] = tuple(sorted({*zip(members["label"], members["target"].tolist(), strict=True)}))
            batches.append(
                Batch(
                    str(name),
                    len(shown),
                    "relabel" if shown["corrected"].iloc[0] else "remove",
                    "withdrawn" if name in campaign.withdrawn else "accepted" if len(taken) else unaccepted,
                    accepted.precision_low if len(taken) else None,
                    len(checks),
                    int(checks["confirmed"].sum()),
                    shown["id"].sample(min(EXAMPLES, len(shown)), random_state=0).tolist(),
                )
            )
    return Settled(
        sorted(batches, key=lambda batch: (batch.status != "accepted", -batch.size)),
        table.loc[table["accepted"], ["row", "id", "label", "corrected", "swap", "by"]].reset_index(drop=True),
        campaign.precision,
        campaign.budget,
        campaign.reviews - waiting,
        len(evidence.rounds),
        accepted,
        evidence,
        contents,
    )


def vouched_targets(evidence: Evidence, labels: np.ndarray, rows: np.ndarray, precision: float) -> np.ndarray:
    """The new labels of these proposed rows, or REMOVE where checks of that very change do not bear it out.

    Removing is right wherever relabelling would be, so the bound holds for both.
    """
    targets = evidence.targets[rows]
    checked = np.isin(rows, evidence.answered_checks)
    confirmed = pd.Series(evidence.right[rows] == 1, dtype=float).where(checked).groupby([labels, targets])
    borne_out = (confirmed.transform("sum") >= CHECKED_NEW_LABEL) & (confirmed.transform("mean") >= precision)
    return np.where(borne_out, targets, REMOVE)


def _proposals(store: Store, evidence: Evidence, accepted: Accepted, precision: float) -> pd.DataFrame:
    rows = np.flatnonzero(evidence.proposed)
    table = store.examples[["id", "label"]].iloc[rows].reset_index(drop=True)
    vouched = vouched_targets(evidence, table["label"].to_numpy(), rows, precision)
    new = pd.DataFrame([*evidence.relations, Directed("")], columns=["corrected", "swap"]).iloc[vouched]
    checked = np.isin(rows, evidence.answered_checks)
    table = pd.concat([table, new.reset_index(drop=True)], axis=1).assign(
        row=rows,
        target=evidence.targets[rows],
        accepted=np.isin(rows, accepted.rows),
        checked=checked,
        confirmed=checked & (evidence.right[rows] == 1),
    )
    return table.assign(by=_names(store, table))


def _names(store: Store, table: pd.DataFrame) -> pd.Series:
    relations = audit_relations(store)

    def title(label: str, swap: bool = False) -> str:
        return label if label == store.negative else relations.title(Directed(label, swap))

    withdrawn = {change: name for name, changes in campaign_of(store).withdrawn.items() for change in changes}
    removals = table[table["corrected"] == ""].groupby("label")["checked"].sum().drop(store.negative, errors="ignore")
    apart = set(removals.index[(removals >= OWN_BATCH) | (len(removals) == 1)])

    def name(label: str, target: int, corrected: str, swap: bool) -> str:
        if corrected:
            plain = f"Relabel {title(label)} as {title(corrected, swap)}"
        elif label in apart or label == store.negative:
            plain = f"Remove doubted {title(label)}"
        else:
            plain = f"Remove {'other ' if apart else ''}doubted relations"
        while plain in withdrawn.values():
            plain += " again"
        return withdrawn.get((label, target), plain)

    kinds = table[["label", "target", "corrected", "swap"]]
    named = kinds.drop_duplicates()
    named["by"] = pd.Series([name(*kind) for kind in named.itertuples(index=False)], named.index, dtype="str")
    return kinds.merge(named, how="left")["by"]
