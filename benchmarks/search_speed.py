"""Trials per minute of a search, against a plain PyG + Lightning + Optuna script.

    python -m benchmarks.search_speed
    python -m benchmarks.search_speed --device cuda --workers 4 --trials 60

Both are real processes, timed from their start to the end of the winner's refit and test. They
have the same features, split, epochs, patience, space and pruner, and the machine's cores. The
script is handed its features ready, dense or sparse as is faster for it, and does not average its
weights. Trials differ in cost, so the script starts with the same ones as ours, for as long as TPE
draws at random. After those each side picks its own, and each prunes by its own scores.
"""

import logging
import os
import subprocess
import sys
import warnings
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import optuna
import pandas as pd
import torch
from jsonargparse import auto_cli

from benchmarks.comparison import print_header, print_row
from benchmarks.fit_speed import SETTINGS, pyg_inputs
from benchmarks.harness import median_seconds, seconds
from benchmarks.plain_search import Job, journal
from datamodules import NodeDataModule
from recipes.classify import recipe
from recipes.core.search.pruning import make_pruner, rung_epochs

RANDOM_TRIALS = 10
"""TPE's default number of start-up trials."""


def peer_job(data: str, trials: int, epochs: int, device: str) -> Job:
    """The peer's job, with the layout of features that it fits faster."""
    module, jobs = NodeDataModule(data, recipe.features), []
    for sparse in (False, True):
        *inputs, labels = (tensor.to(device) for tensor in pyg_inputs(module, sparse))
        parts = {name: getattr(module.split, name) for name in ("train", "val", "test")}
        jobs.append(
            Job(
                inputs=tuple(inputs),
                labels=labels,
                split={name: torch.tensor(nodes, device=device) for name, nodes in parts.items()},
                settings=asdict(SETTINGS),
                space={name.removeprefix("model."): d for name, d in recipe.space.items()},
                pruner=make_pruner(),
                rungs=list(rung_epochs(epochs)),
                trials=trials,
                epochs=epochs,
                patience=recipe.trainer.patience or epochs,
                device=device,
            )
        )
    return min(
        jobs, key=lambda job: median_seconds(partial(replace(job, epochs=3).fit, {}), 1, 1, device)
    )


def run_together(commands: list[list[object]], threads: int) -> float:
    """Start Python modules at once, and return the seconds until the last has ended."""
    limits = dict.fromkeys(("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"), str(threads))

    def run() -> None:
        processes = [
            subprocess.Popen(
                [sys.executable, "-m", *map(str, command)],
                env=os.environ | limits,
                stdout=subprocess.DEVNULL,
            )
            for command in commands
        ]
        for process in reversed(processes):  # The first waits for the others' trials.
            if process.wait():
                for other in processes:
                    other.terminate()
                raise subprocess.CalledProcessError(process.returncode, process.args)

    return seconds(run)


def search_ours(data: str, job: Job, workers: int, folder: Path) -> tuple[float, pd.DataFrame]:
    """The seconds that our search takes, and its trials."""
    flags = {"model.backbone": "gat", "data": data, "trials": job.trials, "workers": workers}
    flags |= {"trainer.max_epochs": job.epochs, "trainer.accelerator": job.device}
    flags |= {"report": "false", "out": folder / "search"}
    if job.device == "cuda":
        flags["trainer.cuda_graphs"] = "true"
    words = [word for name, value in flags.items() for word in (f"--{name}", value)]
    elapsed = run_together([["recipes.search", "classify", *words]], torch.get_num_threads())
    return elapsed, pd.read_csv(folder / "search" / "trials.csv")


def search_peer(
    job: Job, workers: int, folder: Path, ours: pd.DataFrame
) -> tuple[float, pd.DataFrame]:
    """The same for the script."""
    # Our search leaves out the settings that do nothing on this data.
    job = replace(job, space={n: d for n, d in job.space.items() if f"model.{n}" in ours})
    torch.save(job, folder / "job.pt")
    study = optuna.create_study(storage=journal(folder), direction="maximize")
    for trial in ours.head(RANDOM_TRIALS).to_dict("records"):
        study.enqueue_trial({name: trial[f"model.{name}"] for name in job.space})
    commands = [["benchmarks.plain_search", folder, worker] for worker in range(workers)]
    elapsed = run_together(commands, max(1, torch.get_num_threads() // workers))
    return elapsed, study.trials_dataframe().rename(columns={"value": "score"})


def main(
    data: str = "imdb", trials: int = 12, epochs: int = 60, workers: int = 2, device: str = "cpu"
) -> None:
    """Print each contender's rate, its pruned trials and its best validation score.

    Args:
        data: A set with one label a node, whose target type alone has features.
        workers: Our processes. The script runs with as many, and with one.
    """
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    job = peer_job(data, trials, epochs, device)
    layout = "dense" if job.inputs[0].layout == torch.strided else "sparse"
    columns = "Trials", "Pruned", "Seconds", "Trials/min", "Ours is faster by", "Best val micro-F1"
    print_header("Data", "Contender", "Processes", *columns)
    rates = []

    def measure(title: str, processes: int, search: Callable) -> pd.DataFrame:
        with TemporaryDirectory() as folder:
            elapsed, done = search(job, processes, Path(folder))
        rates.append(60 * len(done) / elapsed)
        counts = processes, len(done), (done.state == "PRUNED").sum()
        best = 100 * done.score[done.state == "COMPLETE"].max()
        cells = elapsed, rates[-1], rates[0] / rates[-1], best
        print_row([data, title, *counts, *(f"{value:.1f}" for value in cells)])
        return done

    ours = measure("tagzoo", workers, partial(search_ours, data))
    for processes in sorted({1, workers}, reverse=True):
        measure(f"PyG, {layout} features", processes, partial(search_peer, ours=ours))


if __name__ == "__main__":
    auto_cli(main)
