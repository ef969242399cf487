"""A Hugging Face chat model behind the common interface."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import torch

from zoo.errors import InputError
from zoo.hardware import choose_device
from zoo.llm.interface import Failure, LanguageModel, Outcome, Request
from zoo.llm.local.sizing import default_model, memory_for_replies
from zoo.llm.settings import LLMSettings
from zoo.pretrained import pin

if TYPE_CHECKING:
    from zoo.llm.local.batching import SlotBatcher
    from zoo.llm.local.chat import Chat
    from zoo.llm.local.generating import GenerateBatcher

ROWS = {"cpu": 32, "cuda": 384}
"""The default batch size, where memory allows it."""


class LocalModel(LanguageModel):
    """Loads its weights on the first request, and keeps them."""

    def __init__(self, settings: LLMSettings) -> None:
        self.device = choose_device(settings.device)
        self.source = pin(settings.name or default_model(self.device), settings.revision)
        self.pinned = replace(settings, name=self.source.name, revision=self.source.revision)

    @property
    def identity(self) -> dict[str, Any]:
        return self.source.identity | {"precision": self.pinned.precision}

    def answer(self, requests: Iterator[Request]) -> Iterator[list[Outcome]]:
        from zoo.llm.local.writing import Writing

        refused: list[Outcome] = []

        def writings() -> Iterator[Writing]:
            for request in requests:
                writing = Writing(request, chat)
                if context is None or writing.limit <= context:
                    yield writing
                else:
                    reason = f"{writing.limit} tokens exceed the model's context of {context}"
                    refused.append((request, Failure(reason, too_long=True)))

        try:
            chat, batcher, context = self._loaded
            for ended in batcher.write(writings()):
                outcomes = [*refused, *(writing.outcome for writing in ended)]
                refused.clear()
                yield outcomes
        except torch.OutOfMemoryError as error:
            raise InputError(
                f"{self.source.name} ran out of memory. Free the device, use --llm.precision nf4 "
                "or a smaller model, or, if it had loaded, lower --llm.batch_size."
            ) from error
        if refused:
            yield refused

    @cached_property
    def _loaded(self) -> "tuple[Chat, SlotBatcher | GenerateBatcher, int | None]":
        # Imported late, since stored replies need no transformers.
        from zoo.llm.local.batching import SlotBatcher
        from zoo.llm.local.generating import GenerateBatcher
        from zoo.llm.local.loading import load
        from zoo.llm.local.slots import fits_slots

        chat, model = load(self.source, self.pinned.precision, self.device)
        context = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        if not fits_slots(model):
            return chat, GenerateBatcher(model, self.pinned.batch_size or 16), context
        rows = self.pinned.batch_size or ROWS[self.device.type]
        return chat, SlotBatcher(model, rows, memory_for_replies(self.device)), context
