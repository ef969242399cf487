"""Learning without labels, by hiding nodes' features (GraphMAE2)."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.graph import Schema
from zoo.nn.augmentation.network import AugmentedNetwork
from zoo.nn.augmentation.reconstruction import MultiViewReconstruction
from zoo.nn.augmentation.settings import AugmentationSettings
from zoo.nn.average import MovingAverage
from zoo.nn.batch import GraphTensors
from zoo.nn.network import View
from zoo.nn.topology import Topology

PROJECTOR_CHANNELS = 256


class MaskedLosses(NamedTuple):
    """The errors of one masked pass."""

    reconstruction: Tensor
    latent: Tensor
    target_variance: Tensor
    """Of the unit-length latent targets, summed over channels; near 0 if they have collapsed."""


class MaskedModelling(nn.Module):
    """From a graph with hidden rows, restore those rows and match a target network on the rest."""

    def __init__(
        self, schema: Schema, network: AugmentedNetwork, settings: AugmentationSettings
    ) -> None:
        super().__init__()
        self.settings = settings
        width, embedding_width = settings.hidden_channels, network.encoder.out_channels
        self.token = nn.Parameter(torch.zeros(width))
        self.reconstruction = MultiViewReconstruction(schema, embedding_width, settings)
        self.projector = nn.Sequential(
            nn.Linear(embedding_width, PROJECTOR_CHANNELS),
            nn.PReLU(),
            nn.Linear(PROJECTOR_CHANNELS, width),
        )
        self.predictor = nn.Sequential(nn.PReLU(), nn.Linear(width, width))
        self.target_network = MovingAverage(network, settings.target_momentum)
        self.target_projector = MovingAverage(self.projector, settings.target_momentum)

    def mask(self, x: Tensor, topology: Topology) -> tuple[Tensor, Tensor]:
        """Put a learned token in place of some attributed nodes' rows, and flag those nodes."""
        drawn = torch.rand(len(x), device=x.device) < self.settings.mask_rate
        masked = drawn & topology.attributed
        return torch.where(masked[:, None], self.token, x), masked

    def forward(
        self, hidden: Tensor, masked: Tensor, graph: GraphTensors, view: View
    ) -> MaskedLosses:
        """Score all nodes' embeddings from a masked pass."""
        reconstruction = self.reconstruction(hidden, self._sample(masked), graph.features, view)

        rows = self._sample(~masked[: graph.topology.num_targets])
        if not len(rows):
            return MaskedLosses(reconstruction, *hidden.new_zeros(2))
        target = self._target(graph, view, rows)
        guess = F.normalize(self.predictor(self.projector(hidden.index_select(0, rows))))
        latent = 1 - (guess * target).sum(1).mean()
        return MaskedLosses(reconstruction, latent, 1 - target.mean(0).square().sum())

    def follow(self, network: AugmentedNetwork) -> None:
        """Update the target network; call this after each optimiser step."""
        self.target_network.follow(network)
        self.target_projector.follow(self.projector)

    @torch.no_grad()
    def _target(self, graph: GraphTensors, view: View, rows: Tensor) -> Tensor:
        network = self.target_network.module
        x = network.eval().encoder.project(graph)
        embeddings = network.encode(x, view, graph.topology.num_targets)
        network.train(self.training)
        return F.normalize(self.target_projector.module(embeddings[rows]))

    def _sample(self, chosen: Tensor) -> Tensor:
        rows = chosen.nonzero()[:, 0]
        order = torch.randperm(len(rows), device=rows.device)
        return rows[order[: self.settings.max_reconstructed]]
