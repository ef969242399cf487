"""Node classification with any backbone."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, TypeVar

import torch
from torch import Tensor, nn

from zoo.errors import InputError, require_within
from zoo.graph import Schema
from zoo.nn.average import MovingAverage
from zoo.nn.batch import NodeBatch
from zoo.nn.decisions import probabilities
from zoo.nn.network import NodeNetwork
from zoo.nn.sampling import Sampler
from zoo.nn.settings import EncoderSettings
from zoo.tasks.labelling import Labelling

M = TypeVar("M", bound=nn.Module)


@dataclass(frozen=True, kw_only=True)
class ClassifierSettings(EncoderSettings):
    """An encoder and how it learns."""

    learning_rate: float = 0.01
    """Adam's step size; mini-batches divide it by the fourth root of an epoch's steps."""
    weight_decay: float = 1e-4
    """L2 penalty on the weights."""
    class_balance: float = 0.5
    """With one label a node, a node weighs its class's size to minus this power: 0 suits fixed
    class shares, and 1 counts all classes alike."""
    weight_averaging: float = 0.9
    """Momentum of the moving average of the weights that predicts; 0 uses the latest weights.
    Mini-batches lengthen its memory by the square root of an epoch's steps."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("learning_rate", self.learning_rate, 0, ends="(]")
        require_within("weight_decay", self.weight_decay, 0)
        require_within("class_balance", self.class_balance, 0, 1)
        require_within("weight_averaging", self.weight_averaging, 0, 1, ends="[)")


class NodeClassifier(Labelling):
    """Classify the target nodes, into one class each or several."""

    monitor = "val/micro_f1"
    mode: Literal["min", "max"] = "max"
    settings_type: type[ClassifierSettings] = ClassifierSettings
    schema: Schema
    take_step: Callable[[NodeBatch], Tensor] | None = None
    """Under manual optimisation, what takes a whole training step and returns its loss."""

    def __init__(
        self,
        schema: Schema | Mapping[str, Any],
        settings: ClassifierSettings | Mapping[str, Any] | None = None,
    ) -> None:
        """Both arguments may be plain values, as ``load_from_checkpoint`` passes them."""
        super().__init__()
        self.schema = schema if isinstance(schema, Schema) else Schema.from_json(schema)
        if not isinstance(settings, ClassifierSettings):
            settings = self.settings_type(**settings or {})
        self.settings = settings
        if len(self.schema.classes) < 2:
            raise InputError("The graph has fewer than two classes. Label nodes of at least two.")
        plain = {"schema": self.schema.to_json(), "settings": asdict(settings)}
        self.save_hyperparameters(plain, logger=False)
        self.network = self.make_network()
        self.average = MovingAverage(self.network, self.settings.weight_averaging, warm_up=True)

    def make_network(self) -> NodeNetwork:
        return NodeNetwork(self.schema, self.settings)

    def forward(self, batch: NodeBatch) -> Tensor:
        """Logits of the batch's nodes. Outside training they come from the averaged weights."""
        averaged = not self.training and self.average.updates > 0
        network = self.average.module if averaged else self.network
        if self.training and batch.fan_outs:
            sampler = Sampler(batch.graph.topology, batch.nodes)
            network.draw(sampler, batch.nodes, batch.fan_outs)
            sample = sampler.finish().to(self.device)
            return network(batch.graph.cut_to(sample), sample.locate(batch.nodes))
        if batch.graph.stored:
            return self.on_cpu(network)(batch.graph, batch.nodes).to(self.device)
        return network(batch.graph, batch.nodes)

    def on_cpu(self, module: M) -> M:
        """The module or a copy of it, to run over a graph that is too large for the device."""
        return module if self.device.type == "cpu" else deepcopy(module).cpu()

    def cross_entropy(self, logits: Tensor, batch: NodeBatch) -> Tensor:
        """The training loss, in which a rare class's nodes count for more."""
        epoch = batch.epoch
        counts, steps = (epoch.class_counts, epoch.steps * epoch.ranks) if epoch else (None, 1)
        return self.balanced_loss(logits, batch.labels, counts, steps, self.settings.class_balance)

    def loss(self, batch: NodeBatch) -> Tensor:
        return self.cross_entropy(self(batch), batch)

    def setup(self, stage: str) -> None:
        served = getattr(getattr(self.trainer, "datamodule", None), "schema", self.schema)
        if not self.schema.features:
            served = replace(served, features="")
        if served != self.schema:
            raise InputError(
                "The data's types, classes or fitted features are not those that the model was "
                "built for. For another graph, use NodeDataModule(graph, features=data.pipeline)."
            )

    def on_fit_start(self) -> None:
        # Lightning keeps the mode that it finds, and a model that has predicted is in eval mode.
        self.train()

    def training_step(self, batch: NodeBatch) -> Tensor:
        if self.schema.multilabel and batch.labels is not None:
            epoch = batch.epoch
            self.labels_never_empty &= (
                epoch.labels_never_empty if epoch else batch.labels.any(1).all()
            )
        loss = (self.take_step or self.loss)(batch)
        self.log_terms({"loss": loss}, batch)
        if self.is_distributed:
            # DDP waits for every gradient, and which weights a step uses depends on its nodes.
            loss = loss + 0 * sum(p.sum() for p in self.parameters() if p.requires_grad)
        return loss

    def log_terms(self, terms: dict[str, Tensor], batch: NodeBatch) -> None:
        named = {f"train/{name}": value.detach().float() for name, value in terms.items()}
        self.log_dict(
            named, batch_size=len(batch.nodes), on_step=False, on_epoch=True, sync_dist=True
        )

    def validation_step(self, batch: NodeBatch) -> None:
        self.collect(self(batch), batch.labels)

    def test_step(self, batch: NodeBatch) -> None:
        self.collect(self(batch), batch.labels)

    def predict_step(self, batch: NodeBatch) -> Tensor:
        """Class probabilities ``[nodes, classes]``."""
        return probabilities(self(batch), self.schema.multilabel)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # Steps on mini-batches are many and noisy, so they are shorter, and more are averaged.
        steps = getattr(getattr(self._trainer, "datamodule", None), "steps_per_epoch", 1)
        self.average.momentum = self.settings.weight_averaging ** (steps**-0.5)
        return torch.optim.Adam(
            [parameter for parameter in self.parameters() if parameter.requires_grad],
            lr=self.settings.learning_rate * steps**-0.25,
            weight_decay=self.settings.weight_decay,
            fused=True,
        )

    def optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        super().optimizer_step(*args, **kwargs)
        self.agree_on(*filter(torch.is_floating_point, self.network.buffers()))
        self.update_averages()

    def update_averages(self) -> None:
        """Follow each optimiser step. A Trainer calls this."""
        self.average.follow(self.network)
