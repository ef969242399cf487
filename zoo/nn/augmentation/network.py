"""The network that SSDA predicts with."""

from dataclasses import dataclass

from torch import Tensor, nn

from zoo.graph import Schema
from zoo.nn.augmentation.rewiring import Rewiring
from zoo.nn.augmentation.settings import AugmentationSettings
from zoo.nn.batch import GraphTensors
from zoo.nn.completion import AttentionCompletion, MeanCompletion, NoiseCompletion
from zoo.nn.network import NodeNetwork
from zoo.nn.topology import Topology


@dataclass(frozen=True)
class View:
    """The links that one pass reads, their weights, and the edge predictor's embeddings."""

    topology: Topology
    weight: Tensor | None
    z: Tensor


class AugmentedNetwork(NodeNetwork):
    """A node network that weighs its links by an edge predictor and generates missing features."""

    def __init__(self, schema: Schema, settings: AugmentationSettings) -> None:
        super().__init__(schema, settings)
        self.rewiring = Rewiring(schema, settings)
        self.completion = _completion(settings)

    def embed(self, graph: GraphTensors) -> Tensor:
        view = self.view(self.rewiring.sketch(graph), graph.topology)
        return self.encode(self.encoder.project(graph), view, graph.topology.num_targets)

    def view(self, sketch: dict[str, Tensor], given: Topology) -> View:
        """The rewired links: a draw in training, and their expectation otherwise."""
        z = self.rewiring.predictor.embed(sketch, given)
        if not self.rewiring.settings.rewire:
            return View(given, None, z)
        extended, weight = self.rewiring(z, given)
        return View(extended, weight, z)

    def encode(self, x: Tensor, view: View, num_rows: int) -> Tensor:
        """Complete the projected features and embed the first ``num_rows`` nodes."""
        x = self.completion(x, view.z, view.topology, view.weight)
        return self.encoder.propagate(x, view.topology, view.weight, num_rows)


def _completion(settings: AugmentationSettings) -> nn.Module:
    if settings.feature_generation == "attention":
        return AttentionCompletion(settings.predictor_channels, settings.completion_heads)
    if settings.feature_generation == "random":
        return NoiseCompletion(settings.hidden_channels)
    return MeanCompletion()
