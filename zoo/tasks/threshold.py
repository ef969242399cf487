"""Where to cut multi-label scores."""

import torch
from torch import Tensor

LIMIT = 30.0
"""Logits beyond this are certain."""


def best_threshold(logits: Tensor, flags: Tensor) -> Tensor:
    """The logit to cut at for the best micro-F1, as near 0 as its gap in the logits allows.

    F1 rewards naming a class well before it is more likely than not, so 0 is seldom the best.
    """
    ranked, order = logits.flatten().clamp(-LIMIT, LIMIT).sort(descending=True, stable=True)
    below = torch.cat([ranked[1:], ranked[-1:] - 1])
    hits = flags.flatten()[order].cumsum(0)
    f1 = 2 * hits / (hits[-1] + torch.arange(1, len(hits) + 1, device=hits.device))
    cut = f1.masked_fill(ranked == below, -1).argmax()
    # A wide gap, as after the forced classes, says nothing of where in it the cut belongs.
    gap = ranked[cut] - below[cut]
    return ranked.new_zeros(()).clamp(
        below[cut] + gap.clamp_max(1) / 2, ranked[cut] - gap.clamp_max(1) / 2
    )
