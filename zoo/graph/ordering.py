"""Splits that keep rows with the same key together."""

from collections.abc import Sequence

import numpy as np

from zoo.graph.parts import Split

CUTS = (0.7, 0.8)
"""The shares of the labelled rows at which training and validation end."""


def ordered_split(rows: np.ndarray, keys: np.ndarray) -> Split | None:
    """Cut rows in the order of their keys, as near 70/10/20 as ties allow. Needs three keys."""
    _, ranks, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    if len(sizes) < 3:
        return None
    ends = sizes.cumsum()
    first = np.abs(ends[:-2] - CUTS[0] * len(rows)).argmin()
    second = first + 1 + np.abs(ends[first + 1 : -1] - CUTS[1] * len(rows)).argmin()
    parts = np.searchsorted([first, second], ranks)
    return Split(*(rows[parts == part] for part in range(3)))


def group_numbers(groups: Sequence[str]) -> np.ndarray:
    """Number each row's group. A row without one is a group of its own."""
    numbers: dict[str | int, int] = {}
    keys = (group or row for row, group in enumerate(groups))
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
