"""Sending one query to a SPARQL service, within Wikimedia's rules for its clients.

urllib3 repeats a request while the service is busy, and requests-cache keeps each whole result.
"""

import html
import re
import time
from contextlib import suppress
from datetime import timedelta
from http.cookiejar import DefaultCookiePolicy
from math import ceil
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
import SPARQLWrapper
from requests.adapters import HTTPAdapter
from requests_cache import CachedSession
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader, ReadTimeoutError

from auditor import __version__
from auditor.errors import AuditorError
from auditor.files.digests import digest
from auditor.progress import Progress
from auditor.wikidata.contact import is_reachable

WIKIMEDIA_DOMAINS = ("wikidata.org", "wikimedia.org", "wmcloud.org", "toolforge.org")
BANNED = re.compile(r"\bban(ned)?\b", re.IGNORECASE)
TIMED_OUT = re.compile(r"timed out|time ?out|time limit", re.IGNORECASE)
MARKUP = re.compile(r"<(style|script)\b.*?</\1>|<[^<>]*>", re.IGNORECASE | re.DOTALL)
TIMEOUT_SECONDS = 70  # the service itself gives up at 60
REST_SECONDS = 60  # as Wikimedia's staff advise, where the service does not say how long
SECONDS_PER_ERROR = 2  # the service allows 30 errors a minute
BUSY = (429, 502, 503)

Rows = list[dict[str, str]]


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


class SparqlClient(SPARQLWrapper.SPARQLWrapper):
    """SPARQLWrapper's own traffic goes through urllib, which requests-cache cannot see, so it only builds requests.

    Results are kept under the `source` and the query, so they still serve if the `endpoint` is changed for a mirror.
    """

    def __init__(self, endpoint: str, source: str, cache: Path, contact: str, progress: Progress) -> None:
        self.contact, self.progress, self.requests_sent = re.sub(r"[^ -~]|[()]", "", contact), progress, 0
        who = self.contact or "label-noise auditor for relation extraction research"
        agent = f"auditor/{__version__} ({who}) SPARQLWrapper/{SPARQLWrapper.__version__}"
        super().__init__(endpoint, returnFormat=SPARQLWrapper.JSON, agent=agent)
        self.setMethod(SPARQLWrapper.POST)
        self.session = CachedSession(
            str(cache),
            # Audit folders are passed around, so they get neither a pickle nor the user's address.
            serializer="json",
            ignored_parameters=["User-Agent", "Authorization"],
            allowable_methods=("POST",),
            key_fn=lambda request, **_: digest(source, request.body),
            filter_fn=lambda response: _rows(response) is not None,
        )
        self.session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
        self.session.hooks["response"].append(_without_headers)
        for scheme in ("http://", "https://"):
            self.session.mount(scheme, HTTPAdapter(max_retries=_retries(progress)))

    def require_contact(self) -> None:
        if is_wikimedia(self.endpoint) and not is_reachable(self.contact):
            raise AuditorError(
                "Wikidata refuses clients that do not say how to reach them, so nothing was sent. Run this again with "
                "--contact and your own email address, or the URL of a page about you. It is then remembered."
            )

    def has_result(self, query: str) -> bool:
        """Whether the cache has a result that has not expired. Nothing is sent."""
        return self._post(query, only_if_cached=True).ok

    def select(self, query: str, keep_for: timedelta) -> Rows:
        """The query's rows, from the cache or else from the service. Raises `TooLarge` or `Unavailable`."""
        if (rows := _rows(self._post(query, only_if_cached=True))) is not None:
            return rows
        self.require_contact()
        try:
            response = self._post(query, expire_after=keep_for)
        except (requests.exceptions.ChunkedEncodingError, requests.exceptions.ContentDecodingError):
            raise TooLarge from None
        except requests.RequestException as error:
            if TIMED_OUT.search(str(error)) and not isinstance(error, requests.ConnectTimeout):
                raise TooLarge from None
            problem = f"{self.endpoint} did not answer: it cannot be reached ({type(error).__name__})."
            raise Unavailable(problem, "Check the network and --endpoint.") from None
        self.requests_sent += 1
        if (rows := _rows(response)) is None:
            raise self._failure(response)
        return rows

    def _post(self, query: str, **caching: Any) -> requests.Response:
        self.setQuery(query)
        request = self._createRequest()
        headers, timeout = dict(request.header_items()), (10, TIMEOUT_SECONDS)
        return self.session.post(request.full_url, data=request.data, headers=headers, timeout=timeout, **caching)

    def _failure(self, response: requests.Response) -> Exception:
        status, text = response.status_code, response.text
        if status in BUSY:
            problem = f"{self.endpoint} did not answer: it keeps answering {status}."
            return Unavailable(problem, "Try again later.", hold_back=status == 429)
        if status == 403:
            problem = f"{self.endpoint} refuses this client (403): {_reason(text)}."
            if until := response.headers.get("Retry-After"):
                problem += f" It asks for a wait (Retry-After: {until!r})."
            advice = (
                "Give --contact YOUR-EMAIL if it asks who you are, wait if it names a ban, or use another --endpoint."
            )
            return Unavailable(problem, advice, hold_back=bool(until or BANNED.search(text)))
        is_cut_off = text.lstrip().startswith("{") or not text.strip() or TIMED_OUT.search(text)
        if status in (413, 414, 500, 504) or (status == 200 and is_cut_off):
            _rest_after_error(response, self.progress)
            return TooLarge()
        return Unavailable(
            f"{self.endpoint} answered {status} without results: {_reason(text)}.",
            "Check --endpoint, and give --contact YOUR-EMAIL if it asks who you are.",
        )


