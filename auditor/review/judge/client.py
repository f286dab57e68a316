"""Asking one server that speaks OpenAI's chat protocol: who gets which key, when to wait, and what a rejection means.

A rejection does not say reliably whether the sentence or the request is at fault. So it is followed by a harmless
question. If that passes, the sentence was at fault. If not, optional parts are left out until it does. When
none is left, the run stops.
"""

import os
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

import openai
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry, make_headers

from auditor import __version__
from auditor.errors import AuditorError
from auditor.progress import Progress
from auditor.review.judge.prompts import Prompt, Token

OPENAI_ORIGIN = re.compile(r"https://([a-z]+\.)?api\.openai\.com(:443)?")
ATTEMPTS = 6
TIMEOUT_SECONDS = 600
# In the order in which they are given up, when a rejection does not name its cause.
OPTIONAL = ("logprobs", "response_format", "temperature", "max_completion_tokens")
REJECTIONS = (400, 403, 413, 422)
RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')
REFUSED, CUT_OFF, REJECTED = "refused", "cut off", "rejected by the server"
ADVICE = {
    401: "Put its key in the environment variable AUDITOR_API_KEY.",
    402: "Check the account's credit.",
    404: "Check --model, and that --endpoint ends where /chat/completions begins, usually in /v1.",
    429: "Check the quota, or lower --concurrency or --requests-per-minute.",
}


class Reply(NamedTuple):
    text: str = ""  # after a rejection, the server's reason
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
        """With its port, and without any password."""
        address = urlsplit(self.endpoint)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise AuditorError("--endpoint takes a URL, such as http://localhost:11434/v1.")
        return address.netloc.rpartition("@")[2]

    @property
    def base_url(self) -> str:
        address = urlsplit(self.endpoint)
        path = address.path.rstrip("/").removesuffix("/chat/completions")
        return f"{address.scheme}://{self.host}{path or '/v1'}"

    @property
    def is_openai(self) -> bool:
        return bool(OPENAI_ORIGIN.fullmatch(f"{urlsplit(self.endpoint).scheme}://{self.host.lower()}"))

    @property
    def key(self) -> str:
        key = os.environ.get("AUDITOR_API_KEY", "").strip()
        if not key and self.is_openai:
            return os.environ.get("OPENAI_API_KEY", "").strip()
        return key

    @property
    def credentials(self) -> dict[str, str]:
        address = urlsplit(self.endpoint)
        if address.username:
            return make_headers(basic_auth=unquote(f"{address.username}:{address.password or ''}"))
        if not self.key:
            return {}
        headers = {"Authorization": f"Bearer {self.key}"}
        if (address.hostname or "").endswith(".azure.com"):
            headers["api-key"] = self.key
        return headers


class Pace:
    """Shared by all threads, so that when the server asks one request to wait, all do."""

    def __init__(self, requests_per_minute: float | None, progress: Progress) -> None:
        self.gap, self.progress = 60 / requests_per_minute if requests_per_minute else 0.0, progress
        self.stopped = threading.Event()
        self._next, self._lock = 0.0, threading.Lock()

    def wait_for_turn(self) -> None:
        while not self.stopped.is_set():
            with self._lock:
                if (wait := self._next - time.monotonic()) <= 0:
                    self._next = time.monotonic() + self.gap
                    return
            self.stopped.wait(min(wait, threading.TIMEOUT_MAX))
        raise AuditorError("The run was stopped.")

    def pause(self, seconds: float) -> None:
        with self._lock:
            if seconds >= 5 and self._next < time.monotonic() + seconds - 5:
                self.progress.notice(f"The server is not ready. Waiting {seconds:,.0f} s before asking again.")
            self._next = max(self._next, time.monotonic() + seconds)


