"""The network that classifies nodes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from zoo.graph import Schema
from zoo.nn.backbones.base import goes_in_pieces
from zoo.nn.batch import GraphTensors
from zoo.nn.completion import fill
from zoo.nn.encoder import NodeEncoder
from zoo.nn.sampling import Sampler, union
from zoo.nn.settings import EncoderSettings
from zoo.nn.topology import Rows, Topology
from zoo.ops import dropout


@dataclass(frozen=True)
class View:
    """The links that one pass reads, their weights, and an edge predictor's embeddings."""

    topology: Topology
    weight: Tensor | None
    z: Tensor


class NodeNetwork(nn.Module):
    """An encoder and a linear head: all that prediction runs."""

    def __init__(self, schema: Schema, settings: EncoderSettings) -> None:
        super().__init__()
        self.dropout = settings.dropout
        self.encoder = NodeEncoder(schema, settings)
        self.head = nn.Linear(self.encoder.out_channels, len(schema.classes))
        if schema.multilabel:
            # Start by expecting about one label a node, not half of them all.
            nn.init.constant_(self.head.bias, -math.log(len(schema.classes)))

    def embed(self, graph: GraphTensors, nodes: Tensor | None = None) -> Tensor:
        """Embeddings of some target nodes, or of all."""
        view = self.view_of(graph)
        x = self.encoder.project(graph)
        if nodes is not None and goes_in_pieces(view.topology):
            return self.encode(x, view, nodes)
        # Given the nodes, the backbone would wait for a GPU to learn that they are all targets.
        embeddings = self.encode(x, view, graph.topology.num_targets)
        return embeddings if nodes is None else embeddings.index_select(0, nodes)

    def draw(self, sampler: Sampler, nodes: Tensor, fan_outs: Sequence[int]) -> None:
        """Sample what these nodes' embeddings are made of. The last fan-out serves further hops."""
        backbone, nodes = self.encoder.backbone, union(nodes)
        for hop in range(len(backbone.layers)):
            fan_out = fan_outs[min(hop, len(fan_outs) - 1)]
            nodes = backbone.draw(sampler, nodes, fan_out)
            sampler.add_donors(nodes, fan_out)

    def view_of(self, graph: GraphTensors) -> View:
        """The links as this network reads them."""
        return View(graph.topology, None, torch.empty(0))

    def encode(self, x: Tensor, view: View, rows: Rows) -> Tensor:
        """Complete the projected features and embed some nodes."""
        x = self.complete(x, view)
        return self.encoder.propagate(x, view.topology, view.weight, rows)

    def complete(self, x: Tensor, view: View) -> Tensor:
        """Give the featureless nodes their rows."""
        return fill(x, view.topology, view.weight)

    def classify(self, embeddings: Tensor) -> Tensor:
        """The logits of embedded nodes."""
        return self.head(dropout(embeddings, self.dropout, self.training))

    def forward(self, graph: GraphTensors, nodes: Tensor) -> Tensor:
        return self.classify(self.embed(graph, nodes))
