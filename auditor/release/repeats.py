"""Keeping a release from stating one thing twice."""

from collections.abc import Mapping

from auditor.corpus.examples import Correction, Corrections, Directed
from auditor.review.pairs import PairRow, rows_of_pairs
from auditor.store.folder import Store


def without_repeats(store: Store, changes: Mapping[str, Correction | None]) -> Corrections:
    """The `changes`, less each new relation that another example of the same pair has, or is about to get.

    An example that is left with no relation is removed, and so is one that would say "no relation" beside another
    example of its pair. Exact duplicates that are relabelled alike both stay, since the input repeated them too.
    """
    made = dict(changes)
    for rows in rows_of_pairs(store, {id for id, each in changes.items() if each}):
        for row, relations in _stated(rows, changes, store.negative, store.dataset.has_documents).items():
            if relations == [Directed(row.label)]:
                made.pop(row.id, None)
            else:
                made[row.id] = Correction(*relations[0], tuple(relations[1:])) if relations else None
    return made


def _stated(
    rows: list[PairRow], changes: Mapping[str, Correction | None], negative: str, in_documents: bool
) -> dict[PairRow, list[Directed]]:
    """The relations that each of one pair's rows is left with."""
    wanted = {row: _wanted(row, changes) for row in rows}
    kept = {row: {Directed(row.label)} & set(wanted[row]) for row in rows}
    owners = {(row.is_turned, row.label): row for row in rows if kept[row]}  # by direction and relation

    def give(row: PairRow, relation: Directed) -> None:
        owner = owners.setdefault((row.is_turned != relation.reversed, relation.label), row)
        if owner == row or (owner.repeats(row) and relation == wanted[row][0]):
            kept[row].add(relation)

    named = [(row, each) for row in rows for each in wanted[row] if each.label != negative]
    # A relation goes to a row in its own direction. But a document's fact is turned round, and so keeps its evidence.
    for row, relation in sorted(named, key=lambda each: (in_documents and each[0].label == negative, each[1].reversed)):
        give(row, relation)
    related, nothing = {way for way, label in owners if label != negative}, Directed(negative)
    for row in (each for each in rows if each.is_turned not in related):
        has_passed_on = wanted[row] and not kept[row]  # the reverse pair took its relation
        if has_passed_on and any(each.label == negative for each in rows):
            wanted[row] = [nothing]
        if nothing in wanted[row]:
            give(row, nothing)
    return {row: [each for each in wanted[row] if each in kept[row]] for row in rows}


def _wanted(row: PairRow, changes: Mapping[str, Correction | None]) -> list[Directed]:
    correction = changes.get(row.id, Correction(row.label))
    return correction.relations if correction else []
