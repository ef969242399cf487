"""Loaders of node batches. Lightning would take a list for several loaders."""

import math
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import torch
from lightning import Trainer

from zoo.errors import InputError
from zoo.graph import Labels
from zoo.nn.batch import Epoch, NodeBatch


class OneBatch:
    """One ready batch. Every rank gets it whole, and so evaluates as a single process does."""

    def __init__(self, batch: Any) -> None:
        self.batch = batch

    def __iter__(self) -> Iterator[Any]:
        yield self.batch

    def __len__(self) -> int:
        return 1


class TrainingBatches:
    """This rank's share of the training nodes, in as many steps as every other rank takes.

    Args:
        size: The most nodes in a step of one rank; None takes them all in one.
        seed: Decides each epoch's order, so that ranks and resumed fits agree on it.
    """

    def __init__(
        self,
        whole: NodeBatch,
        nodes: np.ndarray,
        labels: Labels,
        *,
        size: int | None,
        fan_outs: tuple[int, ...] | None,
        seed: int,
        trainer: Trainer | None,
    ) -> None:
        self._whole, self._nodes, self._labels = whole, nodes, labels.values
        self._seed, self._trainer, self._passes = seed, trainer, count()
        self._only: list[NodeBatch] = []
        ranks = trainer.world_size if trainer else 1
        if len(nodes) < ranks:
            raise InputError(
                f"{ranks} devices cannot share {len(nodes)} training nodes. Use fewer devices."
            )
        steps = min(math.ceil(len(nodes) / ranks / (size or len(nodes))), len(nodes) // ranks)
        known = labels.values[nodes]
        self._epoch = Epoch(
            class_counts=torch.from_numpy(
                known.sum(0) if labels.multilabel else np.bincount(known)
            ),
            labels_never_empty=not labels.multilabel or bool(known.any(1).all()),
            steps=steps,
            ranks=ranks,
            fan_outs=fan_outs,
        )

    def __iter__(self) -> Iterator[NodeBatch]:
        if len(self) > 1:
            return self._batches()
        # One step is the same in every epoch, and so needs moving to a device only once.
        self._only = self._only or list(self._batches())
        return iter(self._only)

    def __len__(self) -> int:
        return self._epoch.steps

    def _batches(self) -> Iterator[NodeBatch]:
        trainer, epoch, nodes = self._trainer, self._epoch, self._nodes
        if len(self) > 1:
            number = trainer.current_epoch if trainer else next(self._passes)
            nodes = np.random.default_rng([self._seed, number]).permutation(nodes)
        parts = np.array_split(nodes, epoch.steps * epoch.ranks)
        for part in parts[trainer.global_rank if trainer else 0 :: epoch.ranks]:
            yield self._whole.select(part, self._labels[part], epoch)
