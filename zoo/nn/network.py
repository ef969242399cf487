"""The network that classifies nodes."""

import math

from torch import Tensor, nn

from zoo.graph import Schema
from zoo.nn.batch import GraphTensors
from zoo.nn.encoder import NodeEncoder
from zoo.nn.settings import EncoderSettings
from zoo.ops import dropout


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
        return self.encoder(graph)

    def classify(self, embeddings: Tensor, nodes: Tensor) -> Tensor:
        """The logits of some target nodes."""
        return self.head(dropout(embeddings.index_select(0, nodes), self.dropout, self.training))

    def forward(self, graph: GraphTensors, nodes: Tensor) -> Tensor:
        return self.classify(self.embed(graph), nodes)
