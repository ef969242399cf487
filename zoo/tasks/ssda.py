"""Self-supervised data augmentation (thesis chapter 3)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor

from zoo.errors import require_within
from zoo.graph import Schema
from zoo.nn.augmentation.masking import MaskedModelling
from zoo.nn.augmentation.network import AugmentedNetwork
from zoo.nn.augmentation.settings import AugmentationSettings
from zoo.nn.batch import GraphTensors, NodeBatch
from zoo.tasks.classifier import ClassifierSettings, NodeClassifier

STRENGTHS = (0.0, 1.0, 2.0, 4.0)
MIN_STANDARD_ERRORS = 2
LOGIT_SCALES = [1.2**power for power in range(-5, 12)]


@dataclass(frozen=True, kw_only=True)
class SSDASettings(AugmentationSettings, ClassifierSettings):
    """A classifier, its augmentations, and the weights of their losses."""

    completion_weight: float = 0.5
    """Weight of the self-supervised loss against cross-entropy (lambda); 0 leaves it out."""
    latent_weight: float = 1.0
    """Weight of the target network's loss within the self-supervised one (mu)."""
    edge_loss_weight: float = 1.0
    """Weight of the edge predictor's own loss (beta)."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("completion_weight", self.completion_weight, 0, 1, ends="[)")
        require_within("latent_weight", self.latent_weight, 0)
        require_within("edge_loss_weight", self.edge_loss_weight, 0)


class SSDA(NodeClassifier):
    """Classify nodes on a learned rewiring while reconstructing masked features."""

    settings_type = SSDASettings
    settings: SSDASettings
    strength_chosen_at: Tensor
    network: AugmentedNetwork

    def __init__(
        self,
        schema: Schema | Mapping[str, Any],
        settings: SSDASettings | Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(schema, settings)
        self.masking = MaskedModelling(self.schema, self.network, self.settings)
        self.register_buffer("strength_chosen_at", torch.zeros(()))
        self._sketch: dict[str, Tensor] = {}

    def make_network(self) -> AugmentedNetwork:
        return AugmentedNetwork(self.schema, self.settings)

    def terms(self, batch: NodeBatch) -> dict[str, Tensor]:
        """The parts of the loss, on one draw of the links."""
        settings, network, graph = self.settings, self.network, batch.graph
        topology = graph.topology
        if not self._sketch:
            self.prepare(graph)
        if settings.rewire and self.average.updates % settings.rewiring_epochs == 0:
            z = network.rewiring.predictor.embed(self._sketch, topology)
            network.rewiring.propose(z.detach(), topology)
        view = network.view(self._sketch, topology)
        terms = {"edges": network.rewiring.predictor.loss(view.z, topology)}
        x = network.encoder.project(graph)
        if settings.completion_weight:
            # Masking comes before completion, or neighbours would give the hidden rows away.
            masked_x, masked = self.masking.mask(x, topology)
            hidden = network.encode(masked_x, view, topology.num_nodes)
            terms |= self.masking(hidden, masked, graph, view)._asdict()
        if settings.second_pass or not settings.completion_weight:
            hidden = network.encode(x, view, topology.num_targets)
        return terms | {
            "prediction": self.cross_entropy(network.classify(hidden, batch.nodes), batch)
        }

    def loss(self, batch: NodeBatch) -> Tensor:
        """Weigh completion against prediction by lambda (thesis Eq. 3.3), and add the edge loss."""
        settings, terms = self.settings, self.terms(batch)
        self.log_terms(terms, batch)
        loss = (1 - settings.completion_weight) * terms["prediction"]
        if settings.completion_weight:
            completion = terms["reconstruction"] + settings.latent_weight * terms["latent"]
            loss = loss + settings.completion_weight * completion
        return loss + settings.edge_loss_weight * terms["edges"]

    def prepare(self, graph: GraphTensors) -> None:
        """Get ready to train on a graph, pretraining the edge predictor unless steps were taken."""
        rewiring = self.network.rewiring
        if not self.average.updates:
            rewiring.pretrain(graph)
            for copy in (self.average, self.masking.target_network):
                copy.module.load_state_dict(self.network.state_dict())
        self._sketch = rewiring.sketch(graph)

    def on_train_start(self) -> None:
        self.prepare(next(iter(self.trainer.train_dataloader or ())).to(self.device).graph)

    def validation_step(self, batch: NodeBatch) -> None:
        settings = self.settings
        due = self.average.updates >= self.strength_chosen_at + settings.rewiring_epochs
        if self.validating_a_fit and due and settings.rewire and settings.edge_strength is None:
            self.choose_strength(batch)
        super().validation_step(batch)

    @torch.no_grad()
    def choose_strength(self, batch: NodeBatch) -> None:
        """Weigh links as strongly as suits these validation nodes best, from now on."""
        tried = cast(AugmentedNetwork, self.average.module).rewiring.strength

        def losses_at(strength: float) -> Tensor:
            tried.fill_(strength)
            logits = self(batch)
            # Strength also changes how confident the network is, which says nothing of its links.
            scaled = (self.node_losses(logits * scale, batch) for scale in LOGIT_SCALES)
            return min(scaled, key=lambda losses: losses.mean().item())

        losses = {strength: losses_at(strength) for strength in STRENGTHS}
        best = min(losses, key=lambda strength: losses[strength].mean().item())
        # A gain that a small validation set could show by chance leaves the links unweighted.
        gain = losses[0] - losses[best]
        if gain.mean() < MIN_STANDARD_ERRORS * gain.std(correction=0) / len(gain) ** 0.5:
            best = 0
        for strength in (tried, self.network.rewiring.strength):
            strength.fill_(best)
        self.strength_chosen_at.copy_(self.average.updates)

    def update_averages(self) -> None:
        super().update_averages()
        self.masking.follow(self.network)
