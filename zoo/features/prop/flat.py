"""A graph's texts and links under one numbering of all its nodes."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from zoo.features.featurizer import locate, texts_of
from zoo.graph import Graph, Relation
from zoo.graph.texts import hash_texts, written


@dataclass(frozen=True, eq=False)
class FlatGraph:
    """Types are numbered in the order of their names, so a graph's own order changes nothing."""

    graph: Graph
    spans: dict[str, slice]
    texts: np.ndarray
    has_text: np.ndarray
    hashes: np.ndarray
    """Of each node's text."""
    links: dict[Relation, np.ndarray]
    """Sources and targets ``[2, links]``, without loops."""

    @classmethod
    def of(cls, graph: Graph, text_types: Collection[str]) -> Self:
        """Read the texts of some types only."""
        names = sorted(graph.nodes)
        ends = list(accumulate((len(graph.nodes[name]) for name in names), initial=0))
        spans = dict(zip(names, map(slice, ends, ends[1:]), strict=True))
        texts = np.full(ends[-1], "", object)
        has_text, hashes = np.zeros(len(texts), bool), np.zeros(len(texts), np.uint64)
        for name in spans.keys() & text_types:
            own, span = texts_of(graph.nodes[name]), spans[name]
            texts[span], has_text[span], hashes[span] = own, written(own), hash_texts(own)
        links = {}
        for relation, edges in graph.edges.items():
            pairs = (
                edges.index + np.c_[[spans[relation.source].start, spans[relation.target].start]]
            )
            links[relation] = pairs[:, pairs[0] != pairs[1]].astype(np.int32)
        return cls(graph, spans, texts, has_text, hashes, links)

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def id_order(self) -> np.ndarray:
        """The nodes by a hash of type and id, for sampling that ignores the order of rows."""
        ids = [f"{name}\t{node}" for name in self.spans for node in self.graph.nodes[name].ids]
        return hash_texts(ids).argsort()

    def numbers(self, rows: Mapping[str, np.ndarray]) -> np.ndarray:
        """The nodes at some positions of each type, type after type."""
        shifted = (self.spans[name].start + own for name, own in rows.items())
        return np.concatenate([np.empty(0, np.int64), *shifted])

    def find(self, hashes: np.ndarray) -> np.ndarray:
        """The place of each node's text among some sorted hashes, or -1."""
        return np.where(self.has_text, locate(self.hashes, hashes), -1)

    def cut_off(self, nodes: np.ndarray) -> Self:
        """Drop all links of the flagged nodes."""
        links = {name: pairs[:, ~nodes[pairs].any(0)] for name, pairs in self.links.items()}
        return replace(self, links=links)

    def both_ways(self) -> list[np.ndarray]:
        """Every relation's links, and their reverses."""
        return [way for pairs in self.links.values() for way in (pairs, pairs[::-1])]

    def adjacency(self, links: Iterable[np.ndarray]) -> csr_array:
        """Flags ``[nodes, nodes]`` with sorted rows. A link that repeats counts once."""
        rows, columns = np.hstack([np.empty((2, 0), np.int32), *links])
        return csr_array((np.ones(len(rows), bool), (rows, columns)), (len(self), len(self)))


def compact(matrix: csr_array) -> tuple[csr_array, np.ndarray]:
    """Drop the empty columns, and tell which are left."""
    used, columns = np.unique(matrix.indices, return_inverse=True)
    return csr_array((matrix.data, columns, matrix.indptr), (matrix.shape[0], len(used))), used
