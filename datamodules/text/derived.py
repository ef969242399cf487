"""The links of a derived relation: some of the pairs that share a neighbour."""

import numpy as np

from zoo.graph.textual import mix

REACH = 4
"""Of the nodes that share one neighbour, each is linked to this many before it and after it."""


def derived_links(memberships: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """All pairs of a small group, and a number linear in its size of a large one's.

    Args:
        memberships: Nodes and what they may share, ``[2, n]``.
        hashes: Of every node. They order each group, so that the rows' order plays no part.
    """
    nodes, shared = memberships[:, np.lexsort((mix(*hashes[memberships]), hashes[memberships[1]]))]
    steps = range(1, REACH + 1)
    pairs = [np.stack([nodes[:-n], nodes[n:]])[:, shared[:-n] == shared[n:]] for n in steps]
    return np.concatenate(pairs, axis=1)
