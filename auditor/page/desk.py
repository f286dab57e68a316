"""What each reviewer is dealt next, and what becomes of their answers, while several work at once."""

import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from auditor.errors import AuditorError
from auditor.experiments.running import word_credit
from auditor.fixes.batches import Settled, settle
from auditor.fixes.rounds import AHEAD, draw_ahead, is_round_due, teaching_answers
from auditor.page.background import Background
from auditor.page.messages import Answer
from auditor.page.suspects import Suspects
from auditor.page.teaching import teach_and_measure
from auditor.progress import SILENT
from auditor.review import queues
from auditor.review.policy import Decisions
from auditor.review.questions import Questions
from auditor.review.queues import ASIDE, CONFLICTS, FIX, MEASURE, SUSPECTS, Queue, Reviewer, Turn
from auditor.review.sampling import draw_estimate
from auditor.review.second_looks import second_looks
from auditor.signals.reading import (
    can_teach,
    finish_ranking,
    has_ranking,
    has_started,
    is_ranked,
    rank_roughly,
    read_claims,
)
from auditor.store.folder import Store
from auditor.store.ledger import Judgement, Verdict, add_verdicts, withdraw_verdicts
from auditor.store.samples import CATEGORY, ESTIMATE, read_samples

HELD_SECONDS = 120
SCORING, REREADING = "Scoring the labels", "Reading the new wording"
SAMPLING, DRAWING = "Drawing the sample", "Drawing the next round"


class Outdated(AuditorError):
    """The answer is to a question that has changed since it was shown."""


@dataclass(frozen=True)
class Deal:
    queues: dict[str, Queue]
    turn: Turn | None = None