def _without_headers(response: requests.Response, **_: Any) -> None:
    """Before a result is cached. They may say where the user is, and `Vary: User-Agent` would make it unusable."""
    if response.status_code == 200:
        response.headers.clear()
        response.cookies.clear()


def _retries(progress: Progress) -> Retry:
    class Patient(Retry):
        def increment(self, *request: Any, **outcome: Any) -> "Patient":
            """A query that ran out of time would do so again. QLever says that with a 429."""
            response = outcome.get("response")
            if response and response.status == 429 and TIMED_OUT.search(response.data.decode(errors="replace")):
                _rest_after_error(response, progress)
                raise TooLarge
            if isinstance(outcome.get("error"), ReadTimeoutError):
                raise TooLarge
            return super().increment(*request, **outcome)

        def sleep(self, response: Any = None) -> None:
            usual = REST_SECONDS if response and response.status == 429 else max(1, self.get_backoff_time())
            asked = _asked_wait(response) if response else None
            wait(usual if asked is None else asked, progress)

    return Patient(
        5,
        connect=2,
        read=2,
        other=0,
        allowed_methods=None,
        status_forcelist=BUSY,
        backoff_factor=1,
        raise_on_status=False,
    )


def _rest_after_error(response: Any, progress: Progress) -> None:
    time.sleep(SECONDS_PER_ERROR)
    wait(_asked_wait(response) or 0, progress)


def wait(seconds: float, progress: Progress) -> None:
    if seconds > 0:
        progress.notice(f"The service is busy. Waiting {ceil(seconds):,} s before asking again.")
        with progress.task("Waiting for the service", ceil(seconds)) as advance:
            for _ in range(ceil(seconds)):
                time.sleep(1)
                advance(1)


def _asked_wait(response: Any) -> float | None:
    with suppress(InvalidHeader):
        return Retry().get_retry_after(response)
    return None


def _rows(response: Any) -> Rows | None:
    """None unless the reply is a whole result."""
    try:
        return [{name: cell["value"] for name, cell in row.items()} for row in response.json()["results"]["bindings"]]
    except (ValueError, KeyError, TypeError, AttributeError):
        return None


def _reason(reply: str) -> str:
    """The start of what a reply says, without any HTML, and quoted so that a terminal shows it as text."""
    words = MARKUP.sub(" ", reply[:20_000]).split()
    return repr(html.unescape(" ".join(words))[:400]) if words else "it gives no reason"
