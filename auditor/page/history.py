"""A reviewer's own verdicts, in the words that they chose them by."""

import msgspec

from auditor.corpus.examples import Directed
from auditor.page.desk import Desk
from auditor.presentation.sentences import Piece, pieces
from auditor.relations.relation import filled
from auditor.review.questions import Questions
from auditor.review.queues import Reviewer
from auditor.review.rewording import wording_as_read
from auditor.review.standing import standing
from auditor.store.ledger import Verdict

PAGE = 50
NO_DECISION = {"unsure": "Unsure.", "bad-span": "An entity is marked wrongly.", "conflict": "In dispute."}


class Entry(msgspec.Struct, frozen=True):
    verdict: int
    example: str
    pieces: list[Piece]
    answer: str
    note: str
    standing: str
    created: str


class History(msgspec.Struct, frozen=True):
    entries: list[Entry]
    total: int


def history(desk: Desk, reviewer: Reviewer, search: str, skip: int) -> History:
    """Newest first. `search` is looked for in all that an entry shows, and in its relations' names."""
    verdicts, words = reviewer.verdicts[::-1], search.casefold().split()
    rows = desk.store.rows_of([each.example for each in verdicts])
    found = [pair for pair in zip(verdicts, rows, strict=True) if not words or _has_all(words, desk, *pair)]
    return History([entry(desk, *pair) for pair in found[skip : skip + PAGE]], len(found))


def entry(desk: Desk, verdict: Verdict, row: int) -> Entry:
    return Entry(
        verdict.id,
        verdict.example,
        pieces(desk.store.examples.iloc[row], None, shorten=True),
        in_statements(desk.questions, row, verdict),
        verdict.note,
        standing(verdict, desk.decisions),
        verdict.created,
    )


def in_statements(questions: Questions, row: int, verdict: Verdict) -> str:
    judgement, (head, tail) = verdict.judgement, questions.names(row)

    def statement(relation: Directed) -> str:
        present = questions.relations[relation.label].statement("{head}", "{tail}")
        wording = wording_as_read(questions.store, verdict, relation.label) or present
        return filled(wording, *((tail, head) if relation.reversed else (head, tail)))

    if judgement.status != "decided":
        return NO_DECISION[judgement.status]
    if relations := [each for each in judgement.holds if each.label != questions.negative]:
        return " ".join(map(statement, relations))
    if judgement.holds:
        return "No relation is stated."
    if Directed(questions.negative) in judgement.rejected:
        return "Some other relation."
    return " ".join(f"Not stated: {statement(each)}" for each in judgement.rejected)


def _has_all(words: list[str], desk: Desk, verdict: Verdict, row: int) -> bool:
    shown = in_statements(desk.questions, row, verdict), verdict.note, standing(verdict, desk.decisions)
    relations = map(desk.questions.relations.title, verdict.judgement.holds)
    text = " ".join([verdict.example, desk.store.examples["text"].iloc[row], *shown, *relations]).casefold()
    return all(word in text for word in words)
