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
    duplicates: int  # among them: those that nobody saw, and that take the verdict on an exact duplicate
    wrong: int
    conflicts: int
    sources: dict[str, int]  # examples, by who answered, whether or not they decide
    reviewers: dict[str, int]
    rulings: dict[str, int]
    models: dict[str, int]  # answers that are evidence only
    set_aside: int  # verdicts whose example the dataset no longer has
    agreement: Agreement | None
    caveat: str

    @property
    def seen(self) -> int:
        """The examples that someone judged themselves."""
        return self.examples - self.duplicates

    @property
    def people(self) -> int:
        return len({name.casefold() for name in [*self.reviewers, *self.rulings]})


def reviews(decisions: Decisions) -> Reviews:
    own, evidence = ([each for each in part.values() if not each.is_shared] for part in (decisions, decisions.evidence))
    names = {verdict.person: verdict.reviewer for verdict in decisions.verdicts.values()}
    return Reviews(
        examples=len(decisions.reviewed),
        duplicates=sum(each.is_shared for each in decisions.reviewed.values()),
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
    return Agreement(len(units), nominal_alpha(np.array(units))) if units else None


def nominal_alpha(counts: np.ndarray) -> float | None:
    """Krippendorff's alpha for nominal data: one minus observed disagreement over that expected by chance.

    `counts` has a row for each unit, and says how many reviewers gave it each value. Units with fewer than two answers
    are left out. From Krippendorff (2011), "Computing Krippendorff's Alpha-Reliability", part C. None if the other
    units have fewer than two values among them, since no disagreement is then expected.
    """
    counts = counts[counts.sum(axis=1) > 1].astype(float)
    by_unit, by_value = counts.sum(axis=1), counts.sum(axis=0)
    if np.count_nonzero(by_value) < 2:
        return None
    total = by_value.sum()
    observed = ((by_unit**2 - (counts**2).sum(axis=1)) / (by_unit - 1)).sum()
    expected = (total**2 - (by_value**2).sum()) / (total - 1)
    return float(1 - observed / expected)
