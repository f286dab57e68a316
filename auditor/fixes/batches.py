"""Where `fix` stands: the frozen list as its sample has cut it, shown as batches of similar changes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import msgspec
import pandas as pd

from auditor.corpus.examples import Directed
from auditor.errors import AuditorError, counted, some
from auditor.estimates.reviewed import reviewed_sample
from auditor.fixes.kinds import Action, Kind
from auditor.fixes.measuring import WORTH_MAKING, Accepted, Measured, Precision
from auditor.fixes.stored import (
    BUDGET,
    Ask,
    Campaign,
    Frozen,
    campaign_of,
    promised_precision,
    save_list,
    started,
    stored_list,
)
from auditor.fixes.upgrades import upgrade
from auditor.ranking.taught import Taught
from auditor.review.policy import Decisions
from auditor.review.sheet_claims import follow_up
from auditor.signals.stored import audit_relations
from auditor.store.folder import Store
from auditor.store.ledger import MODEL
from auditor.store.samples import ESTIMATE, Sample, read_samples

EXAMPLES = 5

Status = Literal["accepted", "checking", "unproven", "refuted", "withdrawn"]


class Batch(msgspec.Struct, frozen=True):
    name: str
    size: int  # the changes that it makes; of a batch that makes none, those listed
    action: Action
    status: Status
    precision_low: float | None  # what its own checks show of it alone, with 95% confidence
    checks: int  # its changes that the sample drew, and that have an answer
    confirmed: int
    examples: list[str]


def settle(decisions: Decisions) -> "Settled":
    """It draws nothing. A model's verdicts vouch for nothing, even where `decisions` count them."""
    upgrade(decisions.store)
    return Settled(Decisions(decisions.store) if MODEL in decisions.sources else decisions)


def taught_for_suspects(decisions: Decisions) -> Taught:
    """What the verdicts teach, with the examples that batches change taken off the suspects."""
    return decisions.taught().passing_over(settle(decisions).measured.made["row"].tolist())


