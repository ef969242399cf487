"""What an ssda_gat step costs beside its backbone's, and how it grows with the graph.

    python -m benchmarks.ssda_cost

A step is forward, backward, Adam and the moving averages. Each timing spans whole rounds of the
search for links to add. A generated graph also gets a short fit, in a process of its own, whose
peak memory includes reading the graph, pretraining and validation.
"""

import statistics
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import torch
from jsonargparse import auto_cli

from benchmarks.comparison import print_header, print_row
from benchmarks.harness import peak_memory, seconds, skewed_graph
from datamodules import NodeDataModule
from zoo.graph import Edges, Graph, Labels, Nodes, Relation
from zoo.ops import keep_freed_memory
from zoo.tasks import SSDA, NodeClassifier, SSDASettings
from zoo.training import TrainerSettings, fit

NODES, EDGES, WIDTH, CLASSES = 169_343, 2_500_000, 128, 40
STEPS = SSDASettings().rewiring_epochs


def generated(scale: float) -> Graph:
    """A graph with hubs and dense features, at some multiple of ogbn-arxiv's size."""
    count, rng = round(scale * NODES), np.random.default_rng(0)
    labels = Labels(tuple(map(str, range(CLASSES))), rng.integers(CLASSES, size=count))
    x = rng.standard_normal((count, WIDTH), np.float32)
    index = skewed_graph(count, round(scale * EDGES)).numpy()
    nodes = Nodes(list(map(str, range(count))), x=x, labels=labels)
    return Graph({"node": nodes}, {Relation("node", "links", "node"): Edges(index)})


def stepper(task: NodeClassifier, data: NodeDataModule) -> Callable[[], None]:
    """A function that takes one round of training steps, with no Trainer's overhead."""
    [train] = data.train_dataloader()
    if isinstance(task, SSDA):
        task.prepare(train.graph)
    optimizer = task.configure_optimizers()

    def steps() -> None:
        for _ in range(STEPS):
            optimizer.zero_grad()
            task.loss(train).backward()
            optimizer.step()
            task.update_averages()

    return steps


def measure(source: str | float, rounds: int) -> list[str]:
    """One row of the table."""
    warnings.filterwarnings("ignore", "You are trying to `self.log")
    torch.manual_seed(0)
    data = NodeDataModule(source if isinstance(source, str) else generated(source))
    fit(SSDA(data.schema), data, TrainerSettings(max_epochs=3, accelerator="cpu"))
    peak = peak_memory()
    contenders = [stepper(task(data.schema), data) for task in (NodeClassifier, SSDA)]
    timings = [[seconds(steps) / STEPS for steps in contenders] for _ in range(rounds + 1)]
    plain, augmented = map(statistics.median, zip(*timings[1:], strict=True))
    graph = data.graph
    return [
        source if isinstance(source, str) else "generated",
        *(f"{sum(map(len, parts.values())):,}" for parts in (graph.nodes, graph.edges)),
        *(f"{1e3 * value:.1f}" for value in (plain, augmented)),
        f"{augmented / plain:.1f}",
        f"{peak / 1e9:.2f}",
    ]


def main(
    data: tuple[str, ...] = ("api-docs", "citeseer", "imdb", "acm", "blogcatalog", "flickr"),
    scales: tuple[float, ...] = (0.25, 0.5, 1.0),
    rounds: int = 3,
) -> None:
    """Print a row per data set and per generated size."""
    print_header("Graph", "Nodes", "Edges", "GAT step, ms", "SSDA step, ms", "Ratio", "Peak, GB")
    for source in (*data, *scales):
        with ProcessPoolExecutor(1, get_context("spawn"), keep_freed_memory) as pool:
            print_row(pool.submit(measure, source, rounds).result())


if __name__ == "__main__":
    auto_cli(main)
