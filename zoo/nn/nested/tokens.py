"""Texts as token ids, laid end to end without padding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from tokenizers import Tokenizer
from torch import Tensor

MOST_REMEMBERED = 1_000_000
CHARACTERS_PER_TOKEN = 100
"""Far above any language's, so that cutting a long text there spares work and changes nothing."""
ROW_STEP = 64
"""oneDNN compiles and keeps a kernel for each shape, so a table's rows come in steps of this."""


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
    """Where each text's rows lie in a table ``[rows, width]``. Only attention needs padding.

    After its first ``total`` rows the table may have a few spare ones, which nothing reads.
    """

    def __init__(self, lengths: Tensor, device: torch.device) -> None:
        self.count, self.longest, self.total = len(lengths), int(lengths.max()), int(lengths.sum())
        self.is_even = bool(lengths.min() == self.longest)
        self.spare = 0 if self.is_even else -self.total % ROW_STEP
        self.lengths, places = lengths.to(device), torch.arange(self.longest)
        self.starts = self.lengths.cumsum(0) - self.lengths
        real = places < lengths[:, None]
        self.real = real.to(device)
        self._slots = F.pad(real.ravel().nonzero()[:, 0], (0, self.spare)).to(device)
        self._rows = (self.starts[:, None] + places.to(device) * self.real).ravel()
        self.positions = self._slots % self.longest

    def pad(self, rows: Tensor) -> Tensor:
        """``[count, longest, width]``. The places after a text's end repeat its first row."""
        rows = rows if self.is_even else rows.index_select(0, self._rows)
        return rows.view(self.count, self.longest, -1)

    def unpad(self, padded: Tensor) -> Tensor:
        rows = padded.reshape(self.count * self.longest, -1)
        return rows if self.is_even else rows.index_select(0, self._slots)

    def mean(self, rows: Tensor, skip: int = 0) -> Tensor:
        """Each text's mean row, leaving out its first ``skip``."""
        padded = self.pad(rows) if self.is_even else self.pad(rows) * self.real[:, :, None]
        return padded[:, skip:].sum(1) / (self.lengths[:, None] - skip)

    def first(self, rows: Tensor, skip: int = 0) -> Tensor:
        return rows.index_select(0, self.starts + skip)
