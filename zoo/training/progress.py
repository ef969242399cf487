"""Showing how far a fit is."""

import time
from typing import Any

from lightning import Callback, LightningModule, Trainer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from zoo.training.selection import Selection

SECONDS_BETWEEN_LINES = 10


class ProgressReport(Callback):
    """A bar on a terminal, which leaves no trace; elsewhere, a plain line now and then."""

    def __init__(self, title: str = "fit", console: Console | None = None) -> None:
        self.title = title
        self.console = console or Console()
        self._last_line = time.monotonic()
        self._scores = ""
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[status]}", markup=False),
            TimeElapsedColumn(),
            console=self.console,
            transient=True,
            refresh_per_second=4,
        )
        self._row = self._bar.add_task(title, total=None, status="preparing")

    def on_fit_start(self, trainer: Trainer, task: LightningModule) -> None:
        if self.console.is_interactive:
            self._bar.start()

    def on_train_start(self, trainer: Trainer, task: LightningModule) -> None:
        if trainer.current_epoch:
            self._say(f"resuming after epoch {trainer.current_epoch}")

    def on_train_batch_end(
        self, trainer: Trainer, task: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if (steps := trainer.num_training_batches) > 1:
            epoch = trainer.current_epoch
            status = f"epoch {epoch + 1}/{trainer.max_epochs}  step {batch_idx + 1}/{steps}"
            self._show(trainer, epoch + (batch_idx + 1) / steps, f"{status}  {self._scores}")

    def on_train_epoch_end(self, trainer: Trainer, task: LightningModule) -> None:
        epoch, logged = trainer.current_epoch + 1, trainer.callback_metrics
        shown = [f"{name} {logged[name]:.3f}" for name in ("train/loss", _monitor(trainer, task))]
        self._scores = "  ".join(shown)
        self._show(trainer, epoch, f"epoch {epoch}/{trainer.max_epochs}  {self._scores}")

    def on_fit_end(self, trainer: Trainer, task: LightningModule) -> None:
        self._bar.live.stop()

    def on_exception(self, trainer: Trainer, task: LightningModule, error: BaseException) -> None:
        self._bar.live.stop()

    def _show(self, trainer: Trainer, epochs: float, status: str) -> None:
        if self.console.is_interactive:
            self._bar.update(self._row, completed=epochs, total=trainer.max_epochs, status=status)
        elif time.monotonic() - self._last_line >= SECONDS_BETWEEN_LINES:
            self._say(status.rstrip())

    def _say(self, status: str) -> None:
        self.console.out(f"{self.title}: {status}", highlight=False)
        self._last_line = time.monotonic()


def _monitor(trainer: Trainer, task: LightningModule) -> str:
    callbacks = trainer.callbacks  # type: ignore[attr-defined]
    return next((c.monitor for c in callbacks if isinstance(c, Selection)), str(task.monitor))
