"""All that the page shows at one time. Samples and checks are blind; the other lists show their evidence."""

from functools import partial

import msgspec

from auditor.corpus.examples import ROLES, Directed, passage
from auditor.fixes.stored import CHANGES, stored_list
from auditor.page.choices import Choice, choice
from auditor.page.desk import Deal, Desk
from auditor.page.documents import Stretch, document_of
from auditor.page.history import Entry, entry, in_statements
from auditor.page.panels import is_preparing, panel
from auditor.page.steps import RELEASE, STEPS, Step, steps
from auditor.presentation.sentences import Piece, pieces
from auditor.review.queues import ASIDE, CONFLICTS, FIX, JUDGE, MEASURE, SUSPECTS, Reviewer, Turn
from auditor.store.ledger import Verdict
from auditor.store.samples import ESTIMATE


class Shown(msgspec.Struct, frozen=True):
    id: str
    queue: str  # that dealt it
    pieces: list[Piece]
    whole: list[Piece]  # a triple's text, where `pieces` are only a passage of it
    document: list[Stretch]  # empty where the examples are sentences
    title: str  # of the document
    head: str
    tail: str
    statements: list[Choice]  # the claim, and then its alternatives
    yes_settles: bool  # so the alternatives do not follow it
    no_settles: bool
    evidence: list[str]
    reverse_pair: str  # its id, where that is an example of its own
    seen: int
    note: str


class Listed(msgspec.Struct, frozen=True):
    name: str
    title: str
    done: int
    total: int | None
    has_work: bool


class Screen(msgspec.Struct, frozen=True):
    place: str  # a step or a list
    steps: list[Step]
    lists: list[Listed]
    question: Shown | None
    panel: str  # HTML, where there is no question
    preparing: bool
    last: Entry | None  # what undo would take back
    undone: str  # the answer that it has just taken back
    caveat: str
    habit: str  # that answers may have been given by habit


def screen(
    desk: Desk, reviewer: Reviewer, place: str, asked: Turn | None = None, undone: Verdict | None = None
) -> Screen:
    deal = desk.deal(reviewer, place, asked)
    if place not in STEPS and place not in deal.queues:
        return screen(desk, reviewer, _first_place(desk, deal), asked, undone)
    queue = deal.queues.get(place)
    # Beside batches or wordings, an undo would seem to be of those, and take back an answer instead.
    last = reviewer.on_page[-1] if reviewer.on_page and (queue or deal.turn) else None
    return Screen(
        place,
        steps(desk, deal.queues, place),
        [Listed(each.name, each.title, each.done, each.total, each.has_work) for each in deal.queues.values()],
        _shown(desk, reviewer, deal.turn, undone) if deal.turn else None,
        "" if deal.turn else panel(desk, place, deal.queues),
        not deal.turn and is_preparing(desk, place, deal.queues),
        entry(desk, last, desk.row_of(last.example)) if last else None,
        in_statements(desk.questions, desk.row_of(undone.example), undone) if undone else "",
        desk.decisions.machine_caveat,
        str(desk.decisions.habits),
    )


def _first_place(desk: Desk, deal: Deal) -> str:
    """For any address that names no place: a sample or a round that waits.

    Otherwise `review` opens the suspects, and `clean` the first step to do.
    """
    waiting = [each.name for each in deal.queues.values() if each.has_work]
    if waiting[0] != SUSPECTS or not desk.leads:
        return waiting[0]
    all_steps = steps(desk, deal.queues)
    return RELEASE if all_steps[-1].is_done else next(step.name for step in all_steps if not step.is_done)


