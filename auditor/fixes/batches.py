"""Where `fix` stands: the proposed changes as batches, those that are accepted, and what more would pass."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Literal

import msgspec
import pandas as pd

from auditor.errors import counted
from auditor.fixes.acceptance import REMOVE, Accepted, Trial
from auditor.fixes.inherited import INHERITED_ROW
from auditor.fixes.kinds import NOTHING
from auditor.fixes.stored import INHERITED, Campaign, campaign_of, located, trial_of
from auditor.review.policy import Decisions
from auditor.signals.taught import Finding, Taught
from auditor.stats.bound import RISK, bounds_over_time, checks_needed
from auditor.store.folder import Store
from auditor.store.ledger import MODEL

EXAMPLES = 5
LOWER_PRECISIONS = (0.95, 0.9, 0.85, 0.8, 0.7, 0.6)
MORE_REVIEWS = 200  # to suggest where nothing tells a better number
WORTH_A_MENTION = 0.05  # unproven changes, as a share of the accepted ones
NEW_POOL = -1

Status = Literal["accepted", "checking", "unproven", "refuted", "withdrawn"]


class Batch(msgspec.Struct, frozen=True):
    name: str
    size: int  # its accepted changes; of a batch that has none, those proposed
    action: Literal["relabel", "remove", "add"]
    status: Status
    precision_low: float | None  # what its own checks show of it alone, with 95% confidence
    checks: int  # all of its own that have an answer
    confirmed: int
    examples: list[str]


class Lower(msgspec.Struct, frozen=True):
    """What would be accepted at a lower precision."""

    precision: float
    changes: int


@dataclass(frozen=True)
class Promise:
    """The pooled bound. It is on a count, so it holds for any part of the changes that it was shown for."""

    changes: int
    most_wrong: int
    confidence: float
    shown_for: int  # the changes that were accepted, before verdicts, withdrawals or the format took any away

    @property
    def precision_low(self) -> float | None:
        return 1 - self.most_wrong / self.changes if self.changes else None

    def of_part(self, changes: int) -> "Promise":
        return Promise(changes, min(changes, self.most_wrong), self.confidence, self.shown_for)

    def __str__(self) -> str:
        if self.precision_low is None:
            return ""
        floored = int(self.precision_low * 1000 + 1e-9) / 1000  # a lower bound is never rounded up
        text = (
            f"With {self.confidence:.0%} confidence, no more than {self.most_wrong:,} of the "
            f"{counted(self.changes, 'change')} made in batches are wrong, so at least {floored:.1%} are right. "
            "That bound is pooled over the batches."
        )
        if self.changes == self.shown_for:
            return text
        return (
            f"{text} The batches had {self.shown_for:,} changes when they passed. Some have since been reviewed or "
            "left out, and to be safe, the bound assumes that none of those was a wrong one."
        )


def _percent(precision: float) -> str:
    return f"{100 * precision:g}%"


def settle(store: Store, decisions: Decisions) -> "Settled":
    """It draws nothing. A model's verdicts vouch for nothing, even where `decisions` count them."""
    campaign = campaign_of(store)
    return Settled(store, campaign, trial_of(store, Decisions(store) if MODEL in decisions.sources else decisions))


def taught_for_suspects(decisions: Decisions) -> Taught:
    """What the verdicts teach, with the examples that batches change taken off the suspects."""
    taught, rows = decisions.taught(), settle(decisions.store, decisions).changes["row"].tolist()
    return replace(taught, findings={**taught.findings, **dict.fromkeys(rows, Finding(None))})


