"""An order of the training links in which those that follow one another share nodes."""

import numpy as np
from numba import njit


def walk_order(ends: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """Every link's position once, in random walks of up to ``length`` links."""
    order = rng.permutation(ends.shape[1])
    if length == 1:
        return order
    nodes, places = np.unique(ends[:, order].T, return_inverse=True)
    halves = np.argsort(places.ravel(), kind="stable")
    starts = np.r_[0, np.bincount(places.ravel(), minlength=len(nodes)).cumsum()]
    return order[_walk(places.ravel(), halves, starts, length)]


@njit(cache=True)
def _walk(nodes: np.ndarray, halves: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    """Link n has the halves 2n and 2n + 1, at ``nodes``. ``halves`` lists them node by node."""
    count = len(nodes) // 2
    walked, used, cursors = np.empty(count, np.int64), np.zeros(count, np.bool_), starts[:-1].copy()
    done = 0
    for first in range(count):
        half, steps = 2 * first + first % 2, 0
        while steps < length and not used[half // 2]:
            walked[done], used[half // 2] = half // 2, True
            done, steps, node = done + 1, steps + 1, nodes[half ^ 1]
            while cursors[node] < starts[node + 1] - 1 and used[halves[cursors[node]] // 2]:
                cursors[node] += 1
            half = halves[cursors[node]]
    return walked
