"""Moving verdicts to the new version's examples, by their text, entities and labels."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from auditor.corpus.examples import Directed, marked_sentence, of_documents, swapped
from auditor.corpus.matching import contents, places_in
from auditor.review.answers import renamed
from auditor.review.policy import CONFLICT
from auditor.revising.move import Move
from auditor.store.ledger import Judgement, Verdict
from auditor.store.versions import earlier_examples, earlier_rows, new_names, present_contents


class Place(NamedTuple):
    row: int  # -1 if the example has gone
    is_turned: bool = False  # its entities have changed places


def _carried_out(move: Move) -> set[int]:
    """The rejected old rows whose pair has been corrected as its verdicts asked.

    These must not be matched by label. Say that one row was corrected from A to B, and another's B was removed. The B
    that is left is then the first row's.
    """
    old, rejected = move.old_claims, [each.row for each in move.decisions.values() if each.wrong or each.lacks_label]
    expected, found = Counter(old), Counter(move.new_claims)
    expected.subtract(old[row] for row in rejected)
    expected.update(claim for row, own in move.named.items() for claim in own.values() if claim != old[row])
    either_way = {row: frozenset(move.pairs[row]) for row in rejected}
    unmade = {either_way[row] for row in rejected if found[old[row]] > expected[old[row]]}
    return {row for row in rejected if either_way[row] not in unmade}


def places_of_reviewed(move: Move) -> dict[int, Place]:
    """Where each reviewed example now is, by its old row.

    One that has lost its label goes to its pair's row with a relation that its verdicts named. Failing that, it goes to
    the row that has its content, unless another row's verdicts asked for that one's label.
    """
    old, new, named, mapped = move.old_claims, move.new_claims, move.named, move.earlier["row"].tolist()
    has_label = {row for row in named if mapped[row] >= 0 and new[mapped[row]] == old[row]}
    places = {row: Place(mapped[row]) for row in has_label - _carried_out(move)}
    wanted = {claim: row for row, claim in enumerate(new) if claim in move.asked_for}
    turned = _turned_in_documents(move)
    for row in named.keys() - places.keys():
        ways = [Place(wanted[claim], held.reversed) for held, claim in named[row].items() if claim in wanted]
        if mapped[row] >= 0 and row not in has_label and new[mapped[row]] not in move.asked_for:
            ways.append(Place(mapped[row]))
        if row in turned:
            ways.append(Place(turned[row], True))
        places[row] = min(ways, key=lambda each: each.is_turned, default=Place(-1))
    return places


def _turned_in_documents(move: Move) -> dict[int, int]:
    """New rows by old row, for pairs with no direction that are now listed the other way round."""
    if not of_documents(move.old):
        return {}
    rows = places_in(present_contents(move.store), contents(swapped(move.old)))
    has_turned = (rows >= 0) & (earlier_rows(move.store, move.version)[rows] < 0)
    return {int(row): int(rows[row]) for row in np.flatnonzero(has_turned)}


def _summed_up(move: Move, verdicts: list[Verdict]) -> list[Verdict]:
    """The verdicts, with each answer on a pair whose rows have changed replaced by all that its reviewer then held.

    An answer counts on the pair's other rows too, so beside new rows it would say what nobody meant. A pair is left as
    it is while it has a conflict, or a label that only another row's answer rejects.
    """
    old, new = Counter(move.old_claims), Counter(move.new_claims)
    changed = {pair for pair, _ in (old - new) + (new - old)}
    pairs = {row: frozenset(ways) for row, ways in move.pairs.items()}
    unsettled = {
        pairs[each.row]
        for each in move.decisions.values()
        if each.judgement == CONFLICT or (each.is_shared and each.wrong and move.old_claims[each.row] in new)
    }
    summed = {
        answer.id: answer
        for each in move.decisions.values()
        if pairs[each.row] & changed and pairs[each.row] not in unsettled
        for answer in each.summed_answers
    }
    return [each if move.decisions.is_outdated(each) else summed.get(each.id, each) for each in verdicts]


def moved_verdicts(move: Move, verdicts: list[Verdict], places: dict[int, Place]) -> list[Verdict]:
    """Each of the `verdicts` with its example's new id, or set aside if that has gone.

    One that was set aside before returns with its example. A row that the last version had, or that its verdicts asked
    for, is no such return.
    """
    store = move.store
    ids, labels, known = store.examples["id"], store.examples["label"], {*move.old_claims, *move.asked_for}

    def restated(judgement: Judgement, turn: bool) -> Judgement:
        def relation(old: Directed) -> Directed:
            label = renamed(old, move.new_names).label
            return Directed(label, old.reversed != turn and label != store.negative)

        return judgement.restated(relation)

    moved = []
    for verdict in _summed_up(move, verdicts):
        earlier = earlier_examples(store, verdict.version or move.version)
        old_row = earlier.index.get_loc(verdict.example)
        row, is_turned = earlier["row"].iloc[old_row], False
        if not verdict.version:
            row, is_turned = places.get(old_row, Place(row))
        elif move.new_claims[row] in known:
            row = -1
        verdict = replace(verdict, judgement=restated(verdict.judgement, is_turned))
        if row >= 0:
            label = earlier["label"].iloc[old_row]
            label = new_names(store).get(label, label)
            if store.dataset.has_documents and label not in (labels.iloc[row], store.negative):
                judgement = _for_another_row(
                    verdict.judgement, Directed(label, is_turned), labels.iloc[row], store.negative
                )
                verdict = replace(verdict, judgement=judgement)
            doubt = verdict.doubt if labels.iloc[row] == label else None
            verdict = replace(verdict, example=ids.iloc[row], doubt=doubt, version="", sentence="", label="")
        elif not verdict.version:
            example = move.old.iloc[old_row]
            verdict = replace(verdict, version=move.version, sentence=marked_sentence(example), label=example.label)
        moved.append(verdict)
    return moved


def _for_another_row(judgement: Judgement, gone: Directed, now: str, negative: str) -> Judgement:
    """A verdict on a document's fact that has `gone`, restated for its pair's row with the label `now`.

    It still says what holds, and nothing against the pair's other facts.
    """
    if now == negative and judgement.holds and all(each.reversed for each in judgement.holds):
        return replace(judgement, holds=(Directed(negative), *judgement.holds))
    if now == negative or judgement.status != "decided":
        return judgement
    rejected = (gone,) if judgement.truth_of(gone, negative) is False else ()
    return Judgement(holds=tuple(each for each in judgement.holds if each.label != negative), rejected=rejected)
