"""How answers add up. A claim is a pair and a relation, and an answer changes only the claims that it is about."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

from auditor.corpus.examples import Directed
from auditor.store.ledger import Judgement, Verdict

CONFLICT = Judgement("conflict")


def after(earlier: Judgement, answer: Judgement, label: str, negative: str) -> Judgement:
    """What a reviewer holds of an example with this `label`, once `answer` has followed their `earlier` judgement.

    A complete list is about every claim, and so is an `unsure` that names none.
    """
    own, nothing = Directed(label), Directed(negative)
    if answer.complete or answer == Judgement("unsure"):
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
    judgement = Judgement("decided", tuple(holds), tuple(sorted({*rejected, *answer.rejected})), complete)
    is_about_others = answer.status == "unsure" and judgement.truth_of(own, negative) is not None
    return judgement if is_about_others else replace(judgement, status=answer.status)


def uncorrected(answers: Iterable[Verdict]) -> list[Verdict]:
    """Without those that their reviewer has since corrected in the same row of a sheet. The order is kept."""
    latest: dict[object, Verdict] = {}
    for each in answers:
        question = each.person, each.adjudicates, each.look or each.id
        latest.pop(question, None)
        latest[question] = each
    return list(latest.values())


def opinion(answers: Iterable[Verdict], label: str, negative: str) -> Verdict:
    """The last of the `answers`, with the judgement that they leave together. There must be at least one.

    A complete list that left out the label gave its replacement. It goes if that row's label is confirmed after all.
    """
    last, *later = uncorrected(answers)
    own, listed_on = Directed(label), last.example
    for each in later:
        is_replacement = last.judgement.complete and own not in last.judgement.holds
        if each.replaces or (is_replacement and own in each.judgement.holds and each.example == listed_on):
            last = each
        else:
            last = replace(each, judgement=after(last.judgement, each.judgement, label, negative))
        if each.judgement.complete:
            listed_on = each.example
    return last


def combine(opinions: list[Judgement], negative: str) -> Judgement:
    """Several reviewers' judgements as one: their union, unless two contradict each other. `unsure` yields."""
    if len(set(opinions)) == 1:
        return opinions[0]
    status, *others = {judgement.status for judgement in opinions} - {"unsure"} or {"unsure"}
    if others or any(contradict(first, second, negative) for first, second in combinations(opinions, 2)):
        return CONFLICT
    holds = tuple(dict.fromkeys(relation for judgement in opinions for relation in judgement.holds))
    rejected = tuple(sorted({relation for judgement in opinions for relation in judgement.rejected}))
    return Judgement(status, holds, rejected, any(judgement.complete for judgement in opinions))


def contradict(first: Judgement, second: Judgement, negative: str) -> bool:
    return any(
        {first.truth_of(relation, negative), second.truth_of(relation, negative)} == {True, False}
        for relation in (*first.named, *second.named)
    )
