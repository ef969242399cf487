"""Dealing examples into steps, alike on every rank and in a resumed fit."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import count
from math import ceil
from typing import Generic, TypeVar

import numpy as np
from lightning import Trainer

from datamodules.text.settings import StepSettings

Batch = TypeVar("Batch")

Shuffle = Callable[[int, np.random.Generator], np.ndarray]
"""Gives an order of all examples of the stream with some number."""


class Steps(Generic[Batch]):
    """Each step takes the next examples of every stream. Shorter streams come round again.

    Args:
        sizes: How many examples each stream has.
        make: Gives a batch for the examples' positions in each stream.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        make: Callable[[list[np.ndarray]], Batch],
        settings: StepSettings,
        seed: int,
        trainer: Trainer | None,
        shuffle: Shuffle | None = None,
    ) -> None:
        self._sizes, self._make, self._settings = sizes, make, settings
        self._seed, self._trainer, self._epochs = seed, trainer, count()
        self._ranks = trainer.world_size if trainer else 1
        self._shuffle = shuffle or (lambda stream, rng: rng.permutation(sizes[stream]))
        self._pass = lru_cache(2 * len(sizes))(self._deal)

    def __len__(self) -> int:
        most = ceil(max(self._sizes) / (self._settings.size * self._ranks))
        return min(most, self._settings.steps)

    def __iter__(self) -> Iterator[Batch]:
        trainer = self._trainer
        epoch = trainer.current_epoch if trainer else next(self._epochs)
        for step in range(epoch * len(self), (epoch + 1) * len(self)):
            turn = step * self._ranks + (trainer.global_rank if trainer else 0)
            yield self._make([self._take(stream, turn) for stream in range(len(self._sizes))])

    def _take(self, stream: int, turn: int) -> np.ndarray:
        number, place = divmod(turn, self._batches(stream))
        return self._pass(stream, number)[place]

    def _batches(self, stream: int) -> int:
        """In one pass. All ranks end it together, or two might get one example in one step."""
        size = self._sizes[stream]
        return min(size, self._ranks * ceil(size / (self._settings.size * self._ranks)))

    def _deal(self, stream: int, number: int) -> list[np.ndarray]:
        order = self._shuffle(stream, np.random.default_rng([self._seed, stream, number]))
        return np.array_split(order, self._batches(stream))