class ChatClient:
    def __init__(self, server: Server, progress: Progress) -> None:
        self.server, self.pace = server, Pace(server.requests_per_minute, progress)
        self.left_out: frozenset[str] = frozenset()
        address = urlsplit(server.endpoint)
        # The text goes to the named server alone: through no redirect, and if it is on this machine, no proxy.
        http = openai.DefaultHttpxClient(
            follow_redirects=False,
            trust_env=address.hostname not in ("localhost", "127.0.0.1", "::1"),
            event_hooks={"request": [] if server.is_openai else [self._replace_headers]},
        )
        self._client = openai.OpenAI(
            base_url=server.base_url,
            default_query=dict(parse_qsl(address.query)),
            api_key=server.key or "none",
            max_retries=0,  # the library gives up on a long wait, and sees no error inside a 200
            timeout=openai.Timeout(TIMEOUT_SECONDS, connect=10),
            http_client=http,
        )

    def _replace_headers(self, request: Any) -> None:
        """The library makes headers of what the environment holds for OpenAI, so none of its headers is kept."""
        request.headers.clear()
        request.headers.update(
            {
                "Host": request.url.netloc.decode(),
                "User-Agent": f"auditor/{__version__}",
                "Accept": "application/json",
                "Content-Type": "application/json",
                "Content-Length": str(len(request.read())),
                "X-Stainless-Raw-Response": "true",  # the library reads this back, to hand over the reply unparsed
                **self.server.credentials,
            }
        )

    def close(self) -> None:
        self._client.close()

    def ask(self, prompt: Prompt) -> Reply:
        """Raises if the next example would fail too."""
        left_out = self.left_out
        reply = self._send(prompt, left_out)
        if reply.failure == REJECTED:
            self.left_out = self._what_to_leave_out(prompt.harmless())
            if self.left_out != left_out:
                return self._send(prompt, self.left_out)
        return reply

    def _what_to_leave_out(self, harmless: Prompt) -> frozenset[str]:
        left_out, reasons = self.left_out, []
        while (reply := self._send(harmless, left_out)).failure == REJECTED:
            reasons.append(reply.text)
            remaining = [name for name in OPTIONAL if name not in left_out]
            if not remaining:
                advice = "Check --model, --max-tokens, the key in AUDITOR_API_KEY and the account's credit."
                raise self._stop(" ".join(dict.fromkeys(reasons)), advice)
            left_out |= {next((name for name in remaining if name in reply.text), remaining[0])}
        return left_out

    def _send(self, prompt: Prompt, left_out: frozenset[str]) -> Reply:
        """Repeats the request while the server is busy or out of reach."""
        for attempt in range(ATTEMPTS):
            self.pace.wait_for_turn()
            asked_wait = None
            try:
                response = self._post(prompt, left_out)
            except openai.APIConnectionError as error:
                status, reason = 0, str(error)
            else:
                status, body = _outcome(response)
                if status == 200:
                    # Ollama ignores the limit's present name, and does not say so.
                    if (_field(body, "usage", "completion_tokens") or 0) > self.server.max_tokens:
                        self.left_out |= {"max_completion_tokens"}
                    return _reply(body)
                reason = f"{status} {self._quoted(_field(body, 'message') or response.text)}."
                if status in REJECTIONS:
                    return Reply(reason, failure=REJECTED)
                if status not in (408, 409, 429) and status < 500:
                    break
                asked_wait = _asked_wait(response)
            if attempt < ATTEMPTS - 1:
                self.pace.pause(2.0**attempt / 2 if asked_wait is None else asked_wait)
        if status in (500, 502) and prompt != prompt.harmless():  # one sentence can crash a server every time
            return Reply(reason, failure=REJECTED)
        raise self._stop(reason, ADVICE.get(status, "Check --endpoint, and that the server is running."))

    def _post(self, prompt: Prompt, left_out: frozenset[str]) -> Any:
        schema = {"name": "answers", "strict": True, "schema": prompt.schema}
        optional: dict[str, dict[str, Any]] = {
            "logprobs": {"logprobs": True, "top_logprobs": 5},
            "response_format": {"response_format": {"type": "json_schema", "json_schema": schema}},
            "temperature": {"temperature": 0},
        }
        limit = "max_tokens" if "max_completion_tokens" in left_out else "max_completion_tokens"  # its former name
        request: dict[str, Any] = {"model": self.server.model, "messages": prompt.messages}
        request[limit] = self.server.max_tokens
        for name in optional.keys() - left_out:
            request |= optional[name]
        try:
            return self._client.chat.completions.with_raw_response.create(**request).http_response
        except openai.APIStatusError as error:
            return error.response

    def _quoted(self, reason: object) -> str:
        """So that a terminal shows it as text. Some servers repeat the key in their errors."""
        text = str(reason).replace(self.server.key, "[key]") if self.server.key else str(reason)
        return repr(" ".join(text.split())[:300])

    def _stop(self, reason: str, advice: str) -> AuditorError:
        return AuditorError(
            f"{self.server.host} did not answer: {reason} {advice} "
            "The answers so far are kept, and the same command resumes."
        )


def _field(data: Any, *path: str | int) -> Any:
    """None where the reply lacks it, as any part may."""
    try:
        for step in path:
            data = data[step]
    except (LookupError, TypeError):
        return None
    return data


def _outcome(response: Any) -> tuple[int, Any]:
    """The true status, with the error or else the body. Gemini puts its error in a list, and OpenRouter in a 200."""
    try:
        body = response.json()
    except ValueError:
        return response.status_code, None
    error = _field(body, "error") or _field(body, 0, "error") or _field(body, "choices", 0, "error")
    if error and response.status_code == 200:
        code = str(_field(error, "code"))
        return int(code) if re.fullmatch(r"[45]\d\d", code) else 400, error
    return response.status_code, error or body


def _asked_wait(response: Any) -> float | None:
    with suppress(KeyError, InvalidHeader):
        return Retry().parse_retry_after(response.headers["Retry-After"])
    delay = RETRY_DELAY.search(response.text)
    return float(delay[1]) if delay else None


def _reply(completion: Any) -> Reply:
    choice = _field(completion, "choices", 0)
    if _field(choice, "message", "refusal") or _field(choice, "finish_reason") == "content_filter":
        return Reply(failure=REFUSED)
    if _field(choice, "finish_reason") in ("length", "model_length"):
        return Reply(failure=CUT_OFF)
    text = _field(choice, "message", "content")
    if isinstance(text, list):  # Mistral's parts, of which some are reasoning
        text = "".join(str(_field(part, "text")) for part in text if _field(part, "type") == "text")
    tokens = []
    with suppress(LookupError, TypeError, ValueError):
        tokens = [_token(each) for each in choice["logprobs"]["content"]]
    return Reply(text if isinstance(text, str) else "", tokens)


def _token(chosen: Any) -> Token:
    candidates = [*(_field(chosen, "top_logprobs") or ()), chosen]
    return Token(str(chosen["token"]), {str(each["token"]): float(each["logprob"]) for each in candidates})
