"""Asking a SPARQL service about many ids, within Wikimedia's rules for its clients.

`SparqlClient` sends one query. `Lookups` sends ids in batches and keeps each id's answer, so any run can resume.
"""

import html
import json
import re
import sqlite3
import time
from collections.abc import Container, Iterable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from math import ceil
from pathlib import Path
from string import Template
from typing import Any, TypeVar
from urllib.parse import urlsplit

import requests
import SPARQLWrapper
from requests_cache import CachedSession

from auditor import __version__
from auditor.corpus.relations import ITEM
from auditor.errors import AuditorError
from auditor.files.digests import digest
from auditor.files.writing import remove
from auditor.progress import SILENT, Progress

# The same graph, on QLever and on the service that it replaces during 2027. The first that answers is used.
DEFAULT_ENDPOINTS = ("https://query-next.wikidata.org/sparql", "https://query.wikidata.org/sparql")
WIKIMEDIA_DOMAINS = ("wikidata.org", "wikimedia.org", "wmcloud.org", "toolforge.org")
EMAIL_OR_URL = re.compile(r"[^\s@]+@[^\s@]+\.\w|https?://\S+\.\w")
BANNED = re.compile(r"\bban(ned)?\b", re.IGNORECASE)
TIMEOUT_SECONDS = 70  # the service itself gives up at 60
ATTEMPTS = 6
TIMED_OUT = re.compile(r"timed out|time ?out|time limit", re.IGNORECASE)
MARKUP = re.compile(r"<(style|script)\b.*?</\1>|<[^<>]*>", re.IGNORECASE | re.DOTALL)
TERM = re.compile(r"wd:[QP][1-9][0-9]*|\(wd:Q[1-9][0-9]* wd:Q[1-9][0-9]*\)")
OWN_IRI = re.compile(r"^http://www\.wikidata\.org/(entity|prop/direct|prop/statement)/")
BATCH = 500
FAILURES_BEFORE_REST = 20  # the service allows 30 errors a minute

Rows = list[dict[str, str]]
Answer = dict[str, list[str]]
Key = TypeVar("Key", str, tuple[str, str])  # an id, or a pair of ids


class TooLarge(Exception):
    """The query ran out of time or space. A smaller one may not."""


class Unavailable(AuditorError):
    """This endpoint does not answer. Another may, unless this one asked us to hold back."""

    def __init__(self, problem: str, advice: str, *, hold_back: bool = False) -> None:
        super().__init__(f"{problem} {advice} What was fetched is kept, and the same command resumes.")
        self.problem, self.hold_back = problem, hold_back


def is_wikimedia(endpoint: str) -> bool:
    host = (urlsplit(endpoint).hostname or "").rstrip(".")
    return any(host == domain or host.endswith(f".{domain}") for domain in WIKIMEDIA_DOMAINS)


def _require_contact(endpoint: str, contact: str) -> None:
    if is_wikimedia(endpoint) and not EMAIL_OR_URL.search(contact):
        raise AuditorError(
            "Wikidata refuses clients that do not say how to reach them, so nothing was sent. Run this again with "
            "--contact YOUR-EMAIL, or the URL of a page about you. The audit remembers it."
        )


def _rows(response: Any) -> Rows | None:
    """None unless the reply is a whole result."""
    try:
        return [{name: cell["value"] for name, cell in row.items()} for row in response.json()["results"]["bindings"]]
    except (ValueError, KeyError, TypeError, AttributeError):
        return None


