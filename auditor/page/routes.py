"""The page's requests, and their replies."""

from collections.abc import Callable
from concurrent.futures import wait
from typing import TypeVar

import msgspec
from flask import Blueprint, Response, abort, render_template, request

from auditor.corpus.examples import Directed
from auditor.errors import AuditorError
from auditor.files.digests import digest
from auditor.page.choices import Choice, choice, search
from auditor.page.desk import Desk
from auditor.page.history import History, history
from auditor.page.messages import Answer, Message, Search, Wording
from auditor.page.screens import Saved, Screen, screen
from auditor.page.wording import Typical, correct_wording, typical_examples
from auditor.review.estimates import ErrorRate, error_rate
from auditor.review.queues import ASIDE, CONFLICTS, Reviewer, Turn
from auditor.review.rewording import undo_rewording

PATIENCE_SECONDS = 0.5  # for a list that is being prepared, before the page is told to ask again
M = TypeVar("M", bound=Message)


def routes(desk: Desk, offered_name: str) -> Blueprint:
    """`offered_name` goes to browsers until one has used it, so that two people never start under one name."""
    pages, names = Blueprint("review", __name__), set[str]()
    audit = digest(str(desk.store.folder.resolve()), desk.store.dataset.fingerprint)

    def answers(path: str, kind: type[M]) -> Callable[[Callable[[Reviewer, M], object]], None]:
        def register(handle: Callable[[Reviewer, M], object]) -> None:
            def view() -> Response:
                sent = msgspec.convert(request.get_json(), kind)
                if sent.audit not in ("", audit):
                    abort(421, "This page is of another audit than the one that is served now. Reload it.")
                if not (name := " ".join(sent.reviewer.split())):
                    raise AuditorError("Type your name first.")
                reply = reply_to(name, sent)
                if isinstance(reply, Screen) and reply.preparing:
                    wait(desk.jobs, PATIENCE_SECONDS)
                    reply = reply_to(name, sent)
                return Response(msgspec.json.encode(reply), mimetype="application/json")

            def reply_to(name: str, sent: M) -> object:
                with desk.lock:
                    desk.refresh()
                    names.add(name.casefold())
                    return handle(Reviewer(name, desk.decisions, sent.second_opinions), sent)

            pages.add_url_rule(path, handle.__name__, view, methods=["POST"])

        return register

    @pages.get("/")
    def page() -> str:
        name = "" if offered_name.casefold() in names else offered_name
        return render_template("review.html", dataset=desk.store.dataset, audit=audit, offered_name=name)

    @answers("/next", Message)
    def next_screen(reviewer: Reviewer, sent: Message) -> Screen:
        turn = Turn(sent.example, sent.dealt_in) if sent.example else None
        return screen(desk, reviewer, desk.deal(reviewer, sent.queue, turn))

    @answers("/verdict", Answer)
    def record(reviewer: Reviewer, sent: Answer) -> Saved:
        verdict = desk.record(reviewer, sent)
        return Saved(verdict, desk.follow_up(verdict))

    @answers("/undo", Message)
    def undo(reviewer: Reviewer, sent: Message) -> Screen:
        undone = desk.undo(reviewer, sent.verdict)
        turn = Turn(undone.example, undone.queue) if undone else None
        return screen(desk, reviewer, desk.deal(reviewer, sent.queue, turn), undone)

    @answers("/reopen", Message)
    def reopen(reviewer: Reviewer, sent: Message) -> Screen:
        verdict = next((each for each in reviewer.verdicts if each.id == sent.verdict), None)
        if verdict is None:
            raise AuditorError("That verdict is not yours, or has been undone.")
        turn = Turn(verdict.example, CONFLICTS if verdict.adjudicates else ASIDE)
        return screen(desk, reviewer, desk.deal(reviewer, sent.queue, turn), verdict)

    @answers("/history", Search)
    def own_verdicts(reviewer: Reviewer, sent: Search) -> History:
        return history(desk, reviewer, sent.search, sent.skip)

    @answers("/rate", Message)
    def rate(reviewer: Reviewer, sent: Message) -> ErrorRate | None:
        return error_rate(desk.decisions)

    @answers("/search", Search)
    def find_relations(reviewer: Reviewer, sent: Search) -> list[Choice]:
        return search(desk.questions, sent.search)

    @answers("/typical", Wording)
    def typical(reviewer: Reviewer, sent: Wording) -> list[Typical]:
        return typical_examples(desk.store, desk.questions, sent.label, desk.row_of(sent.example))

    @answers("/wording", Wording)
    def reword(reviewer: Reviewer, sent: Wording) -> Choice:
        relation = desk.questions.answers.relation(sent.label)
        correct_wording(desk.store.reopened(), desk.questions, relation.label, sent.wording)
        return reworded(relation)

    @answers("/earlier-wording", Wording)
    def earlier_wording(reviewer: Reviewer, sent: Wording) -> Choice:
        relation = desk.questions.answers.relation(sent.label)
        undo_rewording(desk.store.reopened(), {relation.label, desk.questions.other_way(relation.label)})
        return reworded(relation)

    def reworded(relation: Directed) -> Choice:
        desk.refresh()
        desk.rereader.start(desk.store)
        return choice(desk.questions, relation)

    return pages
