"""Backbones that ignore types and read the undirected union of all relations."""

from torch import Tensor, nn

from zoo.nn.backbones.base import Backbone
from zoo.nn.layers import GATLayer, GCNLayer, Linear, SAGELayer, normalise_symmetrically
from zoo.nn.topology import Topology


class MLP(Backbone):
    """No messages: the baseline that shows what the links are worth."""

    @property
    def reach(self) -> int:
        return 0

    def make_layer(self) -> nn.Module:
        return Linear(self.settings.hidden_channels, self.settings.hidden_channels)

    def propagate(
        self, layer: nn.Module, x: Tensor, topology: Topology, weight: Tensor | None, num_rows: int
    ) -> Tensor:
        return layer(x[:num_rows])


class GCN(Backbone):
    """Kipf and Welling, Semi-Supervised Classification with Graph Convolutional Networks."""

    reads_degrees = True

    def make_layer(self) -> nn.Module:
        return GCNLayer(self.settings.hidden_channels, self.settings.hidden_channels)

    def propagate(
        self, layer: nn.Module, x: Tensor, topology: Topology, weight: Tensor | None, num_rows: int
    ) -> Tensor:
        whole = topology.adjacency(loops=True)
        if weight is None:
            scaled = topology.derive("gcn", lambda: normalise_symmetrically(whole.block, None))
        else:
            scaled = normalise_symmetrically(whole.block, whole.weigh(weight))
        block = topology.adjacency(loops=True, num_rows=num_rows).block
        return layer(x, block, scaled[: block.num_edges])


class GAT(Backbone):
    """Veličković et al., Graph Attention Networks."""

    def make_layer(self) -> nn.Module:
        channels, heads = self.settings.hidden_channels, self.settings.heads
        return GATLayer(channels, channels // heads, heads)

    def propagate(
        self, layer: nn.Module, x: Tensor, topology: Topology, weight: Tensor | None, num_rows: int
    ) -> Tensor:
        adjacency = topology.adjacency(loops=True, num_rows=num_rows)
        return layer(x, adjacency.block, adjacency.weigh(weight))


class SAGE(Backbone):
    """Hamilton et al., Inductive Representation Learning on Large Graphs, with the mean."""

    def make_layer(self) -> nn.Module:
        return SAGELayer(self.settings.hidden_channels, self.settings.hidden_channels)

    def propagate(
        self, layer: nn.Module, x: Tensor, topology: Topology, weight: Tensor | None, num_rows: int
    ) -> Tensor:
        adjacency = topology.adjacency(loops=False, num_rows=num_rows)
        return layer(x, adjacency.block, adjacency.weigh(weight))