class SparqlClient(SPARQLWrapper.SPARQLWrapper):
    """SPARQLWrapper's own traffic goes through urllib, which requests-cache cannot see, so it only builds requests."""

    def __init__(self, endpoint: str, cache: Path, contact: str, progress: Progress) -> None:
        who = contact or "label-noise auditor for relation extraction research"
        agent = f"auditor/{__version__} ({who}) SPARQLWrapper/{SPARQLWrapper.__version__}"
        super().__init__(endpoint, returnFormat=SPARQLWrapper.JSON, agent=agent)
        self.setMethod(SPARQLWrapper.POST)
        self.progress = progress
        self.requests_sent = 0
        self.session = CachedSession(
            str(cache),
            serializer="json",  # not pickle: audit folders are passed around
            allowable_methods=("POST",),
            expire_after=timedelta(days=30),
            filter_fn=lambda response: _rows(response) is not None,
        )

    def select(self, query: str) -> Rows:
        self.setQuery(query)
        request = self._createRequest()
        problem, is_throttled = "", False
        for attempt in range(ATTEMPTS):
            pause = 2.0**attempt
            try:
                response = self.session.post(
                    request.full_url,
                    data=request.data,
                    headers=dict(request.header_items()),
                    timeout=(10, TIMEOUT_SECONDS),
                )
            except (
                requests.ReadTimeout,
                requests.exceptions.ChunkedEncodingError,
                requests.exceptions.ContentDecodingError,
            ):
                raise TooLarge from None
            except requests.RequestException as error:
                if TIMED_OUT.search(str(error)) and not isinstance(error, requests.ConnectTimeout):
                    raise TooLarge from None
                problem = f"it cannot be reached ({type(error).__name__})"
                if attempt >= 2:
                    break
            else:
                self.requests_sent += not response.from_cache
                if response.status_code == 200 and (rows := _rows(response)) is not None:
                    return rows
                problem = f"it keeps answering {response.status_code}"
                pause, is_throttled = self._pause_after(response, pause), response.status_code == 429
            self.wait(pause)
        raise Unavailable(
            f"{self.endpoint} did not answer: {problem}.", "Check the network and --endpoint.", hold_back=is_throttled
        )

    def _pause_after(self, response: requests.Response, default: float) -> float:
        """How long to wait before asking again. Raises if asking the same again is no use."""
        status, text = response.status_code, response.text
        if status == 403:
            problem = f"{self.endpoint} refuses this client (403): {_reason(text)}."
            if until := response.headers.get("Retry-After"):
                problem += f" It asks for a wait (Retry-After: {until!r})."
            advice = (
                "Give --contact YOUR-EMAIL if it asks who you are, wait if it names a ban, or use another --endpoint."
            )
            raise Unavailable(problem, advice, hold_back=bool(until or BANNED.search(text)))
        asked = _retry_after(response.headers.get("Retry-After", ""))
        cut_off = status == 200 and (text.lstrip().startswith("{") or not text.strip())
        if cut_off or status in (413, 414, 500, 504) or (status in (200, 429) and TIMED_OUT.search(text)):
            self.wait(asked or 0)
            raise TooLarge
        if status in (429, 502, 503):
            return default if asked is None else asked
        raise Unavailable(
            f"{self.endpoint} answered {status} without results: {_reason(text)}.",
            "Check --endpoint, and give --contact YOUR-EMAIL if it asks who you are.",
        )

    def wait(self, seconds: float) -> None:
        if seconds > 0:
            self.progress.notice(f"The service is busy. Waiting {ceil(seconds):,} s before asking again.")
            with self.progress.task("Waiting for the service", ceil(seconds)) as advance:
                for _ in range(ceil(seconds)):
                    time.sleep(1)
                    advance(1)


def _reason(reply: str) -> str:
    """The start of what a reply says, without any HTML, and quoted so that a terminal shows it as text."""
    words = MARKUP.sub(" ", reply[:20_000]).split()
    return repr(html.unescape(" ".join(words))[:400]) if words else "it gives no reason"


