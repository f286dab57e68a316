"""Adding a sheet's verdicts to the ledger, and taking them back."""

import getpass
import shlex
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from auditor.errors import AuditorError, counted
from auditor.review.answers import in_words
from auditor.review.opinions import CONFLICT, contradict, opinion
from auditor.review.policy import Decisions
from auditor.review.second_looks import awaiting_a_look, open_looks
from auditor.review.sheet_claims import follow_up
from auditor.review.sheets import IN_MEMORY, Sheet, is_recorded, open_sheet, recorded_files, sheet_verdicts, speaker
from auditor.store.contents import RecordedFiles
from auditor.store.folder import Store
from auditor.store.ledger import ASKED, HUMAN, SHEET, SOURCES, Judgement, Verdict, add_verdicts, withdraw_verdicts

COUNTED = ("revised", "overruled", "rulings_replaced", "set_aside", "outdated", "unsettled")


@dataclass(frozen=True)
class Recorded:
    added: int
    unchanged: int
    empty: int
    revised: int  # among the added: those that differ from the same reviewer's earlier verdict
    overruled: int  # among the added: opinions that differ from a ruling, which stands
    rulings_replaced: int
    set_aside: int  # among the added: those for examples that a revision has changed or removed
    outdated: int  # among the unchanged: rows that were recorded from this file before, and revised since
    unsettled: int  # among the added: a yes or no that leaves the label to be judged
    conflicts: int  # examples that await a ruling
    second_looks: int  # examples of the error-rate sample that await another answer
    habit: str  # what the reviewer must be told, if answers may have been given by habit


@dataclass(frozen=True)
class Undone:
    origin: str
    verdicts: int
    reviewers: list[str]


def default_reviewer() -> str:
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return "reviewer"


def record_sheet(
    store: Store, given: Path | pd.DataFrame, reviewer: str | None, *, source: str, adjudicates: bool
) -> Recorded:
    """A file with a bad row changes nothing, and nor does a row that is recorded a second time."""
    if source not in SOURCES:
        raise AuditorError(f"--source is one of {', '.join(SOURCES)}.")
    name = (reviewer or "").strip() or ("" if source == HUMAN else source)
    sheet, decisions = open_sheet(given), Decisions(store)
    rows = _rows(decisions, sheet, Verdict("", name, Judgement(), adjudicates=adjudicates, source=source))
    counts: Counter[str] = Counter()
    new = []
    for row in rows:
        verdict = row.verdict
        if row.is_outdated:
            counts["outdated"] += 1
            if row.has_new_note:
                new.append(replace(verdict, judgement=Judgement("note")))
        elif row.is_new:
            new.append(row.stored)
            counts["revised"] += row.revises and not row.only_adds
            counts["unsigned"] += row.revises and not row.is_signed and not row.follows_on
            counts["set_aside"] += bool(verdict.version)
            if row.decision and row.contradicts(row.decision.ruling):
                counts["rulings_replaced" if verdict.adjudicates else "overruled"] += 1
    if counts["unsigned"]:
        me = default_reviewer()
        raise AuditorError(
            f"{sheet.name} would change {counted(counts['unsigned'], 'verdict')} that {me} gave elsewhere, so nothing "
            f"was recorded. Say whose answers these are: --reviewer {shlex.quote(me)} if they are yours, "
            "--reviewer NAME for a colleague's, or --source model for a model's."
        )
    add_verdicts(store, new)
    store.state.put(RecordedFiles({**recorded_files(store), sheet.origin: sheet.stamp}))
    decisions.refresh()
    counts["unsettled"] = sum(follow_up(decisions, each.example) is not None for each in new)
    return Recorded(
        added=len(new),
        unchanged=len(rows) - len(new) + sheet.recorded,
        empty=len(sheet.rows) - len(sheet.filled) - sheet.recorded,
        conflicts=sum(each.judgement == CONFLICT and not each.is_shared for each in decisions.values()),
        second_looks=len(awaiting_a_look(decisions) - decisions.habits.to_ask),
        habit=str(decisions.habits),
        **{name: counts[name] for name in COUNTED},
    )


def adds_nothing(store: Store, sheet: Sheet) -> bool:
    """Whether each row says only what its reviewer holds, or once held. A bad row raises."""
    rows = _rows(Decisions(store), sheet, Verdict("", "", Judgement()))
    return not any(row.has_new_note or not row.was_held for row in rows)


def _rows(decisions: Decisions, sheet: Sheet, given: Verdict) -> list["_Row"]:
    store = decisions.store
    verdicts = sheet_verdicts(store, sheet, given)
    looks = {} if is_recorded(store, sheet) else open_looks(decisions)
    verdicts = [
        each if each.look or each.version else replace(each, look=looks.get(each.example, "")) for each in verdicts
    ]
    labels = store.examples["label"].iloc[store.rows_of([each.example for each in verdicts])].tolist()
    return [_Row(each, each.label or label, decisions) for each, label in zip(verdicts, labels, strict=True)]


