"""Whom a relation joins to a node, whether the graph lists its links or they are derived."""

from typing import Self

import numpy as np
from scipy.sparse import csr_array

from zoo.graph.graph import Graph
from zoo.graph.schema import Relation
from zoo.graph.textual import TextGraph

DERIVATIONS = ("same", "co")
"""``same:NAME`` joins nodes that share a neighbour of that type or through that relation;
``co:NAME`` joins that relation's targets that share a source."""
UBIQUITOUS = 0.9
"""A neighbour that more than this share of a type's nodes have says nothing about them."""


class Partners:
    """A relation's links, either way round. Derived ones are never listed all at once."""

    def __init__(self, *steps: csr_array) -> None:
        self._steps = steps

    @classmethod
    def linked(cls, ends: np.ndarray, size: int) -> Self:
        return cls(_flags(np.c_[ends, ends[::-1]], size))

    @classmethod
    def sharing(cls, memberships: np.ndarray, size: int) -> Self:
        """Of nodes and what they share, ``[2, n]``."""
        return cls(_flags(memberships, size), _flags(memberships[::-1], size))

    def of(self, nodes: np.ndarray) -> csr_array:
        """Flags ``[nodes, all nodes]``."""
        found = self._steps[0][nodes]
        for step in self._steps[1:]:
            found = found @ step
        return found

    def among(self, nodes: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Flags ``[nodes, others]``."""
        return self.of(nodes)[:, others].toarray()


def bases(graph: Graph, derived: Relation) -> list[tuple[Relation, int]]:
    """The relations that one is derived from, each with the end, 0 or 1, at which its nodes lie."""
    way, _, name = derived.name.partition(":")
    if derived in graph.edges or way not in DERIVATIONS:
        return []
    found = []
    for relation in graph.edges:
        types = relation.source, relation.target
        for end in (end for end in (0, 1) if types[end] == derived.source):
            if way == "co":
                fits = relation.name == name and end == 1
            else:
                by_name = relation.name == name and types.index(derived.source) == end
                fits = by_name or types[1 - end] == name
            if fits:
                found.append((relation, end))
    return found


def memberships(graph: TextGraph, derived: Relation) -> np.ndarray:
    """The distinct pairs ``[2, n]`` of a derived relation's nodes and what they may share."""
    parts = [
        graph.numbered(relation, graph.graph.edges[relation].index)[[end, 1 - end]]
        for relation, end in bases(graph.graph, derived)
    ]
    pairs = np.concatenate([np.empty((2, 0), np.int64), *parts], axis=1)
    pairs = np.stack(_flags(pairs[:, pairs[0] != pairs[1]], len(graph)).nonzero()).astype(np.int64)
    sizes = np.bincount(pairs[1])
    return pairs[:, sizes[pairs[1]] <= UBIQUITOUS * len(graph.spans[derived.source])]


def _flags(ends: np.ndarray, size: int) -> csr_array:
    return csr_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(size, size))
