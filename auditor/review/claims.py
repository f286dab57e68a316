"""How answers add up. A claim is a pair and a relation, and an answer changes only the claims that it is about."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

from auditor.corpus.examples import Directed
from auditor.store.ledger import Facts, Verdict

CONFLICT = Facts("conflict")


def after(earlier: Facts, answer: Facts, label: str, negative: str) -> Facts:
    """What a reviewer holds of an example with this `label`, once `answer` has followed their `earlier` facts.

    A complete list is about every claim, and so is an `unsure` that names none.
    """
    own, nothing = Directed(label), Directed(negative)
    if answer.complete or answer == Facts("unsure"):
        return answer

    def stands(relation: Directed) -> bool:
        return answer.truth_of(relation, negative) is None and relation not in answer.unsure_of

    holds = [each for each in earlier.holds if stands(each) or answer.truth_of(each, negative)]
    if answer.unsure_of:
        holds = [each for each in holds if each != nothing]  # it denied what is now in doubt
    holds = sorted(dict.fromkeys([*holds, *answer.holds]), key=lambda each: each.reversed)
    rejected = {each for each in (*earlier.rejected, own) if earlier.truth_of(each, negative) is False and stands(each)}
    if earlier.holds:
        rejected.discard(nothing)  # it only followed from what held
    complete = earlier.complete and bool(holds) and not answer.unsure_of
    if complete and own not in earlier.rejected:
        rejected.discard(own)  # the list says so still
    facts = Facts("decided", tuple(holds), tuple(sorted({*rejected, *answer.rejected})), complete)
    is_about_others = answer.status == "unsure" and facts.truth_of(own, negative) is not None
    return facts if is_about_others else replace(facts, status=answer.status)


def uncorrected(answers: Iterable[Verdict]) -> list[Verdict]:
    """Without those that their reviewer has since corrected in the same row of a sheet. The order is kept."""
    latest: dict[object, Verdict] = {}
    for each in answers:
        question = each.person, each.adjudicates, each.look or each.id
        latest.pop(question, None)
        latest[question] = each
    return list(latest.values())


def opinion(answers: Iterable[Verdict], label: str, negative: str) -> Verdict:
    """The last of the `answers`, with the facts that they leave together. There must be at least one.

    A complete list that left out the label gave its replacement. It goes if that row's label is confirmed after all.
    """
    last, *later = uncorrected(answers)
    own, listed_on = Directed(label), last.example
    for each in later:
        is_replacement = last.facts.complete and own not in last.facts.holds
        if each.replaces or (is_replacement and own in each.facts.holds and each.example == listed_on):
            last = each
        else:
            last = replace(each, facts=after(last.facts, each.facts, label, negative))
        if each.facts.complete:
            listed_on = each.example
    return last


def combine(opinions: list[Facts], negative: str) -> Facts:
    """Several reviewers' facts: their union if no two contradict each other. `unsure` yields to an answer."""
    if len(set(opinions)) == 1:
        return opinions[0]
    status, *others = {facts.status for facts in opinions} - {"unsure"} or {"unsure"}
    if others or any(contradict(first, second, negative) for first, second in combinations(opinions, 2)):
        return CONFLICT
    holds = tuple(dict.fromkeys(relation for facts in opinions for relation in facts.holds))
    rejected = tuple(sorted({relation for facts in opinions for relation in facts.rejected}))
    return Facts(status, holds, rejected, any(facts.complete for facts in opinions))


def contradict(first: Facts, second: Facts, negative: str) -> bool:
    return any(
        {first.truth_of(relation, negative), second.truth_of(relation, negative)} == {True, False}
        for relation in (*first.named, *second.named)
    )
