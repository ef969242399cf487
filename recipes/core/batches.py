"""How a run's fits read the graph, and how long they may go on."""

from dataclasses import replace
from math import ceil
from typing import NamedTuple

import torch

from datamodules import NodeDataModule
from recipes.core.recipe import RunSettings
from zoo.training import TrainerSettings

EPOCHS, PATIENCE = 20, 3


class FitPlan(NamedTuple):
    """The trainer's settings as they apply, and what to tell the user unless all is as usual."""

    trainer: TrainerSettings
    note: str


def plan_fit(settings: RunSettings, data: NodeDataModule) -> FitPlan:
    """Decide the data's mode. An epoch of mini-batches does the work of many full ones."""
    trainer, batches = settings.trainer, data.batches
    note = data.plan(settings.model, torch.device(trainer.device_type), trainer.devices)
    if data.mode == "sampled":
        steps = ceil(len(data.split.train) / (batches.size * trainer.devices * trainer.num_nodes))

        def in_epochs(full: int, given: int | None, usual: int) -> int:
            """With few training nodes, the usual limit would allow fewer steps than a full fit."""
            return min(full, given or max(usual, ceil(full / steps)))

        epochs = in_epochs(trainer.max_epochs, batches.max_epochs, EPOCHS)
        patience = trainer.patience and in_epochs(trainer.patience, batches.patience, PATIENCE)
        trainer = replace(trainer, max_epochs=epochs, patience=patience)
        note += f" It takes at most {epochs} epochs."
    return FitPlan(trainer, note)
