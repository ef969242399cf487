"""One question, put to a model about each of many texts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from zoo.llm.interface import Reply, Request


@dataclass(frozen=True)
class Answer:
    """A reply about one text, as it is stored."""

    reply: Reply
    characters: int
    """How much of the text the model was shown."""
    seconds: float
    """This reply's share of the time that the model ran."""


class Job(ABC):
    """How to ask about a text, and how to tell a useful reply."""

    name: str
    """Shown beside the progress bar."""

    @property
    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """JSON values that decide the replies, apart from the model and the text."""

    @abstractmethod
    def request(self, text: str, earlier: Reply | None) -> Request:
        """Ask about a text, given any earlier reply that did not settle it."""

    @abstractmethod
    def settles(self, reply: Reply) -> bool:
        """Whether a reply is all that is wanted."""

    def shorten(self, text: str, characters: int) -> str:
        """The start of a text, cut at a space if one is near."""
        if len(text) <= characters:
            return text
        space = max(text.rfind(gap, characters // 2, characters + 1) for gap in " \n")
        return text[: space if space > 0 else characters]