class Desk:
    """Hold `lock`, and call `refresh`, before any other method. One that `leads` opens at the first step to do."""

    def __init__(self, store: Store, *, leads: bool = False) -> None:
        self.leads = leads
        self.lock = threading.Lock()
        self.scoring, self.drawing = Background(store.progress), Background(SILENT)
        self._use(store)
        self.suspects = Suspects()
        self._due: set[str] = set()
        self._showing: dict[str, tuple[str, float]] = {}
        self.row_of = cache(self._row_of)

    def close(self) -> None:
        self.drawing.stop()
        self.scoring.stop()
        self.suspects.stop()

    @property
    def jobs(self) -> list[Future[Any]]:
        return [*self.scoring.unfinished, *self.drawing.unfinished, *filter(None, [self.suspects.job])]

    @property
    def is_scoring(self) -> bool:
        return bool(self._due - {DRAWING, SAMPLING})

    def refresh(self) -> None:
        """Takes in what other commands and other reviewers have done."""
        # First, so that a job which has ended is seen with its results.
        self._due = self.scoring.due() | self.drawing.due()
        store = self.store.reopened()
        if store.dataset.fingerprint != self.store.dataset.fingerprint:
            raise AuditorError(f"{store.folder} now holds a different dataset. Start the command again.")
        names = store.state.names() | self.store.state.names()
        if store.state.identities(*names) != self.store.state.identities(*names):
            self._use(store)
        self.decisions.refresh()

    def score(self) -> None:
        self.scoring.start(f"{SCORING}, part 1 of 2", self.store, rank_roughly)
        self.scoring.start(f"{SCORING}, part 2 of 2", self.store, finish_ranking)

    def draw_round(self, *, hurries: bool = False) -> None:
        """Beside the scoring, on what that has so far."""
        if can_teach(self.store) and DRAWING not in self._due:
            self.drawing.start(DRAWING, self.store, partial(draw_ahead, hurries=hurries))

    def draw_sample(self, size: int, seed: int) -> None:
        """Or extends it. A new one comes after the scoring, since its strata follow the scores."""
        is_new = all(each.seed != seed for each in read_samples(self.store.database, ESTIMATE))
        worker = self.scoring if is_new else self.drawing
        worker.start(SAMPLING, self.store, lambda store: draw_estimate(Decisions(store), size, seed))

    def read_new_wording(self) -> None:
        """Until it is read its relation has no evidence, so the list of changes comes after it."""

        def read(store: Store) -> None:
            if has_started(store):
                read_claims(store, wait=True)

        self.refresh()
        self.scoring.start(REREADING, self.store, read)

    def deal(self, reviewer: Reviewer, place: str, asked: Turn | None = None) -> Deal:
        """`place` is a list, or a step that has none. The reviewer may have `asked` for an example."""
        settled = self.settled = settle(self.decisions)
        # Until `fix` is over, its own rounds deal its sample.
        samples = [
            each for each in read_samples(self.store.database, ESTIMATE) if settled.is_over or not each.is_of_fix
        ]
        looks = second_looks(reviewer, samples)
        if place == SUSPECTS and has_ranking(self.store):
            # While a new wording is read, its relation has no evidence, so the last ranking serves.
            last_serves = REREADING in self._due and self.suspects.queue(reviewer).waiting
            if not last_serves:
                self.suspects.keep_up(self.store, self.decisions)
        lists = self._lists(reviewer, settled, queues.measure_queue(reviewer, samples, [each.turn for each in looks]))
        if place in (FIX, MEASURE) and is_round_due(settled, AHEAD):
            self._keep_drawing(settled)
        turn = None
        if asked:
            # Where its list still waits for it, it is asked as that list asks.
            listed = source.waiting if (source := lists.get(asked.queue or place)) else []
            unlisted = asked._replace(queue=asked.queue or ASIDE)
            turn = next((each for each in listed if each.example == asked.example), unlisted)
        elif place in lists and has_ranking(self.store):
            second_look = next((look.turn for look in looks if look.is_due and look.turn.queue == place), None)
            turn = second_look or self._free(reviewer, lists[place].waiting)
        if reviewer.name:
            self._showing[reviewer.person] = turn.example if turn else "", time.monotonic()
        return Deal(lists, turn)

    def record(self, reviewer: Reviewer, answer: Answer) -> None:
        """A save that is sent again is stored once."""
        if not reviewer.name:
            raise AuditorError("Type your name first.")
        row, queue = self.row_of(answer.example), answer.queue or ASIDE
        earlier = reviewer.verdicts_on(answer.example)
        if any(each.recording == answer.token for each in earlier):
            return
        self._check_is_current(answer, earlier)
        judgement, note = self._judgement(row, answer), answer.note.strip()
        if earlier and queue not in (ASIDE, CONFLICTS):
            note = note or earlier[-1].note
        through = queues.sample_kinds(Turn(answer.example, queue), read_samples(self.store.database, ESTIMATE))
        verdict = Verdict(answer.example, reviewer.name, judgement, note, through, queue == CONFLICTS, queue=queue)
        add_verdicts(self.store, [verdict], answer.token)
        self.decisions.refresh()

    def undo(self, reviewer: Reviewer, id: int) -> Verdict | None:
        """None if it is already undone."""
        verdict = self.decisions.verdicts.get(id)
        if verdict:
            if verdict.person != reviewer.person:
                raise AuditorError(f"That verdict is {verdict.reviewer}'s, so only they can undo it.")
            withdraw_verdicts(self.store.database, [id])
            self.decisions.refresh()
        return verdict

    def _use(self, store: Store) -> None:
        self.store, self.questions = store, Questions(store)
        self.credit = word_credit(store)
        self.decisions = Decisions(store)  # anew, since a turned wording changes which answers count
        self.settled = settle(self.decisions)  # as of the last screen, so that browsing its changes need not redo it

    def _row_of(self, example: str) -> int:
        if (row := int(self.store.rows_of([example])[0])) < 0:
            raise AuditorError("This audit has no such example. Reload the page.")
        return row

    def _keep_drawing(self, settled: Settled) -> None:
        """Only the list of changes waits for the scoring, as it does in `fix`, since it is made once."""
        if not (self._due or is_ranked(self.store)):
            self.score()
            self._due = self.scoring.due()
        if not (self.is_scoring and settled.campaign.asked == teaching_answers(settled)):
            self.draw_round()

    def _lists(self, reviewer: Reviewer, settled: Settled, sampled: Queue) -> dict[str, Queue]:
        categories = read_samples(self.store.database, CATEGORY)
        teaching, measuring = teach_and_measure(reviewer, settled, sampled)
        suspects = self.suspects.queue(reviewer)
        found = [
            teaching,
            replace(measuring, preparing=measuring.preparing or SAMPLING in self._due),
            *([queues.category_queue(reviewer, categories)] if categories else []),
            replace(suspects, preparing=suspects.preparing or not has_ranking(self.store)),
            *([queues.judge_queue(reviewer)] if self.decisions.evidence else []),
            queues.conflicts_queue(reviewer),
        ]
        return {each.name: each for each in found}

    def _free(self, reviewer: Reviewer, waiting: list[Turn]) -> Turn | None:
        """An example on someone else's screen is passed over, but not for long: if they have gone, it is a gap."""
        taken = {
            id
            for other, (id, since) in self._showing.items()
            if other != reviewer.person and time.monotonic() - since < HELD_SECONDS
        }
        return next((turn for turn in waiting if turn.example not in taken), waiting[0] if waiting else None)

    def _check_is_current(self, answer: Answer, earlier: list[Verdict]) -> None:
        decision = self.decisions.get(answer.example)
        if answer.queue == CONFLICTS and decision and decision.ruling and decision.ruling.id > answer.seen:
            name = decision.ruling.reviewer
            raise Outdated(f"{name} has just ruled on this. To replace that ruling, answer again.")
        if earlier and earlier[-1].id > answer.seen:
            raise Outdated("You have answered this since, and that answer stands. To replace it, answer again.")
        for label, wording in answer.wordings.items():
            if self.questions.relations[label].statement("{head}", "{tail}") != wording:
                raise Outdated(f"The wording of {label} has just changed. Read it, and answer again.")

    def _judgement(self, row: int, answer: Answer) -> Judgement:
        relation = self.questions.answers.relation
        if answer.status == "unsure":
            return Judgement("unsure", unsure_of=tuple(map(relation, answer.offered)))
        if answer.status != "decided":
            return Judgement(answer.status)
        if not (answer.holds or answer.offered):
            raise AuditorError("Choose an answer first.")
        return self.questions.judgement(row, map(relation, answer.holds), map(relation, answer.offered))