class _Row:
    """A sheet's verdict, beside what the same reviewer has said of its example before."""

    def __init__(self, verdict: Verdict, label: str, decisions: Decisions) -> None:
        self.is_signed, self.label, self.decisions = bool(verdict.reviewer), label, decisions
        self.verdict = verdict = replace(verdict, reviewer=verdict.reviewer or default_reviewer())
        self.decision = None if verdict.version else decisions.get(verdict.example)
        self.history = decisions.history(verdict.example, verdict.version)
        self.earlier = [each for each in self.history if speaker(each) == speaker(verdict)]
        # What this very row said before. One that has no `look` is known only by its file.
        self.before = [
            each
            for each in self.earlier
            if (each.look == verdict.look if verdict.look else each.origin == verdict.origin)
        ]

    @property
    def is_outdated(self) -> bool:
        """It was recorded before, and a later answer has changed that."""
        return bool(self.before) and self.before[-1].judgement == self.verdict.judgement and self.revises

    @property
    def is_new(self) -> bool:
        """A row that asked a question is a look of its own, even if the answer is the same as last time."""
        if self.verdict.look.startswith(ASKED) and self.verdict.judgement.is_answer:
            changes = not self.before or self.before[-1].judgement != self.verdict.judgement
        else:
            changes = not self.earlier or self.revises
        return changes or self.has_new_note or bool(self._new_samples)

    @property
    def revises(self) -> bool:
        """Whether it changes what its reviewer holds, on this row or through the pair's others."""
        verdict, negative = self.verdict, self.decisions.negative
        if not (self.earlier and verdict.judgement.is_answer):
            return False
        if self.decision and self.contradicts(
            self.decision.ruling if verdict.adjudicates else self.decision.opinions.get(verdict.person)
        ):
            return True
        held = opinion(self.earlier, self.label, negative).judgement
        if in_words(held, self.label) == in_words(verdict.judgement, self.label):
            return False
        return opinion([*self.earlier, verdict], self.label, negative).judgement != held

    @property
    def only_adds(self) -> bool:
        """Whether it is a yes or no to a claim that its reviewer had not judged."""
        held = self.decision.opinions.get(self.verdict.person) if self.decision else None
        return self.verdict.queue == SHEET and not self.before and not self.contradicts(held)

    @property
    def was_held(self) -> bool:
        """Whether it is all that its reviewer held after one of their answers, as `verdict_table` lists that."""
        held = (opinion(self.earlier[: at + 1], self.label, self.decisions.negative) for at in range(len(self.earlier)))
        return any(
            in_words(each.judgement, self.label) == in_words(self.verdict.judgement, self.label) for each in held
        )

    @property
    def follows_on(self) -> bool:
        """Whether it comes from where their last answer did, or from a sheet that was written since that answer.

        Any other sheet may be a colleague's copy. A table that a program made up is that program's own.
        """
        verdict = self.verdict
        if not verdict.look:
            return verdict.origin in (self.earlier[-1].origin, IN_MEMORY)
        is_edit = any(each.origin == verdict.origin for each in self.before)
        return is_edit or verdict.look[1:] == self.decisions.next_look(verdict.example)

    @property
    def has_new_note(self) -> bool:
        return self.verdict.note not in (
            "",
            *(each.note for each in self.history if each.person == self.verdict.person),
        )

    @property
    def stored(self) -> Verdict:
        """A second look keeps the first one's note. Typing over a recorded verdict is no look at a sample."""
        verdict = self.verdict
        if verdict.look.startswith(ASKED):
            return replace(verdict, note=verdict.note or (self.earlier[-1].note if self.earlier else ""))
        return replace(verdict, through=self._new_samples) if verdict.look and not self.before else verdict

    def contradicts(self, other: Verdict | None) -> bool:
        if other is None or other.source != self.verdict.source:
            return False
        return contradict(other.judgement, self.verdict.judgement, self.decisions.negative)

    @property
    def _new_samples(self) -> tuple[str, ...]:
        return tuple(kind for kind in self.verdict.through if all(kind not in each.through for each in self.earlier))


def undo_last_sheet(store: Store) -> Undone:
    """Verdicts from the review page and from `judge` are in no sheet."""
    recorded = [verdict for verdict in Decisions(store).verdicts.values() if verdict.origin]
    if not recorded:
        raise AuditorError("No recorded file is left to undo. The review page undoes its own verdicts.")
    last = [verdict for verdict in recorded if verdict.recording == recorded[-1].recording]
    withdraw_verdicts(store.database, [verdict.id for verdict in last])
    others = {origin: stamp for origin, stamp in recorded_files(store).items() if origin != last[0].origin}
    store.state.put(RecordedFiles(others))
    return Undone(last[0].origin, len(last), sorted({verdict.reviewer for verdict in last}))
