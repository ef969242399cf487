"""Backbones that ignore types and read the undirected union of all relations."""

import torch
from torch import Tensor, nn

from zoo.nn.backbones.base import Backbone, Inbox, Reader
from zoo.nn.layers import GATLayer, GCNLayer, Linear, SAGELayer, normalise_symmetrically
from zoo.nn.sampling import Sampler
from zoo.nn.topology import Rows, Topology


class MLP(Backbone):
    """No messages: the baseline that shows what the links are worth."""

    @property
    def reach(self) -> int:
        return 0

    def make_layer(self) -> nn.Module:
        return Linear(self.settings.hidden_channels, self.settings.hidden_channels)

    def reader(self, topology: Topology, weight: Tensor | None) -> Reader:
        def read(rows: Rows) -> Inbox:
            if isinstance(rows, int) and rows == topology.num_nodes:
                return Inbox(None, ())
            return Inbox(topology.numbers(rows), ())

        return read

    def draw(self, sampler: Sampler, nodes: Tensor, fan_out: int) -> Tensor:
        return nodes

    def count_messages(self, topology: Topology, rows: Tensor) -> Tensor:
        return torch.ones_like(rows)


class GCN(Backbone):
    """Kipf and Welling, Semi-Supervised Classification with Graph Convolutional Networks."""

    reads_degrees = True

    def make_layer(self) -> nn.Module:
        return GCNLayer(self.settings.hidden_channels, self.settings.hidden_channels)

    def reader(self, topology: Topology, weight: Tensor | None) -> Reader:
        degrees = topology.degrees(weight)

        def read(rows: Rows) -> Inbox:
            nodes, adjacency = topology.heard_by(rows, loops=True)
            block, own = adjacency.block, degrees if nodes is None else degrees[nodes]
            scaled = normalise_symmetrically(block, adjacency.weigh(weight), own)
            return Inbox(nodes, (block, scaled))

        return read if weight is not None else lambda rows: topology.for_rows("gcn", rows, read)


class GAT(Backbone):
    """Veličković et al., Graph Attention Networks."""

    def make_layer(self) -> nn.Module:
        channels, heads = self.settings.hidden_channels, self.settings.heads
        return GATLayer(channels, channels // heads, heads)

    def reader(self, topology: Topology, weight: Tensor | None) -> Reader:
        return _weighted_reader(topology, weight, loops=True)


class SAGE(Backbone):
    """Hamilton et al., Inductive Representation Learning on Large Graphs, with the mean."""

    def make_layer(self) -> nn.Module:
        return SAGELayer(self.settings.hidden_channels, self.settings.hidden_channels)

    def reader(self, topology: Topology, weight: Tensor | None) -> Reader:
        return _weighted_reader(topology, weight, loops=False)


def _weighted_reader(topology: Topology, weight: Tensor | None, *, loops: bool) -> Reader:
    def read(rows: Rows) -> Inbox:
        nodes, adjacency = topology.heard_by(rows, loops=loops)
        return Inbox(nodes, (adjacency.block, adjacency.weigh(weight)))

    return read
