"""From logits to classes, apart from the tasks so that predicting needs no Lightning."""

import torch
import torch.nn.functional as F
from torch import Tensor


def probabilities(logits: Tensor, multilabel: bool) -> Tensor:
    """Of each class, ``[nodes, classes]``."""
    return logits.sigmoid() if multilabel else logits.softmax(1)


def decide(logits: Tensor, multilabel: bool, threshold: Tensor, never_empty: Tensor) -> Tensor:
    """A class per node, or 0/1 flags of the logits above the threshold."""
    return (force_best(logits, never_empty) > threshold).long() if multilabel else logits.argmax(1)


def force_best(logits: Tensor, never_empty: Tensor) -> Tensor:
    """Put each node's best class above any threshold, if every node must have one."""
    best = F.one_hot(logits.argmax(1), logits.shape[1]).bool()
    return logits.float().masked_fill(best & never_empty, torch.inf)
