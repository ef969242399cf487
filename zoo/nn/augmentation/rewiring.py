"""A graph rewired by an edge predictor, within a budget."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.graph import Relation, Schema
from zoo.nn.augmentation.candidates import AddedLinks, propose_links
from zoo.nn.augmentation.edge_predictor import EdgePredictor
from zoo.nn.augmentation.flips import flip_probabilities, sample_straight_through, solve_scale
from zoo.nn.augmentation.settings import AugmentationSettings
from zoo.nn.augmentation.sketch import FeatureSketch
from zoo.nn.batch import GraphTensors
from zoo.nn.sampling import Sample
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

    def pretrain(self, graph: GraphTensors, sample: Callable[[], GraphTensors] | None) -> None:
        """Fit the sketch and teach the predictor the given links, before any label is seen.

        Args:
            sample: Gives each step a part of the graph to read instead of the whole.
        """
        self.sketch.fit(graph)
        sketch = {} if sample else self.sketch(graph)
        optimizer = torch.optim.Adam(self.predictor.parameters(), lr=0.01, fused=True)
        for _ in range(self.settings.predictor_epochs if graph.topology.num_links else 0):
            part = sample() if sample else graph
            z = self.predictor.embed(self.sketch(part) if sample else sketch, part.topology)
            if part.topology.num_links:
                self.predictor.loss(z, part.topology).backward()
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
        presence = self._presence(logits, extended)
        if self.training:
            presence = sample_straight_through(presence, self.settings.temperature)
        return extended, presence * (self.strength * F.logsigmoid(logits)).exp()

    def _presence(self, logits: Tensor, extended: Topology) -> Tensor:
        parts = [logits[:0]]
        for number, (relation, span) in enumerate(extended.link_spans.items()):
            old, new = logits[span].split(_sizes(extended, relation))
            urges, scales = ((-old).sigmoid(), new.sigmoid()), self.scales[number].clone()
            if self.training and self.settings.interpolation is None:
                scales = self._solve_scales(relation, urges, extended)
                # A sample's embeddings are noisier than those that evaluation will see.
                if not isinstance(extended, Sample):
                    self.scales[number] = scales
            dropped, added = map(flip_probabilities, urges, scales)
            parts += [1 - dropped, added]
        return torch.cat(parts)

    def _solve_scales(
        self, relation: Relation, urges: tuple[Tensor, Tensor], extended: Topology
    ) -> Tensor:
        """The scales at which these links spend their part of the relation's budget."""
        settings, scales = self.settings, []
        sizes = _sizes(extended.whole if isinstance(extended, Sample) else extended, relation)
        shares = 1 - settings.added_share, settings.added_share
        for urge, size, share in zip(urges, sizes, shares, strict=True):
            budget = share * settings.perturbation_rate * sizes[0]
            scales.append(solve_scale(urge, budget * (len(urge) / max(size, 1))))
        return torch.stack(scales)


def _sizes(extended: Topology, relation: Relation) -> list[int]:
    """How many of a relation's links are given, and how many are added."""
    end, span = extended.given_spans[relation].stop, extended.link_spans[relation]
    return [end - span.start, span.stop - end]
