"""Scoring answers as a task scores its own."""

import numpy as np
import torch

from zoo.graph import Labels, Split
from zoo.nn.scores import micro_and_macro_f1


def f1_scores(answers: np.ndarray, truth: Labels) -> dict[str, float]:
    """Micro- and macro-F1 of answers that are shaped like the true values."""
    tensors = torch.tensor(answers), torch.tensor(truth.values)
    return {
        name: f1.item() for name, f1 in micro_and_macro_f1(*tensors, len(truth.classes)).items()
    }


def majority_class(labels: Labels, split: Split) -> int:
    """The number of the most common training class."""
    return int(labels.sizes(split.train).argmax())


def constant_scores(answer: int, truth: Labels) -> dict[str, float]:
    """Score one class as the answer for every row."""
    answers = np.zeros_like(truth.values)
    if truth.multilabel:
        answers[:, answer] = 1
    else:
        answers[:] = answer
    return f1_scores(answers, truth)
