"""Who judged, and how well they agree."""

from collections import Counter

import msgspec
import numpy as np

from auditor.review.policy import CONFLICT, Decisions, is_wrong


class Agreement(msgspec.Struct, frozen=True):
    """Krippendorff's alpha on whether the label is right, over examples that two or more reviewers decided."""

    examples: int
    alpha: float | None  # None when every answer is the same


class Reviews(msgspec.Struct, frozen=True):
    examples: int  # that are decided, disputed or found unclear, with their exact duplicates
    wrong: int
    conflicts: int
    sources: dict[str, int]  # examples, by who answered, whether or not they decide
    reviewers: dict[str, int]
    rulings: dict[str, int]
    models: dict[str, int]  # answers that are evidence only
    set_aside: int  # verdicts whose example the dataset no longer has
    agreement: Agreement | None
    caveat: str


def reviews(decisions: Decisions) -> Reviews:
    own, evidence = ([each for each in part.values() if not each.is_shared] for part in (decisions, decisions.evidence))
    names = {verdict.person: verdict.reviewer for verdict in decisions.verdicts.values()}
    return Reviews(
        examples=len(decisions),
        wrong=sum(bool(each.wrong) for each in decisions.values()),
        conflicts=sum(each.facts == CONFLICT for each in own),
        sources=dict(Counter(each.deciders[0].source for each in [*own, *evidence])),
        reviewers=dict(Counter(names[person] for each in own for person in each.opinions)),
        rulings=dict(Counter(names[each.ruling.person] for each in own if each.ruling)),
        models=dict(Counter(names[verdict.person] for each in evidence for verdict in each.deciders)),
        set_aside=sum(bool(verdict.version) for verdict in decisions.verdicts.values()),
        agreement=_agreement(decisions),
        caveat=decisions.caveat,
    )


def _agreement(decisions: Decisions) -> Agreement | None:
    units = []
    for each in decisions.values():
        answers = [is_wrong(verdict.facts, each.label, each.negative) for verdict in each.opinions.values()]
        if not each.is_shared and answers.count(True) + answers.count(False) > 1:
            units.append((answers.count(True), answers.count(False)))
    if not units:
        return None
    import krippendorff

    counts = np.array(units)
    if not counts.sum(0).all():
        return Agreement(len(units), None)
    return Agreement(len(units), float(krippendorff.alpha(value_counts=counts, level_of_measurement="nominal")))