def _shown(desk: Desk, reviewer: Reviewer, turn: Turn, undone: Verdict | None) -> Shown:
    questions, row = desk.questions, desk.row_of(turn.example)
    reverse, (head, tail) = questions.reverse_rows[row], questions.names(row)
    example, verdicts = desk.store.examples.iloc[row], _verdicts_shown(desk, reviewer, turn)
    absent = [f"“{name}” is not in the text." for role in ROLES if (name := example.get(f"{role}_absent"))]
    evidence = absent + [_in_words(desk, each, row) for each in verdicts]
    shown, whole = passage(example), passage(example, whole=True)
    further, suggestions = None, turn.suggestions
    if turn.queue == SUSPECTS:
        reason, wikidata, suggestion, adds = desk.suspects.about(desk.store, turn.example, row)
        further, suggestions = suggestion if adds else None, (suggestion,) if suggestion else ()
    if turn.queue == MEASURE and not suggestions:
        suggestions = _listed(desk, row)
    # What they named at their last look is offered again, so that they can take a slip back.
    verdicts += [each for each in reviewer.verdicts_on(turn.example) if each.queue != ASIDE][-1:]
    suggested = questions.askable(row, suggestions)
    named = [relation for each in verdicts for relation in each.judgement.holds]
    statements = questions.statements(row, further, [*suggested, *named, *questions.other_facts(row)])
    if turn.queue == SUSPECTS:
        evidence.append(f"{_suspicion(desk, example.label, statements)}. {reason}")
        evidence += [f"Wikidata now: {wikidata}"] if wikidata else []
    document = document_of(desk.store, row)
    # A document's pair often has several facts. The sample counts them, and `fix` finds its rules from them.
    # A change that is judged may add one, which a yes to the label must not pass over.
    wants_all = bool(document) and (turn.queue.startswith((ESTIMATE, FIX)) or bool(turn.suggestions))
    return Shown(
        id=turn.example,
        queue=turn.queue,
        pieces=pieces(example, desk.credit.get(turn.example), shorten=False, shown=shown),
        whole=[] if shown == whole else pieces(example, None, shorten=False, shown=whole),
        document=document,
        title=example.get("document", ""),
        head=head,
        tail=tail,
        statements=[choice(questions, each) for each in statements],
        yes_settles=not wants_all,
        no_settles=further is not None,
        evidence=evidence,
        reverse_pair=desk.store.examples["id"].iloc[reverse] if reverse >= 0 else "",
        seen=next(reversed(desk.decisions.verdicts), 0),
        note=undone.note if undone else reviewer.note_shown(turn),
    )


def _suspicion(desk: Desk, label: str, statements: list[Directed]) -> str:
    """Names the relation that is asked about, since the reasons may be about others."""
    title = desk.questions.relations.title
    if statements and statements[0] != desk.questions.offered_as(Directed(label)):
        return f"Labelled {title(label)}, but it may have {title(statements[0].label)}"
    return f"Labelled {title(label)}"


def _listed(desk: Desk, row: int) -> tuple[Directed, ...]:
    """What the list of changes would give it. A sample that is extended checks those too."""
    changes = desk.store.kept("listed changes", [CHANGES], partial(stored_list, desk.store))
    return tuple(map(Directed._make, changes.loc[changes["row"] == row, ["new", "reversed"]].itertuples(index=False)))


def _verdicts_shown(desk: Desk, reviewer: Reviewer, turn: Turn) -> list[Verdict]:
    decision, judged = desk.decisions.get(turn.example), desk.decisions.evidence.get(turn.example)
    if decision is None or turn.queue not in (CONFLICTS, JUDGE, ASIDE):
        return []
    verdicts = [each for each in decision.opinions.values() if turn.queue != ASIDE or each.person == reviewer.person]
    verdicts += filter(None, [decision.ruling])
    verdicts += judged.deciders if judged and turn.queue == JUDGE else []
    return verdicts


def _in_words(desk: Desk, verdict: Verdict, row: int) -> str:
    who = f"{verdict.reviewer} ruled" if verdict.adjudicates else verdict.reviewer
    if verdict.source not in desk.decisions.sources:
        who = f"{verdict.reviewer}, a model"
    line = f"{who}: {in_statements(desk.questions, row, verdict)}"
    return f"{line} “{verdict.note}”" if verdict.note else line