def _retry_after(header: str) -> float | None:
    if header.strip().isdecimal():
        return float(header)
    try:
        return max(0.0, (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds())
    except (ValueError, TypeError):
        return None


def query_text(name: str) -> Template:
    packaged = Path(__file__).with_name("queries")
    folder = packaged if packaged.is_dir() else Path(__file__).parents[2] / "queries"
    return Template((folder / f"{name}.rq").read_text(encoding="utf-8"))


def _term(key: str | tuple[str, str]) -> str:
    """As a query's VALUES clause has it."""
    return f"wd:{key}" if isinstance(key, str) else f"(wd:{key[0]} wd:{key[1]})"


def _is_damaged(path: Path) -> bool:
    with closing(sqlite3.connect(path)) as database:
        try:
            return database.execute("PRAGMA quick_check").fetchone() != ("ok",)
        except sqlite3.OperationalError:
            raise  # locked or unreadable, which is no reason to throw it away
        except sqlite3.DatabaseError:
            return True


class Lookups:
    def __init__(
        self,
        endpoint: str | None,
        folder: Path,
        *,
        contact: str | None = None,
        refresh: bool = False,
        progress: Progress = SILENT,
    ) -> None:
        if endpoint and urlsplit(endpoint).scheme not in ("http", "https"):
            raise AuditorError(f"--endpoint takes a URL such as {DEFAULT_ENDPOINTS[0]}, not {endpoint!r}.")
        first, *self.fallbacks = [endpoint] if endpoint else DEFAULT_ENDPOINTS
        self.source = endpoint or "Wikidata"  # the default endpoints share their kept answers
        self.contact = re.sub(r"[^ -~]|[()]", "", contact or "")
        self.progress = progress
        replies, answers = folder / "replies.sqlite", folder / "answers.sqlite"
        if refresh and answers.exists():
            _require_contact(first, self.contact)  # before the kept answers go
        for cache in (replies, answers):
            if refresh or (cache.exists() and _is_damaged(cache)):
                remove(cache)
        folder.mkdir(parents=True, exist_ok=True)
        self.client = SparqlClient(first, replies, self.contact, progress)
        self.database = sqlite3.connect(answers)
        self.database.execute(
            "CREATE TABLE IF NOT EXISTS answers (endpoint, query, key, answer, PRIMARY KEY (endpoint, query, key))"
        )

    def close(self) -> None:
        self.database.close()
        self.client.session.close()

    def ask(self, query: str, keys: Iterable[Key]) -> dict[Key, Answer]:
        """For each id or pair of ids, the values found under each link."""
        wanted = {_term(key): key for key in keys}
        if invalid := [key for term, key in wanted.items() if not TERM.fullmatch(term)]:
            raise ValueError(f"Not a Wikidata id: {invalid[0]!r}")
        answers = self._kept(query, wanted)
        while missing := sorted(wanted.keys() - answers.keys()):
            _require_contact(self.client.endpoint, self.contact)
            try:
                self._fetch_in_batches(query, missing)
            except Unavailable as error:
                if error.hold_back or not self.fallbacks:
                    raise
                self.client.endpoint = self.fallbacks.pop(0)
                self.progress.notice(f"{error.problem} Asking {self.client.endpoint} instead.")
            answers = self._kept(query, wanted)
        return {key: answers[term] for term, key in wanted.items()}

    def _asked(self, query: str) -> tuple[str, str]:
        """An answer holds only for the source and the very text that gave it."""
        return self.source, digest(query_text(query).template)

    def _kept(self, query: str, terms: Container[str]) -> dict[str, Answer]:
        kept = self.database.execute(
            "SELECT key, answer FROM answers WHERE (endpoint, query) = (?, ?)", self._asked(query)
        )
        return {term: json.loads(answer) for term, answer in kept if term in terms}

    def _fetch_in_batches(self, query: str, terms: list[str]) -> None:
        size, done, failures, successes = BATCH, 0, 0, 0
        with self.progress.task(f"Asking Wikidata for {query}", len(terms)) as advance:
            while batch := terms[done : done + size]:
                try:
                    self._fetch(query, batch)
                except TooLarge:
                    failures, successes = failures + 1, 0
                    if len(batch) == 1:
                        raise Unavailable(
                            f"{self.client.endpoint} times out or fails even for {batch[0]} alone.", "Try again later."
                        ) from None
                    if failures % FAILURES_BEFORE_REST == 0:
                        self.client.wait(60)
                    size = len(batch) // 2
                else:
                    done, successes = done + len(batch), successes + 1
                    size = min(BATCH, size * 2) if successes % 10 == 0 else size
                    advance(len(batch))

    def _fetch(self, query: str, terms: list[str]) -> None:
        answers: dict[str, Answer] = {term: {} for term in terms}
        for row in self.client.select(query_text(query).substitute(items=" ".join(terms))):
            short = {name: OWN_IRI.sub("", value) for name, value in row.items()}
            term = _term((short["item"], short["other"]) if "other" in short else short["item"])
            if term in answers:
                answers[term].setdefault(short["link"], []).append(short.get("value", ""))
        with self.database:
            rows = [(*self._asked(query), term, json.dumps(answer)) for term, answer in answers.items()]
            self.database.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?)", rows)

    def items(self, ids: Iterable[str]) -> dict[str, tuple[str, Answer]]:
        """Each item's present id, after merges, with its `instance` and `subclass` classes."""
        asked = set(ids)
        answers: dict[str, Answer] = {}
        pending = asked
        while pending:
            found = self.ask("classes", pending)
            # Unknown values are IRIs of another kind.
            answers |= {
                id: {link: sorted(filter(ITEM.fullmatch, set(values))) for link, values in answer.items()}
                for id, answer in found.items()
            }
            pending = {target for id in found for target in answers[id].get("merged", ())} - answers.keys()

        def present(id: str) -> str:
            passed = {id}
            while (targets := answers[id].get("merged")) and targets[0] not in passed:
                passed.add(id := targets[0])
            return id

        return {id: (present(id), answers[present(id)]) for id in asked}

    def names(self, ids: Iterable[str]) -> dict[str, dict[str, str]]:
        """The name and description of each id, where it has them."""
        details = {}
        for id, answer in self.ask("labels", ids).items():
            fields = {"name": answer.get("en") or answer.get("mul"), "description": answer.get("description")}
            details[id] = {field: min(values) for field, values in fields.items() if values}
        return details
