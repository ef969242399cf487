"""Node classification with any backbone."""

from dataclasses import dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from lightning import LightningModule
from torch import Tensor, nn
from torchmetrics.functional import f1_score

from zoo.errors import InputError, require_within
from zoo.graph import Schema
from zoo.nn.batch import GraphTensors, NodeBatch
from zoo.nn.encoder import NodeEncoder
from zoo.nn.settings import EncoderSettings
from zoo.ops import dropout


@dataclass(frozen=True, kw_only=True)
class ClassifierSettings(EncoderSettings):
    """An encoder and how it learns."""

    learning_rate: float = 0.01
    """Adam's step size."""
    weight_decay: float = 1e-4
    """L2 penalty on the weights."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("learning_rate", self.learning_rate, 0, ends="(]")
        require_within("weight_decay", self.weight_decay, 0)


class NodeClassifier(LightningModule):
    """Classify the target nodes, into one class each or several."""

    monitor = "val/micro_f1"
    mode: Literal["min", "max"] = "max"

    def __init__(self, schema: Schema, settings: ClassifierSettings | None = None) -> None:
        super().__init__()
        if len(schema.classes) < 2:
            raise InputError("The graph has fewer than two classes. Label nodes of at least two.")
        self.schema = schema
        self.settings = settings or ClassifierSettings()
        self.encoder = NodeEncoder(schema, self.settings)
        self.head = nn.Linear(self.encoder.out_channels, len(schema.classes))

    def embed(self, graph: GraphTensors) -> Tensor:
        """Embeddings of all target nodes."""
        return self.encoder(graph)

    def forward(self, batch: NodeBatch) -> Tensor:
        """Logits of the batch's nodes."""
        return self.classify(self.embed(batch.graph).index_select(0, batch.nodes))

    def classify(self, embeddings: Tensor) -> Tensor:
        return self.head(dropout(embeddings, self.settings.dropout, self.training))

    def cross_entropy(self, logits: Tensor, batch: NodeBatch) -> Tensor:
        assert batch.labels is not None
        if self.schema.multilabel:
            return F.binary_cross_entropy_with_logits(logits, batch.labels.to(logits.dtype))
        return F.cross_entropy(logits, batch.labels)

    def loss(self, batch: NodeBatch) -> Tensor:
        return self.cross_entropy(self(batch), batch)

    def training_step(self, batch: NodeBatch) -> Tensor:
        loss = self.loss(batch)
        self.log("train/loss", loss, batch_size=len(batch.nodes), on_step=False, on_epoch=True)
        return loss

    def validation_step(self, batch: NodeBatch) -> None:
        self._score("val", batch)

    def test_step(self, batch: NodeBatch) -> None:
        self._score("test", batch)

    def predict_step(self, batch: NodeBatch) -> Tensor:
        """Class probabilities ``[nodes, classes]``."""
        return self(batch).sigmoid() if self.schema.multilabel else self(batch).softmax(1)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(
            [parameter for parameter in self.parameters() if parameter.requires_grad],
            lr=self.settings.learning_rate,
            weight_decay=self.settings.weight_decay,
            fused=True,
        )

    def _score(self, stage: str, batch: NodeBatch) -> None:
        logits, size = self(batch), len(self.schema.classes)
        assert batch.labels is not None
        task = "multilabel" if self.schema.multilabel else "multiclass"
        chosen = (logits > 0).long() if self.schema.multilabel else logits.argmax(1)
        scores = {f"{stage}/loss": self.cross_entropy(logits, batch)}
        for average in ("micro", "macro"):
            scores[f"{stage}/{average}_f1"] = f1_score(
                chosen, batch.labels, task, num_classes=size, num_labels=size, average=average
            )
        self.log_dict(scores, batch_size=len(batch.nodes))
