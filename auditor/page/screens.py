"""All that the page shows at one time. Samples and checks are blind; the other lists show their evidence."""

import msgspec

from auditor.corpus.examples import Directed
from auditor.page.choices import Choice, choice
from auditor.page.desk import Deal, Desk, has_work
from auditor.page.history import Entry, entry, in_statements
from auditor.page.suspects import Suspicion
from auditor.report.sentences import Piece, pieces
from auditor.review.queues import ASIDE, CONFLICTS, JUDGE, SUSPECTS, Reviewer, Turn
from auditor.store.ledger import Verdict


class Shown(msgspec.Struct, frozen=True):
    id: str
    queue: str  # that dealt it
    pieces: list[Piece]
    head: str
    tail: str
    options: list[Choice]
    claim: Choice | None
    evidence: list[str]
    reverse_pair: str  # its id, where that is an example of its own
    ruling: int
    chosen: list[Choice]
    note: str


class Listed(msgspec.Struct, frozen=True):
    name: str
    title: str
    done: int
    total: int | None
    has_work: bool


class Screen(msgspec.Struct, frozen=True):
    queues: list[Listed]
    queue: str
    question: Shown | None
    preparing: str
    last: Entry | None  # what undo would take back
    caveat: str


class Saved(msgspec.Struct, frozen=True):
    verdict: int
    follow_up: str  # an example to show next


def screen(desk: Desk, reviewer: Reviewer, deal: Deal, earlier: Verdict | None = None) -> Screen:
    """`earlier` is a verdict, undone or reopened, that the answer starts from."""
    last = reviewer.on_page[-1] if reviewer.on_page else None
    return Screen(
        [Listed(each.name, each.title, each.done, each.total, has_work(each)) for each in deal.queues],
        deal.current.name,
        _shown(desk, reviewer, deal.turn, earlier) if deal.turn else None,
        "" if deal.turn else deal.current.preparing,
        entry(desk, last, desk.row_of(last.example)) if last else None,
        desk.decisions.caveat,
    )


def _shown(desk: Desk, reviewer: Reviewer, turn: Turn, earlier: Verdict | None) -> Shown:
    questions, row, ruling = desk.questions, desk.row_of(turn.example), desk.ruling_on(turn.example)
    reverse = questions.reverse_rows[row]
    reverse_pair = desk.store.examples["id"].iloc[reverse] if reverse >= 0 else ""
    evidence, named = _evidence(desk, reviewer, turn, row)
    holds = earlier.facts.holds if earlier else _said_of_reverse(reviewer, turn.example, reverse_pair)
    chosen = [each for each in holds if each.label != questions.negative]
    question = questions.ask(row, [each.label for each in (*named, *chosen, *filter(None, [turn.claim]))])
    return Shown(
        id=turn.example,
        queue=turn.queue,
        pieces=pieces(desk.store.examples.iloc[row], desk.credit.get(turn.example), shorten=False),
        head=question.head,
        tail=question.tail,
        options=[choice(questions, Directed(option.label)) for option in question.options[:-1]],
        claim=choice(questions, turn.claim) if turn.claim else None,
        evidence=evidence,
        reverse_pair=reverse_pair,
        ruling=ruling.id if ruling else 0,
        chosen=[choice(questions, each) for each in chosen],
        note=earlier.note if earlier else "",
    )


def _said_of_reverse(reviewer: Reviewer, example: str, reverse_pair: str) -> list[Directed]:
    """What they found of this pair while judging it the other way round. A second look starts from nothing."""
    facts = {each.example: each.facts for each in reviewer.verdicts}
    if example in facts or reverse_pair not in facts:
        return []
    return [Directed(each.label) for each in facts[reverse_pair].holds if each.reversed]


def _evidence(desk: Desk, reviewer: Reviewer, turn: Turn, row: int) -> tuple[list[str], list[Directed]]:
    """Lines to show, and the relations that they name."""
    if turn.queue == SUSPECTS:
        return _reasons(desk, turn.example, row)
    decision, judged = desk.decisions.get(turn.example), desk.decisions.evidence.get(turn.example)
    if decision is None or turn.queue not in (CONFLICTS, JUDGE, ASIDE):
        return [], []
    verdicts = [each for each in decision.opinions.values() if turn.queue != ASIDE or each.person == reviewer.person]
    verdicts += filter(None, [decision.ruling])
    verdicts += judged.deciders if judged and turn.queue == JUDGE else []
    lines = []
    for each in verdicts:
        line = f"{_who(each, desk)}: {in_statements(desk.questions, row, each)}"
        lines.append(f"{line} “{each.note}”" if each.note else line)
    return lines, [relation for each in verdicts for relation in each.facts.holds]


def _who(verdict: Verdict, desk: Desk) -> str:
    if verdict.source not in desk.decisions.sources:
        return f"{verdict.reviewer}, a model"
    return f"{verdict.reviewer} ruled" if verdict.adjudicates else verdict.reviewer


def _reasons(desk: Desk, example: str, row: int) -> tuple[list[str], list[Directed]]:
    reason, wikidata, suggestion = desk.suspects.suspicions.get(example, Suspicion())
    label = desk.questions.relations.title(desk.store.examples["label"].iloc[row])
    lines = [f"Labelled {label}. {reason}", *([f"Wikidata now: {wikidata}"] if wikidata else [])]
    return lines, [suggestion] if suggestion else []
