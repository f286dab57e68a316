"""Changing the relations' names and wording, and what that means for earlier answers.

On the page a person chooses statements, which are stored as relations with a direction. Once a wording is turned round,
the same statement stands for the other direction. So those answers stop counting for that relation, and are asked
again. So are a sheet's yes and no. Its other verdicts name the relations themselves, and still count.
"""

from collections.abc import Mapping
from dataclasses import replace

import msgspec

from auditor.corpus.examples import Directed
from auditor.errors import AuditorError
from auditor.relations.details import LONGEST_GUIDELINE, TOO_LONG
from auditor.relations.relation import turned
from auditor.review.answers import Answers
from auditor.signals.stored import audit_relations
from auditor.store.contents import Guidelines, OwnRelations, StoredRecord
from auditor.store.folder import Store
from auditor.store.ledger import SHEET, Judgement, Verdict, read_verdicts
from auditor.store.versions import new_names

LONGEST = 300  # characters of a wording


class EarlierWording(msgspec.Struct, frozen=True):
    statement: str  # with {head} and {tail}
    own: str  # the user's wording, if it was theirs
    guessed: bool
    until: int  # the id of the last verdict that was given before it was replaced
    is_backwards: bool = False  # what replaced it is the same the other way round, and the direction matters
    was_turned: bool = False  # 0.3 rewrote the verdicts to fit what replaced it


class EarlierWordings(StoredRecord, frozen=True):
    """By label, oldest first."""

    entry = "earlier_wordings"
    labels: dict[str, list[EarlierWording]] = {}


def earlier_wordings(store: Store, label: str) -> list[EarlierWording]:
    return _all_earlier(store).get(label, [])


def describe(store: Store, details: Mapping[str, dict[str, str]]) -> None:
    """These become the user's own name, description and wording of each label. A guideline alone leaves those."""
    before, own, verdicts = audit_relations(store), _own(store), read_verdicts(store.database)
    guidelines = {label: each["guideline"] for label, each in details.items() if "guideline" in each}
    details = {
        label: {name: text for name, text in each.items() if name != "guideline"}
        for label, each in details.items()
        if each.keys() != {"guideline"}
    }
    with store.state.together():
        for label, guideline in guidelines.items():
            write_guideline(store, label, guideline)
        store.state.put(OwnRelations({**own, **details}))
        after, earlier = audit_relations(store), _all_earlier(store)
        for label in details:
            old, new = (each[label].statement("{head}", "{tail}") for each in (before, after))
            if old == new and before[label].source == after[label].source:
                continue
            replaced = EarlierWording(
                statement=old,
                own=own.get(label, {}).get("wording", ""),
                guessed=before[label].direction_is_guessed,
                until=verdicts[-1].id if verdicts else 0,
                is_backwards=new == turned(old) and not after[label].symmetric,
            )
            earlier[label] = [*earlier.get(label, []), replaced]
        store.state.put(EarlierWordings(earlier))


def write_guideline(store: Store, label: str, guideline: str) -> None:
    """An empty one takes it away. Two labels that differ only in direction share it."""
    if len(guideline) > LONGEST_GUIDELINE:
        raise AuditorError(TOO_LONG)
    both = dict.fromkeys((label, _other_way(store, label)), guideline.strip())
    labels = store.state.or_default(Guidelines).labels | both
    store.state.put(Guidelines({each: text for each, text in labels.items() if text}))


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


def wording_as_read(store: Store, verdict: Verdict, label: str) -> str:
    """The statement that the reviewer had before them, or the empty string if it is still the relation's wording."""
    if not (since := _replaced_since(store, verdict, label)):
        return ""
    return turned(since[0].statement) if sum(each.was_turned for each in since) % 2 else since[0].statement


def as_it_counts(store: Store, verdict: Verdict) -> Verdict:
    """The verdict, without what it says of relations whose wording has since been turned round.

    "No relation" goes with those, since it was an answer to their statements. If nothing is left, it is only a note.
    """
    said = verdict.judgement
    if not (gone := {claim.label for claim in said.named if _is_outdated(store, verdict, claim)}):
        return verdict
    gone.add(store.negative)
    holds, rejected = (tuple(each for each in part if each.label not in gone) for part in (said.holds, said.rejected))
    return replace(
        verdict, judgement=Judgement(holds=holds, rejected=rejected) if holds or rejected else Judgement("note")
    )


def reword(store: Store, wordings: Mapping[str, str]) -> None:
    """By label. With an empty wording, the label goes back to the bundled or guessed one."""
    details = {label: {**_own(store).get(label, {}), "wording": wording} for label, wording in wordings.items()}
    describe(store, {label: {name: text for name, text in each.items() if text} for label, each in details.items()})


def _other_way(store: Store, label: str) -> str:
    return Answers([label], store.negative).directed(label, True).label


def _own(store: Store) -> dict[str, dict[str, str]]:
    return store.state.or_default(OwnRelations).details


def _all_earlier(store: Store) -> dict[str, list[EarlierWording]]:
    """By each label's present name."""
    stored, names = store.state.or_default(EarlierWordings), new_names(store)
    return {names.get(label, label): wordings for label, wordings in stored.labels.items()}


def _replaced_since(store: Store, verdict: Verdict, label: str) -> list[EarlierWording]:
    return [each for each in earlier_wordings(store, label) if verdict.id <= each.until] if verdict.queue else []


def _is_outdated(store: Store, verdict: Verdict, claim: Directed) -> bool:
    """Whether the answer on this claim rests on a wording that now runs the other way.

    It does not if both directions got the same answer, or if it confirmed the label on the page under a guessed
    wording, which either direction did until 0.3.
    """
    since, said = _replaced_since(store, verdict, claim.label), verdict.judgement
    if sum(each.is_backwards for each in since) % 2 == 0:
        return False
    both_ways = {Directed(claim.label), Directed(claim.label, True)}
    if both_ways <= set(said.holds) or both_ways <= set(said.rejected):
        return False
    if verdict.queue == SHEET:
        return True
    own = verdict.label or store.examples["label"].iloc[store.rows_of([verdict.example])[0]]
    return not (since[0].guessed and claim.label in (own, _other_way(store, own)) and Directed(own) in said.holds)
