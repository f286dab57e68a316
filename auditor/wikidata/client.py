"""Sending one query to a SPARQL service, within Wikimedia's rules for its clients."""

import html
import re
import time
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from math import ceil
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
import SPARQLWrapper
from requests_cache import CachedSession

from auditor import __version__
from auditor.errors import AuditorError
from auditor.progress import SILENT, Progress

ENDPOINT = "https://query.wikidata.org/sparql"
PROJECT_CONTACT = "label-noise auditor for relation extraction research"
TIMEOUT_SECONDS = 70  # the service itself gives up at 60
ATTEMPTS = 6
TIMED_OUT = re.compile(r"timed out|time ?out|time limit", re.IGNORECASE)
MARKUP = re.compile(r"<(style|script)\b.*?</\1>|<[^<>]*>", re.IGNORECASE | re.DOTALL)

Rows = list[dict[str, str]]


class TooLarge(Exception):
    """The query ran out of time or space. A smaller one may not."""


def _rows(response: Any) -> Rows | None:
    """None unless the reply is a whole result."""
    try:
        return [{name: cell["value"] for name, cell in row.items()} for row in response.json()["results"]["bindings"]]
    except (ValueError, KeyError, TypeError, AttributeError):
        return None


class Client(SPARQLWrapper.SPARQLWrapper):
    """SPARQLWrapper's own traffic goes through urllib, which requests-cache cannot see, so `_query` is replaced."""

    def __init__(self, endpoint: str, cache: Path, *, contact: str | None = None, progress: Progress = SILENT) -> None:
        if urlsplit(endpoint).scheme not in ("http", "https"):
            raise AuditorError(f"--endpoint takes a URL such as {ENDPOINT}, not {endpoint!r}.")
        who = re.sub(r"[^ -~]|[()]", "", contact or PROJECT_CONTACT)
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
        return _rows(self._query()[0]) or []

    def _query(self) -> tuple[Any, str]:
        request = self._createRequest()
        problem = ""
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
                if response.status_code == 200 and _rows(response) is not None:
                    return response, self.returnFormat
                problem = f"it keeps answering {response.status_code}"
                pause = self._pause_after(response, pause)
            self.wait(pause)
        raise AuditorError(
            f"{self.endpoint} did not answer: {problem}. Check the network and --endpoint. "
            "What was fetched is kept, and the same command resumes."
        )

    def _pause_after(self, response: requests.Response, default: float) -> float:
        """How long to wait before asking again. Raises if asking the same again is no use."""
        status, text = response.status_code, response.text
        if status == 403:
            until = response.headers.get("Retry-After")
            raise AuditorError(
                f"{self.endpoint} refuses this client (403): {_reason(text)}. Nothing more was sent. "
                + (f"It asks for a wait (Retry-After: {until!r}). " if until else "")
                + "Give --contact YOUR-EMAIL if it asks who you are, wait if it names a ban, or use another --endpoint."
            )
        asked = _retry_after(response.headers.get("Retry-After", ""))
        cut_off = status == 200 and (text.lstrip().startswith("{") or not text.strip())
        if cut_off or status in (413, 414, 500, 504) or (status in (200, 429) and TIMED_OUT.search(text)):
            self.wait(asked or 0)
            raise TooLarge
        if status in (429, 502, 503):
            return default if asked is None else asked
        raise AuditorError(
            f"{self.endpoint} answered {status} without results: {_reason(text)}. "
            "Check --endpoint, and give --contact YOUR-EMAIL if it asks who you are."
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
