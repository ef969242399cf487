"""Ending a trial that trails the others at the same point.

Trials are compared at a few rungs of each seed's fit, by the sum of their seeds' best validation
scores so far. That sum only rises, as Optuna's pruner assumes.
"""

from collections.abc import Callable
from math import ceil

from lightning import Callback, LightningModule, Trainer
from optuna import TrialPruned
from optuna.pruners import BasePruner, MedianPruner

RUNGS = (1 / 8, 1 / 4, 1 / 2, 3 / 4)
"""Shares of the most epochs. Each seed has one more step, at the end of its fit."""

Report = Callable[[int, float], bool]
"""Takes a step and the value there, and says whether to prune."""


def make_pruner() -> BasePruner:
    """Prunes below the median of the complete trials, once there are five."""
    return MedianPruner(n_startup_trials=5)


def rung_epochs(max_epochs: int) -> list[int]:
    """The epochs, counted from 1, after which a fit is compared."""
    return [ceil(share * max_epochs) for share in RUNGS]


class Rungs(Callback):
    """Follows one trial through its seeds' fits."""

    def __init__(self, monitor: str, seeds: int, report: Report) -> None:
        self._monitor, self._seeds, self._report = monitor, seeds, report
        self._finished: list[float] = []
        self._best: float | None = None
        self._step = 0

    @property
    def score(self) -> float:
        """The mean over the seeds that have begun."""
        scores = [*self._finished, *([] if self._best is None else [self._best])]
        return sum(scores) / len(scores)

    def on_train_epoch_end(self, trainer: Trainer, task: LightningModule) -> None:
        latest = trainer.callback_metrics[f"val/{self._monitor}"].item()
        self._best = max(latest, self._best or 0)
        epoch, last = trainer.current_epoch + 1, trainer.max_epochs or 0
        passed = sum(rung <= epoch < last for rung in rung_epochs(last))
        if self._climb(len(self._finished) * (len(RUNGS) + 1) + passed):
            raise TrialPruned

    def end_seed(self, score: float) -> None:
        """A fit that stopped early holds its score on the rungs that it did not reach."""
        self._finished.append(score)
        self._best = None
        trails = self._climb(len(self._finished) * (len(RUNGS) + 1))
        if trails and len(self._finished) < self._seeds:
            raise TrialPruned

    def _climb(self, steps: int) -> bool:
        value = (sum(self._finished) + (self._best or 0)) / self._seeds
        verdicts = [self._report(step, value) for step in range(self._step, steps)]
        self._step = max(self._step, steps)
        return bool(verdicts) and verdicts[-1]
