"""Self-supervised data augmentation (thesis chapter 3)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor

from zoo.errors import require_within
from zoo.graph import Schema
from zoo.nn.augmentation.masking import Focus, MaskedModelling
from zoo.nn.augmentation.network import AugmentedNetwork
from zoo.nn.augmentation.settings import AugmentationSettings
from zoo.nn.batch import GraphTensors, NodeBatch
from zoo.nn.sampling import Sampler, union
from zoo.nn.topology import Topology
from zoo.tasks.classifier import ClassifierSettings, NodeClassifier

STRENGTHS = (0.0, 1.0, 2.0, 4.0)
MIN_STANDARD_ERRORS = 2
LOGIT_SCALES = [1.2**power for power in range(-5, 12)]
DECODER_FAN_OUT = 2
"""Neighbours per relation of a node that a mini-batch restores. Each costs as much as a target."""
PRETRAINING_NODES, PRETRAINING_FAN_OUT = 2048, 3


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
        self._sketch: dict[str, Tensor] | None = None
        self._extended: Topology | None = None
        # The ranks share these when they change, which spares DDP sending them at every step.
        self._ddp_params_and_buffers_to_ignore = [
            name for name, _ in self.named_buffers() if name.endswith("candidates.rows")
        ]

    def make_network(self) -> AugmentedNetwork:
        return AugmentedNetwork(self.schema, self.settings)

    def terms(self, batch: NodeBatch) -> dict[str, Tensor]:
        """The parts of the loss, on one draw of the links."""
        settings, network = self.settings, self.network
        graph, nodes, focus = batch.graph, batch.nodes, None
        if self._sketch is None:
            self.prepare(graph)
        if settings.rewire:
            step, steps = int(self.average.updates), batch.epoch.steps if batch.epoch else 1
            propose = step % max(settings.rewiring_epochs, steps) == 0
            if propose or (batch.fan_outs and (step + 1) % steps == 0):
                self._survey(graph, propose=propose)
        if batch.fan_outs:
            graph, nodes, focus = self._sample(batch, batch.fan_outs)
        topology = graph.topology
        view = network.view(self._sketch or network.rewiring.sketch(graph), topology)
        terms = {"edges": network.rewiring.predictor.loss(view.z, topology)}
        x = network.encoder.project(graph)
        if settings.completion_weight:
            # Masking comes before completion, or neighbours would give the hidden rows away.
            masked_x, masked = self.masking.mask(x, topology, focus.restored if focus else None)
            hidden = network.encode(masked_x, view, focus.embedded if focus else topology.num_nodes)
            terms |= self.masking(hidden, masked, graph, view, focus)._asdict()
        if settings.second_pass or not settings.completion_weight:
            hidden = network.encode(x, view, nodes)
        else:
            places = torch.searchsorted(focus.embedded, nodes) if focus else nodes
            hidden = hidden.index_select(0, places)
        return terms | {"prediction": self.cross_entropy(network.classify(hidden), batch)}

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
            rewiring.pretrain(graph, (lambda: self._sample_links(graph)) if graph.stored else None)
            self.agree_on(*rewiring.parameters(), rewiring.sketch.centres)
            for copy in (self.average, self.masking.target_network):
                copy.module.load_state_dict(self.network.state_dict())
        self._sketch, self._extended = {} if graph.stored else rewiring.sketch(graph), None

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
            scaled = (self.node_losses(logits * scale, batch.labels) for scale in LOGIT_SCALES)
            return min(scaled, key=lambda losses: losses.mean().item())

        losses = {strength: losses_at(strength) for strength in STRENGTHS}
        best = min(losses, key=lambda strength: losses[strength].mean().item())
        # A gain that a small validation set could show by chance leaves the links unweighted.
        gain = losses[0] - losses[best]
        if gain.mean() < MIN_STANDARD_ERRORS * gain.std(correction=0) / len(gain) ** 0.5:
            best = 0
        self.agree_on(tried.fill_(best))
        self.network.rewiring.strength.copy_(tried)
        self.strength_chosen_at.copy_(self.average.updates)

    def update_averages(self) -> None:
        super().update_averages()
        self.masking.follow(self.network)

    @torch.no_grad()
    def _survey(self, graph: GraphTensors, *, propose: bool) -> None:
        """Estimate what takes the whole graph: the candidates, and for mini-batches the scales."""
        own = self.network.rewiring
        rewiring = self.on_cpu(own) if graph.stored else own
        z = rewiring.predictor.embed(self._sketch or rewiring.sketch(graph), graph.topology)
        if propose:
            rewiring.propose(z, graph.topology)
            if self.is_distributed:
                rows = self.trainer.strategy.broadcast(rewiring.candidates.rows.cpu())
                rewiring.candidates.rows = rows.to(z.device)
            own.candidates.rows, self._extended = rewiring.candidates.rows.to(self.device), None
        if graph.stored:
            rewiring(z, graph.topology)
            own.scales.copy_(rewiring.scales)

    def _sample(
        self, batch: NodeBatch, fan_outs: tuple[int, ...]
    ) -> tuple[GraphTensors, Tensor, Focus]:
        """A sample of the graph with its candidate links, and the batch's nodes within it."""
        given = batch.graph.topology
        if self._extended is None:
            self._extended = self.on_cpu(self.network.rewiring.candidates).extend(given)
        restored = batch.nodes[:0]
        if self.settings.completion_weight:
            restored = self.masking.choose(given, len(batch.nodes))
        sampler = Sampler(self._extended, torch.cat([batch.nodes, restored]))
        embedded = union(batch.nodes, sampler.add_neighbours(restored, DECODER_FAN_OUT))
        self.network.draw(sampler, embedded, fan_outs)
        sample = sampler.finish().to(self.device)
        focus = Focus(sample.locate(restored), sample.locate(embedded))
        return batch.graph.cut_to(sample), sample.locate(batch.nodes), focus

    def _sample_links(self, graph: GraphTensors) -> GraphTensors:
        nodes = union(torch.randint(graph.topology.num_nodes, (PRETRAINING_NODES,)))
        sampler = Sampler(graph.topology, nodes)
        sampler.add_neighbours(nodes, PRETRAINING_FAN_OUT)
        self.network.draw_for_predictor(sampler, PRETRAINING_FAN_OUT)
        return graph.cut_to(sampler.finish().to(self.device))
