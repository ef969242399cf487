"""Running a transformer on many sequences at once, without padding its tokens.

All rows' new tokens pass through the model as one sequence. Only attention tells the rows apart:
it is replaced by a function that keeps each row's keys and values in a slot of its own.
"""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from inspect import signature
from itertools import accumulate
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import AttentionInterface, PreTrainedModel

ATTENTION = "tagzoo_slots"

SHORT_FEED = 8
"""Feeds of up to this many tokens are padded to share one attention call."""


@dataclass(frozen=True)
class Feed:
    """Tokens that go on from some place in a slot, replacing whatever came after it."""

    slot: int
    start: int
    tokens: Sequence[int]
    outputs: int
    """After how many of the last tokens the logits are wanted."""


def fits_slots(model: PreTrainedModel) -> bool:
    """Whether a model's tokens meet in plain causal attention alone."""
    config = model.config.get_text_config()
    kinds = getattr(config, "layer_types", None) or getattr(config, "block_types", None) or ()
    return (
        model.is_backend_compatible()
        and model._supports_sdpa
        and "logits_to_keep" in signature(model.forward).parameters
        and type(model.get_output_embeddings()) is nn.Linear
        and set(kinds) <= {"full_attention", "sliding_attention"}
    )


class Slots:
    """The keys and values of ``count`` sequences of up to ``capacity`` tokens."""

    def __init__(self, model: PreTrainedModel, count: int, capacity: int) -> None:
        self.model = model
        self.count = count
        self.capacity = capacity
        self.tokens = np.full((count, capacity), -1, np.int32)
        """What each slot holds. Set last, so that interrupted work is never recalled."""
        self.memory: dict[nn.Module, list[Tensor]] = {}
        """Each layer's keys and values, ``[slots, heads, capacity, channels]``."""

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for parts in self.memory.values() for part in parts)

    def recall(self, slot: int, tokens: Sequence[int]) -> int:
        """Fill a slot with the longest start of these tokens that any slot has, and count it."""
        same = self.tokens[:, : len(tokens)] == np.array(tokens, np.int32)
        lengths = np.logical_and.accumulate(same, 1).sum(1)
        donor = int(lengths.argmax())
        lacking = slice(int(lengths[slot]), int(lengths[donor]))
        self.tokens[slot, lacking.start :] = -1
        if lacking.start < lacking.stop:
            for parts in self.memory.values():
                for part in parts:
                    part[slot, :, lacking] = part[donor, :, lacking]
            self.tokens[slot, lacking] = tokens[lacking]
        return lacking.stop

    def run(self, feeds: Sequence[Feed]) -> Tensor:
        """The logits ``[outputs, vocabulary]``, feed after feed."""
        for feed in feeds:
            self.tokens[feed.slot, feed.start :] = -1
        current = _Pass(self, feeds)
        entered = _current_pass.set(current)
        try:
            logits = self.model(
                input_ids=current.tokens[None],
                position_ids=current.positions[None],
                use_cache=False,
                logits_to_keep=current.outputs,
            ).logits
        finally:
            _current_pass.reset(entered)
        for feed in feeds:
            self.tokens[feed.slot, feed.start : feed.start + len(feed.tokens)] = feed.tokens
        return logits[0]


@dataclass(frozen=True)
class _Group:
    """Neighbouring slots whose queries are padded to one width."""

    slots: slice
    length: int
    queries: Tensor
    """``[slots, width]``: each query's place among the pass's tokens."""
    positions: Tensor
    """``[slots, width]``: each query's place in its own sequence."""
    masks: dict[int | None, Tensor] = field(default_factory=dict)

    def mask(self, window: int | None, repeats: int, dtype: torch.dtype) -> Tensor:
        """What to add to the scores ``[slots, 1, repeats * width, length]``."""
        if window not in self.masks:
            keys = torch.arange(self.length, device=self.positions.device)
            behind = self.positions.repeat(1, repeats)[:, None, :, None] - keys
            hidden = (behind < 0) | (behind >= (window or self.length))
            self.masks[window] = torch.where(hidden, -torch.inf, 0.0).to(dtype)
        return self.masks[window]


