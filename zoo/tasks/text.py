"""What the tasks of all graph language models share: the network, and how it is optimised."""

from abc import abstractmethod
from typing import Any, Literal

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor, nn

from zoo.nn.nested.held import holding_weights
from zoo.nn.nested.kinds import NETWORKS
from zoo.nn.nested.pretrained import Start, open_encoder
from zoo.nn.nested.settings import TextSchema, TextSettings

PRETRAINED = ("network.encoder.", "network.mlm.")
"""The modules that learn at ``learning_rate``."""


class TextTask(LightningModule):
    """Train the network that the settings name.

    Args:
        start: By default, the pretrained model that the settings name.
    """

    monitor: str
    mode: Literal["min", "max"] = "max"

    def __init__(
        self, schema: TextSchema, settings: TextSettings, start: Start | None = None
    ) -> None:
        super().__init__()
        self.schema, self.settings = schema, settings
        start = start or open_encoder(settings.encoder, settings.revision)
        self.network = NETWORKS[settings.kind](schema, settings, start.backbone)
        self.network.start_from(start)

    @abstractmethod
    def terms(self, batch: Any) -> dict[str, Tensor]:
        """The parts of the training loss, which is their sum."""

    def training_step(self, batch: Any) -> Tensor:
        with holding_weights():
            terms = self.terms(batch)
        loss = torch.stack(list(terms.values())).sum()
        shown = (terms if len(terms) > 1 else {}) | {"loss": loss}
        named = {f"train/{name}": value.detach().float() for name, value in shown.items()}
        self.log_dict(named, batch_size=1, on_step=False, on_epoch=True, sync_dist=True)
        if self.trainer.world_size > 1:
            # DDP waits for every gradient, and which weights a step uses depends on its nodes.
            loss = loss + 0 * sum(
                p.view(-1)[:1].sum() for p in self.parameters() if p.requires_grad
            )
        return loss

    def log_scores(self, stage: str, scores: dict[str, Tensor] | dict[str, float]) -> None:
        """Every rank scores everything. Taking the same one's results makes them stop together."""
        named = {f"{stage}/{name}": value for name, value in scores.items()}
        self.log_dict(named, batch_size=1, sync_dist=True, reduce_fx="max")

    def new_rng(self) -> np.random.Generator:
        """For one step's draws. It follows torch's seed, which a resumed fit restores."""
        return np.random.default_rng([int(torch.randint(2**62, ())), self.global_rank])

    def on_fit_start(self) -> None:
        self.train()

    def configure_optimizers(self) -> Any:
        settings, groups = self.settings, dict[tuple[bool, bool], list[nn.Parameter]]()
        for name, weight in self.named_parameters():
            if weight.requires_grad:
                groups.setdefault((name.startswith(PRETRAINED), weight.ndim == 2), []).append(
                    weight
                )
        optimizer = torch.optim.AdamW(
            [
                {
                    "params": weights,
                    "lr": settings.learning_rate if pretrained else settings.new_learning_rate,
                    "weight_decay": settings.weight_decay * is_matrix,
                }
                for (pretrained, is_matrix), weights in groups.items()
            ],
            fused=True,
        )
        steps = self.trainer.estimated_stepping_batches
        if settings.warmup_share is None or not 0 < steps < float("inf"):
            return optimizer
        rising = settings.warmup_share * steps
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer,
            lambda step: min((step + 1) / (rising + 1), (steps - step) / (steps - rising)),
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
