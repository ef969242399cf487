"""Time a two-layer GAT step, forward and backward, against PyG's, eager and compiled.

Each contender runs in a process of its own, from the same weights. On a CPU each peer runs as it
comes and under two allocator settings; "at its best" takes its best time and its lowest peak.

    python -m benchmarks.gat_step --nodes 169343 --edges 2500000
"""

import argparse
import ctypes
import platform
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from multiprocessing import get_context
from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.harness import median_seconds, peak_memory, skewed_graph
from zoo.nn.layers import GATLayer
from zoo.ops import Block, keep_freed_memory

IN_CHANNELS, HEADS, HEAD_CHANNELS, NUM_CLASSES = 128, 4, 64, 40
LAYERS = [(IN_CHANNELS, HEAD_CHANNELS, HEADS), (HEADS * HEAD_CHANNELS, NUM_CLASSES, 1)]
PEERS = ["pyg", "pyg-compiled"]
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Reading:
    """One process's cost, with its logits and its first projection's gradient to compare."""

    seconds: float
    peak_bytes: int
    results: list[np.ndarray]


def as_it_comes() -> None:
    """Leave the allocator alone."""


def keep_all_memory() -> None:
    """Never hand memory back: the fewest page faults, at the price of a higher peak."""
    keep_freed_memory()
    m_trim_threshold, m_mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(m_trim_threshold, -1)
    libc.mallopt(m_mmap_max, 0)


def as_pyg(layer: GATLayer) -> nn.Module:
    """Return the ``GATConv`` that has this layer's parameters."""
    # Imported here so that it does not count towards tagzoo's memory.
    from torch_geometric.nn import GATConv

    conv = GATConv(layer.weight.shape[1], *reversed(layer.source.shape), add_self_loops=False)
    conv.lin.weight, conv.bias = layer.weight, layer.bias
    conv.att_src.data, conv.att_dst.data = layer.source.data[None], layer.target.data[None]
    return conv


def measure(contender: str, args: argparse.Namespace) -> Reading:
    """Run one contender's steps in this process."""
    torch.manual_seed(0)
    x = torch.randn(args.nodes, IN_CHANNELS).to(args.device)
    labels = torch.randint(NUM_CLASSES, (args.nodes,)).to(args.device)
    layers = [GATLayer(*sizes).to(args.device) for sizes in LAYERS]
    edge_index = skewed_graph(args.nodes, args.edges).to(args.device)
    graph: Block | Tensor = edge_index
    model = nn.ModuleList(map(as_pyg, layers) if contender in PEERS else layers)
    if contender not in PEERS:
        graph = Block.from_edges(edge_index[1], edge_index[0], args.nodes, args.nodes)[0]
    del edge_index

    def forward() -> Tensor:
        return model[1](F.elu(model[0](x, graph)), graph)

    predict = torch.compile(forward) if contender == "pyg-compiled" else forward
    results: list[Tensor] = []

    def step() -> None:
        results.clear()
        model.zero_grad()
        logits = predict()
        F.cross_entropy(logits, labels).backward()
        results.extend([logits.detach(), cast(Tensor, layers[0].weight.grad)])

    seconds = median_seconds(step, args.repeats, args.warmup, args.device)
    return Reading(seconds, peak_memory(args.device), [result.cpu().numpy() for result in results])


def measure_apart(
    contender: str, allocator: Callable[[], None], args: argparse.Namespace
) -> Reading | None:
    """Measure in a new process and print the reading; None if the process is killed."""
    label = f"{contender:13} {allocator.__name__:18}"
    with ProcessPoolExecutor(1, get_context("spawn"), allocator) as pool:
        try:
            reading = pool.submit(measure, contender, args).result()
        except BrokenProcessPool:
            print(label, "killed, probably for lack of memory", flush=True)
            return None
    print(label, f"{reading.seconds * 1e3:9.1f} ms {reading.peak_bytes / 1e9:6.2f} GB", flush=True)
    return reading


def disagreement(ours: Reading, theirs: Reading) -> float:
    """Return the larger relative error, of the logits or of the gradient."""
    pairs = zip(ours.results, theirs.results, strict=True)
    return float(np.max([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs]))


def main() -> None:
    """Measure every contender and print the ratios."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, default=169_343)
    parser.add_argument("--edges", type=int, default=2_500_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--warmup", type=int, default=2)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    args = parser.parse_args()
    allocators = [as_it_comes]
    if args.device == "cpu" and platform.libc_ver()[0] == "glibc":
        allocators += [keep_freed_memory, keep_all_memory]

    print(f"{args.nodes:,} nodes, about {args.edges:,} edges, {torch.get_num_threads()} threads")
    ours = measure_apart("tagzoo", keep_freed_memory, args) or sys.exit(1)
    for peer in args.peers:
        readings = [r for setting in allocators if (r := measure_apart(peer, setting, args))]
        if not readings:
            continue
        error = disagreement(ours, readings[0])
        if not error < TOLERANCE:
            sys.exit(f"tagzoo and {peer} disagree, by a relative error of {error:.1e}")
        for title, chosen in (("as it comes", readings[:1]), ("at its best", readings)):
            speed = min(reading.seconds for reading in chosen) / ours.seconds
            memory = ours.peak_bytes / min(reading.peak_bytes for reading in chosen)
            print(f"  against {peer} {title}: speed {speed:.1f}x, memory {memory:.2f}x")


if __name__ == "__main__":
    main()