class _Pass:
    """Where each token of one forward pass belongs."""

    def __init__(self, slots: Slots, feeds: Sequence[Feed]) -> None:
        self.slots = slots
        self.device = slots.model.device
        sizes = [len(feed.tokens) for feed in feeds]
        firsts = [*accumulate(sizes, initial=0)]
        owners = np.repeat([feed.slot for feed in feeds], sizes)
        offsets = np.arange(firsts[-1]) - np.repeat(firsts[:-1], sizes)
        positions = offsets + np.repeat([feed.start for feed in feeds], sizes)
        wanted = offsets >= np.repeat([len(feed.tokens) - feed.outputs for feed in feeds], sizes)

        spans = zip(sizes, firsts, strict=False)
        members = [first + np.arange(size) for size, first in spans if size > SHORT_FEED]
        if len(short := np.flatnonzero(np.repeat(sizes, sizes) <= SHORT_FEED)):
            members.append(short)
        self.groups, padded_places, cells = [], np.empty(len(owners), np.int64), 0
        for tokens in members:
            low, high = int(owners[tokens].min()), int(owners[tokens].max()) + 1
            rows, columns = owners[tokens] - low, offsets[tokens]
            queries = np.full((high - low, columns.max() + 1), tokens[0])
            queries[rows, columns] = tokens
            padded_places[tokens] = cells + rows * queries.shape[1] + columns
            cells += queries.size
            length = int(positions[tokens].max()) + 1
            places = self._tensor(queries), self._tensor(positions[queries])
            self.groups.append(_Group(slice(low, high), length, *places))

        self.tokens = self._tensor(np.concatenate([feed.tokens for feed in feeds]))
        self.owners, self.positions = self._tensor(owners), self._tensor(positions)
        self.padded_places = self._tensor(padded_places)
        self.outputs = self._tensor(np.flatnonzero(wanted))

    def attend(
        self, layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, scale: float | None
    ) -> Tensor:
        """Store the new keys and values, and attend. All are ``[tokens, heads, channels]``."""
        slots = self.slots
        if layer not in slots.memory:
            # Zeros, since a masked NaN would still spoil the sum.
            slots.memory[layer] = [
                new.new_zeros(slots.count, new.shape[1], slots.capacity, new.shape[2])
                for new in (key, value)
            ]
        keys, values = slots.memory[layer]
        keys[self.owners, :, self.positions] = key
        values[self.owners, :, self.positions] = value
        heads, repeats = key.shape[1], query.shape[1] // key.shape[1]
        results = []
        for group in self.groups:
            count, width = group.queries.shape
            padded = query.index_select(0, group.queries.flatten()).unflatten(0, (count, width))
            # Heads that share keys are stacked as further queries, so the keys are read once.
            attended = _attend(
                padded.transpose(1, 2).reshape(count, heads, repeats * width, -1),
                keys[group.slots, :, : group.length],
                values[group.slots, :, : group.length],
                group.mask(_window(slots.model, layer), repeats, query.dtype),
                scale,
            )
            by_token = attended.unflatten(2, (repeats, width)).permute(0, 3, 1, 2, 4)
            results.append(by_token.reshape(count * width, heads * repeats, -1))
        return torch.cat(results).index_select(0, self.padded_places)

    def _tensor(self, indices: np.ndarray) -> Tensor:
        return torch.as_tensor(indices, dtype=torch.long, device=self.device)


_current_pass: ContextVar[_Pass] = ContextVar("current_pass")


def _attend(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, scale: float | None
) -> Tensor:
    if queries.is_cpu and queries.dtype == torch.bfloat16 and keys.shape[2] <= 2048:
        # On short texts the plain products are up to twice as quick as the fused kernel.
        scores = (queries * (scale or queries.shape[3] ** -0.5)) @ keys.mT
        return scores.add_(mask).softmax(3) @ values
    return F.scaled_dot_product_attention(queries, keys, values, mask, scale=scale)


def _window(model: PreTrainedModel, layer: Any) -> int | None:
    config = model.config.get_text_config()
    kinds = getattr(config, "layer_types", None)
    slides = not kinds or kinds[layer.layer_idx] == "sliding_attention"
    return getattr(config, "sliding_window", None) if slides else None


def _attention(
    layer: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None = None,
    *,
    scaling: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    query, key, value = (part[0].transpose(0, 1) for part in (query, key, value))
    return _current_pass.get().attend(layer, query, key, value, scaling)[None], None


AttentionInterface.register(ATTENTION, _attention)
