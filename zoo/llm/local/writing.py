"""One reply while it is being written."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from zoo.errors import InputError
from zoo.llm.guide import Guide
from zoo.llm.interface import Outcome, Reply, Request
from zoo.llm.local.chat import Chat


class Writing:
    """A request's tokens so far: its prompt, then its reply."""

    def __init__(self, request: Request, chat: Chat) -> None:
        self.request = request
        self.chat = chat
        self.tokens = chat.prompt(request)
        self.prompt_length = len(self.tokens)
        self.guide: Guide | None = request.guide(chat.spell) if request.guide else None
        most = min(request.max_tokens, self.guide.most_tokens) if self.guide else request.max_tokens
        self.limit = self.prompt_length + most
        self._stopped = False

    @property
    def over(self) -> bool:
        ended = not self.guide.allowed() if self.guide else self._stopped
        return ended or len(self.tokens) >= self.limit

    def write(self, token: int) -> None:
        self.tokens.append(token)
        if self.guide:
            self.guide.advance(token)
        else:
            self._stopped = token in self.chat.stop_tokens

    def write_likeliest(self, scores: np.ndarray, columns: dict[int, int] | range) -> int:
        """Write the best of the tokens that the guide allows, given each one's column."""
        assert self.guide
        bonuses = self.guide.allowed()
        self.write(token := max(bonuses, key=lambda token: scores[columns[token]] + bonuses[token]))
        return token

    def write_forced(self) -> None:
        """Write on for as long as there is no choice."""
        while self.guide and not self.over and len(allowed := self.guide.allowed()) == 1:
            self.write(*allowed)

    def draft(self, most: int) -> Sequence[int]:
        room = min(most, self.limit - len(self.tokens))
        return self.guide.draft()[:room] if self.guide and room > 0 else ()

    @property
    def outcome(self) -> Outcome:
        written = self.tokens[self.prompt_length :]
        if self.guide:
            text, finished = self.guide.text, self.guide.finished
        else:
            text, finished = self.chat.read(written), self._stopped
        return self.request, Reply(text, finished, self.prompt_length, len(written))


def require_numbers(logits: Tensor) -> None:
    """Refuse scores that would pick an arbitrary token, which the cache would then keep."""
    if logits.isnan().any():
        raise InputError(
            "The model's scores are not numbers, as when float16 overflows. Use --llm.precision "
            "bfloat16 or float32, or another model."
        )
