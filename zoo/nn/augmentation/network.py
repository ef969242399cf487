"""The network that SSDA predicts with."""

from collections.abc import Sequence

from torch import Tensor, nn

from zoo.graph import Schema
from zoo.nn.augmentation.rewiring import Rewiring
from zoo.nn.augmentation.settings import AugmentationSettings
from zoo.nn.batch import GraphTensors
from zoo.nn.completion import AttentionCompletion, MeanCompletion, NoiseCompletion
from zoo.nn.network import NodeNetwork, View
from zoo.nn.sampling import Sampler
from zoo.nn.topology import Topology


class AugmentedNetwork(NodeNetwork):
    """A node network that weighs its links by an edge predictor and generates missing features."""

    def __init__(self, schema: Schema, settings: AugmentationSettings) -> None:
        super().__init__(schema, settings)
        self.rewiring = Rewiring(schema, settings)
        self.completion = _completion(settings)

    def draw(self, sampler: Sampler, nodes: Tensor, fan_outs: Sequence[int]) -> None:
        super().draw(sampler, nodes, fan_outs)
        self.draw_for_predictor(sampler, fan_outs[-1])

    def draw_for_predictor(self, sampler: Sampler, fan_out: int) -> None:
        """Sample what the edge predictor needs to embed the ends of the links drawn so far."""
        nodes = sampler.nodes
        for _ in self.rewiring.predictor.layers:
            nodes = sampler.add_neighbours(nodes, fan_out)
        sampler.add_donors(nodes, fan_out)

    def view_of(self, graph: GraphTensors) -> View:
        return self.view(self.rewiring.sketch(graph), graph.topology)

    def view(self, sketch: dict[str, Tensor], given: Topology) -> View:
        """The rewired links: a draw in training, and their expectation otherwise."""
        z = self.rewiring.predictor.embed(sketch, given)
        if not self.rewiring.settings.rewire:
            return View(given, None, z)
        extended, weight = self.rewiring(z, given)
        return View(extended, weight, z)

    def complete(self, x: Tensor, view: View) -> Tensor:
        return self.completion(x, view.z, view.topology, view.weight)


def _completion(settings: AugmentationSettings) -> nn.Module:
    if settings.feature_generation == "attention":
        return AttentionCompletion(settings.predictor_channels, settings.completion_heads)
    if settings.feature_generation == "random":
        return NoiseCompletion(settings.hidden_channels)
    return MeanCompletion()
