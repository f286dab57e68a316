"""The page's requests, and their replies."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import replace
from threading import Lock
from typing import TypeVar

import msgspec
import numpy as np
from flask import Blueprint, Response, abort, redirect, render_template, request
from werkzeug import Response as BaseResponse

from auditor.corpus.examples import Directed
from auditor.errors import AuditorError
from auditor.estimates.error_rate import error_rate
from auditor.files.digests import digest
from auditor.fixes.rounds import choose
from auditor.fixes.stored import campaign_of
from auditor.page import steps
from auditor.page.changes import ChangeList, totals
from auditor.page.choices import Choice, choice, search
from auditor.page.desk import Desk
from auditor.page.documents import example_between
from auditor.page.history import History, history
from auditor.page.messages import Acceptance, Answer, Browsing, Effort, ReleaseChoice, Search, Sender, Wanted, Wording
from auditor.page.panels import WordingCard, wording_card
from auditor.page.releases import releases, report_of, write_release
from auditor.page.screens import Screen, screen
from auditor.relations.relation import turned
from auditor.review.queues import ASIDE, CONFLICTS, Reviewer, Turn
from auditor.review.rewording import correct_wording, undo_rewording, write_guideline

PATIENCE_SECONDS = 0.5  # for a list that is being prepared, before the page is told to ask again
REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
T = TypeVar("T")


def routes(desk: Desk, offered_name: str) -> Blueprint:
    """`offered_name` goes to browsers until one has used it, so that two people never start under one name."""
    pages, names = Blueprint("review", __name__), set[str]()
    counting = Lock()
    audit = digest(str(desk.store.folder.resolve()), desk.store.dataset.fingerprint)

    def answers(path: str, kind: type[T]) -> Callable[[Callable[[Reviewer, str, T], object]], None]:
        """The handler gets the reviewer, their place and the request, while it has the desk to itself."""

        def register(handle: Callable[[Reviewer, str, T], object]) -> None:
            def view() -> Response:
                sender = msgspec.convert(request.get_json(), Sender)
                sent = msgspec.convert(request.get_json(), kind, strict=False)  # a form's fields are all text
                if sender.audit not in ("", audit):
                    abort(421, "This page is of another audit than the one that is served now. Reload it.")
                reply = at_desk(sender, lambda reviewer: handle(reviewer, sender.place, sent))
                if isinstance(reply, Screen) and reply.preparing:
                    wait(desk.jobs, PATIENCE_SECONDS, FIRST_COMPLETED)
                    place = reply.place
                    reply = at_desk(sender, lambda reviewer: screen(desk, reviewer, place))
                return _json(reply)

            pages.add_url_rule(path, handle.__name__, view, methods=["POST"])

        return register

    def at_desk(sender: Sender, act: Callable[[Reviewer], object]) -> object:
        name = " ".join(sender.reviewer.split())
        with desk.lock:
            desk.refresh()
            names.add(name.casefold())
            return act(Reviewer(name, desk.decisions, sender.second_opinions))

    @pages.get("/")
    def page() -> str:
        name = "" if offered_name.casefold() in names else offered_name
        return render_template("page.html", dataset=desk.store.dataset, audit=audit, offered_name=name)

    @pages.post("/activity")
    def activity() -> Response:
        scoring = desk.scoring.activity()
        return _json(msgspec.structs.replace(scoring, failure=scoring.failure or desk.drawing.activity().failure))

    @pages.post("/totals")
    def release_totals() -> Response:
        """Empty while it is being done for another tab, so that slow counts never take up all of the server."""
        if not counting.acquire(blocking=False):
            return _json("")
        try:
            return _json(totals(desk.store.reopened()))
        finally:
            counting.release()

    @pages.get("/report")
    def report() -> BaseResponse:
        """Of the newest release. Without one, the step that writes it."""
        with desk.lock:
            desk.refresh()
            newest = next(reversed(releases(desk.decisions)), None)
        if newest is None or not report_of(newest).exists():
            return redirect(f"/#{steps.RELEASE}")
        return Response(report_of(newest).read_bytes(), headers={"Content-Security-Policy": REPORT_POLICY})

    @answers("/next", Wanted)
    def next_screen(reviewer: Reviewer, place: str, sent: Wanted) -> Screen:
        if sent.pair:
            example = example_between(desk.store, desk.row_of(sent.example), *sent.pair)
            return screen(desk, reviewer, place, Turn(example, ASIDE))
        asked = Turn(sent.example, sent.queue, suggestions=tuple(map(desk.questions.answers.relation, sent.offered)))
        return screen(desk, reviewer, place, asked if sent.example else None)

    @answers("/verdict", Answer)
    def record(reviewer: Reviewer, place: str, sent: Answer) -> Screen:
        desk.record(reviewer, sent)
        return screen(desk, replace(reviewer), place)  # a copy, which sees the new verdict

    @answers("/undo", Wanted)
    def undo(reviewer: Reviewer, place: str, sent: Wanted) -> Screen:
        by_token = (each.id for each in reviewer.on_page if each.recording == sent.token)
        undone, reviewer = desk.undo(reviewer, next(by_token, sent.verdict)), replace(reviewer)
        if undone is None:
            return screen(desk, reviewer, place)
        home = place if undone.queue == ASIDE else undone.queue
        return screen(desk, reviewer, home, Turn(undone.example, undone.queue), undone)

    @answers("/reopen", Wanted)
    def reopen(reviewer: Reviewer, place: str, sent: Wanted) -> Screen:
        verdict = next((each for each in reviewer.verdicts if each.id == sent.verdict), None)
        if verdict is None:
            raise AuditorError("That verdict is not yours, or has been undone.")
        turn = Turn(verdict.example, CONFLICTS if verdict.adjudicates else ASIDE)
        return screen(desk, reviewer, place, turn)

    @answers("/history", Search)
    def own_verdicts(reviewer: Reviewer, place: str, sent: Search) -> History:
        return history(desk, reviewer, sent.search, sent.skip)

    @answers("/changes", Browsing)
    def browse(reviewer: Reviewer, place: str, sent: Browsing) -> str:
        return ChangeList(desk, reviewer, sent).html()

    @answers("/rate", Wanted)
    def rate(reviewer: Reviewer, place: str, sent: Wanted) -> str:
        return render_template("rate.html", rate=error_rate(desk.decisions))

    @answers("/search", Search)
    def find_relations(reviewer: Reviewer, place: str, sent: Search) -> list[Choice]:
        return search(desk.questions, desk.row_of(sent.example), sent.search)

    @answers("/card", Wording)
    def card(reviewer: Reviewer, place: str, sent: Wording) -> WordingCard:
        return wording_card(desk, sent.label, sent.example)

    @answers("/wording", Wording)
    def reword(reviewer: Reviewer, place: str, sent: Wording) -> WordingCard:
        label = desk.questions.answers.relation(sent.label).label
        store, present = desk.store.reopened(), choice(desk.questions, Directed(label))
        wording = turned(sent.wording) if sent.turn else sent.wording
        is_guideline_new = sent.guideline not in (None, present.guideline)
        is_wording_new = wording != present.wording or present.guessed or not is_guideline_new
        with store.state.together():
            if is_guideline_new:
                write_guideline(store, label, sent.guideline or "")
            if is_wording_new:
                correct_wording(store, label, wording)
        desk.refresh()
        if is_wording_new:
            desk.read_new_wording()
        return wording_card(desk, label, sent.example)

    @answers("/earlier-wording", Wording)
    def earlier_wording(reviewer: Reviewer, place: str, sent: Wording) -> WordingCard:
        undo_rewording(desk.store.reopened(), sent.label)
        desk.read_new_wording()
        return wording_card(desk, sent.label, sent.example)

    @answers("/checks", Effort)
    def add_reviews(reviewer: Reviewer, place: str, sent: Effort) -> None:
        added = sent.reviews or steps.answers_in(sent.minutes, desk)
        choose(desk.store.reopened(), reviews=campaign_of(desk.store).budget + added)

    @answers("/round", Wanted)
    def draw_round(reviewer: Reviewer, place: str, sent: Wanted) -> None:
        desk.draw_round(hurries=True)

    @answers("/sample", Effort)
    def draw_sample(reviewer: Reviewer, place: str, sent: Effort) -> None:
        desk.draw_sample(sent.reviews, sent.seed)

    @answers("/batches", Acceptance)
    def accept(reviewer: Reviewer, place: str, sent: Acceptance) -> None:
        withdraw, restore = ([name] if name else [] for name in (sent.withdraw, sent.restore))
        choose(desk.store.reopened(), precision=sent.precision, cut=sent.cut, withdraw=withdraw, restore=restore)

    @answers("/release", ReleaseChoice)
    def release(reviewer: Reviewer, place: str, sent: ReleaseChoice) -> None:
        advice = steps.still_to_do(desk, desk.deal(reviewer, place).queues)
        write_release(desk.decisions, sent.name, advice, best_guess=sent.best_guess)

    @answers("/retry", Wanted)
    def retry(reviewer: Reviewer, place: str, sent: Wanted) -> None:
        desk.scoring.retry()
        desk.drawing.retry()

    return pages


def _json(reply: object) -> Response:
    return Response(msgspec.json.encode(reply, enc_hook=np.generic.item), mimetype="application/json")
