"""Scoring answers as a task scores its own."""

from typing import Final

import numpy as np
import torch
from torchmetrics.functional import f1_score

from zoo.graph import Labels, Split


def f1_scores(answers: np.ndarray, truth: Labels) -> dict[str, float]:
    """Micro- and macro-F1 of answers that are shaped like the true values."""
    kind: Final = "multilabel" if truth.multilabel else "multiclass"
    size, tensors = len(truth.classes), (torch.tensor(answers), torch.tensor(truth.values))
    return {
        f"{average}_f1": f1_score(
            *tensors, kind, num_classes=size, num_labels=size, average=average
        ).item()
        for average in ("micro", "macro")
    }


def majority_class(labels: Labels, split: Split) -> int:
    """The number of the most common training class."""
    train = labels.values[split.train]
    return int((train.sum(0) if labels.multilabel else np.bincount(train)).argmax())


def constant_scores(answer: int, truth: Labels) -> dict[str, float]:
    """Score one class as the answer for every row."""
    answers = np.zeros_like(truth.values)
    if truth.multilabel:
        answers[:, answer] = 1
    else:
        answers[:] = answer
    return f1_scores(answers, truth)
