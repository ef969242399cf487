"""Fitting and scoring one task."""

import logging
import signal
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningDataModule, LightningModule, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment

from zoo.errors import InputError
from zoo.ops import keep_freed_memory
from zoo.training.distributed import Team
from zoo.training.distributed.ddp import KeepSigtermHandler, TeamDDP
from zoo.training.replay import ReplayedSteps
from zoo.training.resumption import AtomicCheckpointIO, PeriodicSave, Stopwatch
from zoo.training.selection import Selection
from zoo.training.settings import TrainerSettings


@dataclass(frozen=True)
class Fit:
    """What came of a fit."""

    val: dict[str, float]
    """The best epoch's validation results, by names such as ``micro_f1`` and ``loss``."""
    test: dict[str, float]
    """The test results of the same weights; empty if the test was left out."""
    best_epoch: int
    """Counted from 1."""
    history: list[dict[str, float]]
    """Each epoch's logged values, by names such as ``train/loss``."""
    seconds: float

    @property
    def epochs(self) -> int:
        return len(self.history)


def fit(
    task: LightningModule,
    data: LightningDataModule,
    settings: TrainerSettings | None = None,
    *,
    callbacks: Sequence[Callback] = (),
    state_file: Path | None = None,
    test: bool = True,
    team: Team | None = None,
) -> Fit:
    """Train a task, leave it in eval mode with its best weights, and test those once.

    Call ``torch.manual_seed`` before building the task: on CPU that decides the result.

    Args:
        task: Declares ``monitor`` and ``mode``, and logs its monitor and ``val/loss``.
        data: The training, validation and test batches.
        settings: By default, ``TrainerSettings()``.
        callbacks: Such as a ``ProgressReport``. Without one, nothing is printed.
        state_file: Where to save the fit from time to time. If it exists, the fit goes on from it.
        test: False leaves the test labels unread, as tuning should.
        team: Processes that all call this, as ``together`` gives them. Without one, the fit stays
            on one device, even in a cluster's job or beside a process group.

    Raises:
        DivergenceError: A logged value became NaN or infinite.
    """
    settings, team = settings or TrainerSettings(), team or Team()
    if (settings.devices, settings.num_nodes) != (team.place.devices, team.place.num_nodes):
        raise InputError(
            "fit starts no processes, so devices and num_nodes must be those of its team, or else "
            "1. For several devices, use recipes.core.run or a lightning.Trainer of your own."
        )
    keep_freed_memory()
    stopwatch = Stopwatch()
    if settings.monitor:
        monitor, mode = f"val/{settings.monitor}", "min" if settings.monitor == "loss" else "max"
    else:
        monitor, mode = str(task.monitor), str(task.mode)
    selection = Selection(monitor, mode, settings.patience, team)
    state_file, resumes = team.share((state_file, state_file and state_file.exists()))
    saving = [PeriodicSave(state_file, settings.save_seconds, team)] if state_file else []
    saved = state_file if resumes else None
    signals = [KeepSigtermHandler()] if team.place.size > 1 else []
    replay = [ReplayedSteps()] if settings.cuda_graphs else []
    with _quiet_lightning():
        trainer = Trainer(
            max_epochs=settings.max_epochs,
            accelerator=settings.device_type,
            **_placement(team, settings.device_type),
            precision=settings.decided_precision,
            callbacks=[*signals, *replay, stopwatch, selection, *callbacks, *saving],
            logger=False,
            enable_checkpointing=bool(saving),
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
            # What a task caches while testing must stay usable for further training.
            inference_mode=False,
        )
        with _ordinary_interruptions(trainer):
            trainer.fit(task, datamodule=data, ckpt_path=saved, weights_only=True)
        task.load_state_dict(selection.best_weights)
        with _ordinary_interruptions(trainer):
            tested = trainer.test(task, datamodule=data, verbose=False)[0] if test else {}
    task.eval()
    return Fit(
        val=_of_stage("val/", selection.best),
        test=_of_stage("test/", tested),
        best_epoch=selection.best_index + 1,
        history=selection.history,
        seconds=stopwatch.seconds,
    )


def _placement(team: Team, device_type: str) -> dict[str, Any]:
    place, files = team.place, AtomicCheckpointIO(team)
    if place.size > 1:
        shape = {"devices": place.devices, "num_nodes": place.num_nodes}
        return shape | {"strategy": TeamDDP(team), "plugins": [files]}
    return {
        "devices": [torch.cuda.current_device()] if device_type == "cuda" else 1,
        # A fit on one device is no cluster job, whatever SLURM's variables say.
        "plugins": [LightningEnvironment(), files],
    }


def _of_stage(prefix: str, logged: Mapping[str, float]) -> dict[str, float]:
    return {name.removeprefix(prefix): logged[name] for name in logged if name.startswith(prefix)}


@contextmanager
def _ordinary_interruptions(trainer: Trainer) -> Iterator[None]:
    """Undo Lightning's turning Ctrl-C into exit status 1, and SIGTERM into status 0 or nothing."""
    on_ctrl_c = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit as stop:
        if isinstance(stop.__context__, KeyboardInterrupt):
            signal.signal(signal.SIGINT, on_ctrl_c)
            raise stop.__context__ from None
        raise
    finally:
        if trainer.received_sigterm:
            signal.raise_signal(signal.SIGTERM)


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Hide Lightning's tips and device reports, and the warnings that no user can act on."""
    with warnings.catch_warnings(), ExitStack() as undo:
        for message in (
            "GPU available but not used",  # The user asked for the CPU.
            r"`isinstance\(treespec, LeafSpec\)` is deprecated",  # Lightning's own use of torch.
            "It is recommended to use `self.log",  # Said even to one device beside a process group.
        ):
            warnings.filterwarnings("ignore", message, module="lightning")
        for logger in map(logging.getLogger, ("lightning.fabric", "lightning.pytorch")):
            undo.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.WARNING)
        yield
