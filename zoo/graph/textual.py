"""A graph as the graph language models read it: nodes in one numbering, and their neighbours."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from zoo.graph.graph import Graph
from zoo.graph.schema import Relation
from zoo.graph.texts import hash_texts, written


def hash_names(names: Sequence[str], kind: str = "") -> np.ndarray:
    """64 bits for each name of some kind, the same on every machine."""
    return hash_texts(names, int(hash_texts([kind])[0]))


def mix(firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """A hash of each ordered pair of hashes."""
    mixed = firsts * np.uint64(0x9E3779B97F4A7C15) + seconds
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


class PairSet:
    """Pairs of nodes, whichever way round."""

    def __init__(self, ends: np.ndarray) -> None:
        self._codes = np.unique(self._code(*ends))

    def holds(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Flag the pairs that are in the set. The two arrays broadcast."""
        codes = self._code(firsts, seconds)
        if not len(self._codes):
            return np.zeros(codes.shape, bool)
        return self._codes[self._codes.searchsorted(codes).clip(max=len(self._codes) - 1)] == codes

    @cached_property
    def most_partners(self) -> int:
        """Of any one node."""
        ends = np.concatenate([self._codes >> 32, self._codes & 0xFFFFFFFF])
        return int(np.unique(ends, return_counts=True)[1].max(initial=0))

    @staticmethod
    def _code(firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        return (np.minimum(firsts, seconds).astype(np.int64) << 32) | np.maximum(firsts, seconds)


class Neighbours(NamedTuple):
    """Each array is ``[nodes, count]``, with -1 after a node's last neighbour."""

    nodes: np.ndarray
    edges: np.ndarray
    """The edge that leads to each."""


class Adjacency:
    """Some of each node's neighbours, in an order that only their ids decide."""

    def __init__(self, ends: np.ndarray, edges: np.ndarray, ranks: np.ndarray, size: int) -> None:
        order = np.lexsort((ranks, ends[0]))
        self._starts = np.r_[0, np.bincount(ends[0], minlength=size).cumsum()]
        # The last entry answers for every empty place.
        self._nodes, self._edges = np.r_[ends[1][order], -1], np.r_[edges[order], -1]

    def sample(
        self,
        nodes: np.ndarray,
        count: int,
        hidden: PairSet | None = None,
        rng: np.random.Generator | None = None,
    ) -> Neighbours:
        """Up to ``count`` distinct neighbours each, in time that does not depend on the degree.

        Args:
            hidden: Pairs between which no edge is followed.
            rng: Without one, a node always gets the same neighbours.
        """
        starts = self._starts[nodes, None]
        degrees = self._starts[nodes + 1, None] - starts
        turns = np.arange(count + (hidden.most_partners if hidden else 0))
        offsets = rng.integers(degrees.clip(min=1)) if rng else 0
        entries = np.where(turns < degrees, starts + (offsets + turns) % degrees.clip(min=1), -1)
        if hidden:
            entries[hidden.holds(nodes[:, None], self._nodes[entries])] = -1
            kept = np.argsort(entries < 0, axis=1, kind="stable")[:, :count]
            entries = np.take_along_axis(entries, kept, 1)
        return Neighbours(self._nodes[entries], self._edges[entries])


class TextGraph:
    """A graph's nodes, numbered type after type, and its edges, numbered relation after relation.

    Every edge may be followed both ways, so a graph for training must lack the held-out ones.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        bounds = np.cumsum([0, *map(len, graph.nodes.values())]).tolist()
        self.spans = {name: range(*bounds[n : n + 2]) for n, name in enumerate(graph.nodes)}
        self.texts = _strings([each.text or [""] * len(each) for each in graph.nodes.values()])
        self._adjacencies: dict[object, Adjacency] = {}

    def __len__(self) -> int:
        return len(self.texts)

    def numbers(self, node_type: str) -> np.ndarray:
        return np.arange(self.spans[node_type].start, self.spans[node_type].stop)

    def is_of(self, node_type: str, nodes: np.ndarray) -> np.ndarray:
        """Flag the nodes of a type, which the graph need not have."""
        span = self.spans.get(node_type, range(0))
        return (span.start <= nodes) & (nodes < span.stop)

    def numbered(self, relation: Relation, index: np.ndarray) -> np.ndarray:
        """Some ends ``[2, n]`` of a relation, from positions within their types."""
        starts = [[self.spans[relation.source].start], [self.spans[relation.target].start]]
        return index.astype(np.int64) + starts

    @cached_property
    def hashes(self) -> np.ndarray:
        """Of each node's type and id."""
        return np.concatenate([hash_names(n.ids, name) for name, n in self.graph.nodes.items()])

    def pair_hashes(self, ends: np.ndarray) -> np.ndarray:
        """Of some pairs of nodes ``[2, n]``, whichever way round."""
        return mix(*np.sort(self.hashes[ends], axis=0))

    @cached_property
    def has_text(self) -> np.ndarray:
        return written(self.texts)

    @cached_property
    def ends(self) -> np.ndarray:
        """Of all edges, ``[2, edges]``."""
        parts = [self.numbered(name, edges.index) for name, edges in self.graph.edges.items()]
        return np.concatenate([np.empty((2, 0), np.int64), *parts], axis=1)

    @cached_property
    def edge_texts(self) -> np.ndarray:
        return _strings([edges.text or [""] * len(edges) for edges in self.graph.edges.values()])

    def to_texts(self) -> Adjacency:
        """The neighbours that have text."""
        return self._to_nodes(None, lambda nodes: self.has_text[nodes])

    def to_type(self, node_type: str) -> Adjacency:
        """The neighbours of one type."""
        return self._to_nodes(node_type, lambda nodes: self.is_of(node_type, nodes))

    def along_texts(self) -> Adjacency:
        """The edges that have text. Several may lead to one neighbour."""
        if (key := ("edges",)) not in self._adjacencies:
            edges = np.flatnonzero(written(self.edge_texts))
            ends = np.c_[self.ends[:, edges], self.ends[::-1, edges]]
            said = np.tile(hash_names(self.edge_texts[edges].tolist()), 2)
            ranks = mix(mix(*self.hashes[ends]), said)
            self._adjacencies[key] = Adjacency(ends, np.tile(edges, 2), ranks, len(self))
        return self._adjacencies[key]

    def _to_nodes(self, key: str | None, wanted: Callable[[np.ndarray], np.ndarray]) -> Adjacency:
        if key not in self._adjacencies:
            ends = np.c_[self.ends, self.ends[::-1]]
            kept = np.flatnonzero(wanted(ends[1]) & (ends[0] != ends[1]))
            kept = kept[np.unique((ends[0, kept] << 32) | ends[1, kept], return_index=True)[1]]
            edges, ends = kept % max(1, self.ends.shape[1]), ends[:, kept]
            self._adjacencies[key] = Adjacency(ends, edges, mix(*self.hashes[ends]), len(self))
        return self._adjacencies[key]


def _strings(parts: list[Sequence[str]]) -> np.ndarray:
    return np.array([text for part in parts for text in part], object)
