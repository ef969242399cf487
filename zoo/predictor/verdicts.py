"""From a classifier's embeddings to calibrated probabilities and label names."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy.special import expit
from torch import Tensor

from zoo.nn.features import ROWS_AT_ONCE

SEPARATOR = "; "
"""Joins the labels, words or neighbours of one cell."""


@dataclass(frozen=True)
class Verdicts:
    """A trained head, and the rule that turns its logits into answers."""

    classes: tuple[str, ...]
    multilabel: bool
    head: Callable[[Tensor], Tensor]
    temperature: float
    threshold: float
    labels_never_empty: bool

    def table(self, ids: pd.Index, embeddings: Tensor) -> tuple[pd.DataFrame, np.ndarray]:
        """Columns id, label and confidence; and the flags of the chosen classes."""
        # In pieces, since all nodes' chances for hundreds of classes would take gigabytes.
        pieces = map(self._answer, embeddings.split(ROWS_AT_ONCE))
        chosen, confidence = map(np.concatenate, zip(*pieces, strict=True))
        classes = np.array(self.classes, object)
        if self.multilabel:
            labels = [SEPARATOR.join(classes[flags]) for flags in chosen]
        else:
            labels = list(classes[chosen.argmax(1)])
        columns = {"id": ids, "label": pd.Index(labels, dtype=str), "confidence": confidence}
        return pd.DataFrame(columns), chosen

    def scores(self, embeddings: Tensor) -> np.ndarray:
        scores = torch.empty(len(embeddings), len(self.classes), dtype=torch.double)
        for out, rows in zip(*(a.split(ROWS_AT_ONCE) for a in (scores, embeddings)), strict=True):
            logits = self.head(rows).double() / self.temperature
            out.copy_(logits.sigmoid() if self.multilabel else logits.softmax(1))
        return scores.numpy()

    def decide(self, scores: np.ndarray) -> np.ndarray:
        best = np.arange(scores.shape[1]) == scores.argmax(1)[:, None]
        if not self.multilabel:
            return best
        cut = expit(self.threshold / self.temperature)
        return (scores > cut) | (best & self.labels_never_empty)

    def _answer(self, embeddings: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """The flags of the chosen classes, and the confidence in them."""
        chosen = self.decide(scores := self.scores(embeddings))
        if self.multilabel:
            return chosen, np.where(chosen, scores, 1 - scores).prod(1)
        return chosen, scores.max(1)