@dataclass(frozen=True, repr=False)
class Settled:
    decisions: Decisions

    @property
    def store(self) -> Store:
        return self.decisions.store

    @cached_property
    def campaign(self) -> Campaign:
        return campaign_of(self.store)

    @cached_property
    def waiting(self) -> list[Ask]:
        """The questions that lack their answer, or a part of it."""
        latest = {ask.id: ask for ask in self.campaign.asks}
        return [
            ask
            for ask in self.campaign.asks
            if self.decisions.next_look(ask.id) == ask.look or (ask is latest[ask.id] and self.follow_up(ask))
        ]

    def follow_up(self, ask: Ask) -> Directed | None:
        """The claim that a sheet asks next, if the question has had only a yes or no that left it open."""
        is_answered = self.decisions.next_look(ask.id) != ask.look
        return follow_up(self.decisions, ask.id, ask.likely) if is_answered else None

    @property
    def reviewed(self) -> int:
        return self.campaign.asked - len(self.waiting)

    @property
    def is_over(self) -> bool:
        return self.reviewed >= self.campaign.budget

    @cached_property
    def sample(self) -> Sample | None:
        """That measures the list."""
        seed = self.store.state.or_default(Frozen).seed
        return next((each for each in read_samples(self.store.database, ESTIMATE) if each.seed == seed), None)

    @cached_property
    def measured(self) -> Measured:
        store, frozen, sample = self.store, self.store.state.or_default(Frozen), self.sample
        return Measured(
            stored_list(store),
            store.examples["label"],
            store.negative,
            store.dataset.has_documents,
            self.decisions.taught().verdicts,
            reviewed_sample(self.decisions, sample) if sample else None,
            frozen.accepted,
            promised_precision(store),
            self.campaign.withdrawn,
            frozen.picked,
        )

    @cached_property
    def precision(self) -> Precision:
        return self.measured.precision(self.measured.standing)

    @cached_property
    def names(self) -> dict[Kind, str]:
        """Of the list's batches, and of the withdrawn ones."""
        relations, kinds = (
            audit_relations(self.store),
            [*self.measured.changes["kind"].unique(), *self.campaign.withdrawn],
        )
        return {kind: kind.name(relations) for kind in kinds}

    @cached_property
    def changes(self) -> pd.DataFrame:
        """Those that are made, each with its batch's name as `by`."""
        return self.measured.made.assign(by=self.measured.made["kind"].map(self.names))

    @cached_property
    def members(self) -> dict[Kind, pd.DataFrame]:
        """Each batch's changes that no verdict has replaced: those made, or else those that passed, or else all."""
        measured = self.measured
        listed = measured.changes[~measured.is_reviewed[measured.changes["row"]]]
        is_made, has_passed = (listed.index.isin(part.index) for part in (measured.made, measured.passed))
        stage = pd.Series(is_made.astype(int) + has_passed, listed.index)
        furthest = listed[stage == stage.groupby(listed["kind"], sort=False).transform("max")]
        return dict(iter(furthest.groupby("kind", sort=False)))

    @cached_property
    def batches(self) -> list[Batch]:
        """The accepted ones first, and then by size."""
        batches = []
        for kind, own in self.members.items():
            status = self._status(kind, own)
            checks, failed = self.measured.checks.get(kind, (0, 0))
            rows = own["row"].sample(min(EXAMPLES, len(own)), random_state=0)
            low = self.measured.own_precision(kind) if status == "accepted" else None
            examples = self.store.examples["id"].iloc[rows].tolist()
            batches.append(
                Batch(self.names[kind], len(own), kind.action, status, low, checks, checks - failed, examples)
            )
        return sorted(batches, key=lambda batch: (batch.status != "accepted", -batch.size))

    def _status(self, kind: Kind, changes: pd.DataFrame) -> Status:
        if kind in self.campaign.withdrawn:
            return "withdrawn"
        if changes.index[0] in self.measured.made.index:
            return "accepted"
        if kind in self.measured.refuted:
            return "refuted"
        return "unproven" if self.is_over else "checking"

    @cached_property
    def left_out(self) -> int:
        """The listed changes that are below the cut, or in a refuted batch."""
        measured = self.measured
        return int((~measured.is_reviewed[measured.changes["row"].drop(measured.passed.index)]).sum())

    @cached_property
    def without_promise(self) -> int:
        """How many more changes would be made if no precision were promised."""
        return len(replace(self.measured, promised=0).made) - len(self.measured.made) if self.measured.promised else 0

    @property
    def more_reviews(self) -> int | None:
        """Once the budget is spent, a larger one that is worth having, or None.

        It is if answers wait to be asked again, or if the last list was longer than the answers that another takes.
        """
        if not self.is_over:
            return None
        if self.decisions.habits.to_ask:
            return self.campaign.budget + len(self.decisions.habits.doubted)
        changes = self.measured.changes
        listed = changes["row"][changes["band"] > 0]
        return self.campaign.budget + BUDGET if (~self.measured.is_reviewed[listed]).sum() >= BUDGET else None

    @property
    def advice(self) -> str:
        """Once the budget is spent: why not all of the list is made, or why there is none."""
        if not (self.campaign.rounds and self.is_over):
            return ""
        if self.decisions.habits.to_ask:
            return "The budget is spent, and answers that may have been given by habit still have to be asked again."
        if not self.left_out:
            return "" if len(self.measured.changes) else "No further change is likely enough to be made in bulk."
        changes = counted(self.left_out, "listed change is", "listed changes are")
        if self.measured.picked and self.measured.picked == self.measured.cut:
            return f"{changes} not made, with the cut that you picked."
        if self.without_promise > 0:
            return (
                f"{changes} not made, since the sample does not show a precision of {100 * self.measured.promised:g}% "
                f"with them. Without that promise, {self.without_promise:,} more would be."
            )
        is_check = self.measured.changes["were_drawn"]
        unsure = int(self.measured.is_wrong[is_check].isna().sum())
        return (
            f"{changes} not made, since the sample does not bear them out. It must show that most are right, and "
            f"estimate that {WORTH_MAKING:.0%} are."
        ) + (f" Its answers left {unsure:,} of the {is_check.sum():,} checks undecided." if unsure else "")

    def pick(self, cut: int) -> None:
        """Cuts the list at one of its points, or with 0 where the sample decides. A new list forgets it."""
        measured = self.measured
        allowed = [each.cut for each in measured.points if each.can_be_picked]
        if cut and not measured.points:
            raise AuditorError("There is no measured list to cut yet. Answer the rounds of `auditor fix` first.")
        if cut and cut not in allowed:
            promise = f" that keeps the promise of {100 * measured.promised:g}%" if measured.promised else ""
            raise AuditorError(
                f"The list has no point {cut}{promise}. Choose from: {some(map(str, [*allowed, 0]))}. "
                "With 0, the sample decides."
            )
        if frozen := self.store.state.get(Frozen):
            self.store.state.put(msgspec.structs.replace(frozen, picked=cut))

    def as_accepted(self) -> tuple[pd.DataFrame, list[Accepted]]:
        """The changes that have passed, with figures that will stand once their sample is no longer consulted."""
        measured = self.measured
        if not measured.cut:
            return measured.passed, list(measured.accepted)
        whole = measured.precision(measured.passed)
        shown = max(measured.promised, whole.share.low if whole.share else 0)
        kept = measured.passed[measured.passed["were_drawn"] | ~measured.is_reviewed[measured.passed["row"]]]
        return kept.assign(band=0), [Accepted(whole.changes, whole.wrong, shown)]

    def conclude(self) -> None:
        """Before a revision: what has passed stays accepted, and questions that are still open are given back."""
        if not started(self.store):
            return
        if self.store.state.get(Frozen):
            save_list(self.store, *self.as_accepted(), seed=None)
        closed = {"asked": self.reviewed, "teaching_since": self.reviewed, "asks": (), "frozen_for": 0}
        self.store.state.put(msgspec.structs.replace(self.campaign, **closed))
