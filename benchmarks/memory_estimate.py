"""The estimate that switches mini-batches on, beside the peak of two training steps.

    python -m benchmarks.memory_estimate --data 0.02    # that share of ogbn-mag's counts
    python -m benchmarks.memory_estimate --data imdb

Both leave out the libraries' own memory. It needs Linux, and runs on one thread.
"""

import ctypes
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from typing import Literal

import psutil
import torch
from jsonargparse import auto_cli

from benchmarks.comparison import print_header, print_row
from benchmarks.generated import mag_like
from benchmarks.harness import peak_memory
from datamodules import BatchSettings, NodeDataModule
from zoo.nn.backbones import BACKBONES
from zoo.nn.memory import PROCESS_BYTES, estimate
from zoo.tasks import SSDA, NodeClassifier

Mode = Literal["full", "recomputed"]


@cache
def _served(data: float | str, mode: Mode) -> NodeDataModule:
    graph = data if isinstance(data, str) else mag_like(data, text=False)
    return NodeDataModule(graph, batches=BatchSettings(mode=mode))


def _measure(data: float | str, mode: Mode, model: str) -> tuple[float, float]:
    before, module = psutil.Process().memory_info().rss, _served(data, mode)
    kind, _, backbone = model.rpartition("_")
    task = (SSDA if kind else NodeClassifier)(module.schema, {"backbone": backbone})
    task.log_dict = lambda *args, **kwargs: None
    [batch] = module.train_dataloader()
    for _ in range(2):
        task.training_step(batch).backward()
        task.update_averages()
    estimated = getattr(estimate(module.graph, task.settings), mode)
    return estimated - PROCESS_BYTES, peak_memory() - before


def main(
    data: float | str = 0.02,
    mode: Mode = "full",
    models: tuple[str, ...] = (*BACKBONES, "ssda_gat", "ssda_han", "ssda_hgt"),
) -> None:
    """Measure each model in a process of its own."""
    torch.set_num_threads(1)
    # As on a large graph, whose tensors all go back to the system when they are freed.
    m_mmap_threshold = -3
    ctypes.CDLL(None).mallopt(m_mmap_threshold, 1 << 17)
    _served(data, mode)
    print_header("Model", "Estimate, GB", "Peak, GB", "Ratio")
    for model in models:
        with ProcessPoolExecutor(1, get_context("fork")) as pool:
            estimated, peak = pool.submit(_measure, data, mode, model).result()
        print_row([model, *(f"{x:.2f}" for x in (estimated / 1e9, peak / 1e9, estimated / peak))])


if __name__ == "__main__":
    auto_cli(main)
