"""Writing replies with transformers' own loop, for models whose layers keep other state."""

from collections.abc import Iterator
from itertools import islice

import torch
from torch import Tensor
from transformers import GenerationConfig, PreTrainedModel

from zoo.llm.local.writing import Writing, require_numbers


class GenerateBatcher:
    """Greedy decoding in left-padded batches, a token at a time."""

    def __init__(self, model: PreTrainedModel, rows: int) -> None:
        # A model's own settings may ask for sampling or penalties.
        model.generation_config = GenerationConfig()
        self.model = model
        self.rows = rows

    def write(self, writings: Iterator[Writing]) -> Iterator[list[Writing]]:
        """Yield the writings, a batch at a time."""
        while batch := list(islice(writings, self.rows)):
            self._write_batch(batch)
            yield batch

    def _write_batch(self, batch: list[Writing]) -> None:
        def choose(_: Tensor, scores: Tensor) -> Tensor:
            require_numbers(scores)
            chosen = torch.full_like(scores, -torch.inf)
            for row, (writing, own) in enumerate(zip(batch, scores.cpu().numpy(), strict=True)):
                if writing.guide and not writing.over:
                    writing.write_likeliest(own, range(len(own)))
                elif not writing.over:
                    writing.write(int(own.argmax()))
                chosen[row, writing.tokens[-1]] = 0
            return chosen

        def over(tokens: Tensor, *_: object, **__: object) -> Tensor:
            return torch.tensor([writing.over for writing in batch], device=tokens.device)

        width = max(writing.prompt_length for writing in batch)
        padded = [[-1] * (width - writing.prompt_length) + writing.tokens for writing in batch]
        tokens = torch.tensor(padded, device=self.model.device)
        self.model.generate(  # type: ignore[operator]
            input_ids=tokens.clamp(min=0),
            attention_mask=(tokens >= 0).long(),
            max_new_tokens=max(writing.request.max_tokens for writing in batch),
            logits_processor=[choose],
            stopping_criteria=[over],
        )
