"""Writing many replies at once, and starting another whenever one ends."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import PreTrainedModel

from zoo.llm.local.slots import ATTENTION, Feed, Slots
from zoo.llm.local.writing import Writing, require_numbers
from zoo.ops.packed import pack_linear_layers

PROMPT_TOKENS_A_PASS = {"cpu": 512, "cuda": 8192}
"""Enough to keep the device busy. On a CPU, more would only overflow its caches."""
FEED_WITH_DRAFT = 5
"""Longer drafts cost more in padded attention than they save in passes."""


@dataclass
class _Row:
    writing: Writing
    slot: int
    known: int
    """How many of its tokens the slot holds."""
    draft: Sequence[int] = ()


class SlotBatcher:
    """Greedy decoding that computes shared prompts once and checks drafts as it goes.

    Args:
        model: One that ``fits_slots``. It serves nothing else afterwards.
        rows: The most replies to write at once.
        memory: The most bytes for their keys and values.
    """

    def __init__(self, model: PreTrainedModel, rows: int, memory: int) -> None:
        model.set_attn_implementation(ATTENTION)
        self.head = _NarrowedHead(model.get_output_embeddings())
        model.set_output_embeddings(self.head)
        pack_linear_layers(model)
        self.model = model
        self.most_rows = rows
        self.slots = Slots(self.model, 1, 1)
        with torch.inference_mode():
            self.slots.run([Feed(0, 0, [0], 1)])
        self.most_tokens = memory // self.slots.nbytes

    def write(self, writings: Iterator[Writing]) -> Iterator[list[Writing]]:
        """Yield the writings as they end."""
        rows: list[_Row] = []
        waiting: list[Writing] = []
        while True:
            with torch.inference_mode():
                self._admit(rows, waiting, writings)
                if not rows:
                    return
                if unfinished := [row for row in rows if not row.writing.over]:
                    self._step(unfinished)
            ended = [row.writing for row in rows if row.writing.over]
            # In groups, since the caller syncs each one to the disk.
            if len(ended) >= min(len(rows), max(1, self.slots.count // 8)):
                rows = [row for row in rows if not row.writing.over]
                yield ended

    def _admit(self, rows: list[_Row], waiting: list[Writing], more: Iterator[Writing]) -> None:
        """Fill free slots. ``waiting`` holds a writing that needs slots of another size."""
        budget = PROMPT_TOKENS_A_PASS[self.model.device.type]
        while budget > 0 and len(rows) < self.slots.count:
            if (writing := waiting.pop() if waiting else next(more, None)) is None:
                return
            # Room to spare, since texts that are longer in tokens may still follow.
            capacity = writing.limit * 5 // 4
            count = min(self.most_rows, max(1, self.most_tokens // capacity))
            if writing.limit > self.slots.capacity or count >= 2 * self.slots.count:
                if rows:
                    waiting.append(writing)
                    return
                self.slots = Slots(self.model, count, capacity)
                budget = 0  # It goes alone, so that the others find the instruction computed.
            writing.write_forced()
            slot = min({*range(self.slots.count)} - {row.slot for row in rows})
            rows.append(_Row(writing, slot, self.slots.recall(slot, writing.tokens[:-1])))
            budget -= len(writing.tokens) - rows[-1].known

    def _step(self, rows: list[_Row]) -> None:
        feeds = []
        for row in rows:
            new = row.writing.tokens[row.known :]
            row.draft = row.writing.draft(FEED_WITH_DRAFT - len(new))
            feeds.append(Feed(row.slot, row.known, [*new, *row.draft], 1 + len(row.draft)))
        guides = [row.writing.guide for row in rows if row.writing.guide]
        columns: dict[int, int] | range = range(len(self.head.weight))
        self.head.tokens = None
        if len(guides) == len(rows):
            vocabulary = list(set().union(*(guide.vocabulary for guide in guides)))
            columns = {token: column for column, token in enumerate(vocabulary)}
            self.head.tokens = torch.tensor(vocabulary, device=self.model.device)
        logits = self.slots.run(feeds)
        require_numbers(logits)
        likeliest = logits.argmax(1).tolist()
        scores = logits.float().numpy(force=True) if guides else np.empty(0)
        for row, first in zip(
            rows, accumulate((feed.outputs for feed in feeds), initial=0), strict=False
        ):
            if row.writing.guide:
                _follow_draft(row, scores[first:], columns)
            else:
                row.known = len(row.writing.tokens)
                row.writing.write(likeliest[first])


def _follow_draft(row: _Row, scores: np.ndarray, columns: dict[int, int] | range) -> None:
    """Choose tokens for as long as they are the drafted ones, and then one more."""
    writing = row.writing
    for own, guess in zip(scores, (*row.draft, None), strict=False):
        row.known = len(writing.tokens)
        if writing.write_likeliest(own, columns) != guess or writing.over:
            break
    writing.write_forced()


class _NarrowedHead(nn.Module):
    """An output layer that can score some tokens alone. The model still scales or caps them."""

    def __init__(self, head: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = head.weight, head.bias
        self.tokens: Tensor | None = None

    def forward(self, states: Tensor) -> Tensor:
        if self.tokens is None:
            return F.linear(states, self.weight, self.bias)
        bias = None if self.bias is None else self.bias[self.tokens]
        return F.linear(states, self.weight.index_select(0, self.tokens), bias)
