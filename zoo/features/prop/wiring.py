"""Whom each text hears along the links."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from zoo.features.prop.flat import FlatGraph, compact
from zoo.graph import Relation

FAN_OUT = 16
"""The most neighbours in one mean, so that a hub costs no more than any node."""


class Direction(NamedTuple):
    """One of a relation's two ways, as plain values."""

    source: str
    name: str
    target: str
    forward: bool
    """Whether the target hears the source."""


def directions_of(flat: FlatGraph) -> list[Direction]:
    """Those in which some text hears something."""
    return [
        Direction(*relation, forward)
        for relation, pairs in sorted(flat.links.items())
        for forward in (True, False)
        if flat.has_text[pairs[int(forward)]].any()
    ]


@dataclass(frozen=True, eq=False)
class Wiring:
    """Averaging matrices ``[nodes, nodes]``."""

    means: dict[Direction, csr_array]
    """For each direction, over a text's neighbours."""
    fill: csr_array
    """Leaves a text as it is, and makes a textless node the mean of the texts beside it."""

    @classmethod
    def of(cls, flat: FlatGraph, directions: Sequence[Direction]) -> Self:
        if not directions:
            return cls({}, csr_array((len(flat), len(flat))))
        has_text, ranks = flat.has_text, flat.id_order.argsort().astype(np.int32)

        def mean(links: list[np.ndarray]) -> csr_array:
            heard = flat.adjacency(np.stack([rows, ranks[columns]]) for rows, columns in links)
            return _first_neighbours(heard, flat.id_order)

        means = {}
        for way in directions:
            pairs = flat.links.get(Relation(*way[:3]), np.empty((2, 0), np.int32))
            pairs = pairs[::-1] if way.forward else pairs
            means[way] = mean([pairs[:, has_text[pairs[0]]]])
        lent = [way[:, ~has_text[way[0]] & has_text[way[1]]] for way in flat.both_ways()]
        return cls(means, mean([*lent, np.tile(np.flatnonzero(has_text), (2, 1))]))

    def steps(self, mean: csr_array, nodes: np.ndarray) -> tuple[np.ndarray, list[csr_array]]:
        """The texts that some nodes hear through one mean, and the matrices that bring them."""
        outer, neighbours = compact(mean[nodes])
        inner, texts = compact(self.fill[neighbours])
        return texts, [inner, outer]

    def heard_by(self, nodes: np.ndarray) -> np.ndarray:
        """Flag these nodes and all texts that they hear."""
        neighbours, heard = np.zeros((2, self.fill.shape[0]), bool)
        for mean in self.means.values():
            neighbours[mean[nodes].indices] = True
        heard[nodes] = heard[self.fill[np.flatnonzero(neighbours)].indices] = True
        return heard


def _first_neighbours(ranked: csr_array, order: np.ndarray) -> csr_array:
    """The mean over each row's first columns, which are places in ``order``."""
    degrees = np.diff(ranked.indptr)
    kept = np.arange(ranked.nnz) - ranked.indptr[:-1].repeat(degrees) < FAN_OUT
    counts = np.minimum(degrees, FAN_OUT)
    shares = (1 / np.maximum(counts, 1)).astype(np.float32).repeat(counts)
    return csr_array((shares, order[ranked.indices[kept]], np.r_[0, counts.cumsum()]), ranked.shape)
