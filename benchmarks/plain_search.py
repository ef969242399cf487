"""A plain PyG + Lightning + Optuna search: the peer that search_speed starts.

    python -m benchmarks.plain_search FOLDER WORKER

FOLDER holds the job and the study's journal. Worker 0 also refits and tests the winner.
"""

import logging
import sys
import time
import warnings
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import optuna
import torch
import torch.nn.functional as F
from lightning import LightningModule, Trainer
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState
from torch import Tensor
from torch.utils.data import DataLoader

from benchmarks.plain_gat import PlainGAT


class Task(LightningModule):
    """Validates every epoch, keeps the best weights in memory, stops early and prunes."""

    def __init__(self, job: "Job", settings: dict, trial: optuna.Trial | None) -> None:
        super().__init__()
        self.job, self.settings, self.trial = job, settings, trial
        self.model = PlainGAT(job.inputs[0].shape[1], int(job.labels.max()) + 1, settings)
        self.best, self.best_epoch, self.best_weights = (-1.0, 0.0), 0, {}
        counts = job.labels[job.split["train"]].bincount(minlength=self.model.head.out_features)
        self.class_weights = counts.clamp_min(1).float() ** -settings["class_balance"]

    def forward(self, nodes: Tensor) -> tuple[Tensor, Tensor]:
        return self.model(*self.job.inputs)[nodes], self.job.labels[nodes]

    def training_step(self, nodes: Tensor) -> Tensor:
        return F.cross_entropy(*self(nodes), self.class_weights)

    def validation_step(self, nodes: Tensor) -> None:
        (logits, labels), epoch = self(nodes), self.current_epoch + 1
        accuracy = (logits.argmax(1) == labels).float().mean().item()
        if (result := (accuracy, -F.cross_entropy(logits, labels).item())) > self.best:
            self.best, self.best_epoch = result, epoch
            self.best_weights = deepcopy(self.state_dict())
        self.trainer.should_stop = epoch - self.best_epoch >= self.job.patience
        if self.trial and epoch in self.job.rungs:
            self.trial.report(self.best[0], self.job.rungs.index(epoch))
            if self.trial.should_prune():
                raise optuna.TrialPruned

    def configure_optimizers(self) -> torch.optim.Optimizer:
        rate, decay = self.settings["learning_rate"], self.settings["weight_decay"]
        return torch.optim.Adam(self.parameters(), rate, weight_decay=decay, fused=True)


@dataclass
class Job:
    """Featurised data, and what to search on it."""

    inputs: tuple[Tensor, ...]
    labels: Tensor
    split: dict[str, Tensor]
    settings: dict
    space: dict[str, optuna.distributions.BaseDistribution]
    pruner: optuna.pruners.BasePruner
    rungs: list[int]
    trials: int
    epochs: int
    patience: int
    device: str

    def fit(self, params: dict, trial: optuna.Trial | None = None) -> Task:
        torch.manual_seed(0)
        task = Task(self, self.settings | params, trial)
        Trainer(
            max_epochs=self.epochs,
            accelerator=self.device,
            devices=1,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
        ).fit(task, *(DataLoader([self.split[part]], None) for part in ("train", "val")))
        return task


def journal(folder: Path) -> JournalStorage:
    """The storage that the workers share."""
    return JournalStorage(JournalFileBackend(str(folder / "journal.log")))


def main(folder: Path, worker: int) -> None:
    """Run trials until the study has enough."""
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    job: Job = torch.load(folder / "job.pt", weights_only=False)  # search_speed has just saved it.
    sampler = optuna.samplers.TPESampler(seed=worker)
    study = optuna.load_study(
        study_name=None, storage=journal(folder), sampler=sampler, pruner=job.pruner
    )
    started = [state for state in TrialState if state != TrialState.WAITING]
    while len(study.get_trials(deepcopy=False, states=started)) < job.trials:
        trial = study.ask(job.space)
        try:
            task = job.fit(trial.params, trial)
            for step, rung in enumerate(job.rungs):
                if rung > task.current_epoch:  # It stopped early, and holds its score there.
                    trial.report(task.best[0], step)
            study.tell(trial, task.best[0])
        except optuna.TrialPruned:
            study.tell(trial, state=TrialState.PRUNED)
    if worker == 0:
        while study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
            time.sleep(0.1)
        winner = job.fit(study.best_params)
        winner.load_state_dict(winner.best_weights)
        logits, labels = winner.to(job.device).eval()(job.split["test"])
        print(f"test accuracy {(logits.argmax(1) == labels).float().mean():.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
