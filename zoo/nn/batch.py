"""What one step of a node model reads."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from zoo.graph import Graph
from zoo.nn.features import Features, as_features
from zoo.nn.topology import Topology


class NodeBatch:
    """A featurised graph, some nodes of its target type, and the labels of those nodes alone."""

    def __init__(self, graph: "GraphTensors", nodes: Tensor, labels: Tensor | None = None) -> None:
        self.graph = graph
        self.nodes = nodes
        self.labels = labels

    @classmethod
    def from_graph(cls, graph: Graph) -> Self:
        """All target nodes, unlabelled."""
        tensors = GraphTensors.from_graph(graph)
        return cls(tensors, torch.arange(tensors.topology.num_targets))

    def select(self, nodes: np.ndarray, labels: np.ndarray | None) -> "NodeBatch":
        """Other nodes of the same graph, given by position within the target type."""
        known = None if labels is None else torch.tensor(labels, dtype=torch.long)
        return NodeBatch(self.graph, torch.tensor(nodes, dtype=torch.long), known)

    def to(self, device: torch.device | str, non_blocking: bool = False) -> "NodeBatch":
        """Move to a device, where the graph is copied only once. Lightning calls this."""
        nodes = self.nodes.to(device, non_blocking=non_blocking)
        labels = None if self.labels is None else self.labels.to(device, non_blocking=non_blocking)
        return NodeBatch(self.graph.to(nodes.device), nodes, labels)


@dataclass(frozen=True, eq=False)
class GraphTensors:
    """The features of each attributed node type, and the links."""

    features: dict[str, Features]
    topology: Topology
    _copies: dict[torch.device, "GraphTensors"] = field(
        default_factory=dict, init=False, repr=False
    )

    @classmethod
    def from_graph(cls, graph: Graph) -> Self:
        with torch.inference_mode(False):
            features = {
                name: as_features(n.x) for name, n in graph.nodes.items() if n.x is not None
            }
            return cls(features, Topology.from_graph(graph))

    def to(self, device: torch.device) -> "GraphTensors":
        if device == self.topology.device:
            return self
        if device not in self._copies:
            # Validation may come first, and training cannot use tensors made for inference.
            with torch.inference_mode(False):
                features = {name: x.to(device) for name, x in self.features.items()}
                topology = self.topology.to(device)
            self._copies[device] = replace(self, features=features, topology=topology)
        return self._copies[device]
