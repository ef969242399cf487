"""Learning without labels, by hiding nodes' features (GraphMAE2)."""

import math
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


class Focus(NamedTuple):
    """The nodes of a sample that a masked pass is about."""

    restored: Tensor
    embedded: Tensor
    """Those, their neighbours and the batch's own nodes, sorted."""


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

    def mask(
        self, x: Tensor, topology: Topology, chosen: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Hide the chosen and some other attributed nodes' rows by a token, and flag them."""
        drawn = torch.rand(len(x), device=x.device) < self.settings.mask_rate
        masked = drawn & topology.attributed
        if chosen is not None:
            masked[chosen] = True
        return torch.where(masked[:, None], self.token, x), masked

    def choose(self, topology: Topology, batch_size: int) -> Tensor:
        """Sorted attributed nodes, labelled or not, for one mini-batch to restore."""
        attributed = topology.derive("attributed", lambda: topology.attributed.nonzero()[:, 0])
        if not len(attributed):
            return attributed
        count = math.ceil(self.settings.mask_rate * batch_size / 2)
        count = min(count, self.settings.max_reconstructed or count)
        return attributed[torch.randint(len(attributed), (count,))].unique()

    def forward(
        self,
        hidden: Tensor,
        masked: Tensor,
        graph: GraphTensors,
        view: View,
        focus: Focus | None = None,
    ) -> MaskedLosses:
        """Score the embeddings from a masked pass: all nodes', or those of a focus."""
        restored, embedded = focus or (self._sample(masked), None)
        reconstruction = self.reconstruction(hidden, restored, graph.features, view, embedded)

        count = graph.topology.num_targets
        places = rows = self._sample(
            ~masked[:count] if embedded is None else ~masked[embedded] & (embedded < count)
        )
        if embedded is not None:
            rows = embedded[places]
        if not len(rows):
            return MaskedLosses(reconstruction, *hidden.new_zeros(2))
        target = self._target(graph, view, rows)
        guess = F.normalize(self.predictor(self.projector(hidden.index_select(0, places))))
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
        embeddings = network.encode(x, view, rows)
        network.train(self.training)
        return F.normalize(self.target_projector.module(embeddings))

    def _sample(self, chosen: Tensor) -> Tensor:
        rows = chosen.nonzero()[:, 0]
        order = torch.randperm(len(rows), device=rows.device)
        return rows[order[: self.settings.max_reconstructed]]
