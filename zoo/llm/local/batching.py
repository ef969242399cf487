"""Writing many replies at once, and starting another whenever one ends."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import PreTrainedModel

from zoo.llm.local.slots import ATTENTION, Feed, Slots
from zoo.llm.local.writing import Writing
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
        self.decoder = model.get_decoder()
        self.head = model.get_output_embeddings()
        pack_linear_layers(self.decoder)
        self.most_rows = rows
        self.slots = Slots(self.decoder, 1, 1)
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
        budget = PROMPT_TOKENS_A_PASS[self.decoder.device.type]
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
                self.slots = Slots(self.decoder, count, capacity)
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
        states = self.slots.run(feeds).split([feed.outputs for feed in feeds])
        for guided, choose in ((True, self._choose_allowed), (False, self._choose_freely)):
            if group := [i for i, row in enumerate(rows) if bool(row.writing.guide) == guided]:
                choose([rows[i] for i in group], torch.cat([states[i] for i in group]))

    def _choose_freely(self, rows: list[_Row], states: Tensor) -> None:
        for row, token in zip(rows, self.head(states).argmax(1).tolist(), strict=True):
            row.known = len(row.writing.tokens)
            row.writing.write(token)

    def _choose_allowed(self, rows: list[_Row], states: Tensor) -> None:
        guides = [row.writing.guide for row in rows if row.writing.guide]
        vocabulary = list(set().union(*(guide.vocabulary for guide in guides)))
        columns = {token: column for column, token in enumerate(vocabulary)}
        tokens = torch.tensor(vocabulary, device=states.device)
        bias = None if self.head.bias is None else self.head.bias[tokens]
        scores = F.linear(states, self.head.weight.index_select(0, tokens), bias)
        by_position = iter(scores.float().numpy(force=True))
        for row in rows:
            writing, on_draft = row.writing, True
            for guess in (*row.draft, None):
                own = next(by_position)
                if on_draft and not writing.over:
                    row.known = len(writing.tokens)
                    on_draft = writing.write_likeliest(lambda t: own[columns[t]]) == guess  # noqa: B023
            writing.write_forced()
