"""Texts as token ids, laid end to end without padding."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

MOST_REMEMBERED = 1_000_000
CHARACTERS_PER_TOKEN = 100
"""Far above any language's, so that cutting a long text there spares work and changes nothing."""


@dataclass(frozen=True)
class Texts:
    """Both tensors are on the CPU."""

    ids: Tensor
    """All texts' tokens ``[total]``, the special ones included."""
    lengths: Tensor

    def __len__(self) -> int:
        return len(self.lengths)


class TextTokenizer:
    """Cuts each text to ``max_tokens``, and only once."""

    def __init__(self, description: str, max_tokens: int) -> None:
        self.tokenizer = Tokenizer.from_str(description)
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(max_tokens)
        self._most_characters = CHARACTERS_PER_TOKEN * max_tokens
        self._known: dict[str, np.ndarray] = {}

    def __call__(self, texts: Sequence[str]) -> Texts:
        if len(self._known) > MOST_REMEMBERED:
            self._known.clear()
        new = [text for text in dict.fromkeys(texts) if text not in self._known]
        self.tokenizer.encode_special_tokens = True  # A user's "[MASK]" is text like any other.
        # Tokenisers refuse lone surrogates.
        clean = [text[: self._most_characters].encode(errors="replace").decode() for text in new]
        for text, encoding in zip(new, self.tokenizer.encode_batch_fast(clean), strict=True):
            self._known[text] = np.array(encoding.ids, np.int32)
        rows = [self._known[text] for text in texts]
        ids = torch.from_numpy(np.concatenate([np.empty(0, np.int64), *rows]))
        return Texts(ids, torch.tensor(list(map(len, rows)), dtype=torch.long))


class Packing:
    """Where each text's rows lie in a table ``[total, width]``. Only attention needs padding."""

    def __init__(self, lengths: Tensor, device: torch.device) -> None:
        self.count, self.longest = len(lengths), int(lengths.max())
        self.is_even = bool(lengths.min() == self.longest)
        real = torch.arange(self.longest) < lengths[:, None]
        owners, positions = real.nonzero().T
        self.real, self.lengths = real.to(device), lengths.to(device)
        self.owners, self.positions = owners.to(device), positions.to(device)
        self.starts = self.lengths.cumsum(0) - self.lengths

    @cached_property
    def _slots(self) -> Tensor:
        return self.owners * self.longest + self.positions

    def pad(self, rows: Tensor) -> Tensor:
        """``[count, longest, width]``."""
        if not self.is_even:
            padded = rows.new_zeros(self.count * self.longest, rows.shape[1])
            rows = padded.index_copy_(0, self._slots, rows)
        return rows.view(self.count, self.longest, -1)

    def unpad(self, padded: Tensor) -> Tensor:
        rows = padded.reshape(self.count * self.longest, -1)
        return rows if self.is_even else rows.index_select(0, self._slots)

    def mean(self, rows: Tensor, skip: int = 0) -> Tensor:
        """Each text's mean row, leaving out its first ``skip``."""
        return self.pad(rows)[:, skip:].sum(1) / (self.lengths[:, None] - skip)

    def first(self, rows: Tensor, skip: int = 0) -> Tensor:
        return rows.index_select(0, self.starts + skip)
