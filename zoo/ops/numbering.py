"""Numbering the few nodes or links that a batch touches, out of very many."""

import numpy as np
import torch
from torch import Tensor


def distinct(values: Tensor) -> tuple[Tensor, Tensor]:
    """The sorted distinct values of an index vector, and each value's place among them."""
    bits = len(values).bit_length()
    if not (values.is_cpu and len(values)) or int(values.max()) >> (63 - bits):
        return values.unique(return_inverse=True)
    # NumPy sorts values many times faster than either library finds their order, so each value
    # carries its position in its low bits.
    packed = np.sort(values.numpy() << bits | np.arange(len(values)))
    ranked = packed >> bits
    is_first = np.diff(ranked, prepend=-1) > 0
    places = np.empty_like(packed)
    places[packed & ((1 << bits) - 1)] = is_first.cumsum() - 1
    return torch.from_numpy(ranked[is_first]), torch.from_numpy(places)


def places_of(chosen: Tensor, size: int) -> Tensor:
    """A table from each of some distinct indices below ``size`` to its place. The rest is unset."""
    places = torch.arange(len(chosen), device=chosen.device)
    return chosen.new_empty(size).index_copy_(0, chosen, places)
