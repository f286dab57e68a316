"""One server that speaks OpenAI's chat protocol. Servers differ, so what this one refuses is left out."""

import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import openai
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from auditor.errors import AuditorError
from auditor.progress import Progress
from auditor.review.judge.prompts import Prompt, Token

KEY_VARIABLES = ("AUDITOR_API_KEY", "OPENAI_API_KEY")
ATTEMPTS = 6
TIMEOUT_SECONDS = 600
# In the order in which they are given up, when a refusal does not name its cause.
OPTIONAL = ("logprobs", "response_format", "temperature", "max_tokens")
REFUSED, CUT_OFF, REJECTED = "refused", "cut off", "rejected by the server"


class Reply(NamedTuple):
    text: str = ""
    tokens: list[Token] = []
    failure: str = ""


@dataclass(frozen=True)
class Server:
    endpoint: str
    model: str
    max_tokens: int
    requests_per_minute: float | None

    @property
    def host(self) -> str:
        """For messages, without any password."""
        address = urlsplit(self.endpoint)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise AuditorError("--endpoint takes a URL, such as http://localhost:11434/v1.")
        return address.netloc.rpartition("@")[2]

    @property
    def base_url(self) -> str:
        base = self.endpoint.rstrip("/").removesuffix("/chat/completions")
        return base if urlsplit(base).path else f"{base}/v1"


class Pace:
    """Shared by all threads, so that when the server asks one request to wait, all do."""

    def __init__(self, requests_per_minute: float | None, progress: Progress) -> None:
        self.gap, self.progress = 60 / requests_per_minute if requests_per_minute else 0.0, progress
        self.stopped = threading.Event()
        self._next, self._lock = 0.0, threading.Lock()

    def before(self, request: object) -> None:
        while not self.stopped.is_set():
            with self._lock:
                if (wait := self._next - time.monotonic()) <= 0:
                    self._next = time.monotonic() + self.gap
                    return
            self.stopped.wait(wait)
        raise openai.OpenAIError("stopped")

    def after(self, response: Any) -> None:
        if response.status_code in (429, 503):
            seconds = 1.0
            with suppress(InvalidHeader):
                seconds = Retry().parse_retry_after(response.headers.get("Retry-After", "1"))
            with self._lock:
                if seconds >= 5 and self._next < time.monotonic():
                    self.progress.notice(f"The server is busy. Waiting {seconds:,.0f} s before asking again.")
                self._next = max(self._next, time.monotonic() + seconds)


class Client:
    def __init__(self, server: Server, progress: Progress) -> None:
        self.server, self.pace = server, Pace(server.requests_per_minute, progress)
        self.left_out: frozenset[str] = frozenset()
        self.has_answered = False
        self._key = next(filter(None, (os.environ.get(name, "").strip() for name in KEY_VARIABLES)), "")
        # The text goes to the named server alone: through no redirect, and if it is on this machine, no proxy.
        http = openai.DefaultHttpxClient(
            follow_redirects=False,
            trust_env=urlsplit(server.endpoint).hostname not in ("localhost", "127.0.0.1", "::1"),
            event_hooks={"request": [self.pace.before], "response": [self.pace.after]},
        )
        self._client = openai.OpenAI(
            base_url=server.base_url,
            api_key=self._key or "none",
            max_retries=ATTEMPTS - 1,
            timeout=openai.Timeout(TIMEOUT_SECONDS, connect=10),
            http_client=http,
        )

    def close(self) -> None:
        self._client.close()

    def ask(self, prompt: Prompt) -> Reply:
        """Raises if the next request would fail too."""
        left_out = set(self.left_out)
        while True:
            try:
                completion = self._client.chat.completions.create(**self._request(prompt, left_out))
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                remaining = [name for name in OPTIONAL if name not in left_out]
                if self.has_answered:
                    return Reply(failure=REJECTED)  # this example alone, such as one that is too long
                if not remaining:
                    return Reply(self._reason(error), failure=REJECTED)
                left_out.add(next((name for name in remaining if name in error.message), remaining[0]))
            except openai.OpenAIError as error:
                raise self._explained(error) from None
            except ValueError:
                return Reply()  # not JSON
            else:
                self.left_out, self.has_answered = frozenset(left_out), True
                return _reply(completion)

    def _request(self, prompt: Prompt, left_out: set[str]) -> dict[str, Any]:
        schema = {"name": "answers", "strict": True, "schema": prompt.schema}
        optional: dict[str, dict[str, Any]] = {
            "logprobs": {"logprobs": True, "top_logprobs": 5},
            "response_format": {"response_format": {"type": "json_schema", "json_schema": schema}},
            "temperature": {"temperature": 0},
        }
        limit = "max_completion_tokens" if "max_tokens" in left_out else "max_tokens"
        request = {"model": self.server.model, "messages": prompt.messages, limit: self.server.max_tokens}
        for name in optional.keys() - left_out:
            request |= optional[name]
        return request

    def _explained(self, error: openai.OpenAIError) -> AuditorError:
        advice = {
            401: f"Put its key in the environment variable {KEY_VARIABLES[0]}.",
            403: f"Check the key in {KEY_VARIABLES[0]}, and that it may use {self.server.model}.",
            404: "Check --model, and that --endpoint ends where /chat/completions begins, usually in /v1.",
            429: "Check the quota, or lower --concurrency or --requests-per-minute.",
        }.get(getattr(error, "status_code", 0), "Check --endpoint, and that the server is running.")
        return AuditorError(
            f"{self.server.host} did not answer: {self._reason(error)} {advice} "
            "The answers so far are kept, and the same command resumes."
        )

    def _reason(self, error: Exception) -> str:
        """Some servers repeat the key in their errors."""
        text = str(error).replace(self._key, "[key]") if self._key else str(error)
        return " ".join(text.split())[:300]


def _reply(completion: Any) -> Reply:
    """The client does not validate replies, so any part may be missing."""
    try:
        choice = completion.choices[0]
        if choice.message.refusal or choice.finish_reason == "content_filter":
            return Reply(failure=REFUSED)
        if choice.finish_reason == "length":
            return Reply(failure=CUT_OFF)
        text = choice.message.content
    except (AttributeError, IndexError, TypeError):
        return Reply()
    tokens = []
    with suppress(AttributeError, TypeError):
        tokens = [
            Token(each.token, {one.token: float(one.logprob) for one in [*(each.top_logprobs or ()), each]})
            for each in choice.logprobs.content
        ]
    return Reply(text if isinstance(text, str) else "", tokens)
