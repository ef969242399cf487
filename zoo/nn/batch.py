"""What one step of a node model reads."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from zoo.graph import Graph
from zoo.nn.features import StoredFeatures, loaded, take_rows
from zoo.nn.sampling import Sample
from zoo.nn.topology import Topology


@dataclass(frozen=True, eq=False)
class Epoch:
    """The pass over the training nodes that a batch is a part of."""

    class_counts: Tensor
    labels_never_empty: bool
    steps: int
    ranks: int
    fan_outs: tuple[int, ...] | None
    """Neighbours to sample per hop and relation; None reads the whole graph."""


class NodeBatch:
    """A featurised graph, some nodes of its target type, and the labels of those nodes alone."""

    def __init__(
        self,
        graph: "GraphTensors",
        nodes: Tensor,
        labels: Tensor | None = None,
        epoch: Epoch | None = None,
    ) -> None:
        self.graph = graph
        self.nodes = nodes
        self.labels = labels
        self.epoch = epoch
        self._copies: dict[torch.device, NodeBatch] = {}

    @property
    def fan_outs(self) -> tuple[int, ...] | None:
        return self.epoch.fan_outs if self.epoch else None

    @classmethod
    def from_graph(cls, graph: Graph) -> Self:
        """All target nodes, unlabelled."""
        tensors = GraphTensors.from_graph(graph)
        return cls(tensors, torch.arange(tensors.topology.num_targets))

    def select(
        self, nodes: np.ndarray, labels: np.ndarray | None, epoch: Epoch | None = None
    ) -> "NodeBatch":
        """Other nodes of the same graph, given by position within the target type."""
        known = None if labels is None else torch.tensor(labels, dtype=torch.long)
        return NodeBatch(self.graph, torch.tensor(nodes, dtype=torch.long), known, epoch)

    def to(self, device: torch.device | str, non_blocking: bool = False) -> "NodeBatch":
        """Move to a device, where batch and graph are copied only once. Lightning calls this.

        A stored graph stays on the CPU, and so do the numbers of its nodes.
        """
        device = torch.empty(0, device=device).device  # "cuda" is whichever GPU is current.
        if device not in self._copies:
            move = partial(Tensor.to, device=device, non_blocking=non_blocking)
            with torch.inference_mode(False):
                labels = None if self.labels is None else move(self.labels)
                graph, nodes, epoch = self.graph, self.nodes, self.epoch
                if not graph.stored:
                    graph, nodes = graph.to(device), move(nodes)
                if epoch:
                    epoch = replace(epoch, class_counts=move(epoch.class_counts))
            self._copies[device] = NodeBatch(graph, nodes, labels, epoch)
        return self._copies[device]


@dataclass(frozen=True, eq=False)
class GraphTensors:
    """The features of each attributed node type, and the links."""

    features: Mapping[str, StoredFeatures]
    topology: Topology
    stored: bool = False
    """Whether the features are the graph's own matrices, and all is too large for a device."""
    _copies: dict[torch.device, "GraphTensors"] = field(
        default_factory=dict, init=False, repr=False
    )

    @classmethod
    def from_graph(cls, graph: Graph) -> Self:
        with torch.inference_mode(False):
            return cls.over(graph, Topology.from_graph(graph))

    @classmethod
    def over(cls, graph: Graph, topology: Topology, *, stored: bool = False) -> Self:
        """Join a graph's features to its topology. Stored ones are not copied."""
        matrices = {name: nodes.x for name, nodes in graph.nodes.items() if nodes.x is not None}
        with torch.inference_mode(False):
            features = {name: x if stored else loaded(x) for name, x in matrices.items()}
        return cls(features, topology, stored)

    def cut_to(self, sample: Sample) -> "GraphTensors":
        """The features and links of a sample of this graph."""
        rows = self.topology.within_types(sample.nodes)
        features = {n: take_rows(x, rows[n]).to(sample.device) for n, x in self.features.items()}
        return GraphTensors(features, sample)

    def to(self, device: torch.device) -> "GraphTensors":
        if device == self.topology.device:
            return self
        if device not in self._copies:
            # Validation may come first, and training cannot use tensors made for inference.
            with torch.inference_mode(False):
                features = {name: loaded(x).to(device) for name, x in self.features.items()}
                topology = self.topology.to(device)
            self._copies[device] = replace(self, features=features, topology=topology)
        return self._copies[device]
