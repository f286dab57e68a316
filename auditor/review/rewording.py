"""Changing the relations' names and wording, without changing what reviewers have said.

On the page a person chooses statements, which are stored as relations with a direction. When a wording is turned round,
the same statement stands for the other direction, so those verdicts are turned with it. Sheets name the relations
themselves, and stay as they are.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import msgspec

from auditor.corpus.examples import Directed
from auditor.errors import AuditorError
from auditor.relations.relation import turned
from auditor.review.answers import Answers
from auditor.review.questions import Questions
from auditor.signals.stored import audit_relations
from auditor.store.contents import OwnRelations, StoredRecord
from auditor.store.folder import Store
from auditor.store.ledger import Judgement, Verdict, move_verdict, read_verdicts

LONGEST = 300  # characters of a wording


class EarlierWording(msgspec.Struct, frozen=True):
    statement: str  # with {head} and {tail}
    own: str  # the user's wording, if it was theirs
    guessed: bool
    until: int  # the id of the last verdict that was given before it was replaced
    was_turned: bool  # what replaced it is the same, the other way round


class EarlierWordings(StoredRecord, frozen=True):
    """By label, oldest first."""

    entry = "earlier_wordings"
    labels: dict[str, list[EarlierWording]] = {}


def earlier_wordings(store: Store, label: str) -> list[EarlierWording]:
    return (store.state.get(EarlierWordings) or EarlierWordings()).labels.get(label, [])


def describe(store: Store, details: Mapping[str, dict[str, str]]) -> None:
    """These become the user's own name, description and wording of each label."""
    before, own, verdicts = audit_relations(store), _own(store), read_verdicts(store.database)
    with store.state.together():
        store.state.put(OwnRelations({**own, **details}))
        after, turned_labels = audit_relations(store), set()
        earlier = dict((store.state.get(EarlierWordings) or EarlierWordings()).labels)
        for label in details:
            old, new = (each[label].statement("{head}", "{tail}") for each in (before, after))
            if old == new and before[label].source == after[label].source:
                continue
            replaced = EarlierWording(
                statement=old,
                own=own.get(label, {}).get("wording", ""),
                guessed=before[label].direction_is_guessed,
                until=verdicts[-1].id if verdicts else 0,
                was_turned=new == turned(old),
            )
            earlier[label] = [*earlier.get(label, []), replaced]
            if replaced.was_turned:
                turned_labels.add(label)
        store.state.put(EarlierWordings(earlier))
        _turn_verdicts(store, verdicts, turned_labels)


def correct_wording(store: Store, label: str, wording: str) -> None:
    """One that a person typed. It becomes their own, as if `--relations` had given it."""
    wording = " ".join(wording.split()).rstrip(".")
    if not ("{head}" in wording and "{tail}" in wording) or len(wording) > LONGEST:
        raise AuditorError("The wording is one short statement with both {head} and {tail} in it.")
    if label == store.negative:
        raise AuditorError(f"{label} means no relation, so it has no wording.")
    reword(store, {_other_way(store, label): turned(wording), label: wording})


def undo_rewording(store: Store, label: str) -> None:
    """Goes back to the wording before the present one. Undoing twice changes nothing."""
    both = {label, _other_way(store, label)}
    wordings = {each: earlier[-1].own for each in both if (earlier := earlier_wordings(store, each))}
    if not wordings:
        raise AuditorError("This wording has not been changed.")
    reword(store, wordings)


def wording_as_read(questions: Questions, verdict: Verdict, row: int, label: str) -> str:
    """The statement that the reviewer had before them, the way round that the verdict's facts now are."""
    since = _replaced_since(questions.store, verdict, label)
    if not since:
        return questions.relations[label].statement("{head}", "{tail}")
    turns = sum(each.was_turned for each in since)
    if turns % 2 and _follows_turns(questions, verdict, row, label):
        return turned(since[0].statement)
    return since[0].statement


def reword(store: Store, wordings: Mapping[str, str]) -> None:
    """By label. With an empty wording, the label goes back to the bundled or guessed one."""
    details = {label: {**_own(store).get(label, {}), "wording": wording} for label, wording in wordings.items()}
    describe(store, {label: {name: text for name, text in each.items() if text} for label, each in details.items()})


def _other_way(store: Store, label: str) -> str:
    return Answers([label], store.negative).directed(label, True).label


def _own(store: Store) -> dict[str, dict[str, str]]:
    return (store.state.get(OwnRelations) or OwnRelations()).details


def _replaced_since(store: Store, verdict: Verdict, label: str) -> list[EarlierWording]:
    return [each for each in earlier_wordings(store, label) if verdict.queue and verdict.id <= each.until]


def _follows_turns(questions: Questions, verdict: Verdict, row: int, label: str) -> bool:
    """Under a guessed wording either direction confirmed the example's own label, and that stays so."""
    own = questions.examples["label"].iloc[row]
    confirmed = own in (label, questions.other_way(label)) and Directed(own) in verdict.judgement.holds
    was_guessed = _replaced_since(questions.store, verdict, label)[0].guessed
    return not questions.is_symmetric(label) and not (confirmed and was_guessed)


def _turn_verdicts(store: Store, verdicts: list[Verdict], labels: set[str]) -> None:
    affected = [each for each in verdicts if each.queue and not each.version and labels & _named(each.judgement)]
    if not affected:
        return
    questions = Questions(store)
    for verdict, row in zip(affected, store.rows_of([each.example for each in affected]), strict=True):
        turning = {
            label for label in labels & _named(verdict.judgement) if _follows_turns(questions, verdict, row, label)
        }
        if turning:
            judgement = _turned_facts(questions, row, verdict.judgement, turning)
            store.state.change(partial(move_verdict, verdict=replace(verdict, judgement=judgement)))


def _named(judgement: Judgement) -> set[str]:
    return {each.label for each in judgement.named}


def _turned_facts(questions: Questions, row: int, judgement: Judgement, labels: set[str]) -> Judgement:
    def restated(relation: Directed) -> Directed:
        if relation.label not in labels:
            return relation
        return questions.answers.directed(relation.label, not relation.reversed)

    # Beside a relation, "no relation" only says that it belongs to the reverse pair, which is now decided again.
    holds = [restated(each) for each in judgement.holds if each.label != questions.negative]
    holds = questions.holding(row, holds) if holds else list(judgement.holds)
    own = Directed(questions.examples["label"].iloc[row])
    if questions.store.dataset.has_documents and own not in judgement.named and not judgement.complete:
        holds = [each for each in holds if each.label != questions.negative]  # an added fact denies no other
    return questions.answers.chosen(holds, map(restated, judgement.named), complete=judgement.complete)
