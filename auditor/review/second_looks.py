"""A reviewer's surprising verdicts in the error-rate samples, to be dealt to them again."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from auditor.review.policy import is_wrong
from auditor.review.queues import Reviewer, Turn, estimate_name
from auditor.review.sampling import lot
from auditor.stats.slips import MOST_LOOKS, NOT_ASKED, RIGHT, UNCLEAR, WRONG, needs_another_look
from auditor.store.ledger import Verdict
from auditor.store.samples import Sample

RESTS = range(6, 16)  # how many other verdicts come between two looks; it varies, so that there is no rhythm
CODES = {False: RIGHT, True: WRONG, None: UNCLEAR}


class SecondLook(NamedTuple):
    after: int  # the id of the verdict that calls for it
    turn: Turn
    is_due: bool


def second_looks(reviewer: Reviewer, estimates: Iterable[Sample]) -> list[SecondLook]:
    """Oldest first."""
    since = {verdict.id: count for count, verdict in enumerate(reversed(reviewer.verdicts))}
    return sorted(
        SecondLook(last.id, Turn(last.example, estimate_name(sample)), since[last.id] >= _rest(last))
        for sample in estimates
        for last in _doubted(reviewer, sample)
    )


def _rest(verdict: Verdict) -> int:
    return RESTS[lot(verdict.id, verdict.example)[0] % len(RESTS)]


def _doubted(reviewer: Reviewer, sample: Sample) -> list[Verdict]:
    decided = {id: each for id in sample.examples if (each := reviewer.decisions.get(id))}
    looks = _blind_looks(reviewer, estimate_name(sample))
    answers = np.full((len(decided), MOST_LOOKS), NOT_ASKED)
    for given, (id, each) in zip(answers, decided.items(), strict=True):
        own = [is_wrong(verdict.facts, each.label, each.negative) for verdict in looks[id][:MOST_LOOKS]]
        codes = [CODES[wrong] for wrong in own or [each.wrong]]  # others' verdicts show what is usual
        given[: len(codes)] = codes
    again = needs_another_look(sample.strata[[each.row for each in decided.values()]], answers)
    return [
        looks[id][-1]
        for (id, each), is_doubted in zip(decided.items(), again, strict=True)
        if is_doubted and looks[id] and not each.ruling
    ]


def _blind_looks(reviewer: Reviewer, queue: str) -> dict[str, list[Verdict]]:
    """By example. A verdict that they went back to and revised is no slip, so it ends the looks."""
    looks: dict[str, list[Verdict]] = defaultdict(list)
    for verdict in reviewer.verdicts:
        looks[verdict.example] = [*looks[verdict.example], verdict] if verdict.queue == queue else []
    return looks
