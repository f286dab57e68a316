"""How often a model's answers agree with people's verdicts."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import msgspec
import numpy as np

from auditor.review.policy import Decisions, model_doubt
from auditor.stats.intervals import Rate, bounded_share

CAVEAT = (
    "These answers are model-labelled, and decide nothing. Agreement is on whether the label is right, among the "
    "examples that both people and the model judged. Those are not a random sample, so it may differ elsewhere."
)


class Agreeing(msgspec.Struct, frozen=True):
    label: str  # empty for all labels together
    compared: int
    agreed: int
    rate: Rate | None


class JudgeAgreement(msgspec.Struct, frozen=True):
    models: dict[str, int]  # answers
    unanswered: int  # refusals, and replies that were cut off or could not be read
    overall: Agreeing
    by_relation: list[Agreeing]  # most disagreements first
    differing: list[str]  # ids, the model's surest first
    caveat: str = CAVEAT


def judge_agreement(decisions: Decisions) -> JudgeAgreement | None:
    """None if no model has been asked."""
    evidence = {id: each for id, each in decisions.evidence.items() if not each.is_shared}
    failed = {each.example for each in decisions.verdicts.values() if each.judgement.status == "unanswered"}
    if not (evidence or failed):
        return None
    agreed: dict[str, list[bool]] = defaultdict(list)
    for id, agrees, _ in _compared(decisions):
        agreed[decisions[id].label].append(agrees)
    by_relation = [_agreeing(label, answers) for label, answers in sorted(agreed.items())]
    return JudgeAgreement(
        dict(Counter(verdict.reviewer for each in evidence.values() for verdict in each.deciders)),
        len(failed - evidence.keys()),
        _agreeing("", [answer for answers in agreed.values() for answer in answers]),
        sorted(by_relation, key=lambda each: each.agreed - each.compared),
        differing(decisions),
    )


def differing(decisions: Decisions) -> list[str]:
    """The examples on which a model and people differ, the model's surest first."""
    return [id for id, agrees, _ in sorted(_compared(decisions), key=lambda each: -each[2]) if not agrees]


def _compared(decisions: Decisions) -> Iterator[tuple[str, bool, float]]:
    """Each example that both have decided, whether they agree, and how sure the model is."""
    for id, decision in decisions.items():
        evidence = decisions.evidence.get(id)
        doubt = model_doubt(evidence) if evidence and not evidence.is_shared else None
        if doubt is not None and doubt != 0.5 and decision.wrong is not None:
            yield id, (doubt > 0.5) == decision.wrong, abs(doubt - 0.5)


def _agreeing(label: str, answers: list[bool]) -> Agreeing:
    """The share that agree, with the interval of `bounded_share`. With no answers there is no rate."""
    unbounded = np.array([len(answers) + 1])  # not a census: the rate is of what the model would do again
    rate = bounded_share(unbounded, np.zeros(len(answers), int), np.array(answers, float))
    return Agreeing(label, len(answers), sum(answers), rate)
