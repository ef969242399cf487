"""The two ways of asking a model for a text's keywords."""

from abc import abstractmethod
from functools import partial
from typing import Any

from zoo.features.keywords.grounding import GroundedList, read_list
from zoo.features.keywords.parsing import parse_keywords
from zoo.features.settings import FeatureSettings
from zoo.llm import Job, Reply, Request
from zoo.llm.interface import Message

INSTRUCTIONS = {
    "default": "List the {count}most important keywords or keyphrases of this {noun}, as one "
    "comma-separated list.",
    "thesis": "Here is one {noun}. Extract its most important and specific keywords or keyphrases: "
    "those that bear on its core topic and set it apart from others of its kind.\n"
    "1. Give {exactly}terms.\n"
    "2. Use phrases of several words where they suit.\n"
    "3. Answer with a single comma-separated list.",
}
OPENING = "Keywords:"
SECOND_ASKING = "That holds no list. Answer with keywords alone, separated by commas."


class KeywordJob(Job):
    """The instruction comes before the text, so that all prompts begin alike."""

    name = "Keywords"

    def __init__(self, settings: FeatureSettings, *, names_count: bool) -> None:
        self.count = settings.num_keywords
        self.instruction = INSTRUCTIONS[settings.prompt].format(
            noun=settings.document_noun,
            count=f"{self.count} " if names_count else "",
            exactly=f"exactly {self.count} " if names_count else "only such ",
        )

    @abstractmethod
    def keywords(self, reply: Reply) -> list[str]:
        """At most ``count`` keywords, the most important first."""

    def tokens(self, reply: Reply) -> int:
        """What a model reads and writes for ``count`` keywords."""
        return reply.prompt_tokens + reply.reply_tokens

    def _question(self, text: str) -> Message:
        return {"role": "user", "content": f"{self.instruction}\n\n{text}"}


class GroundedKeywords(KeywordJob):
    """The prompt names no count, so a list serves every smaller one, and grows to a larger."""

    def __init__(self, settings: FeatureSettings) -> None:
        super().__init__(settings, names_count=False)

    @property
    def identity(self) -> dict[str, Any]:
        return {"decoding": "grounded", "instruction": self.instruction, "opening": OPENING}

    def request(self, text: str, earlier: Reply | None) -> Request:
        guide = partial(GroundedList, text, self.count, read_list(earlier.text if earlier else ""))
        return Request([self._question(text)], opening=OPENING, guide=guide)

    def settles(self, reply: Reply) -> bool:
        return reply.finished or len(self.keywords(reply)) == self.count

    def keywords(self, reply: Reply) -> list[str]:
        return read_list(reply.text)[: self.count]

    def tokens(self, reply: Reply) -> int:
        """Of a longer list's tokens, the share that these keywords have of its characters."""
        used = len(", ".join(self.keywords(reply))) / max(len(reply.text), 1)
        return reply.prompt_tokens + round(used * reply.reply_tokens)


class FreeKeywords(KeywordJob):
    """The model writes what it likes, as in the thesis."""

    def __init__(self, settings: FeatureSettings) -> None:
        super().__init__(settings, names_count=True)
        self.max_tokens = 40 + 8 * self.count

    @property
    def identity(self) -> dict[str, Any]:
        asked = {"instruction": self.instruction, "opening": OPENING, "max_tokens": self.max_tokens}
        return {"decoding": "free"} | asked

    def request(self, text: str, earlier: Reply | None) -> Request:
        messages = [self._question(text)]
        if earlier:
            # Greedy decoding would give the same prompt the same reply.
            messages += [
                {"role": "assistant", "content": earlier.text.strip()[:200] or "..."},
                {"role": "user", "content": SECOND_ASKING},
            ]
        return Request(messages, self.max_tokens, OPENING)

    def settles(self, reply: Reply) -> bool:
        return bool(self.keywords(reply))

    def keywords(self, reply: Reply) -> list[str]:
        return parse_keywords(reply.text, finished=reply.finished)[: self.count]
