"""The lists that a reviewer works through on the page, each as it stands for them now."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from auditor.corpus.examples import Directed
from auditor.review.judge.agreement import differing
from auditor.review.policy import CONFLICT, Decisions
from auditor.review.sampling import lot
from auditor.store.ledger import HUMAN, SHEET, Verdict
from auditor.store.samples import CATEGORY, ESTIMATE, Sample

FIX, SUSPECTS, CONFLICTS, JUDGE = "fix", "suspects", "conflicts", "judge"
MEASURE = f"{ESTIMATE}-0"  # every error-rate sample, and the questions of `fix` from its sample on
ASIDE = "aside"  # an example that the reviewer opened, and no list dealt
SHOWING_NOTES = (ASIDE, CONFLICTS)  # the others ask blind, so an answer there cannot take a note back
SHARED_ONE_IN = 5  # of a sample's examples go to every reviewer, to measure their agreement


class Turn(NamedTuple):
    example: str
    queue: str
    suggestions: tuple[Directed, ...] = ()  # relations that the question must offer


@dataclass(frozen=True)
class Queue:
    name: str
    title: str
    waiting: list[Turn]
    done: int
    total: int | None
    preparing: bool = False  # more is to come

    @property
    def has_work(self) -> bool:
        """The suspects always have, even before they are ranked."""
        return bool(self.waiting) or self.preparing or self.total is None

    @property
    def left(self) -> int:
        return self.total - self.done if self.total else 0


def sample_kinds(turn: Turn, estimates: Iterable[Sample]) -> tuple[str, ...]:
    """For `Verdict.through`. A sample of `fix` may also be dealt with its other rounds."""
    if turn.queue == CATEGORY:
        return (CATEGORY,)
    own = [each for each in estimates if turn.example in each.examples]
    is_dealt = any(turn.queue.startswith(ESTIMATE) or (turn.queue == FIX and each.is_of_fix) for each in own)
    return (ESTIMATE,) if is_dealt else ()


def standing_notes(history: Iterable[Verdict]) -> list[Verdict]:
    """One example's verdicts that have a note, without those whose author has since edited or cleared it."""
    noted: list[Verdict] = []
    for verdict in history:
        if verdict.queue in SHOWING_NOTES:
            noted = [each for each in noted if each.person != verdict.person]
        if verdict.note:
            noted.append(verdict)
    return noted


@dataclass(frozen=True)
class Reviewer:
    """Someone at the page, for the length of one request."""

    name: str
    decisions: Decisions
    second_opinions: bool = False  # they also want what others have reviewed

    @property
    def person(self) -> str:
        return self.name.casefold()

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """Their answers, oldest first, from the page and from sheets."""
        return [
            each
            for each in self.decisions.verdicts.values()
            if each.source == HUMAN and each.person == self.person and each.judgement.is_answer and not each.version
        ]

    @cached_property
    def on_page(self) -> list[Verdict]:
        return [each for each in self.verdicts if each.queue not in ("", SHEET)]

    def verdicts_on(self, example: str) -> list[Verdict]:
        return [each for each in self.verdicts if each.example == example]

    def note_shown(self, turn: Turn) -> str:
        """What they have noted on the example, for them to edit."""
        noted = standing_notes(self.decisions.history(turn.example)) if turn.queue in SHOWING_NOTES else []
        return " ".join(dict.fromkeys(each.note for each in noted if each.person == self.person))

    def reviewed_in(self, queue: str) -> set[str]:
        return {each.example for each in self.on_page if each.queue == queue and not self.decisions.is_outdated(each)}

    def is_wanted_for(self, id: str, *, shared: bool = False) -> bool:
        """With `shared`, or for second opinions, others' verdicts do not stand in for theirs. A ruling always does."""
        each = self.decisions.get(id)
        if each is None or (each.is_open and not each.ruling):
            return True
        return (shared or self.second_opinions) and not each.ruling and self.person not in each.opinions


def measure_queue(reviewer: Reviewer, samples: Iterable[Sample], second_looks: Sequence[Turn]) -> Queue:
    """Second looks are not counted, since a count that grew would tell that an answer was unexpected."""
    drawn = dict.fromkeys(id for sample in samples for id in sample.examples)
    new = _unreviewed(reviewer, drawn)
    return Queue(MEASURE, "Measuring", [*_turns(new, MEASURE), *second_looks], len(drawn) - len(new), len(drawn))


def category_queue(reviewer: Reviewer, samples: Iterable[Sample]) -> Queue:
    """Categories are dealt together, so that a row's place gives nothing away."""
    places: dict[str, int] = {}
    for sample in samples:
        places |= {id: min(place, places.get(id, place)) for place, id in enumerate(sample.examples)}
    new = _unreviewed(reviewer, sorted(places, key=lambda id: (places[id], lot(-1, id))))
    return Queue(CATEGORY, "Category samples", _turns(new, CATEGORY), len(places) - len(new), len(places))


def suspects_queue(reviewer: Reviewer, ranked: Sequence[str], preparing: bool) -> Queue:
    """The ranking leaves out what has been reviewed, so second opinions on that come first."""
    decisions = reviewer.decisions
    reviewed = [id for id, each in decisions.reviewed.items() if not each.through] if reviewer.second_opinions else []
    seen = reviewer.reviewed_in(SUSPECTS)
    waiting = _turns((id for id in [*reviewed, *ranked] if id not in seen and reviewer.is_wanted_for(id)), SUSPECTS)
    return Queue(SUSPECTS, "Suspects", waiting, len(seen), None, preparing)


def conflicts_queue(reviewer: Reviewer) -> Queue:
    """A conflict that they were unsure of is left for someone else."""
    own = {id: each for id, each in reviewer.decisions.items() if not each.is_shared}
    passed = {each.example for each in reviewer.verdicts if each.adjudicates and each.judgement.status == "unsure"}
    disputed = [id for id, each in own.items() if each.judgement == CONFLICT]
    waiting = _turns((id for id in disputed if id not in passed), CONFLICTS)
    total = len(disputed) + sum(bool(each.ruling) for each in own.values())
    return Queue(CONFLICTS, "Conflicts to settle", waiting, total - len(waiting), total)


def judge_queue(reviewer: Reviewer) -> Queue:
    decisions, seen = reviewer.decisions, reviewer.reviewed_in(JUDGE)
    waiting = _turns((id for id in differing(decisions) if id not in seen and not decisions[id].ruling), JUDGE)
    return Queue(JUDGE, "Where a model differs", waiting, len(seen), len(seen) + len(waiting))


def _unreviewed(reviewer: Reviewer, sampled: Iterable[str]) -> list[str]:
    return [id for id in sampled if reviewer.is_wanted_for(id, shared=lot(-2, id)[0] % SHARED_ONE_IN == 0)]


def _turns(ids: Iterable[str], queue: str) -> list[Turn]:
    return [Turn(id, queue) for id in ids]
