"""Attention from a node to a set of vectors."""

import torch
from torch import Tensor, nn

from zoo.nn.nested.encoder import attend, hiding


class Aggregator(nn.Module):
    """Multi-head attention with no output projection, residual or norm. It starts as a mean."""

    def __init__(self, width: int, heads: int, rate: float) -> None:
        super().__init__()
        self.heads, self.rate = heads, rate
        self.query, self.key, self.value = (nn.Linear(width, width) for _ in range(3))
        with torch.no_grad():
            self.query.weight.zero_()
            self.value.weight.copy_(torch.eye(width))
            for layer in (self.query, self.key, self.value):
                layer.bias.zero_()

    def forward(self, centres: Tensor, members: Tensor, present: Tensor) -> Tensor:
        """Centres ``[n, width]`` hear members ``[n, k, width]``, of which one must be present."""
        queries, rate = self.query(centres)[:, None], self.rate * self.training
        keys, values = self.key(members), self.value(members)
        return attend(queries, keys, values, hiding(present), self.heads, rate)[:, 0]

    def with_centre(self, centres: Tensor, neighbours: Tensor, present: Tensor) -> Tensor:
        """``Agg(c, {c} and the neighbours)``."""
        members = torch.cat([centres[:, None], neighbours.to(centres.dtype)], 1)
        return self(centres, members, torch.cat([present.new_ones(len(present), 1), present], 1))
