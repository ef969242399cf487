"""Saving a fit between epochs, so that it can go on as if it had never stopped."""

import io
import pickle
import time
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from zoo.errors import InputError
from zoo.storage import write_atomically
from zoo.training.distributed import Team


class PeriodicSave(Checkpoint):
    """Save the fit, with torch's random state, every so many seconds and on SIGTERM.

    It saves only when an epoch has ended: on Ctrl-C a step may be half applied. Being a
    ``Checkpoint``, it runs after the task's and the other callbacks' ``on_train_epoch_end``.
    """

    def __init__(self, path: Path, seconds: float, team: Team) -> None:
        self.path = path
        self.seconds = seconds
        self.team = team
        self._last_save = time.monotonic()
        self._random_state: dict[str, torch.Tensor] = {}

    def on_train_epoch_start(self, trainer: Trainer, task: LightningModule) -> None:
        # Restored only now, because setting up again may have drawn random numbers.
        state, self._random_state = self._random_state, {}
        if "cpu" in state:
            torch.set_rng_state(state["cpu"])
        if "cuda" in state and task.on_gpu:
            torch.cuda.set_rng_state(state["cuda"], task.device)

    def on_train_epoch_end(self, trainer: Trainer, task: LightningModule) -> None:
        due = time.monotonic() - self._last_save >= self.seconds or trainer.received_sigterm
        # Lightning does not save should_stop, so a fit resumed from there would train on.
        if self.team.share(due) and not trainer.should_stop:
            trainer.save_checkpoint(self.path, weights_only=False)
            self._last_save = time.monotonic()

    def on_save_checkpoint(
        self, trainer: Trainer, task: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        state = {"cpu": torch.get_rng_state()}
        if task.on_gpu:
            state["cuda"] = torch.cuda.get_rng_state(task.device)
        checkpoint["random_state"], *checkpoint["followers_random_states"] = self.team.gather(state)

    def on_load_checkpoint(
        self, trainer: Trainer, task: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        states = [checkpoint["random_state"], *checkpoint.get("followers_random_states", ())]
        self._random_state = states[self.team.place.rank]


class Stopwatch(Callback):
    """Time a fit, including the saved part of earlier attempts."""

    def __init__(self) -> None:
        self._start = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    def state_dict(self) -> dict[str, Any]:
        return {"seconds": self.seconds}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._start -= state["seconds"]


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own writes go through the temporary folder, so they copy between file systems.

    Only the leader reads the file, so the other machines need not see it.
    """

    def __init__(self, team: Team) -> None:
        super().__init__()
        self.team = team

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        content = io.BytesIO()
        torch.save(checkpoint, content)
        write_atomically(Path(path), content.getvalue())

    def load_checkpoint(
        self, path: str | Path, map_location: Any = "cpu", weights_only: bool | None = True
    ) -> dict[str, Any]:
        if not self.team.leads:
            return self.team.share()
        try:
            checkpoint = super().load_checkpoint(path, map_location, weights_only)
        except (EOFError, OSError, RuntimeError, pickle.UnpicklingError) as error:
            raise InputError(
                f"The saved state {path} cannot be read. Delete it to start this fit again."
            ) from error
        return self.team.share(checkpoint)
