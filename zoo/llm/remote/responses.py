"""What a server's response means, whichever server it is."""

import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from zoo.errors import InputError
from zoo.llm.interface import Failure, Reply

_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|max(imum)?[ _-]model[ _-]len|too many tokens"
    r"|(prompt|input) is too (long|large)|tokens[^.]{0,40} must be <=|must have less than \d+ tok",
    re.I,
)
_KEY_ADVICE = "Put a key that may use this model in TAGZOO_LLM_KEY."
_URL_ADVICE = "Check --llm-url, and that the server has the model that --llm names."
_ADVICE = {
    401: _KEY_ADVICE,
    402: "Check the account's credit.",
    403: _KEY_ADVICE,
    404: _URL_ADVICE,
    405: _URL_ADVICE,
    407: "Check the login of the proxy.",
    501: _URL_ADVICE,
}
_REDIRECT_ADVICE = "Redirects are not followed. Give the final address as --llm-url."


@dataclass(frozen=True)
class Setback:
    """A failure that time may mend."""

    reason: str
    pause: float | None = None
    """Seconds for which the server wants no request at all, if it says that it is busy."""


def interpret(
    status: int, retry_after: str | None, content: bytes, mask: Callable[[str], str]
) -> Reply | Failure | Setback:
    """Read a response. ``mask`` is applied to whatever is quoted from it.

    Raises:
        InputError: If every request would get the same refusal.
    """
    text = content.decode(errors="replace")
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        body = text
    if status == 200 and isinstance(_field(body, "choices", 0, "message"), dict):
        return _reply(body)
    reason = f"HTTP {status}: {quote(mask(_complaint(body)))}"
    if "insufficient_quota" in text:
        status = 402
    if advice := _REDIRECT_ADVICE if 300 <= status < 400 else _ADVICE.get(status):
        raise InputError(f"The server refused with {reason}. {advice}")
    if status == 429 or (status == 503 and retry_after):
        return Setback(reason, _seconds(retry_after or "0"))
    if status == 413 or _TOO_LONG.search(text):
        return Failure(reason, too_long=True)
    if status == 408 or status >= 500:
        return Setback(reason)
    return Failure(f"no chat completion, but {reason}" if status < 300 else reason)


def quote(text: str) -> str:
    """The start of a stranger's text, on one line and without control codes."""
    return repr(" ".join(text.split())[:300])


def _reply(body: dict[str, Any]) -> Reply | Failure:
    choice = body["choices"][0]
    text = choice["message"].get("content")
    if isinstance(text, list):
        text = "".join(part for item in text if isinstance(part := _field(item, "text"), str))
    if not text and any(map(choice["message"].get, ("reasoning", "reasoning_content"))):
        return Failure("the model only reasoned; turn its thinking off on the server")
    if not isinstance(text, str):
        return Failure("the server withheld its reply")
    finished = choice.get("finish_reason") not in ("length", "content_filter", "abort", "error")
    counts = (_field(body, "usage", name) for name in ("prompt_tokens", "completion_tokens"))
    return Reply(text, finished, *(count if isinstance(count, int) else 0 for count in counts))


def _complaint(body: Any) -> str:
    places = (("error", "message"), ("error",), ("message",), ("detail",), ())
    found = (_field(body, *place) for place in places)
    return next((text for text in found if isinstance(text, str)), None) or json.dumps(body)


def _field(value: Any, *path: str | int) -> Any:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def _seconds(retry_after: str) -> float:
    if re.fullmatch(r"\d+(\.\d*)?", retry_after.strip()):
        return float(retry_after)
    try:
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0.0
