"""The questions of `fix` as two lists: those that teach the model, and those that measure its changes."""

from dataclasses import replace

from auditor.fixes.batches import Settled
from auditor.fixes.rounds import teaching_answers
from auditor.fixes.stored import Ask
from auditor.review.queues import FIX, MEASURE, Queue, Reviewer, Turn


def teach_and_measure(reviewer: Reviewer, settled: Settled, sampled: Queue) -> tuple[Queue, Queue]:
    """They count against the whole budget, since rounds mean nothing to the reviewer.

    The second also has what the error-rate samples ask outside the rounds, which is `sampled`.
    """
    campaign, total = settled.campaign, teaching_answers(settled)
    asked = min(total, campaign.asked)
    border, is_open = len(campaign.asks) - (campaign.asked - asked), set(settled.waiting).__contains__
    early = _turns(reviewer, list(filter(is_open, campaign.asks[:border])), FIX)
    teaching = Queue(FIX, "Teaching", early, asked - len(early), total, preparing=asked < total)

    later = campaign.asks[border:]
    waiting = _turns(reviewer, list(filter(is_open, later)), MEASURE)
    # Once `fix` is over, `sampled` has its sample too.
    counted_twice = {ask.id for ask in later if settled.is_over} & set(
        settled.sample.examples if settled.sample else ()
    )
    return teaching, replace(
        sampled,
        waiting=[*sampled.waiting, *([] if teaching.has_work else waiting)],
        done=sampled.done + len(later) - len(waiting) - len(counted_twice),
        total=(sampled.total or 0) + campaign.budget - total - len(counted_twice),
        preparing=campaign.asked < campaign.budget and not teaching.has_work,
    )


def _turns(reviewer: Reviewer, asks: list[Ask], queue: str) -> list[Turn]:
    """Another person's second look comes last: only they can take a slip back, and anyone else would dispute it."""

    def is_anothers(ask: Ask) -> bool:
        decision = reviewer.decisions.get(ask.id)
        return decision is not None and reviewer.person not in decision.opinions

    return [Turn(ask.id, queue, ask.offered) for ask in sorted(asks, key=is_anothers)]
