"""Asking one server that speaks OpenAI's chat protocol: who gets which key, and what a rejection means.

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
from urllib3.util import make_headers

from auditor import __version__
from auditor.errors import AuditorError
from auditor.review.judge.prompts import Prompt, Token

OPENAI_ORIGIN = re.compile(r"https://([a-z]+\.)?api\.openai\.com(:443)?")
RETRIES = 5
# In the order in which they are given up, when a rejection does not name its cause.
OPTIONAL = ("logprobs", "response_format", "temperature", "max_completion_tokens")
REJECTIONS = (400, 403, 413, 422)
CRASHES = (500, 502)  # one sentence can crash a server every time
RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')
REFUSED, CUT_OFF, REJECTED = "refused", "cut off", "rejected by the server"
UNREACHABLE = "Check --endpoint, and that the server is running."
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


class ChatClient:
    """Threads may share one. The library repeats a request while the server is busy or out of reach."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.left_out: frozenset[str] = frozenset()
        self.stopped = threading.Event()  # once it is set, no further question is sent
        self._next_turn, self._turns = 0.0, threading.Lock()
        address = urlsplit(server.endpoint)
        # The text goes to the named server alone: through no redirect, and if it is on this machine, no proxy.
        http = openai.DefaultHttpxClient(
            follow_redirects=False,
            trust_env=address.hostname not in ("localhost", "127.0.0.1", "::1"),
            event_hooks={"request": [] if server.is_openai else [self._replace_headers], "response": [_expose_error]},
        )
        self._client = openai.OpenAI(
            base_url=server.base_url,
            default_query=dict(parse_qsl(address.query)),
            api_key=server.key or "none",
            max_retries=RETRIES,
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
        """The model's reply, or why there is none. Raises if the next example would fail too."""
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
        self._wait_for_turn()
        try:
            completion = _json(self._post(prompt, left_out))
        except openai.APIConnectionError as error:
            raise self._stop(str(error), UNREACHABLE) from None
        except openai.APIStatusError as error:
            status = error.status_code
            reason = f"{status} {self._quoted(_field(_error(error.response), 'message') or error.response.text)}."
            if status in REJECTIONS or (status in CRASHES and prompt != prompt.harmless()):
                return Reply(reason, failure=REJECTED)
            raise self._stop(reason, ADVICE.get(status, UNREACHABLE)) from None
        # Ollama ignores the limit's present name, and does not say so.
        if (_field(completion, "usage", "completion_tokens") or 0) > self.server.max_tokens:
            self.left_out |= {"max_completion_tokens"}
        return _reply(completion)

    def _wait_for_turn(self) -> None:
        with self._turns:
            if self.stopped.wait(max(0, self._next_turn - time.monotonic())):
                raise AuditorError("The run was stopped.")
            if self.server.requests_per_minute:
                self._next_turn = time.monotonic() + 60 / self.server.requests_per_minute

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
        return self._client.chat.completions.with_raw_response.create(**request).http_response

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


def _json(response: Any) -> Any:
    try:
        return response.json()
    except ValueError:
        return None


def _error(response: Any) -> Any:
    """The error that a reply holds, if any. Gemini puts it in a list, and OpenRouter in a choice."""
    body = _json(response)
    return _field(body, "error") or _field(body, 0, "error") or _field(body, "choices", 0, "error")


def _expose_error(response: Any) -> None:
    """The library sees only status and headers. OpenRouter sends errors as 200, and Gemini its wait in the body."""
    response.read()
    if not (error := _error(response)):
        return
    if response.status_code == 200:
        code = str(_field(error, "code"))
        response.status_code = int(code) if re.fullmatch(r"[45]\d\d", code) else 400
    if delay := RETRY_DELAY.search(response.text):
        response.headers.setdefault("Retry-After", delay[1])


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
