"""Fu et al., MAGNN: Metapath Aggregated Graph Neural Network."""

import math
from collections.abc import Sequence
from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.errors import InputError
from zoo.graph.metapaths import MetaPath, Step
from zoo.nn.backbones.semantic import MetaPathBackbone, MetaPathLayer, NodeRows
from zoo.nn.backbones.walks import Walks
from zoo.nn.layers import glorot
from zoo.ops import aggregate, edge_softmax


class MAGNNLayer(MetaPathLayer):
    """Attention over whole instances, each encoded by relational rotation.

    Rows are read as complex numbers. An instance's code is ``o = mean_i(h_i ⊙ R_i)``, where
    ``R_i`` composes the rotations of the steps from the receiver to position ``i``. That is linear
    in each ``h_i``, so no code is ever built: a score ``a · o`` is a sum of per-node scalars, and
    the attended code is a sum of one aggregation per position.
    """

    def __init__(
        self, node_types: Sequence[str], paths: Sequence[MetaPath], channels: int, heads: int
    ) -> None:
        if channels % (2 * heads):
            raise InputError(
                f"magnn rotates pairs of channels, and {heads} heads cannot share {channels} "
                "hidden_channels in pairs. Make hidden_channels a multiple of twice the heads."
            )
        super().__init__(node_types, paths, channels)
        self.steps = list(dict.fromkeys(min(s, s.back) for path in paths for s in path.steps))
        self.angles = nn.Parameter(torch.empty(len(self.steps), channels // 2))
        nn.init.uniform_(self.angles, -math.pi, math.pi)
        self.probes = glorot(len(paths), heads, channels)

    def angle(self, step: Step) -> Tensor:
        """How far a step turns each complex channel. The way back turns it back."""
        if step in self.steps:
            return self.angles[self.steps.index(step)]
        return -self.angles[self.steps.index(step.back)]

    def attend(
        self, number: int, receivers: Tensor, senders: NodeRows, walks: Walks, weight: Tensor | None
    ) -> Tensor:
        path = self.paths[number]
        probes = self.probes[number] / len(path.types)
        own, *blocks = walks.positions
        angles = list(accumulate(map(self.angle, path.steps)))
        positions = list(zip(blocks, map(senders, path.types[1:]), angles, strict=True))

        scores = F.linear(receivers, probes).index_select(0, own.col)
        for block, h, angle in positions:
            scores = scores + F.linear(h, _rotate(probes, -angle)).index_select(0, block.col)
        attention = edge_softmax(own, F.leaky_relu(scores, 0.2), weight)

        # A node's instances all hold the node itself, and their attention sums to one, or to zero.
        mass = attention.new_zeros(own.num_rows).index_add_(0, own.col, attention[:, 0].detach())
        total = receivers * (mass.sign()[:, None] / len(path.types))
        for block, h, angle in positions:
            attended = aggregate(block, attention, h.unflatten(1, (len(probes), -1)))
            total = total.add(_rotate(attended.flatten(1), angle), alpha=1 / len(path.types))
        return F.elu(total)


def _rotate(x: Tensor, angle: Tensor) -> Tensor:
    """Turn each pair of neighbouring channels by its angle."""
    pairs = torch.view_as_complex(x.to(angle.dtype).unflatten(1, (-1, 2)))
    return torch.view_as_real(pairs * torch.polar(torch.ones_like(angle), angle)).flatten(1)


class MAGNN(MetaPathBackbone):
    """Attention over meta-path instances, the nodes along them included."""

    positions_read = slice(1, None)

    def make_layer(self) -> nn.Module:
        channels, heads = self.settings.hidden_channels, self.settings.heads
        return MAGNNLayer(self.schema.node_types, self.paths, channels, heads)
