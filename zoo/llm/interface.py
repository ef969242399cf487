"""What every language model offers, wherever it runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from zoo.llm.guide import Guide, Speller
from zoo.llm.settings import LLMSettings

Message = dict[str, str]
"""``role`` and ``content``."""


@dataclass(frozen=True, eq=False)
class Request:
    """A chat to be answered greedily."""

    messages: list[Message]
    max_tokens: int = 4096
    opening: str = ""
    """Words that the reply starts with and does not repeat. A server is not given them."""
    guide: Callable[[Speller], Guide] | None = None
    """Makes what constrains the reply. Only a local model can follow one."""


@dataclass(frozen=True)
class Reply:
    """What a model wrote, and what that cost."""

    text: str
    finished: bool
    """Whether it ended of itself, not at a limit."""
    prompt_tokens: int
    reply_tokens: int


@dataclass(frozen=True)
class Failure:
    """Why one request got no reply. What would fail every request is raised instead."""

    reason: str
    too_long: bool = False
    """Whether a shorter prompt may succeed."""


Outcome = tuple[Request, Reply | Failure]


class LanguageModel(ABC):
    """A chat model. Making one is cheap: nothing is loaded or sent before the first request."""

    pinned: LLMSettings
    """Settings that would open this very model again."""

    @property
    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """JSON values that tell this model's replies from others': ``name``, ``revision``, more."""

    @abstractmethod
    def answer(self, requests: Iterator[Request]) -> Iterator[list[Outcome]]:
        """Yield outcomes as they arrive, in any order: exactly one for each request.

        Requests are drawn in the caller's thread, only as room frees up. Longest first is quickest.
        """
