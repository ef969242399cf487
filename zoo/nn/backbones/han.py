"""Wang et al., Heterogeneous Graph Attention Network."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from zoo.graph.metapaths import MetaPath
from zoo.nn.backbones.base import Reader
from zoo.nn.backbones.semantic import MetaPathBackbone, MetaPathLayer, NodeRows
from zoo.nn.backbones.walks import Walks
from zoo.nn.layers import glorot
from zoo.ops import additive_attention, aggregate


class HANLayer(MetaPathLayer):
    """One GAT per meta-path over the distinct pairs that it joins; PyG's ``HANConv``.

    A pair weighs as much as its heaviest instance.
    """

    def __init__(
        self, node_types: Sequence[str], paths: Sequence[MetaPath], channels: int, heads: int
    ) -> None:
        super().__init__(node_types, paths, channels)
        self.source = glorot(len(paths), heads, channels // heads)
        self.target = glorot(len(paths), heads, channels // heads)

    def attend(
        self, number: int, receivers: Tensor, senders: NodeRows, walks: Walks, weight: Tensor | None
    ) -> Tensor:
        block, pair = walks.pairs
        if weight is not None:
            # Starting below every weight keeps the start from sharing in a tie's gradient.
            weight = weight.new_full((block.num_edges,), -1).scatter_reduce(0, pair, weight, "amax")
        ends = senders(self.paths[number].end)
        source, target = _score(ends, self.source[number]), _score(receivers, self.target[number])
        attention = additive_attention(block, source, target, weight)
        messages = ends.unflatten(1, self.source.shape[1:])
        return aggregate(block, attention, messages).flatten(1).relu()


def _score(x: Tensor, probes: Tensor) -> Tensor:
    """Each head's slice of ``x`` dotted with that head's probe, as one thin product."""
    return x @ torch.block_diag(*probes).T


class HAN(MetaPathBackbone):
    """Attention over the nodes at the far end of each meta-path."""

    positions_read = slice(-1, None)

    def make_layer(self) -> nn.Module:
        channels, heads = self.settings.hidden_channels, self.settings.heads
        return HANLayer(self.schema.node_types, self.paths, channels, heads)

    def _at_once(self, x: Tensor, read: Reader, num_rows: int) -> Tensor:
        target = self.schema.target
        if all(path.end == target for path in self.paths if path.start == target):
            # Targets hear only from targets, so no layer needs the rows that were not asked for.
            x = x[:num_rows]
        return super()._at_once(x, read, num_rows)
