"""From a graph's features and links to node embeddings."""

import torch
from torch import Tensor, nn

from zoo.graph import Schema
from zoo.nn.backbones import BACKBONES
from zoo.nn.batch import GraphTensors
from zoo.nn.completion import fill
from zoo.nn.features import Projection, drop_entries, loaded
from zoo.nn.settings import EncoderSettings
from zoo.nn.topology import Rows, Topology


class NodeEncoder(nn.Module):
    """Project the features, fill the featureless nodes, and run a backbone."""

    def __init__(self, schema: Schema, settings: EncoderSettings) -> None:
        super().__init__()
        self.settings = settings
        self.projection = Projection(schema, settings.hidden_channels)
        self.type_embedding = nn.Parameter(
            torch.zeros(len(schema.widths), settings.hidden_channels)
        )
        self.backbone = BACKBONES[settings.backbone](schema, settings)
        self.out_channels = self.backbone.out_channels

    def forward(self, graph: GraphTensors, weight: Tensor | None = None) -> Tensor:
        """Embed the target nodes, given an optional weight per link."""
        topology = graph.topology
        x = fill(self.project(graph), topology, weight)
        return self.propagate(x, topology, weight, topology.num_targets)

    def project(self, graph: GraphTensors) -> Tensor:
        """All nodes' features at the hidden width, after feature dropout."""
        features, settings = graph.features, self.settings
        if self.training:
            shares = settings.feature_dropout, settings.dense_feature_dropout
            features = {name: drop_entries(loaded(x), *shares) for name, x in features.items()}
        return self.projection(features, graph.topology.counts)

    def propagate(self, x: Tensor, topology: Topology, weight: Tensor | None, rows: Rows) -> Tensor:
        """Embed some nodes from all nodes' completed features."""
        parts = zip(topology.by_type(x), self.type_embedding, strict=True)
        x = torch.cat([own + embedding for own, embedding in parts])
        return self.backbone(x, topology, weight, rows)
