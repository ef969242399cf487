"""Message-passing layers over one block.

Each takes ``x [columns, in_channels]``, a block whose rows are the first rows of ``x``, and an
optional weight per entry. With no weights each equals its namesake in PyG.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.ops import Block, additive_attention, aggregate, edge_softmax, linear


def glorot(*shape: int) -> nn.Parameter:
    """A parameter drawn by Glorot's rule over its last two dimensions."""
    bound = (6 / sum(shape[-2:])) ** 0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class Linear(nn.Linear):
    """``nn.Linear`` on the faster matrix library."""

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


def normalise_symmetrically(block: Block, weight: Tensor | None, degrees: Tensor) -> Tensor:
    """The entries of ``D^-1/2 A D^-1/2``, given each column's degree with its self-loop."""
    scale = degrees.rsqrt()
    scaled = scale.index_select(0, block.row) * scale.index_select(0, block.col)
    return scaled if weight is None else scaled * weight


class GCNLayer(nn.Module):
    """``Σ_j w_ij W x_j + b``, with weights from :func:`normalise_symmetrically`."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.weight = glorot(out_channels, in_channels)
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, x: Tensor, block: Block, weight: Tensor) -> Tensor:
        return linear(aggregate(block, weight, x), self.weight, self.bias)


class SAGELayer(nn.Module):
    """``W_1 x_i + W_2 (Σ_j w_ij x_j / Σ_j w_ij) + b``, on a block without self-loops."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.root = Linear(in_channels, out_channels, bias=False)
        self.neighbours = Linear(in_channels, out_channels)

    def forward(self, x: Tensor, block: Block, weight: Tensor | None = None) -> Tensor:
        shares = edge_softmax(block, x.new_zeros(block.num_edges, 1), weight)[:, 0]
        return self.root(x[: block.num_rows]) + self.neighbours(aggregate(block, shares, x))


class GATLayer(nn.Module):
    """``Σ_j a_ij W x_j + b`` per head, ``a_ij ∝ w_ij exp LeakyReLU(s·W x_j + t·W x_i)``."""

    def __init__(self, in_channels: int, out_channels: int, heads: int = 1) -> None:
        super().__init__()
        self.weight = glorot(heads * out_channels, in_channels)
        self.source = glorot(heads, out_channels)
        self.target = glorot(heads, out_channels)
        self.bias = nn.Parameter(torch.zeros(heads * out_channels))

    def forward(self, x: Tensor, block: Block, weight: Tensor | None = None) -> Tensor:
        heads = self.source.shape
        messages = linear(x, self.weight)
        probes = torch.cat([torch.block_diag(*self.source), torch.block_diag(*self.target)])
        source, target = F.linear(messages, probes).chunk(2, 1)
        attention = additive_attention(block, source, target[: block.num_rows], weight)
        out = aggregate(block, attention, messages.unflatten(1, heads))
        return out.add_(self.bias.view(heads)).flatten(1)
