"""Choosing the best epoch on validation, and stopping once no better one comes."""

import math
from copy import deepcopy
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer

from zoo.errors import InputError
from zoo.training.distributed import Team


class DivergenceError(InputError):
    """Training reached NaN or infinity."""


class Selection(Callback):
    """Record every epoch's logged values, keep the best weights in memory, and stop early.

    The best epoch has the best ``monitor``. A small validation set gives many ties, which the
    lower ``val/loss`` breaks. All processes go by the leader's values, so they stop together.
    """

    def __init__(self, monitor: str, mode: str, patience: int | None, team: Team) -> None:
        self.monitor = monitor
        self.sign = {"max": 1, "min": -1}[mode]
        self.patience = patience
        self.team = team
        self.history: list[dict[str, float]] = []
        self.best_index = 0
        self.best_weights: dict[str, Any] = {}

    @property
    def best(self) -> dict[str, float]:
        return self.history[self.best_index]

    def on_train_epoch_end(self, trainer: Trainer, task: LightningModule) -> None:
        # This precedes the task's own on_train_epoch_end, so the weights are those just validated.
        metrics = trainer.callback_metrics
        # Each read from a GPU waits for it, so all values come in one.
        values = torch.stack([value.to(task.device) for value in metrics.values()]).tolist()
        logged = dict(zip(metrics, values, strict=True))
        logged, index = self.team.share(logged), len(self.history)
        for name, value in logged.items():
            if not math.isfinite(value):
                raise DivergenceError(
                    f"Training diverged: {name} is {value} in epoch {index + 1}. Lower the "
                    "learning_rate, or scale down any very large input features."
                )
        self.history.append(logged)
        if index == 0 or self._rank(logged) > self._rank(self.best):
            self.best_index, self.best_weights = index, _weights_of(task)
        elif self.patience is not None and index - self.best_index >= self.patience:
            trainer.should_stop = True

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history, "index": self.best_index, "weights": self.best_weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.history, self.best_index = state["history"], state["index"]
        self.best_weights = state["weights"]

    def _rank(self, logged: dict[str, float]) -> tuple[float, float]:
        return self.sign * logged[self.monitor], -logged["val/loss"]


def _weights_of(task: LightningModule) -> dict[str, Any]:
    """A copy of the task's state. Cloning a tensor is several times faster than ``deepcopy``."""
    return {
        name: value.clone() if isinstance(value, torch.Tensor) else deepcopy(value)
        for name, value in task.state_dict().items()
    }
