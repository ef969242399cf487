"""Right and wrong answers by class, counted alike for one label a node and for several."""

from typing import NamedTuple, Self

import numpy as np

from zoo.graph import Labels


def as_flags(labels: Labels, rows: np.ndarray) -> np.ndarray:
    """Which classes some nodes have, as booleans ``[rows, classes]``."""
    values = labels.values[rows]
    return values > 0 if labels.multilabel else values[:, None] == np.arange(len(labels.classes))


class Tally(NamedTuple):
    """For each class, how many nodes have it, how many were given it, and how many both."""

    actual: np.ndarray
    predicted: np.ndarray
    right: np.ndarray

    @classmethod
    def of(cls, truth: np.ndarray, chosen: np.ndarray) -> Self:
        return cls(truth.sum(axis=0), chosen.sum(axis=0), (truth & chosen).sum(axis=0))

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.right / np.maximum(self.actual + self.predicted, 1)

    def scores(self, multilabel: bool) -> dict[str, float]:
        """As in torchmetrics, whose macro mean skips absent classes unless it is multi-label."""
        seen = self.actual + self.predicted
        return {
            "micro_f1": float(2 * self.right.sum() / max(seen.sum(), 1)),
            "macro_f1": float(self.f1.mean(where=multilabel | (seen > 0))),
        }
