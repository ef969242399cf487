"""A graph rewired by an edge predictor, within a budget."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.graph import Schema
from zoo.nn.augmentation.candidates import AddedLinks, propose_links
from zoo.nn.augmentation.edge_predictor import EdgePredictor
from zoo.nn.augmentation.flips import flip_probabilities, sample_straight_through, solve_scale
from zoo.nn.augmentation.settings import AugmentationSettings
from zoo.nn.augmentation.sketch import FeatureSketch
from zoo.nn.batch import GraphTensors
from zoo.nn.topology import Topology

SKETCH_RANK = 128
CANDIDATES_PER_ADDITION = 2


class Rewiring(nn.Module):
    """Turn the edge predictor's scores ``q`` into a weight for each given and each added link.

    A given link is dropped with probability ``alpha (1 - q)``, and a candidate is added with
    ``alpha q``. Training draws these flips and evaluation takes their expectation. Either way a
    link also weighs ``q^strength``. The scales, candidates and strength are part of the state, so
    evaluation estimates nothing over the graph.
    """

    scales: Tensor
    """Per relation, the alpha of drops and that of additions."""
    strength: Tensor

    def __init__(self, schema: Schema, settings: AugmentationSettings) -> None:
        super().__init__()
        self.settings = settings
        self.sketch = FeatureSketch(schema, SKETCH_RANK)
        self.predictor = EdgePredictor(
            schema, SKETCH_RANK, settings.predictor_channels, settings.predictor_layers
        )
        self.candidates = AddedLinks()
        scales = torch.full((len(schema.relations), 2), settings.interpolation or 0.0)
        self.register_buffer("scales", scales)
        self.register_buffer("strength", torch.tensor(float(settings.edge_strength or 0)))

    def pretrain(self, graph: GraphTensors) -> None:
        """Fit the sketch and teach the predictor the given links, before any label is seen."""
        self.sketch.fit(graph)
        sketch, topology = self.sketch(graph), graph.topology
        optimizer = torch.optim.Adam(self.predictor.parameters(), lr=0.01, fused=True)
        for _ in range(self.settings.predictor_epochs if topology.num_links else 0):
            self.predictor.loss(self.predictor.embed(sketch, topology), topology).backward()
            optimizer.step()
            optimizer.zero_grad()

    def propose(self, z: Tensor, topology: Topology) -> None:
        """Replace the candidates for addition."""
        settings = self.settings
        share = CANDIDATES_PER_ADDITION * settings.perturbation_rate * settings.added_share
        proposed = [
            propose_links(self.predictor, z, topology, relation, math.ceil(share * count))
            for relation, count in topology.link_counts.items()
        ]
        self.candidates.remember(proposed, topology)

    def forward(self, z: Tensor, given: Topology) -> tuple[Topology, Tensor]:
        """The given links extended by the candidates, and the weight of each."""
        extended = self.candidates.extend(given)
        logits = self.predictor(z, extended).float()
        presence = self._presence(logits, given, extended)
        if self.training:
            presence = sample_straight_through(presence, self.settings.temperature)
        return extended, presence * (self.strength * F.logsigmoid(logits)).exp()

    def _presence(self, logits: Tensor, given: Topology, extended: Topology) -> Tensor:
        settings, parts = self.settings, [logits[:0]]
        for number, (relation, span) in enumerate(extended.link_spans.items()):
            count = given.link_counts[relation]
            old, new = logits[span].tensor_split([count])
            urges = (-old).sigmoid(), new.sigmoid()
            if self.training and settings.interpolation is None:
                for side, share in enumerate([1 - settings.added_share, settings.added_share]):
                    expected = share * settings.perturbation_rate * count
                    self.scales[number, side] = solve_scale(urges[side], expected)
            dropped, added = map(flip_probabilities, urges, self.scales[number].clone())
            parts += [1 - dropped, added]
        return torch.cat(parts)
