"""Choosing the few texts that a language model reads."""

import math

import numpy as np
from scipy.sparse import csr_array

from zoo.features.account import share
from zoo.features.prop.flat import FlatGraph
from zoo.features.settings import FeatureSettings

DAMPING = 0.85
TOLERANCE = 1e-6
"""Of the ranks' mean change in a step. Their mean is at most 1."""


def choose_anchors(flat: FlatGraph, settings: FeatureSettings) -> np.ndarray:
    """A node for each distinct text of the top nodes, in the order of the texts' hashes.

    The ranking does not depend on the ratio, so a higher one only adds anchors.
    """
    nodes = np.flatnonzero(flat.has_text)
    # Hashes settle ties, since rows are often sorted by class or date.
    keys = [flat.hashes[nodes]]
    if settings.anchor_choice == "pagerank":
        keys.append(-pagerank(flat.adjacency(flat.both_ways()))[nodes].astype(np.float32))
    count = math.ceil(round(settings.anchor_ratio * len(nodes), 6))  # 0.07 * 100 is above 7.
    top = nodes[np.lexsort(keys)[: max(count, 1)]]
    return top[np.unique(flat.hashes[top], return_index=True)[1]]


def describe_anchors(flat: FlatGraph, anchors: np.ndarray, settings: FeatureSettings) -> str:
    """For the account."""
    manner = "by PageRank" if settings.anchor_choice == "pagerank" else "at random"
    return f"{share(len(anchors), flat.has_text.sum(), 'texts')}, {manner}"


def pagerank(adjacency: csr_array) -> np.ndarray:
    """Of a symmetric graph, up to a factor."""
    adjacency = adjacency.astype(np.float64)
    passed_on = DAMPING / np.maximum(np.diff(adjacency.indptr), 1)
    ranks, change = np.ones(len(passed_on)), math.inf
    while change > TOLERANCE:
        ranks, former = 1 - DAMPING + adjacency @ (ranks * passed_on), ranks
        change = np.abs(ranks - former).mean()
    return ranks
