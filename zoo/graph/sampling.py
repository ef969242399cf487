"""A few of each node's neighbours per relation, in time that follows the size of the result."""

import numpy as np
from numba import njit


@njit(cache=True)
def sample_entries(
    rowptr: np.ndarray,
    link: np.ndarray,
    relation_ends: np.ndarray,
    rows: np.ndarray,
    fan_out: int,
    seed: np.uint64,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Take ``fan_out`` distinct entries per row and relation, or all where there are no more.

    Args:
        link: The link of each entry of a CSR pattern, rising within each row.
        relation_ends: One past each relation's last link.

    Returns:
        The entries, the row of each, and how many entries each one stands for.
    """
    most = np.minimum(rowptr[rows + 1] - rowptr[rows], fan_out * len(relation_ends)).sum()
    entries, owners = np.empty(most, np.int64), np.empty(most, np.int64)
    scales = np.empty(most, np.float32)
    count = 0
    for row in rows:
        start, stop = rowptr[row], rowptr[row + 1]
        while start < stop:
            end = relation_ends[np.searchsorted(relation_ends, link[start], side="right")]
            degree = np.searchsorted(link[start:stop], end)
            taken = min(degree, fan_out)
            # Even strides from a random start give all entries one chance, and none comes twice.
            seed = scramble(seed)
            offset = np.int64(seed % np.uint64(degree))
            for turn in range(taken):
                entries[count] = start + (offset + turn * degree) // taken
                owners[count], scales[count] = row, degree / taken
                count += 1
            start += degree
    return entries[:count], owners[:count], scales[:count]


@njit(cache=True)
def scramble(seed: np.uint64) -> np.uint64:
    """One step of SplitMix64."""
    seed += np.uint64(0x9E3779B97F4A7C15)
    seed = (seed ^ (seed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    seed = (seed ^ (seed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return seed ^ (seed >> np.uint64(31))
