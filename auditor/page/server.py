"""The review page's server. It answers this machine's own browser, on pages that it served itself."""

import logging
import os
import socket
from contextlib import suppress
from html import escape
from pathlib import Path
from threading import Event, Thread
from typing import Any, Self

import msgspec
from flask import Flask, Response, abort, request, send_from_directory
from jinja2 import StrictUndefined
from waitress import wasyncore
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from auditor import presentation
from auditor.errors import AuditorError
from auditor.page.desk import Desk, Outdated
from auditor.page.panels import FILTERS
from auditor.page.routes import routes
from auditor.review.answers import BadAnswer
from auditor.signals.reading import has_ranking
from auditor.store.folder import Store

LOOPBACK = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# Python takes these from the Windows registry, which may call a script text/plain. No browser runs such a module.
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}


class ReviewPage:
    """A running server. As a context manager, it stops at the end of the block."""

    def __init__(self, store: Store, port: int, reviewer: str | None, *, leads: bool = False) -> None:
        """One that `leads` opens at the first step to do, and scores the labels meanwhile."""
        if not (leads or has_ranking(store)):
            raise AuditorError(f"The labels in {store.folder} are not ranked yet. Run `auditor clean`.")
        self._desk, self._sockets = Desk(store, leads=leads), dict[int, Any]()
        app = review_app(self._desk, (reviewer or "").strip())
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request has to wait
        try:
            listening = socket.create_server((LOOPBACK, port))
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise AuditorError(f"Port {port} cannot be used: {reason}. Choose another with --port.") from None
        self._server: Any = create_server(app, self._sockets, sockets=[listening], max_request_body_size=2**20)
        self.url = f"http://{LOOPBACK}:{self._server.effective_port}/"
        if leads:
            self._desk.score()
        self._thread, self._stopped = Thread(target=self._server.run, daemon=True), Event()
        self._thread.start()

    def wait(self) -> None:
        """Until Ctrl-C, which stops it, or until another thread does."""
        with suppress(KeyboardInterrupt):
            # Not a join: one that is interrupted takes its thread for ended. Windows cannot interrupt an endless wait.
            while not self._stopped.wait(0.5):
                pass
        self.stop()

    def stop(self) -> None:
        """Finishes the saves in progress, closes the port and every open connection, and stops any scoring."""
        if self._thread.is_alive():
            self._server.task_dispatcher.shutdown()
            self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._sockets))
            self._thread.join()
            self._desk.close()
        self._stopped.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<ReviewPage {'at ' + self.url if self._thread.is_alive() else 'stopped'}>"

    def _repr_html_(self) -> str:
        name = escape(self._desk.store.dataset.name)
        if not self._thread.is_alive():
            return f"The review page for {name} has stopped."
        return (
            f'<a href="{self.url}" target="_blank" rel="noopener">Review {name} at {self.url}</a><br>'
            "Every verdict is saved as you give it. <code>stop()</code> ends the server."
        )


def review_app(desk: Desk, reviewer: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["TRUSTED_HOSTS"] = [LOOPBACK, "localhost"]
    app.jinja_env.filters.update(FILTERS)
    app.jinja_env.undefined = StrictUndefined
    app.register_blueprint(routes(desk, reviewer))

    @app.before_request
    def refuse_other_sites() -> None:
        own = f"http://{request.host}"
        opens_page = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
        other_site = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin") and not opens_page
        if other_site or request.headers.get("Origin", own) != own:
            abort(403, "Requests from other sites are refused.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @app.errorhandler(AuditorError)
    @app.errorhandler(BadAnswer)
    @app.errorhandler(OSError)
    @app.errorhandler(msgspec.ValidationError)
    @app.errorhandler(HTTPException)
    def explain(error: Exception) -> tuple[dict[str, str | None], int]:
        if isinstance(error, HTTPException):
            return {"error": error.description}, error.code or 500
        if isinstance(error, OSError):  # such as a full disk, so the same request may work later
            return {"error": str(error)}, 500
        return {"error": str(error)}, 409 if isinstance(error, Outdated) else 400

    @app.get("/static/<name>")
    def static_file(name: str) -> Response:
        shared, own = Path(presentation.__file__).parent, Path(__file__).with_name("static")
        return send_from_directory(
            shared if name == "base.css" else own, name, mimetype=MEDIA_TYPES.get(Path(name).suffix)
        )

    return app
