"""Second looks: the answers that an example has had, and the error-rate sample's surprising ones, to be asked again."""

from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from auditor.review.policy import Decision, Decisions, is_wrong
from auditor.review.queues import MEASURE, Reviewer, Turn
from auditor.review.sampling import lot
from auditor.stats.slips import MOST_LOOKS, NOT_ASKED, RIGHT, UNCLEAR, WRONG, needs_another_look
from auditor.store.contents import AskedAgain
from auditor.store.ledger import ASKED, Verdict
from auditor.store.samples import ESTIMATE, Sample, read_samples

RESTS = range(6, 16)  # how many other verdicts come between two looks; it varies, so that there is no rhythm
CODES = {False: RIGHT, True: WRONG, None: UNCLEAR}


class SampleLooks:
    """The answers that an error-rate sample's examples got through it, on the page or in sheets."""

    def __init__(self, decisions: Decisions, sample: Sample) -> None:
        self.decided = [each for id in sample.examples if (each := decisions.get(id))]
        self.strata = sample.strata[[each.row for each in self.decided]]
        self.looks = [self._blind(each.looks) if not each.is_shared else [] for each in self.decided]
        self.answers = np.full((len(self.decided), MOST_LOOKS), NOT_ASKED)
        for given, each, looks in zip(self.answers, self.decided, self.looks, strict=True):
            said = [is_wrong(verdict.judgement, each.label, each.negative) for verdict in looks[:MOST_LOOKS]]
            if each.judgement.status == "doubted":
                said = [None]
            codes = [CODES[wrong] for wrong in said or [each.wrong]]  # other verdicts show what is usual
            given[: len(codes)] = codes

    @staticmethod
    def _blind(answers: list[Verdict]) -> list[Verdict]:
        """A verdict that someone went back to and revised is no slip, so it ends the looks."""
        return list(takewhile(lambda each: ESTIMATE in each.through, reversed(answers)))[::-1]

    @property
    def doubted(self) -> list[tuple[Decision, Verdict]]:
        """Each example that needs another look, with its last answer. A dispute goes to a ruling instead."""
        again = needs_another_look(self.strata, self.answers)
        return [
            (each, looks[-1])
            for each, looks, is_doubted in zip(self.decided, self.looks, again, strict=True)
            if is_doubted and looks and not each.ruling and each.wrong is not None
        ]


def awaiting_a_look(decisions: Decisions) -> set[str]:
    """The ids to be asked again: the error-rate samples' surprising answers, and those that may be by habit."""
    samples = read_samples(decisions.store.database, ESTIMATE)
    surprising = {last.example for sample in samples for _, last in SampleLooks(decisions, sample).doubted}
    return surprising | decisions.habits.to_ask


def ask_again(decisions: Decisions, ids: Iterable[str]) -> None:
    """Call it as these are handed out, so that their next answer is a further look even in a table without `look`."""
    earlier = decisions.store.state.or_default(AskedAgain).looks
    if looks := {id: decisions.next_look(id) for id in ids if id in decisions}:
        decisions.store.state.put(AskedAgain(earlier | looks))


def open_looks(decisions: Decisions) -> dict[str, str]:
    """By id, the `look` of each example that has been handed out again, and not answered since."""
    looks = decisions.store.state.or_default(AskedAgain).looks
    return {id: ASKED + look for id, look in looks.items() if look == decisions.next_look(id)}


class SecondLook(NamedTuple):
    after: int  # the id of the verdict that calls for it
    turn: Turn
    is_due: bool


def second_looks(reviewer: Reviewer, estimates: Iterable[Sample]) -> list[SecondLook]:
    """Their own, to be dealt on the page, oldest first."""
    since = {verdict.id: count for count, verdict in enumerate(reversed(reviewer.verdicts))}
    decisions, looks = reviewer.decisions, []
    for sample in estimates:
        again = [last for _, last in SampleLooks(decisions, sample).doubted]
        again += [decisions[id].answers[-1] for id in decisions.habits.to_ask.intersection(sample.examples)]
        looks += [
            SecondLook(last.id, Turn(last.example, MEASURE), since[last.id] >= _rest(last))
            for last in again
            if last.id in since
        ]
    return sorted(looks)


def _rest(verdict: Verdict) -> int:
    return RESTS[lot(verdict.id, verdict.example)[0] % len(RESTS)]
