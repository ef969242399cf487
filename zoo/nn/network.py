"""The network that classifies nodes."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from zoo.graph import Schema
from zoo.nn.batch import GraphTensors
from zoo.nn.completion import fill
from zoo.nn.encoder import NodeEncoder
from zoo.nn.settings import EncoderSettings
from zoo.nn.topology import Topology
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

    def embed(self, graph: GraphTensors) -> Tensor:
        """Embeddings of all target nodes."""
        view = self.view_of(graph)
        return self.encode(self.encoder.project(graph), view, graph.topology.num_targets)

    def view_of(self, graph: GraphTensors) -> View:
        """The links as this network reads them."""
        return View(graph.topology, None, torch.empty(0))

    def encode(self, x: Tensor, view: View, num_rows: int) -> Tensor:
        """Complete the projected features and embed the first ``num_rows`` nodes."""
        x = self.complete(x, view)
        return self.encoder.propagate(x, view.topology, view.weight, num_rows)

    def complete(self, x: Tensor, view: View) -> Tensor:
        """Give the featureless nodes their rows."""
        return fill(x, view.topology, view.weight)

    def classify(self, embeddings: Tensor, nodes: Tensor) -> Tensor:
        """The logits of some target nodes."""
        return self.head(dropout(embeddings.index_select(0, nodes), self.dropout, self.training))

    def forward(self, graph: GraphTensors, nodes: Tensor) -> Tensor:
        return self.classify(self.embed(graph), nodes)
