"""How a run's fits read the graph, and how long they may go on."""

from dataclasses import replace
from typing import NamedTuple

import torch

from datamodules import NodeDataModule
from recipes.core.recipe import RunSettings
from zoo.training import TrainerSettings


class FitPlan(NamedTuple):
    """The trainer's settings as they apply, and what to tell the user unless all is as usual."""

    trainer: TrainerSettings
    note: str


def plan_fit(settings: RunSettings, data: NodeDataModule) -> FitPlan:
    """Decide the data's mode. An epoch of mini-batches does the work of many full ones."""
    trainer, batches = settings.trainer, data.batches
    note = data.plan(settings.model, torch.device(trainer.device_type), trainer.devices)
    if data.mode == "sampled":
        epochs = min(trainer.max_epochs, batches.max_epochs)
        patience = trainer.patience and min(trainer.patience, batches.patience)
        trainer = replace(trainer, max_epochs=epochs, patience=patience)
        note += f" It takes at most {epochs} epochs; the --batches flags change all this."
    return FitPlan(trainer, note)
