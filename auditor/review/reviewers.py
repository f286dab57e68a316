"""Who judged, and how well they agree."""

from collections import Counter
from collections.abc import Hashable, Iterable

import msgspec
import numpy as np

from auditor.errors import counted
from auditor.review.policy import CONFLICT, Decision, Decisions, is_wrong
from auditor.store.ledger import Verdict


class Agreement(msgspec.Struct, frozen=True):
    """Krippendorff's alpha, over the examples for which two or more reviewers answered one question."""

    examples: int
    alpha: float | None  # None when every answer is the same


class Reviews(msgspec.Struct, frozen=True):
    examples: int  # that are decided, disputed or found unclear
    duplicates: int  # among them: those that nobody saw, and that a verdict on the same pair decides
    wrong: int
    conflicts: int
    sources: dict[str, int]  # examples, by who answered, whether or not they decide
    reviewers: dict[str, int]
    rulings: dict[str, int]
    models: dict[str, int]  # answers that are evidence only
    set_aside: int  # verdicts whose example the dataset no longer has
    agreement: Agreement | None  # on whether the label is right
    relation_agreement: Agreement | None  # on which relations hold
    caveat: str

    @property
    def agreement_in_words(self) -> str:
        """Empty if no example was judged twice."""
        questions = {"whether the label is right": self.agreement, "which relation holds": self.relation_agreement}
        parts = [
            f"{'complete' if each.alpha is None else format(each.alpha, '.2f')} on {question} "
            f"({counted(each.examples, 'example')})"
            for question, each in questions.items()
            if each
        ]
        if not parts:
            return ""
        return (
            f"The reviewers' agreement is {', and '.join(parts)}, by Krippendorff's alpha: 1 is perfect, 0 is chance."
        )

    @property
    def seen(self) -> int:
        """The examples that someone judged themselves."""
        return self.examples - self.duplicates

    @property
    def people(self) -> int:
        return len({name.casefold() for name in [*self.reviewers, *self.rulings]})


def reviews(decisions: Decisions) -> Reviews:
    own, evidence = ([each for each in part.values() if not each.is_shared] for part in (decisions, decisions.evidence))
    said = [(each.label, _own_opinions(each)) for each in own]
    names = {verdict.person: verdict.reviewer for verdict in decisions.verdicts.values()}
    return Reviews(
        examples=len(decisions.reviewed),
        duplicates=sum(each.is_shared for each in decisions.reviewed.values()),
        wrong=sum(bool(each.wrong) for each in decisions.values()),
        conflicts=sum(each.judgement == CONFLICT for each in own),
        sources=dict(Counter(each.deciders[0].source for each in [*own, *evidence])),
        reviewers=dict(Counter(names[verdict.person] for _, opinions in said for verdict in opinions)),
        rulings=dict(Counter(names[each.ruling.person] for each in own if each.ruling)),
        models=dict(Counter(names[verdict.person] for each in evidence for verdict in each.deciders)),
        set_aside=sum(bool(verdict.version) for verdict in decisions.verdicts.values()),
        agreement=_agreement(
            [is_wrong(one.judgement, label, decisions.negative) for one in each] for label, each in said
        ),
        relation_agreement=_agreement([frozenset(one.judgement.holds) or None for one in each] for _, each in said),
        caveat=decisions.caveat,
    )


def _own_opinions(decision: Decision) -> list[Verdict]:
    """Of those who judged this very example, and not only another of its pair."""
    people = {each.person for each in decision.answers}
    return [each for person, each in decision.opinions.items() if person in people]


def _agreement(answers: Iterable[list[Hashable]]) -> Agreement | None:
    """`answers` has each reviewer's for each example. None is no answer to this question."""
    given = (Counter(answer for answer in each if answer is not None) for each in answers)
    units = [each for each in given if each.total() > 1]
    values = set().union(*units)
    counts = np.array([[unit[value] for value in values] for unit in units])
    return Agreement(len(units), nominal_alpha(counts)) if units else None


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
