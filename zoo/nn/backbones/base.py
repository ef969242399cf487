"""The stack of layers that every backbone shares."""

from abc import ABC, abstractmethod

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.graph import Schema
from zoo.nn.settings import EncoderSettings
from zoo.nn.topology import Topology
from zoo.ops import dropout


class Backbone(nn.Module, ABC):
    """Dropout, a layer, an activation and a residual, ``num_layers`` times at one width."""

    reads_degrees = False
    """Whether a message also depends on its sender's other links."""

    def __init__(self, schema: Schema, settings: EncoderSettings) -> None:
        super().__init__()
        self.schema = schema
        self.settings = settings
        self.layers = nn.ModuleList(self.make_layer() for _ in range(settings.num_layers))
        kept_states = settings.num_layers + 1 if settings.jumping_knowledge else 1
        self.out_channels = kept_states * settings.hidden_channels

    @property
    def reach(self) -> int:
        """How many links away the farthest node lies whose row an embedding depends on."""
        return self.settings.num_layers

    @abstractmethod
    def make_layer(self) -> nn.Module:
        """One layer from ``hidden_channels`` to ``hidden_channels``."""

    @abstractmethod
    def propagate(
        self, layer: nn.Module, x: Tensor, topology: Topology, weight: Tensor | None, num_rows: int
    ) -> Tensor:
        """The layer's output for the first ``num_rows`` nodes: the targets, or all."""

    def forward(
        self, x: Tensor, topology: Topology, weight: Tensor | None, num_rows: int
    ) -> Tensor:
        """Embed the first ``num_rows`` nodes, given all nodes' ``x`` and a weight per link."""
        states = [x]
        for layer in self.layers:
            rows = num_rows if layer is self.layers[-1] else len(x)
            dropped = dropout(x, self.settings.dropout, self.training)
            update = F.elu(self.propagate(layer, dropped, topology, weight, rows))
            x = update + x[:rows] if self.settings.residual else update
            states.append(x)
        if not self.settings.jumping_knowledge:
            return x
        return torch.cat([state[:num_rows] for state in states], 1)
