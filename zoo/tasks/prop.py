"""Teaching the Prop-GNN without labels: anchors that pose as candidates recall their keywords."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

import torch
from lightning import LightningModule
from torch import Tensor

from zoo.nn.features import SparseFeatures
from zoo.nn.prop import Context, PropGNN, PropShape


@dataclass(frozen=True, eq=False)
class PropBatch:
    """Anchors as queries, whose keywords appear nowhere in their context."""

    context: Context
    keywords: SparseFeatures

    def to(self, device: torch.device, non_blocking: bool = False) -> "PropBatch":
        return PropBatch(self.context.to(device), self.keywords.to(device))


class KeywordPropagation(LightningModule):
    """Minimise ``1 - cos(x' W_dec, keywords)``: Eq. 5.9, with a decoder to match the widths."""

    monitor = "val/loss"
    mode: Literal["min", "max"] = "min"

    def __init__(self, shape: PropShape | Mapping[str, Any], learning_rate: float = 1e-3) -> None:
        """The shape may be plain values, as ``load_from_checkpoint`` passes them."""
        super().__init__()
        shape = shape if isinstance(shape, PropShape) else PropShape(**shape)
        plain = {"shape": asdict(shape), "learning_rate": learning_rate}
        self.save_hyperparameters(plain, logger=False)
        self.network = PropGNN(shape)
        self.learning_rate = learning_rate

    def forward(self, batch: PropBatch) -> Tensor:
        """The queries' outputs."""
        return self.network(batch.context)[0]

    def training_step(self, batch: PropBatch) -> Tensor:
        queries, anchors = self(batch), batch.context.similar.x
        # Anchors bypass the gate, so only decoding them too keeps them in the queries' space.
        outputs = torch.cat([queries, self.network.embed(anchors)])
        losses = 1 - self.network.cosines(outputs, (batch.keywords, anchors))
        recalled, restated = losses[: len(queries)], losses[len(queries) :]
        loss = recalled.mean() + restated.sum() / max(len(restated), 1)
        self.log("train/loss", loss, batch_size=len(queries), on_step=False, on_epoch=True)
        return loss

    def validation_step(self, batch: PropBatch) -> None:
        losses = 1 - self.network.cosines(self(batch), (batch.keywords,))
        self.log("val/loss", losses.mean(), batch_size=len(losses))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=self.learning_rate, fused=True)
