"""How much memory full-batch training takes.

The estimate counts what a step keeps for its backward pass. Its constants were set by the peaks
that ``python -m benchmarks.memory_estimate`` measures.
"""

import math
from typing import NamedTuple

import numpy as np

from zoo.graph import Graph
from zoo.graph.metapaths import MetaPath
from zoo.nn.augmentation.settings import AugmentationSettings
from zoo.nn.backbones.semantic import choose_paths
from zoo.nn.settings import EncoderSettings

PROCESS_BYTES = 1e9
"""The libraries, before any graph."""
ROWS_PER_NODE = {"mlp": 2, "gcn": 3, "gat": 3, "sage": 3, "han": 3, "magnn": 3, "hgt": 7}
"""Hidden vectors that one layer keeps for each node."""


class Footprint(NamedTuple):
    """Estimated peaks in bytes."""

    full: float
    recomputed: float


def estimate(graph: Graph, settings: EncoderSettings) -> Footprint:
    """The peak of training on a whole featurised graph, from its counts alone."""
    sizes = {name: len(nodes) for name, nodes in graph.nodes.items()}
    nodes, targets = sum(sizes.values()), sizes[graph.target]
    entries, row = 2 * sum(map(len, graph.edges.values())), 4 * settings.hidden_channels
    augmented = isinstance(settings, AugmentationSettings)

    matrices = [own.x for own in graph.nodes.values() if own.x is not None]
    fixed = sum(12 * x.size if isinstance(x, np.ndarray) else 60 * x.nnz for x in matrices)
    fixed += (8 if augmented else 4) * row * nodes + (230 if augmented else 50) * entries
    fixed += targets * (2 * row * (settings.num_layers + 1) + 12 * len(graph.schema.classes))

    layer: float = ROWS_PER_NODE[settings.backbone] * row * nodes
    if settings.backbone != "mlp":
        layer += entries * (20 + 4 * settings.heads * (1 + augmented))
    if settings.backbone == "hgt":
        ends = ((sizes[end], len(e)) for r, e in graph.edges.items() for end in r[::2])
        layer += 3 * row * sum(map(min, ends))
    if settings.backbone in ("han", "magnn"):
        for path in choose_paths(graph.schema, settings):
            if settings.backbone == "magnn" or augmented or path.start == graph.target:
                steps = len(path.steps)
                instances = sizes[path.start] * min(_mean_ways(graph, path), settings.max_instances)
                fixed += instances * (1 + steps) * (50 if augmented else 20)
                layer += instances * settings.heads * (12 if augmented else 6)
                layer += row * sizes[path.start] * (1 + steps * (settings.backbone == "magnn"))
    passes = 2 if isinstance(settings, AugmentationSettings) and settings.second_pass else 1
    layers = passes * settings.num_layers
    return Footprint(
        full=PROCESS_BYTES + fixed + (layers + 0.5 * augmented) * layer,
        recomputed=PROCESS_BYTES + fixed + 1.5 * layers * row * nodes + layer / 10,
    )


def _mean_ways(graph: Graph, path: MetaPath) -> float:
    """A node's instances if all degrees were the mean, doubled at each step to allow for hubs."""
    links = (sum(len(e) for r, e in graph.edges.items() if step.follows(r)) for step in path.steps)
    sources = (len(graph.nodes[step.source]) for step in path.steps)
    return math.prod(2 * count / max(size, 1) for count, size in zip(links, sources, strict=True))