@dataclass(frozen=True, repr=False)
class Settled:
    store: Store
    campaign: Campaign
    trial: Trial

    @property
    def precision(self) -> float:
        return self.campaign.precision

    @property
    def rounds(self) -> int:
        return self.campaign.rounds

    @property
    def reviewed(self) -> int:
        return self.campaign.reviews - len(self.trial.waiting)

    @property
    def budget(self) -> int:
        return self.campaign.budget

    @cached_property
    def accepted(self) -> Accepted:
        return self.trial.accepted(self.precision)

    @cached_property
    def proposed(self) -> pd.DataFrame:
        """The changes that no verdict has replaced, and whether each `is_accepted`, withdrawn or not."""
        listed, old = self.trial.listed, self._inherited.query("not is_check")
        is_accepted = listed.index.isin(self.accepted.places)
        new = listed.assign(is_accepted=is_accepted, pool=NEW_POOL, most_wrong=self.accepted.most_wrong)
        table = pd.concat([old.assign(is_accepted=True), new], join="inner", ignore_index=True)
        asked = self.trial.tosses["row"][self.trial.tosses["drawn"]]
        is_replaced = table["row"].isin(list(self.trial.findings)) | (table["row"].isin(asked) & ~table["is_accepted"])
        return table[(table["row"] >= 0) & ~is_replaced]

    @cached_property
    def changes(self) -> pd.DataFrame:
        """The accepted ones: row, id, label, corrected, swap, adds, by. `corrected` is empty for a removal."""
        table = self._applied.reset_index(drop=True)
        examples = self.store.examples[["id", "label"]].iloc[table["row"]].reset_index(drop=True)
        relations = pd.DataFrame([*self.trial.relations, NOTHING], columns=["corrected", "swap"])
        new = relations.iloc[table["target"]].reset_index(drop=True)
        return pd.concat([table["row"], examples, new, table["adds"], table["batch"].rename("by")], axis=1)

    @property
    def promise(self) -> Promise:
        """Batches from before an upgrade have a bound of their own, and its risk is added."""
        pools = self._applied.groupby("pool")["most_wrong"].first()
        confidence = 1 - RISK * max(1, len(set(pools.index == NEW_POOL)))
        shown_for = self.accepted.size + int((~self._inherited["is_check"]).sum())
        return Promise(shown_for, int(pools.sum()), confidence, shown_for).of_part(len(self._applied))

    @property
    def precision_low(self) -> float | None:
        return self.promise.precision_low

    @property
    def likely_wrong_share(self) -> float:
        """Of the accepted changes."""
        if not self.accepted.size and len(self._checks):  # they are all from before an upgrade
            return float(self._checks["failed"].mean())
        return self.trial.likely_wrong_share(self.accepted)

    @cached_property
    def batches(self) -> list[Batch]:
        """The accepted ones first, and then by size."""
        barred, is_over = self.trial.barred(self.precision), self.reviewed == self.budget
        checks, batches = self._checks.groupby("batch")["failed"].agg(["size", "sum"]), []
        for name, members in self.proposed.groupby("batch"):
            taken = members[members["is_accepted"]]
            status: Status = "unproven" if is_over else "checking"
            if name in self.campaign.withdrawn:
                status = "withdrawn"
            elif len(taken) or name in barred:
                status = "accepted" if len(taken) else "refuted"
            shown = taken if len(taken) else members
            count, failed = checks.loc[name].tolist() if name in checks.index else (0, 0)
            examples = shown["row"].sample(min(EXAMPLES, len(shown)), random_state=0)
            batches.append(
                Batch(
                    name=str(name),
                    size=len(shown),
                    action=self._action(shown),
                    status=status,
                    precision_low=self._own_precision(str(name), taken) if status == "accepted" else None,
                    checks=count,
                    confirmed=count - failed,
                    examples=self.store.examples["id"].iloc[examples].tolist(),
                )
            )
        return sorted(batches, key=lambda batch: (batch.status != "accepted", -batch.size))

    @cached_property
    def lower(self) -> Lower | None:
        """The highest precision under the one asked for at which clearly more would be accepted."""
        for precision in (each for each in LOWER_PRECISIONS if each < self.precision and len(self.trial.tosses)):
            campaign = msgspec.structs.replace(self.campaign, precision=precision)
            if (changes := len(replace(self, campaign=campaign)._applied)) > 1.1 * len(self._applied):
                return Lower(precision, changes)
        return None

    @cached_property
    def checks_needed(self) -> int | None:
        """About how many more may show the precision for all that is proposed. None if shown, or out of reach."""
        if not self._unproven:
            return None
        *_, bound = bounds_over_time(self.trial.coins, len(self.trial.listed))
        checks = self.trial.checks
        needed = checks_needed(bound, int(checks["failed"].sum()), len(checks), self.precision)
        # It would be quicker to review fewer changes one by one.
        return 10 * ceil(needed / 10) if needed and needed < self._unproven else None

    @property
    def next_budget(self) -> int:
        """To suggest once this one is spent. Not every answer is a new check."""
        return self.budget + (max(50, 2 * self.checks_needed) if self.checks_needed else MORE_REVIEWS)

    @property
    def advice(self) -> str:
        """Once the budget is spent: why the precision is not shown for all that is proposed, and what would help."""
        if not self.rounds or self.reviewed < self.budget:
            return ""
        checks, target = self._checks, _percent(self.precision)
        if checks.empty:
            wrong = sum(bool(each and each.wrong) for each in map(self.trial.findings.get, self.trial.asks["row"]))
            return (
                f"No batch was tried: too few changes looked sure enough to show a precision of {target} with this "
                f"budget, so it went to single examples. Of {counted(self.reviewed, 'answer')}, {wrong:,} found a "
                "wrong label. A lower precision with a larger budget lets less sure changes be checked. For training, "
                "the best guess makes such changes unchecked."
            )
        if len(self._applied) and self._unproven < WORTH_A_MENTION * len(self._applied):
            return ""
        left = counted(self._unproven, "further change") if len(self._applied) else "the proposed changes"
        sentences = [
            f"A precision of {target} is not shown for {left}: "
            f"{checks['failed'].sum():,} of {counted(len(checks), 'check')} failed."
        ]
        if self.lower:
            sentences.append(f"At {_percent(self.lower.precision)}, {self.lower.changes:,} would pass in all.")
        if self.checks_needed:
            sentences.append(f"About {self.checks_needed:,} more checks may show {target}.")
        else:
            sentences.append(f"They are too few, or fail too often, for more checks to show {target}.")
        return " ".join(sentences)

    @cached_property
    def _unproven(self) -> int:
        """The changes that more checks could still have accepted."""
        is_out = self.proposed["batch"].isin({*self.campaign.withdrawn, *self.trial.barred(self.precision)})
        return int((~self.proposed["is_accepted"] & ~is_out).sum())

    @cached_property
    def _inherited(self) -> pd.DataFrame:
        return located(self.store, INHERITED, INHERITED_ROW)

    @cached_property
    def _applied(self) -> pd.DataFrame:
        return self.proposed[self.proposed["is_accepted"] & ~self.proposed["batch"].isin(self.campaign.withdrawn)]

    @cached_property
    def _checks(self) -> pd.DataFrame:
        checks = self.trial.checks
        answered = checks[checks["row"].isin(list(self.trial.findings))]
        return pd.concat([self._inherited.query("is_check"), answered])[["batch", "failed"]]

    def _action(self, changes: pd.DataFrame) -> Literal["relabel", "remove", "add"]:
        if changes["target"].iloc[0] == REMOVE:
            return "remove"
        is_new = self.store.examples["label"].iloc[changes["row"].iloc[0]] == self.store.negative
        return "add" if self.store.dataset.has_documents and (is_new or changes["adds"].any()) else "relabel"

    def _own_precision(self, name: str, taken: pd.DataFrame) -> float | None:
        """By the same bound, on the batch's own tosses. None for one from before an upgrade."""
        if self.accepted.bound is None or (taken["pool"] != NEW_POOL).any():
            return None
        trial = self.trial
        is_own = (trial.tosses["batch"] == name).to_numpy() & (trial.tosses.index < self.accepted.bound.tosses)
        *_, bound = bounds_over_time(trial.coins.only(is_own), len(trial.listed))
        most_wrong = bound.only(trial.listed["row"].iloc[bound.places].isin(taken["row"]).to_numpy()).most_wrong
        return 1 - int(most_wrong[-1]) / len(taken)
