"""Where requests go, and which key may go with them."""

import json
import os
import re
from urllib.parse import urlsplit

from requests import PreparedRequest

from zoo.errors import InputError

_OPENAI = "https://api.openai.com"
_ROUTE = "/chat/completions"
_LOOPBACK = re.compile(r"localhost|::1|0\.0\.0\.0|127(\.\d+){3}")


class Endpoint:
    """A server's chat route. It is also the ``auth`` of requests, which keeps .netrc unread."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        path = parts.path.rstrip("/") or "/v1"
        self.url = f"{parts.scheme}://{parts.netloc}{path.removesuffix(_ROUTE)}{_ROUTE}"
        self.is_openai = _origin(url) == _origin(_OPENAI)
        host = parts.hostname or ""
        self.proxies = {"no_proxy": host} if _LOOPBACK.fullmatch(host) else {}
        """Texts meant for this machine must not leave it through $HTTP_PROXY."""

    @property
    def key(self) -> str:
        """Read at each use, so that no object holds it."""
        names = ["TAGZOO_LLM_KEY"]
        if self.is_openai or _origin(self.url) == _origin(os.environ.get("OPENAI_BASE_URL", "")):
            names.append("OPENAI_API_KEY")
        for name in names:
            if key := os.environ.get(name, "").strip():
                if not (key.isascii() and key.isprintable()):
                    raise InputError(f"{name} holds characters that no key has. Set it again.")
                return key
        return ""

    def without_key(self, text: str) -> str:
        """Mask the key wherever a server repeats it."""
        if key := self.key:
            for form in (json.dumps(key)[1:-1], key):
                text = text.replace(form, "***")
        return text

    def __call__(self, request: PreparedRequest) -> PreparedRequest:
        """Sign a request."""
        if key := self.key:
            request.headers["Authorization"] = f"Bearer {key}"
        return request


def _origin(url: str) -> tuple[str, str | None, int] | None:
    try:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return None
