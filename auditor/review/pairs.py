"""Examples that share claims: exact duplicates, a pair's other labels or facts, and the pair in reverse."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditor.corpus.examples import KEY_COLUMNS, Directed, entity_places
from auditor.corpus.symmetry import Mirrors
from auditor.review.opinions import opinion
from auditor.store.folder import Store
from auditor.store.ledger import Judgement, Verdict


class PairRow(NamedTuple):
    """One of the examples that are about the same two entities."""

    row: int
    id: str
    label: str
    is_turned: bool  # its head is the tail of the rows that are not

    def repeats(self, other: "PairRow") -> bool:
        """Whether it is that row, or an exact duplicate of it."""
        return (self.label, self.is_turned) == (other.label, other.is_turned)


Pair = dict[PairRow, list[Verdict]]  # each row's answers, oldest first


def rows_of_pairs(store: Store, ids: Collection[str]) -> list[list[PairRow]]:
    """For each pair of entities that these examples are about, all its examples, in either direction."""
    examples, in_documents = store.data.examples, store.dataset.has_documents
    shared = KEY_COLUMNS if in_documents else ["text" if store.dataset.has_text else "id"]
    # Numbers, since a reviewer waits for this at every answer, and comparing a corpus's texts is slow.
    numbers = store.kept("pair numbers", (), lambda: _numbered(examples[shared]))
    rows = np.flatnonzero(np.isin(numbers, numbers[:, store.rows_of(ids)]).all(axis=0))
    if in_documents:
        entities = examples[KEY_COLUMNS].iloc[rows].to_numpy().tolist()
    else:
        places = zip(numbers[0, rows].tolist(), *entity_places(examples.iloc[rows]).tolist(), strict=True)
        entities = [((text, head), (text, tail)) for text, head, tail in places]
    pairs: dict[frozenset[object], list[PairRow]] = defaultdict(list)
    columns = (examples[name].iloc[rows].tolist() for name in ("id", "label"))
    for row, id, label, (head, tail) in zip(rows.tolist(), *columns, entities, strict=True):
        pairs[frozenset((head, tail))].append(PairRow(row, id, label, head > tail))
    return [pair for pair in pairs.values() if any(each.id in ids for each in pair)]


def _numbered(table: pd.DataFrame) -> np.ndarray:
    """[column, row] Equal cells get equal numbers."""
    return pd.factorize(pd.concat([table[name] for name in table]))[0].reshape(len(table.columns), -1)


def other_labels(store: Store, ids: Collection[str]) -> dict[int, set[str]]:
    """By the row of each of these examples, the labels that its pair has in other rows, in the same direction."""
    return {
        row.row: {each.label for each in rows if each.is_turned == row.is_turned} - {row.label}
        for rows in rows_of_pairs(store, ids)
        for row in rows
    }


def in_one_direction(answer: Verdict, row: PairRow, mirrors: Mirrors, negative: str) -> Verdict:
    """The answer, with each symmetric relation that it affirms turned towards the example that stands for that fact.

    A denial in the other direction is dropped, since it may only mean that the fact is not to be listed twice.
    """

    def facing(claim: Directed) -> Directed:
        return Directed(claim.label, bool(mirrors[claim.label][row.row])) if claim.label in mirrors else claim

    judgement = answer.judgement
    if all(facing(claim) == claim for claim in judgement.named):
        return answer
    relations = (facing(claim) for claim in judgement.holds if claim.label != negative)
    holds = sorted(dict.fromkeys(relations), key=lambda each: each.reversed)
    if all(each.reversed for each in holds) and (judgement.complete or Directed(negative) in judgement.holds):
        holds.insert(0, Directed(negative))  # nothing is left for this direction
    rejected = tuple(claim for claim in judgement.rejected if facing(claim) == claim and claim not in holds)
    return replace(answer, judgement=replace(judgement, holds=tuple(holds), rejected=rejected))


def answers_on(row: PairRow, pair: Pair, negative: str) -> list[Verdict]:
    """The row's own answers, and what those on the pair's other rows say of its claims, in the order they count in.

    That is the order they were given in. But a reviewer who has answered the row itself means that for it, so their
    answers on an exact duplicate come first. A verdict that `replaces` was meant for its own row, so it only meets
    answers that were given since.
    """
    own = pair[row]
    has_new_answer = not all(each.replaces for each in own)
    present = {each.person for each in own if not each.adjudicates}
    is_marked_badly = bool(own) and own[-1].judgement.status == "bad-span"  # which no claim mends
    first: list[Verdict] = []
    rest = list(own)
    for source, answers in pair.items():
        is_duplicate = source.repeats(row)
        for answer in answers if source != row else ():
            if answer.replaces and not has_new_answer and (own or not is_duplicate):
                continue
            if is_duplicate:
                (first if answer.person in present and not answer.adjudicates else rest).append(answer)
            elif not is_marked_badly and (judgement := _about(row, source, answer, pair, negative)).named:
                rest.append(replace(answer, judgement=judgement, replaces=False))
    return [each for part in (first, rest) for each in sorted(part, key=lambda each: each.id)]


def _is_anothers(claim: Directed, row: PairRow, rows: Collection[PairRow]) -> bool:
    """Whether the claim, as `row` puts it, is for another of the pair's `rows` to judge."""
    if claim.reversed:
        return any(each.is_turned != row.is_turned for each in rows)
    return claim.label != row.label and any(
        (each.label, each.is_turned) == (claim.label, row.is_turned) for each in rows
    )


def _about(row: PairRow, source: PairRow, answer: Verdict, pair: Pair, negative: str) -> Judgement:
    """What an answer on `source` says of the claims that `row` has a view on by its label or its answers.

    What its reviewer has since answered again, or taken back, is left out.
    """

    def turned(claim: Directed) -> Directed:
        return Directed(claim.label, claim.reversed != (row.is_turned != source.is_turned))

    def said(judgement: Judgement, claim: Directed, at: PairRow) -> bool | None:
        """A complete list or "no relation" does not deny the claims that other rows judge."""
        return (
            judgement.truth_of(claim, negative)
            if claim in judgement.named or not _is_anothers(claim, at, pair)
            else None
        )

    theirs = [each for each in pair[source] if (each.person, each.adjudicates) == (answer.person, answer.adjudicates)]
    later = [each.judgement for each in theirs if each.id > answer.id]
    held = opinion(theirs, source.label, negative).judgement

    def stands(claim: Directed, truth: bool) -> bool:
        """What a list denied by leaving it out stays denied, even once the list itself has been taken apart."""
        if (answer.replaces or claim in answer.judgement.named) and truth != held.truth_of(claim, negative):
            return False
        doubted = (each.unsure_of or (claim,) for each in later if each.status == "unsure")
        return all(claim not in each for each in doubted) and all(said(each, claim, source) is None for each in later)

    own = [Judgement(holds=(Directed(row.label),))]
    own += [each.judgement for other in pair if other.repeats(row) for each in pair[other]]
    claims = {claim for judgement in own for claim in judgement.named}
    claims |= {
        each for each in map(turned, held.holds) if any(said(judgement, each, row) is False for judgement in own)
    }
    truths = {
        claim: truth
        for claim in sorted(claims)
        if claim.label != negative and (truth := said(answer.judgement, turned(claim), source)) is not None
        if stands(turned(claim), truth)
    }
    holds = tuple(claim for claim, truth in truths.items() if truth)
    return Judgement(holds=holds, rejected=tuple(claim for claim in truths if claim not in holds))
