"""Which links to drop and add in one step (thesis Eq. 3.1)."""

import torch
from torch import Tensor

MAX_FLIP_PROBABILITY = 0.98
"""No flip is certain, so that every link keeps a gradient."""


def flip_probabilities(urge: Tensor, expected: float) -> Tensor:
    """``min(alpha * urge, cap)``, with alpha such that ``expected`` flips occur on average."""
    urge = urge.clamp_min(1e-6)
    with torch.no_grad():
        expected = min(expected, MAX_FLIP_PROBABILITY * len(urge))
        alpha = expected / urge.sum()
        # The sum is concave and piecewise linear in alpha, so Newton's steps never overshoot.
        for _ in range(8):
            capped = (alpha * urge).clamp_max(MAX_FLIP_PROBABILITY)
            shortfall = expected - capped.sum()
            if shortfall <= 1e-3 * expected:
                break
            alpha = alpha + shortfall / urge[capped < MAX_FLIP_PROBABILITY].sum().clamp_min(1e-6)
    return (alpha * urge).clamp_max(MAX_FLIP_PROBABILITY)


def sample_straight_through(probability: Tensor, temperature: float) -> Tensor:
    """Bernoulli draws, exactly 0 or 1, with the gradient of their logistic relaxation."""
    noisy = probability.logit(1e-7) + torch.rand_like(probability).logit(1e-7)
    soft = (noisy / temperature).sigmoid()
    return (noisy > 0) + (soft - soft.detach())
