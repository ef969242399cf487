"""Temperature scaling (Guo et al., On Calibration of Modern Neural Networks)."""

import math

import torch
import torch.nn.functional as F
from scipy.optimize import minimize_scalar
from torch import Tensor

MAX_TEMPERATURE = 100.0


def fit_temperature(logits: Tensor, labels: Tensor) -> float:
    """The divisor of the logits that makes their probabilities fit held-out labels best.

    As in Platt's scaling, the labels are softened by one imagined mistake, so that a validation
    set without any does not give certainty. A prior keeps the answer near 1 if the set is tiny.
    """
    if not len(labels):
        return 1.0
    doubt = 1 / (labels.numel() + 2)

    def loss(log_temperature: float) -> float:
        scaled = logits.double() / math.exp(log_temperature)
        if labels.ndim == 2:
            soft = torch.where(labels > 0, 1 - doubt, doubt).double()
            misfit = F.binary_cross_entropy_with_logits(scaled, soft, reduction="sum")
        else:
            smoothing = doubt * logits.shape[1] / (logits.shape[1] - 1)
            misfit = F.cross_entropy(scaled, labels, reduction="sum", label_smoothing=smoothing)
        return misfit.item() + log_temperature**2 / 2

    bound = math.log(MAX_TEMPERATURE)
    return math.exp(minimize_scalar(loss, bounds=(-bound, bound), method="bounded").x)
