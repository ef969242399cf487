"""A copy of a module that trails it."""

from copy import deepcopy
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

M = TypeVar("M", bound=nn.Module)


class MovingAverage(nn.Module, Generic[M]):
    """An exponential moving average of a module's weights, with a copy of its buffers.

    With ``warm_up``, its memory grows with the steps taken, so that the random start soon fades.
    """

    updates: Tensor

    def __init__(self, source: M, momentum: float, *, warm_up: bool = False) -> None:
        super().__init__()
        self.module = deepcopy(source).requires_grad_(False)
        self.momentum = momentum
        self.warm_up = warm_up
        self.register_buffer("updates", torch.zeros(()))

    @torch.no_grad()
    def follow(self, source: M) -> None:
        """Move towards the source's current weights."""
        share = (self.warm_up * 4 / (4 + self.updates)).clamp_min(1 - self.momentum)
        for own, new in zip(self.module.parameters(), source.parameters(), strict=True):
            own.lerp_(new, share)
        for own_buffer, buffer in zip(self.module.buffers(), source.buffers(), strict=True):
            own_buffer.resize_as_(buffer).copy_(buffer)
        self.updates += 1
