"""Time and memory on generated graphs of up to ogbn-mag's size.

    python -m benchmarks.scale
    python -m benchmarks.scale --anchors 7364 --epoch false    # as many at every size: a linear job

The features are lme_prop's with TF-IDF in place of keywords: all of its work but the LLM's. Each
size gets a fresh process and an empty cache. A peak is the process's so far, so it counts the
graph, the earlier stages and the touched pages of mapped files.
"""

import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jsonargparse import auto_cli
from rich.console import Console

from benchmarks.comparison import print_header, print_row
from benchmarks.generated import mag_like
from benchmarks.harness import peak_memory
from datamodules import NodeDataModule
from recipes.core import configure, run
from recipes.core.running import fit_seed
from recipes.lme_prop import recipe
from zoo.graph import Graph

Figures = dict[str, float]
Measure = Callable[[Graph, dict[str, Any]], Figures]


def features_and_epoch(graph: Graph, overrides: dict[str, Any], *, epoch: bool) -> Figures:
    """The features by stage, and then one HGT epoch on them."""
    settings = configure(recipe, overrides)
    figures = {
        "Nodes, millions": sum(map(len, graph.nodes.values())) / 1e6,
        "Edges, millions": sum(map(len, graph.edges.values())) / 1e6,
        "Peak with the graph, GB": peak_memory() / 1e9,
    }
    start = time.perf_counter()
    data = NodeDataModule(graph, settings.features, batches=settings.batches)
    taken = time.perf_counter() - start
    for stage in data.pipeline.account.stages:
        figures[f"{stage.name}, s"] = figures.get(f"{stage.name}, s", 0) + stage.seconds
    figures |= {"Features and set-up, s": taken, "Peak after them, GB": peak_memory() / 1e9}
    if not epoch:
        return figures
    _, fit = fit_seed(recipe, settings, data, test=False)
    return figures | {
        "HGT epoch with validation, s": fit.seconds,
        "Peak after it, GB": peak_memory() / 1e9,
    }


def whole_run(graph: Graph, overrides: dict[str, Any]) -> Figures:
    """A run of one epoch, with its audit, test, checkpoint, predictions, baseline and report."""
    start = time.perf_counter()
    result = run(recipe, overrides, graph=graph, console=Console(quiet=True))
    taken = time.perf_counter() - start
    return {
        "Whole run, s": taken,
        "Of that, beside features and fit, s": taken - sum(result.metrics["seconds"].values()),
        "Peak of the whole run, GB": peak_memory() / 1e9,
    }


def _at_scale(measure: Measure, scale: float, anchors: int | None, folder: str) -> Figures:
    os.environ["TAGZOO_CACHE"] = str(Path(folder, "cache"))
    graph = mag_like(scale)
    overrides = {
        "features.anchor_terms": "tfidf",
        "batches.mode": "sampled",  # At every size, though a tenth would fit whole.
        "trainer.max_epochs": 1,
        "trainer.accelerator": "cpu",
        "out": Path(folder, "run"),
    }
    if anchors:
        overrides["features.anchor_ratio"] = anchors / len(graph.nodes[graph.target])
    return measure(graph, overrides)


def main(
    scales: tuple[float, ...] = (0.1, 1.0),
    anchors: int | None = None,
    epoch: bool = True,
    runs: bool = False,
) -> None:
    """Print a column per size, and each figure's growth from the first to the last.

    Args:
        scales: Multiples of ogbn-mag's counts.
        anchors: How many papers are anchors. By default, a tenth.
        epoch: Measure an epoch after the features.
        runs: Also measure a whole run at each size.
    """
    measures = [partial(features_and_epoch, epoch=epoch), *([whole_run] if runs else [])]
    columns: list[Figures] = [{} for _ in scales]
    for scale, figures in zip(scales, columns, strict=True):
        for measure in measures:
            with (
                TemporaryDirectory(prefix="tagzoo-") as folder,
                ProcessPoolExecutor(1, get_context("spawn")) as pool,
            ):
                figures |= pool.submit(_at_scale, measure, scale, anchors, folder).result()
            # At once, since the next size may take long or run out of memory.
            print(f"{scale:g}: {figures}", file=sys.stderr)
    print_header("", *(f"Scale {scale:g}" for scale in scales), "Growth")
    for name in columns[0]:
        values = [figures[name] for figures in columns]
        print_row([name, *(f"{value:.2f}" for value in values), f"{values[-1] / values[0]:.1f}"])


if __name__ == "__main__":
    auto_cli(main)
