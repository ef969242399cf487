"""Time a full-batch step of a two-layer HGT, forward and backward, against PyG's ``HGTConv``.

    python -m benchmarks.hgt_step --scale 0.04
    python -m benchmarks.hgt_step --scale 1 --device cuda

The graph has that share of ogbn-mag's counts, and each contender runs in a process of its own.
Ours is the recipes' whole model, with its dropout, filled features and jumping knowledge. The peer
is spared those, and its last layer reads only the edges into papers. On a CPU, a peak leaves out
what the process held before it made the graph.
"""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from typing import Literal

import torch
import torch.nn.functional as F
from jsonargparse import auto_cli
from torch import Tensor, nn
from torch_geometric.nn import HGTConv

from benchmarks.comparison import print_header, print_row
from benchmarks.generated import mag_like
from benchmarks.harness import median_seconds, peak_memory
from datamodules import BatchSettings, NodeDataModule
from zoo.graph import Graph
from zoo.ops import keep_freed_memory
from zoo.tasks import ClassifierSettings, NodeClassifier

Contender = Literal["full", "recomputed", "pyg"]
Step = tuple[nn.Module, Callable[[], Tensor]]
SETTINGS = ClassifierSettings(backbone="hgt")


def ours(graph: Graph, mode: Literal["full", "recomputed"], device: str) -> Step:
    """The model, and what gives its loss."""
    data = NodeDataModule(graph, "given", batches=BatchSettings(mode=mode))
    task = NodeClassifier(data.schema, SETTINGS).to(device)
    [batch] = (batch.to(device) for batch in data.train_dataloader())
    return task, lambda: task.loss(batch)


def theirs(graph: Graph, device: str) -> Step:
    """The same from ``HGTConv``, with each relation's reverse and random inputs."""
    width, targets = SETTINGS.hidden_channels, graph.nodes[graph.target]
    assert targets.labels is not None
    assert targets.split is not None
    x = {name: torch.randn(len(nodes), width, device=device) for name, nodes in graph.nodes.items()}
    edges = {}
    for (source, name, target), own in graph.edges.items():
        edges[source, name, target] = torch.tensor(own.index, device=device).long()
        edges[target, f"rev_{name}", source] = edges[source, name, target].flip(0)
    last = {kind: index for kind, index in edges.items() if kind[2] == graph.target}
    convs = [HGTConv(width, width, (list(x), list(e)), SETTINGS.heads) for e in (edges, last)]
    model = nn.ModuleList([*convs, nn.Linear(width, len(targets.labels.classes))]).to(device)
    train = torch.tensor(targets.split.train, device=device)
    labels = torch.tensor(targets.labels.values, device=device).long()[train]

    def loss() -> Tensor:
        hidden = model[1](model[0](x, edges), last)[graph.target]
        return F.cross_entropy(model[2](hidden[train]), labels)

    return model, loss


def measure(contender: Contender, scale: float, device: str, repeats: int) -> tuple[float, float]:
    """One contender's seconds a step, and its peak in GB."""
    torch.manual_seed(0)
    before, graph = peak_memory(device), mag_like(scale, text=False)
    model, loss = theirs(graph, device) if contender == "pyg" else ours(graph, contender, device)

    def step() -> None:
        model.zero_grad()
        loss().backward()

    return median_seconds(step, repeats, 1, device), (peak_memory(device) - before) / 1e9


def main(
    scale: float = 0.04,
    device: Literal["cpu", "cuda"] = "cpu",
    repeats: int = 3,
    contenders: tuple[Contender, ...] = ("full", "recomputed", "pyg"),
) -> None:
    """Measure the contenders in turn."""
    print_header("Contender", "Seconds", "Peak, GB", "Peak / scale, GB")
    for contender in contenders:
        with ProcessPoolExecutor(1, get_context("spawn"), keep_freed_memory) as pool:
            try:
                seconds, peak = pool.submit(measure, contender, scale, device, repeats).result()
            except (BrokenProcessPool, torch.OutOfMemoryError):
                print_row([contender, "out of memory", "", ""])
            else:
                print_row([contender, f"{seconds:.2f}", f"{peak:.2f}", f"{peak / scale:.1f}"])


if __name__ == "__main__":
    auto_cli(main)
