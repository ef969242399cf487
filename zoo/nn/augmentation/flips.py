"""Which links to drop and add in one step (thesis Eq. 3.1)."""

import torch
from torch import Tensor

MAX_FLIP_PROBABILITY = 0.98
"""No flip is certain, so that every link keeps a gradient."""


def flip_probabilities(urge: Tensor, scale: Tensor) -> Tensor:
    """``min(scale * urge, cap)``."""
    return (scale * urge).clamp_max(MAX_FLIP_PROBABILITY)


@torch.no_grad()
def solve_scale(urge: Tensor, expected: float) -> Tensor:
    """The scale at which the flip probabilities add up to ``expected``, or as near as they can."""
    expected = min(expected, MAX_FLIP_PROBABILITY * len(urge))
    scale = urge.new_zeros(())
    # The sum is concave and piecewise linear in the scale, so Newton's steps never overshoot.
    for _ in range(12):
        probabilities = flip_probabilities(urge, scale)
        shortfall = expected - probabilities.sum()
        if shortfall <= 1e-3 * expected:
            break
        slope = (urge * (probabilities < MAX_FLIP_PROBABILITY)).sum()
        scale = scale + shortfall / slope.clamp_min(1e-6)
    return scale


def sample_straight_through(probability: Tensor, temperature: float) -> Tensor:
    """Bernoulli draws, exactly 0 or 1, with the gradient of their logistic relaxation."""
    noisy = probability.logit(1e-7) + torch.rand_like(probability).logit(1e-7)
    soft = (noisy / temperature).sigmoid()
    return (noisy > 0) + (soft - soft.detach())
