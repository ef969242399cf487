"""Between chats and a model's tokens."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache

from jinja2 import TemplateError
from transformers import PreTrainedTokenizerBase

from zoo.errors import InputError
from zoo.llm.interface import Request

_WORD = "word"


class Chat:
    """A tokenizer with its chat template."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, stop_tokens: Collection[int]) -> None:
        self.tokenizer = tokenizer
        self.stop_tokens = frozenset(stop_tokens)
        self.spell = lru_cache(1 << 18)(self._spell)
        self._word_length = len(self._encode(_WORD))
        controls = [
            token.content for token in tokenizer.added_tokens_decoder.values() if token.special
        ]
        self._controls = re.compile("|".join(map(re.escape, controls)) or "(?!)")

    def prompt(self, request: Request) -> list[int]:
        """The tokens up to where the model writes."""
        messages = [turn | {"content": self._defuse(turn["content"])} for turn in request.messages]
        try:
            # Templates that have no use for enable_thinking ignore it.
            text = self.tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        except TemplateError as error:
            raise InputError(f"The model's chat template refuses the prompt: {error}") from error
        return self._encode(f"{text}{self._defuse(request.opening)}")

    def read(self, tokens: Sequence[int]) -> str:
        written = [token for token in tokens if token not in self.stop_tokens]
        return str(self.tokenizer.decode(written, skip_special_tokens=True))

    def _spell(self, piece: str) -> tuple[int, ...]:
        # Alone, a piece would be spelt as the start of a text, which some tokenizers mark.
        return tuple(self._encode(_WORD + self._defuse(piece))[self._word_length :])

    def _defuse(self, text: str) -> str:
        """Break up whatever would be read as a control token, such as the end of a turn."""
        whole = self._controls.sub(lambda found: f"{found[0][0]} {found[0][1:]}", text)
        return whole.encode(errors="replace").decode()

    def _encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False, verbose=False)
