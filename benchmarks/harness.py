"""What the benchmarks share: a synthetic graph, a timer and a gauge of peak memory."""

import resource
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor


def skewed_graph(num_nodes: int, num_edges: int, seed: int = 0) -> Tensor:
    """Draw an undirected graph with hubs, as ``edge_index`` sorted by target.

    ``num_edges`` counts both directions and every node's self-loop. Repeated draws are merged,
    so the result has slightly fewer. Expected degrees follow a power law in a node's rank.
    """
    generator = torch.Generator().manual_seed(seed)
    num_links = max(0, num_edges - num_nodes) // 2
    anyone = torch.randint(num_nodes, (num_links,), generator=generator)
    rank = (torch.rand(num_links, generator=generator) ** 2.5 * num_nodes).long()
    popular = torch.randperm(num_nodes, generator=generator)[rank]
    loops = torch.arange(num_nodes)
    source, target = torch.cat([anyone, popular, loops]), torch.cat([popular, anyone, loops])
    pairs = (target * num_nodes + source).unique()
    return torch.stack([pairs % num_nodes, pairs // num_nodes])


def seconds(action: Callable[[], object], device: str = "cpu") -> float:
    """Time one call, including the work that it queues on the device."""
    synchronize = torch.get_device_module(device).synchronize
    synchronize()
    start = time.perf_counter()
    action()
    synchronize()
    return time.perf_counter() - start


def median_seconds(
    action: Callable[[], object], repeats: int = 5, warmup: int = 1, device: str = "cpu"
) -> float:
    """Return the median time of ``repeats`` calls that follow ``warmup`` others."""
    return statistics.median([seconds(action, device) for _ in range(warmup + repeats)][warmup:])


def peak_memory(device: str = "cpu") -> int:
    """Return the most bytes that this process has held: resident, or allocated on a GPU."""
    if device != "cpu":
        return torch.cuda.max_memory_allocated(device)
    if sys.platform == "linux":
        # Linux's getrusage would count the peak of the process that started this one.
        status = Path("/proc/self/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
