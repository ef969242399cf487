"""Getting one request through to a server that may be busy or briefly broken."""

import json
import threading
import time
from dataclasses import replace

import requests
from urllib3.exceptions import LocationValueError, MaxRetryError, ReadTimeoutError

from zoo.errors import InputError
from zoo.llm.interface import Failure, Reply, Request
from zoo.llm.remote.endpoint import Endpoint
from zoo.llm.remote.responses import Setback, interpret, quote
from zoo.llm.settings import LLMSettings

ATTEMPTS = 4
FIRST_WAIT_SECONDS = 0.5
_CONNECT_SECONDS = 10
_LARGEST_RESPONSE = 1 << 24
_SHORTEST_SECRET = 8


class Client:
    """Shared by the threads of one run, so that a pause holds for them all."""

    def __init__(self, endpoint: Endpoint, settings: LLMSettings) -> None:
        self._endpoint, self._settings = endpoint, settings
        self.stopped = threading.Event()
        self._reached = False
        self._pausing = threading.Lock()
        self._resume_at = 0.0
        self._busy_since: float | None = None

    def send(self, session: requests.Session, request: Request) -> Reply | Failure:
        """Try until there is an outcome, waiting twice as long after each setback."""
        attempts, wait = 0, FIRST_WAIT_SECONDS
        while self._await_turn():
            attempts += 1
            result = self._attempt(session, request, is_last=attempts >= ATTEMPTS)
            if not isinstance(result, Setback):
                self._busy_since = None
                return result
            if result.pause is not None:
                attempts -= 1
                self._pause(max(result.pause, wait), result.reason)
            elif attempts >= ATTEMPTS:
                return Failure(result.reason)
            else:
                self.stopped.wait(wait)
            wait = min(2 * wait, 64 * FIRST_WAIT_SECONDS)
        return Failure("the run was stopped")

    def _await_turn(self) -> bool:
        while (left := self._resume_at - time.monotonic()) > 0 and not self.stopped.wait(left):
            pass
        return not self.stopped.is_set()

    def _pause(self, seconds: float, reason: str) -> None:
        with self._pausing:
            now = time.monotonic()
            since = self._busy_since = self._busy_since or now
            if now + seconds - since > self._settings.timeout:
                raise InputError(
                    f"The server is busy for longer than the {self._settings.timeout:g} s of "
                    f"--llm.timeout ({reason}). The replies so far are stored. Run again later, "
                    "raise that limit, or lower --llm.batch_size."
                )
            self._resume_at = max(self._resume_at, now + seconds)

    def _attempt(
        self, session: requests.Session, request: Request, *, is_last: bool
    ) -> Reply | Failure | Setback:
        body, mask = self._body(request), self._endpoint.without_key
        try:
            response = self._post(session, body)
        except (OSError, LocationValueError) as error:
            return self._explain(error, is_last=is_last)
        result = interpret(*response, mask)
        # A placeholder such as "ollama", or a word of the text, is no secret and may be a keyword.
        key = self._endpoint.key
        if isinstance(result, Reply) and len(key) >= _SHORTEST_SECRET and key.encode() not in body:
            return replace(result, text=mask(result.text))
        return result

    def _explain(self, error: Exception, *, is_last: bool) -> Failure | Setback:
        cause = error.args[0] if error.args else None
        if isinstance(error, requests.ReadTimeout) or isinstance(cause, ReadTimeoutError):
            # Not sent again here: the caller's retries already take several timeouts.
            return Failure(f"no reply within the {self._settings.timeout:g} s of --llm.timeout")
        never_left = isinstance(cause, MaxRetryError) or isinstance(error, ValueError)
        detail = quote(self._endpoint.without_key(str(getattr(cause, "reason", error))))
        if never_left and (is_last or not self._reached):
            raise InputError(
                f"Cannot reach the server at {self._endpoint.url}: {detail}. Start it, or mend "
                "--llm-url, and run again."
            ) from None
        return Setback(f"the connection broke: {detail}")

    def _body(self, request: Request) -> bytes:
        limit = "max_completion_tokens" if self._endpoint.is_openai else "max_tokens"
        body = {"model": self._settings.name, "messages": request.messages, "temperature": 0}
        # Servers reject lone surrogates even when they are escaped.
        text = json.dumps(body | {limit: request.max_tokens}, ensure_ascii=False)
        return text.encode(errors="replace")

    def _post(self, session: requests.Session, body: bytes) -> tuple[int, str | None, bytes]:
        timeout = self._settings.timeout
        deadline = time.monotonic() + timeout
        with session.post(
            self._endpoint.url,
            body,
            headers={"Content-Type": "application/json"},
            auth=self._endpoint,
            proxies=dict(self._endpoint.proxies),
            timeout=(min(timeout, _CONNECT_SECONDS), timeout),
            allow_redirects=False,
            stream=True,
        ) as response:
            self._reached = True
            content = bytearray()
            # The timeout above is for silence, and some servers send blanks while they work.
            for chunk in response.iter_content(1024):
                content += chunk
                if time.monotonic() > deadline:
                    raise requests.ReadTimeout
                if len(content) > _LARGEST_RESPONSE:
                    break
            return response.status_code, response.headers.get("Retry-After"), bytes(content)
