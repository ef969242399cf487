"""The part of a graph that decides some nodes' scores."""

import numpy as np

from zoo.nn.augmentation.settings import AugmentationSettings
from zoo.nn.completion import HOPS
from zoo.predictor.indexed import IndexedGraph, union


def receptive_field(graph: IndexedGraph, codes: np.ndarray) -> np.ndarray:
    """Sorted codes on whose subgraph these nodes get the scores that the whole graph gives them.

    This retraces the network from its output: wherever it reads a node's links, all of that
    node's neighbours join. Nodes on the rim get wrong values, which reach nothing that is asked.
    """
    encoder = graph.model.network.encoder
    heard = graph.within(union(codes), encoder.backbone.reach)
    field = _with_fillers(graph, heard)
    if encoder.backbone.reads_degrees:
        field = union(field, graph.around(heard))
    if isinstance(encoder.settings, AugmentationSettings):
        # Each of those links is weighed by its ends' z, which come from a small GCN of their own.
        depth = encoder.settings.predictor_layers
        heard = graph.within(field, depth, added=False)
        field = _with_fillers(graph, heard, added=False)
        if depth:
            field = union(field, graph.around(heard, added=False))
    return field


def _with_fillers(graph: IndexedGraph, codes: np.ndarray, *, added: bool = True) -> np.ndarray:
    """Add the nodes from which the featureless ones take their features."""
    for _ in range(HOPS):
        codes = union(codes, graph.around(graph.featureless(codes), added=added))
    return codes
