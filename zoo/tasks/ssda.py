"""Self-supervised data augmentation (thesis chapter 3)."""

from dataclasses import dataclass
from typing import Any, cast

from torch import Tensor

from zoo.errors import require_within
from zoo.graph import Schema
from zoo.nn.augmentation.masking import MaskedModelling
from zoo.nn.augmentation.network import AugmentedNetwork, View
from zoo.nn.augmentation.settings import AugmentationSettings
from zoo.nn.batch import GraphTensors, NodeBatch
from zoo.nn.topology import Topology
from zoo.tasks.classifier import ClassifierSettings, NodeClassifier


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

    settings: SSDASettings
    network: AugmentedNetwork

    def __init__(self, schema: Schema, settings: SSDASettings | None = None) -> None:
        super().__init__(schema, settings or SSDASettings())
        self.masking = MaskedModelling(schema, self.network, self.settings)
        self._sketch: Tensor | None = None
        self._candidates: list[Tensor] = []
        self._extended: Topology | None = None

    def make_network(self) -> AugmentedNetwork:
        return AugmentedNetwork(self.schema, self.settings)

    def terms(self, batch: NodeBatch) -> dict[str, Tensor]:
        """The parts of the loss, on one draw of the links."""
        network, graph = self.network, batch.graph
        view = self._draw_view(graph)
        x = network.encoder.project(graph)
        logits = network.classify(network.encode(x, view, graph.topology.num_targets), batch.nodes)
        terms = {
            "prediction": self.cross_entropy(logits, batch),
            "edges": network.rewiring.predictor.loss(view.z, graph.topology),
        }
        if self.settings.completion_weight:
            terms |= self.masking(network, graph, x, view.detach())._asdict()
        return terms

    def loss(self, batch: NodeBatch) -> Tensor:
        """Weigh completion against prediction by lambda (thesis Eq. 3.3), and add the edge loss."""
        settings, terms = self.settings, self.terms(batch)
        self.log_terms(terms, batch)
        loss = (1 - settings.completion_weight) * terms["prediction"]
        if settings.completion_weight:
            completion = terms["reconstruction"] + settings.latent_weight * terms["latent"]
            loss = loss + settings.completion_weight * completion
        return loss + settings.edge_loss_weight * terms["edges"]

    def prepare(self, train: NodeBatch, val: NodeBatch | None = None) -> None:
        """Pretrain the edge predictor and choose its strength, once. A Trainer calls this."""
        rewiring = self.network.rewiring
        if not self.average.updates:
            rewiring.pretrain(train, val)
            for copy in (self.average, self.masking.target_network):
                copy.module.load_state_dict(self.network.state_dict())
        self._sketch = rewiring.sketch(train.graph)

    def on_train_start(self) -> None:
        loaders = self.trainer.train_dataloader, self.trainer.val_dataloaders
        self.prepare(*(next(iter(each)).to(self.device) for each in loaders if each is not None))

    def on_train_end(self) -> None:
        # The next fit may be on another graph.
        self._sketch, self._candidates, self._extended = None, [], None

    def update_averages(self) -> None:
        super().update_averages()
        self.masking.follow(self.network)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["candidates"] = self._candidates

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._candidates, self._extended = checkpoint["candidates"], None

    def _draw_view(self, graph: GraphTensors) -> View:
        rewiring, given = self.network.rewiring, graph.topology
        z = rewiring.predictor.embed(cast(Tensor, self._sketch), given)
        if not self.settings.rewire:
            return View(given, None, z)
        if not self._candidates or self.average.updates % self.settings.candidate_epochs == 0:
            self._candidates, self._extended = rewiring.propose(z, given), None
        if self._extended is None:
            self._extended = given.with_links([links.to(z.device) for links in self._candidates])
        return View(self._extended, rewiring.sample(z, given, self._extended), z)
