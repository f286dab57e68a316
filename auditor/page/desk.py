"""What each reviewer is dealt next, and what becomes of their answers, while several work at once."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any

from auditor.errors import AuditorError
from auditor.experiments.running import word_credit
from auditor.fixes.rounds import started
from auditor.page.messages import Answer
from auditor.page.rounds import Rounds
from auditor.page.suspects import Suspects
from auditor.page.wording import Rereader
from auditor.review import queues
from auditor.review.policy import Decisions
from auditor.review.questions import Questions
from auditor.review.queues import ASIDE, CONFLICTS, FIX, SUSPECTS, Queue, Reviewer, Turn
from auditor.review.second_looks import second_looks
from auditor.store.folder import Store
from auditor.store.ledger import Facts, Verdict, add_verdicts, withdraw_verdicts
from auditor.store.samples import CATEGORY, ESTIMATE, read_samples

HELD_SECONDS = 120


class Outdated(AuditorError):
    """The answer is to a question that has changed since it was shown."""


@dataclass(frozen=True)
class Deal:
    queues: list[Queue]
    current: Queue
    turn: Turn | None


class Desk:
    """Hold `lock`, and call `refresh`, before any other method."""

    def __init__(self, store: Store) -> None:
        self.lock, self._worker = threading.Lock(), ThreadPoolExecutor(1, "auditor-page")
        self._use(store)
        _ = store.twins  # now, and not during the first save
        self.suspects, self._rounds = Suspects(self._worker), Rounds(self._worker)
        self.rereader = Rereader()
        self._showing: dict[str, tuple[str, float]] = {}
        self.row_of = cache(self._row_of)

    def close(self) -> None:
        self.rereader.stop()
        self._worker.shutdown(cancel_futures=True)

    @property
    def jobs(self) -> list[Future[Any]]:
        return [job for job in (self.suspects.job, self._rounds.job, self.rereader.job) if job]

    def refresh(self) -> None:
        """Takes in what other commands and other reviewers have done."""
        store = self.store.reopened()
        if store.dataset.fingerprint != self.store.dataset.fingerprint:
            raise AuditorError(f"{store.folder} now holds a different dataset. Start `auditor review` again.")
        names = store.state.names() | self.store.state.names()
        if store.state.identities(*names) != self.store.state.identities(*names):
            self._use(store)
        self.decisions.refresh()

    def deal(self, reviewer: Reviewer, queue: str, asked: Turn | None = None) -> Deal:
        """An unknown `queue` gives way to the first that has work. The reviewer may have `asked` for an example."""
        lists, due = self._queues(reviewer)
        name = queue if queue in lists else next(each.name for each in lists.values() if has_work(each))
        # Until a new wording is read, its relation has no evidence. The last ranking serves, and no round is drawn.
        is_reading = self.rereader.is_running()
        if name == SUSPECTS and not (is_reading and lists[name].waiting):
            self.suspects.keep_up(self.store, self.decisions)
            lists[name] = self.suspects.queue(reviewer)
        elif name == FIX and not is_reading:
            self._rounds.keep_up(self.store, self.decisions)
            lists[name] = self._rounds.queue(self.store, self.decisions)
        turn: Turn | None
        if asked:
            # Where its list still waits for it, it is asked as that list asks.
            listed = source.waiting if (source := lists.get(asked.queue or name)) else []
            unlisted = Turn(asked.example, asked.queue or ASIDE)
            turn = next((each for each in listed if each.example == asked.example), unlisted)
        else:
            second_look = due[0] if due and name != CONFLICTS else None
            turn = second_look or self._free(reviewer, lists[name].waiting)
        self._showing[reviewer.person] = turn.example if turn else "", time.monotonic()
        return Deal(list(lists.values()), lists[name], turn)

    def record(self, reviewer: Reviewer, answer: Answer) -> int:
        """The verdict's id. A save that is sent again is stored once."""
        row, queue = self.row_of(answer.example), answer.queue or ASIDE
        earlier = [each for each in reviewer.verdicts if each.example == answer.example]
        if stored := [each.id for each in earlier if each.recording == answer.token]:
            return stored[0]
        self._check_is_current(answer)
        # A blind second look does not show their note, so it cannot be meant to erase it.
        note = answer.note.strip() or (earlier[-1].note if earlier and answer.queue not in (ASIDE, CONFLICTS) else "")
        through = queues.sample_kinds(queue, read_samples(self.store.database, ESTIMATE))
        facts, rules = self._facts(row, answer), queue == CONFLICTS
        verdict = Verdict(answer.example, reviewer.name, facts, note, through, rules, queue=queue)
        return add_verdicts(self.store, [verdict], answer.token)[0]

    def undo(self, reviewer: Reviewer, id: int) -> Verdict | None:
        """None if it is already undone."""
        verdict = self.decisions.verdicts.get(id)
        if verdict:
            if verdict.person != reviewer.person:
                raise AuditorError(f"That verdict is {verdict.reviewer}'s, so only they can undo it.")
            withdraw_verdicts(self.store.database, [id])
            self.decisions.refresh()
            self._rounds.forget()
        return verdict

    def follow_up(self, id: int) -> str:
        """The example to show after this verdict: its reverse pair, if it names a relation that that one lacks."""
        self.decisions.refresh()
        if (verdict := self.decisions.verdicts.get(id)) is None:
            return ""
        labels = [each.label for each in verdict.facts.holds if each.reversed]
        if not labels or (row := self.questions.reverse_rows[self.row_of(verdict.example)]) < 0:
            return ""
        pair = self.store.examples.iloc[row]
        return "" if pair["id"] in self.decisions.reviewed or pair["label"] in labels else pair["id"]

    def ruling_on(self, example: str) -> Verdict | None:
        return self.decisions[example].ruling if example in self.decisions else None

    def _use(self, store: Store) -> None:
        self.store, self.questions, self.credit = store, Questions(store), word_credit(store)
        self.decisions = Decisions(store)  # anew, since a turned wording turns stored verdicts

    def _row_of(self, example: str) -> int:
        if (row := int(self.store.rows_of([example])[0])) < 0:
            raise AuditorError("This audit has no such example. Reload the page.")
        return row

    def _queues(self, reviewer: Reviewer) -> tuple[dict[str, Queue], list[Turn]]:
        """The lists by name, and the second looks that are due."""
        estimates, categories = (read_samples(self.store.database, kind) for kind in (ESTIMATE, CATEGORY))
        looks = second_looks(reviewer, estimates)
        found = [
            *([self._rounds.queue(self.store, self.decisions)] if started(self.store) else []),
            *(queues.estimate_queue(reviewer, sample, [look.turn for look in looks]) for sample in estimates),
            *([queues.category_queue(reviewer, categories)] if categories else []),
            self.suspects.queue(reviewer),
            *([queues.judge_queue(reviewer)] if self.decisions.evidence else []),
            queues.conflicts_queue(reviewer),
        ]
        return {each.name: each for each in found}, [look.turn for look in looks if look.is_due]

    def _free(self, reviewer: Reviewer, waiting: list[Turn]) -> Turn | None:
        """An example on someone else's screen is passed over, but not for long: if they have gone, it is a gap."""
        taken = {
            id
            for other, (id, since) in self._showing.items()
            if other != reviewer.person and time.monotonic() - since < HELD_SECONDS
        }
        return next((turn for turn in waiting if turn.example not in taken), waiting[0] if waiting else None)

    def _check_is_current(self, answer: Answer) -> None:
        ruling = self.ruling_on(answer.example)
        if answer.queue == CONFLICTS and ruling and ruling.id != answer.ruling:
            raise Outdated(f"{ruling.reviewer} has just ruled on this. To replace that ruling, answer again.")
        for label, wording in answer.wordings.items():
            if self.questions.relations[label].statement("{head}", "{tail}") != wording:
                raise Outdated(f"The wording of {label} has just changed. Read it, and answer again.")

    def _facts(self, row: int, answer: Answer) -> Facts:
        if answer.status != "decided":
            return Facts(answer.status)
        if not (answer.holds or answer.offered):
            raise AuditorError("Choose an answer first.")
        relation = self.questions.answers.relation
        return self.questions.facts(row, map(relation, answer.holds), map(relation, answer.offered))


def has_work(queue: Queue) -> bool:
    """The suspects always have, even before they are ranked."""
    return bool(queue.waiting or queue.preparing) or queue.total is None
