"""The review page's server. It answers this machine's own browser, on pages that it served itself."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from threading import Thread
from typing import Any

import msgspec
from flask import Flask, Response, abort, render_template, request, send_from_directory
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from auditor import report
from auditor.errors import AuditorError
from auditor.experiments.running import word_credit
from auditor.report.sentences import pieces
from auditor.review.answers import BadAnswer, audit_answers, in_words
from auditor.review.questions import Questions
from auditor.review.queues import CONFLICTS, SUSPECTS, Desk
from auditor.review.recording import default_reviewer
from auditor.store.folder import Store
from auditor.store.ledger import Facts

LOOPBACK = "127.0.0.1"
SEARCH_RESULTS = 8
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Message(msgspec.Struct):
    """What the page sends. Each route reads the fields that it needs."""

    reviewer: str
    queue: str = ""
    second_opinions: bool = False
    example: str = ""
    status: str = "decided"
    holds: list[str] = []
    offered: list[str] = []
    note: str = ""
    verdict: int = 0
    search: str = ""


class ReviewPage:
    """A running server."""

    def __init__(self, store: Store, port: int, reviewer: str | None) -> None:
        app = review_app(store, reviewer or default_reviewer())
        try:
            self._server: Any = create_server(app, host=LOOPBACK, port=port, max_request_body_size=2**20)
        except OSError as error:
            raise AuditorError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from None
        self.url = f"http://{LOOPBACK}:{self._server.effective_port}/"
        self._thread = Thread(target=self._server.run, daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Until Ctrl-C."""
        with suppress(KeyboardInterrupt):
            self._thread.join()

    def stop(self) -> None:
        self._server.close()


def review_app(store: Store, default_reviewer: str) -> Flask:
    app = Flask(__name__)
    app.config["TRUSTED_HOSTS"] = [LOOPBACK, "localhost"]
    questions, desk, credit = Questions(store), Desk(store), word_credit(store)
    relations = questions.relations
    answers = audit_answers(store)
    properties = relations.properties() if store.negative == "P0" else []
    searchable = {label: f"{label} {relations[label].name}".casefold() for label in [*questions.labels, *properties]}

    def message() -> Message:
        sent = msgspec.convert(request.get_json(), Message)
        if not sent.reviewer.strip():
            raise AuditorError("Type your name first.")
        return msgspec.structs.replace(sent, reviewer=sent.reviewer.strip())

    def row_of(example: str) -> int:
        if (row := int(store.rows_of([example])[0])) < 0:
            raise AuditorError("This audit has no such example. Reload the page.")
        return row

    def question(example: str, queue: str) -> dict[str, Any]:
        """A sample's question is blind. The other lists show their evidence."""
        row, evidence, also = row_of(example), [], []
        if queue == CONFLICTS and example in desk.judged:
            opinions = desk.judged[example].opinions
            evidence = [
                f"{name}: {in_words(each.facts, desk.judged[example].label)}. {each.note}"
                for name, each in opinions.items()
            ]
            also = [held.label for each in opinions.values() for held in each.facts.holds]
        elif queue == SUSPECTS:
            label, stated = (store.examples["label"].iloc[row], desk.listing.rows([row]).iloc[0].get("wikidata"))
            evidence = [
                f"Labelled {relations.title(label)}. {desk.listing.reasons([row])[0]}",
                *([f"Wikidata now: {stated}"] if stated else []),
            ]
            also = [desk.listing.signals["suggestion"].iloc[row].removesuffix(":reversed")]
        shown = msgspec.to_builtins(pieces(store.examples.iloc[row], credit.get(example), shorten=False))
        return {**asdict(questions.ask(row, also)), "pieces": shown, "evidence": evidence}

    @app.before_request
    def refuse_other_sites() -> None:
        own = f"http://{request.host}"
        opens_page = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
        other_site = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin") and not opens_page
        if other_site or request.headers.get("Origin", own) != own:
            abort(403, "Requests from other sites are refused.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(AuditorError)
    @app.errorhandler(BadAnswer)
    @app.errorhandler(msgspec.ValidationError)
    @app.errorhandler(HTTPException)
    def explain(error: Exception) -> tuple[dict[str, Any], int]:
        return (
            ({"error": error.description}, error.code or 500)
            if isinstance(error, HTTPException)
            else ({"error": str(error)}, 400)
        )

    @app.get("/static/base.css")
    def shared_style() -> Response:
        return send_from_directory(Path(report.__file__).with_name("templates"), "base.css")

    @app.get("/")
    def page() -> str:
        with desk.lock:
            queues = {name: title for name, (title, _) in desk.queues().items()}
        return render_template(
            "review.html",
            dataset=store.dataset.name,
            negative=store.negative,
            reviewer=default_reviewer,
            queues=queues,
        )

    @app.post("/next")
    def next_example() -> dict[str, Any]:
        sent = message()
        with desk.lock:
            turn = desk.next_turn(sent.queue, sent.reviewer, second_opinions=sent.second_opinions)
            example = sent.example or turn.example
            asked = question(example, sent.queue) if example else None
            return {
                "question": asked,
                "done": turn.done,
                "total": turn.total,
                "estimate": msgspec.to_builtins(desk.running_estimate()),
            }

    @app.post("/verdict")
    def record_verdict() -> dict[str, int]:
        sent = message()
        row_of(sent.example)
        if sent.status in ("unsure", "bad-span"):
            facts = answers.facts(sent.status, "", None)
        else:
            facts = answers.chosen(map(answers.relation, sent.holds), map(answers.relation, sent.offered))
        if facts == Facts():
            raise AuditorError("Choose an answer first.")
        return {"verdict": desk.record(sent.queue, sent.reviewer, sent.example, facts, sent.note)}

    @app.post("/undo")
    def undo() -> dict[str, str]:
        sent = message()
        with desk.lock:
            return {"example": desk.undo(sent.verdict, sent.reviewer)}

    @app.post("/search")
    def search() -> dict[str, Any]:
        sent = message()
        words, row = sent.search.casefold().split(), row_of(sent.example)
        found = sorted(
            (label for label, text in searchable.items() if all(word in text for word in words)),
            key=lambda label: len(searchable[label]),
        )
        try:
            found = list(dict.fromkeys([answers.relation(sent.search).label, *found]))
        except BadAnswer:
            found = found if words else []
        return {
            "options": [
                asdict(questions._option(row, label, *questions.names(row))) for label in found[:SEARCH_RESULTS]
            ]
        }

    return app
