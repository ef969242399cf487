"""Texts to unit vectors by a sentence-transformers model, quickly and only once each."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor

from zoo.errors import InputError
from zoo.hardware import choose_device, quickest_dtype
from zoo.pretrained import Pretrained, loading_quietly, pin, require_vocabulary
from zoo.storage import Shelf

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

BATCH_TOKENS = {"cpu": 1024, "cuda": 32_768}
"""A CPU is quickest while a layer's activations fit its cache; a GPU, when it is kept full."""
CHUNK_CHARACTERS = {"cpu": 250_000, "cuda": 4_000_000}
"""How much is tokenised, sorted and stored at a time."""
CHUNK_TEXTS = (64, 8192)
"""The fewest and the most texts of a chunk."""


class Embedded(NamedTuple):
    """A row for each text."""

    vectors: np.ndarray
    truncated: np.ndarray
    """Flags the texts that reach the model's limit, beyond which it does not read."""


class CachedEncoder(ABC):
    """A model that is loaded when the first text is missing from the cache."""

    def __init__(self, pretrained: Pretrained, device: str = "auto") -> None:
        self.pretrained = pretrained
        self.device = choose_device(device)

    def embed(self, texts: Sequence[str], label: str = "embeddings") -> Embedded:
        """Embed one or more texts. The vectors are float32, rounded to 16 bits as in the cache."""
        shelf = Shelf("embeddings", self.pretrained.identity)
        stored = shelf.complete(texts, self._work, label=label)
        records = np.frombuffer(b"".join(stored[text] for text in texts), "<f2")
        records = records.reshape(len(texts), -1)
        return Embedded(records[:, 1:].astype(np.float32), records[:, 0] > 0)

    def _work(self, todo: Iterator[tuple[str, bytes | None]]) -> Iterator[dict[str, bytes]]:
        """A text's record is little-endian float16: whether it was truncated, then its vector."""
        for longest, _ in todo:
            count = np.clip(CHUNK_CHARACTERS[self.device.type] // (len(longest) + 1), *CHUNK_TEXTS)
            texts = [longest, *(text for text, _ in islice(todo, int(count) - 1))]
            vectors, truncated = self._encode(texts)
            records = np.c_[truncated, vectors].astype("<f2")
            yield dict(zip(texts, map(np.ndarray.tobytes, records), strict=True))

    @abstractmethod
    def _encode(self, texts: list[str]) -> Embedded:
        """Unit vectors."""


class Encoder(CachedEncoder):
    """A sentence-transformers model."""

    def _encode(self, texts: list[str]) -> Embedded:
        model = self._model
        # Tokenisers refuse lone surrogates.
        clean: list[Any] = [text.encode(errors="replace").decode() for text in texts]
        if model.modalities != ["text"]:  # It would open a text that looks like an image's address.
            clean = [{"text": text} for text in clean]
        tokens = model.preprocess(clean, prompt=model.prompts.get(model.default_prompt_name or ""))
        with torch.inference_mode():
            if (mask := tokens.get("attention_mask")) is None:  # Nothing is padded.
                vectors, truncated = (
                    self._forward(tokens),
                    torch.zeros(len(texts), dtype=torch.bool),
                )
            else:
                lengths = mask.sum(1)
                batches = list(_batches(lengths, BATCH_TOKENS[self.device.type]))
                vectors = torch.cat([self._forward(_select(tokens, rows)) for rows in batches])
                vectors = vectors[torch.cat(batches).argsort()]
                truncated = lengths >= (model.max_seq_length or torch.inf)
        if not vectors.isfinite().all():
            raise InputError(
                f"The model {self.pretrained.name!r} gave numbers that are not finite. Choose "
                "another features.embedding_model or features.embedding_device."
            )
        return Embedded(vectors.cpu().numpy(), truncated.numpy())

    def _forward(self, tokens: dict[str, Any]) -> Tensor:
        placed = {k: v.to(self.device) if isinstance(v, Tensor) else v for k, v in tokens.items()}
        vectors = self._model(placed)["sentence_embedding"][:, : self._model.truncate_dim]
        return torch.nn.functional.normalize(vectors.float())

    @cached_property
    def _model(self) -> "SentenceTransformer":
        # A folder may have changed since it was pinned.
        pretrained = pin(self.pretrained.name, self.pretrained.revision)

        from sentence_transformers import SentenceTransformer

        try:
            with loading_quietly():
                model = SentenceTransformer(
                    pretrained.name,
                    revision=pretrained.hub_revision,
                    device=str(self.device),
                    model_kwargs={"dtype": quickest_dtype(self.device)},
                )
        except (OSError, ValueError, SafetensorError) as error:
            raise InputError(
                f"Cannot load {pretrained.name!r} as a sentence-transformers model. Check its "
                f"files and the network, or choose another features.embedding_model. ({error})"
            ) from error
        if hasattr(tokenizer := model.tokenizer, "added_tokens_decoder"):
            require_vocabulary(pretrained, tokenizer)
        return model.eval()


def _batches(lengths: Tensor, budget: int) -> Iterator[Tensor]:
    """Deal the rows, longest first, into batches of about ``budget`` tokens."""
    rows = lengths.argsort(descending=True, stable=True)
    while len(rows):
        count = max(1, budget // max(1, int(lengths[rows[0]])))
        yield rows[:count]
        rows = rows[count:]


def _select(tokens: dict[str, Any], rows: Tensor) -> dict[str, Any]:
    """Take some rows without the padding that they share, on whichever side it is."""
    mask = tokens["attention_mask"]
    used = mask[rows].any(0)
    used[0] |= not used.any()  # A text may have no token, but a batch must.
    selected = {}
    for name, value in tokens.items():
        if isinstance(value, Tensor) and value.shape[:1] == mask.shape[:1]:
            value = value[rows][:, used] if value.shape[:2] == mask.shape else value[rows]
        selected[name] = value
    return selected
