"""A graph rewired by an edge predictor, within a budget."""

import math

import torch
from torch import Tensor, nn

from zoo.graph import Schema
from zoo.nn.augmentation.candidates import propose_links
from zoo.nn.augmentation.edge_predictor import EdgePredictor
from zoo.nn.augmentation.flips import flip_probabilities, sample_straight_through
from zoo.nn.augmentation.settings import AugmentationSettings
from zoo.nn.augmentation.sketch import FeatureSketch
from zoo.nn.augmentation.strength import choose_strength, trust
from zoo.nn.batch import NodeBatch
from zoo.nn.topology import Topology

SKETCH_RANK = 128
CANDIDATES_PER_ADDITION = 2


class Rewiring(nn.Module):
    """Turn the edge predictor's scores into a weight for each given and each candidate link."""

    strength: Tensor

    def __init__(self, schema: Schema, settings: AugmentationSettings) -> None:
        super().__init__()
        self.settings = settings
        self.sketch = FeatureSketch(schema, SKETCH_RANK)
        self.predictor = EdgePredictor(
            schema, SKETCH_RANK, settings.predictor_channels, settings.predictor_layers
        )
        self.register_buffer("strength", torch.tensor(settings.edge_strength or 0.0))

    def pretrain(self, train: NodeBatch, val: NodeBatch | None) -> None:
        """Teach the predictor the given links, then let validation say how far to trust it."""
        settings, topology = self.settings, train.graph.topology
        self.sketch.fit(train.graph)
        if not topology.num_links:
            return
        sketch = self.sketch(train.graph)
        optimizer = torch.optim.Adam(self.predictor.parameters(), lr=0.01, fused=True)
        for _ in range(settings.predictor_epochs):
            self.predictor.loss(self.predictor.embed(sketch, topology), topology).backward()
            optimizer.step()
            optimizer.zero_grad()
        if settings.rewire and settings.edge_strength is None and val is not None:
            logits = self.predictor(self.predictor.embed(sketch, topology), topology).detach()
            self.strength.fill_(choose_strength(sketch, logits, train, val))

    def propose(self, z: Tensor, topology: Topology) -> list[Tensor]:
        """Each relation's candidate links."""
        share = (
            CANDIDATES_PER_ADDITION * self.settings.perturbation_rate * self.settings.added_share
        )
        return [
            propose_links(self.predictor, z, topology, relation, math.ceil(share * count))
            for relation, count in topology.link_counts.items()
        ]

    def presence(self, logits: Tensor, given: Topology, extended: Topology) -> Tensor:
        """Each link's chance to be present: ``1 - alpha (1 - q)`` if given, else ``alpha q``."""
        settings, parts = self.settings, [logits[:0]]
        for relation, span in extended.link_spans.items():
            count = given.link_counts[relation]
            old, new = logits[span].tensor_split([count])
            to_drop, to_add = (-old).sigmoid(), new.sigmoid()
            if settings.interpolation is None:
                budget = settings.perturbation_rate * count
                to_drop = flip_probabilities(to_drop, budget * (1 - settings.added_share))
                to_add = flip_probabilities(to_add, budget * settings.added_share)
            else:
                to_drop, to_add = settings.interpolation * to_drop, settings.interpolation * to_add
            parts += [1 - to_drop, to_add]
        return torch.cat(parts)

    def sample(self, z: Tensor, given: Topology, extended: Topology) -> Tensor:
        """One draw of weights for the given links and the candidates that extend them."""
        logits = self.predictor(z, extended)
        presence = self.presence(logits, given, extended)
        kept = sample_straight_through(presence, self.settings.temperature)
        return kept * trust(logits, self.strength)

    def weigh(self, z: Tensor, topology: Topology) -> Tensor | None:
        """The weights of evaluation; None if all are 1."""
        if not (self.settings.rewire and self.strength):
            return None
        return trust(self.predictor(z, topology), self.strength)
