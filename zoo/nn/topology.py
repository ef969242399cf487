"""A graph's links as tensors, and the sparse blocks that layers read them through."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor

from zoo.graph import Graph, Nodes, Relation
from zoo.ops import Block

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Adjacency:
    """A block whose entries know the link that they come from."""

    block: Block
    link: Tensor
    """Per entry, the link's number; one past the last link for a self-loop."""

    def weigh(self, weight: Tensor | None) -> Tensor | None:
        """Spread link weights over the entries. Self-loops weigh 1."""
        return None if weight is None else F.pad(weight, (0, 1), value=1).index_select(0, self.link)

    def take_rows(self, rows: Tensor) -> "Adjacency":
        block, entries = self.block.take_rows(rows)
        return Adjacency(block, self.link[entries])


@dataclass(frozen=True, eq=False)
class Topology:
    """All nodes in one numbering, type after type, and the links between them.

    A link joins two distinct nodes under one relation and carries messages both ways. Models take
    an optional weight per link, where 0 is the same as no link.
    """

    counts: dict[str, int]
    """Nodes per type, in the schema's order: the type to classify comes first."""
    keys: Tensor
    """A 64-bit hash of each node's type and id, for sampling that ignores row order."""
    signatures: Tensor
    """A hash of each node's key and features, for what must not pass to a namesake."""
    attributed: Tensor
    """Whether each node has features of its own."""
    link_counts: dict[Relation, int]
    links: Tensor
    """Sources and targets ``[2, links]``, relation after relation."""
    mutual: Tensor
    """Whether each link was also given in the opposite direction."""
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_graph(cls, graph: Graph) -> Self:
        schema = graph.schema
        counts = {name: len(graph.nodes[name]) for name in schema.node_types}
        spans, total = _spans(counts), sum(counts.values())
        found = [
            _distinct_links(edges.index + np.c_[[spans[source].start, spans[target].start]], total)
            for (source, _, target), edges in graph.edges.items()
        ]
        links = np.hstack([np.empty((2, 0), np.int64), *(pairs for pairs, _ in found)])
        mutual = np.hstack([np.empty(0, bool), *(flags for _, flags in found)])
        ids = [f"{name}\t{node}" for name in counts for node in graph.nodes[name].ids]
        keys = pd.util.hash_array(np.array(ids, object), categorize=False).view(np.int64)
        attributed = [
            np.zeros(count, bool) if (x := graph.nodes[name].x) is None else (x != 0).sum(1) > 0
            for name, count in counts.items()
        ]
        return cls(
            counts=counts,
            keys=torch.tensor(keys),
            signatures=torch.from_numpy(
                keys + np.hstack([_pattern_hash(graph.nodes[n]) for n in counts])
            ),
            attributed=torch.from_numpy(np.hstack(attributed)),
            link_counts={r: len(flags) for r, (_, flags) in zip(graph.edges, found, strict=True)},
            links=torch.from_numpy(links),
            mutual=torch.from_numpy(mutual),
        )

    @property
    def num_nodes(self) -> int:
        return len(self.keys)

    @property
    def num_targets(self) -> int:
        return next(iter(self.counts.values()))

    @property
    def num_links(self) -> int:
        return self.links.shape[1]

    @property
    def device(self) -> torch.device:
        return self.links.device

    @cached_property
    def node_spans(self) -> dict[str, slice]:
        return _spans(self.counts)

    @cached_property
    def link_spans(self) -> dict[Relation, slice]:
        return _spans(self.link_counts)

    def by_type(self, x: Tensor) -> tuple[Tensor, ...]:
        """Cut a row per node into the rows of each type."""
        return x.split(list(self.counts.values()))

    def derive(self, key: Hashable, build: Callable[[], T]) -> T:
        """Build a structure once per topology, in a form that training may reuse."""
        if key not in self._derived:
            with torch.inference_mode(False):
                self._derived[key] = build()
        return self._derived[key]

    def adjacency(self, *, loops: bool, num_rows: int | None = None) -> Adjacency:
        """The undirected union of all relations, for the first ``num_rows`` nodes."""
        if num_rows is None or num_rows == self.num_nodes:
            return self.derive(("adjacency", loops), lambda: self._union(loops))
        return self.derive(
            ("adjacency", loops, num_rows),
            lambda: self.adjacency(loops=loops).take_rows(
                torch.arange(num_rows, device=self.device)
            ),
        )

    def with_links(self, added: Sequence[Tensor]) -> Self:
        """Append new links ``[2, n]`` to each relation, after its own."""
        links, mutual, counts = [self.links[:, :0]], [self.mutual[:0]], {}
        for (relation, span), new in zip(self.link_spans.items(), added, strict=True):
            undirected = self.mutual.new_full(new.shape[1:], relation.source == relation.target)
            links += [self.links[:, span], new]
            mutual += [self.mutual[span], undirected]
            counts[relation] = self.link_counts[relation] + new.shape[1]
        return replace(
            self, link_counts=counts, links=torch.cat(links, 1), mutual=torch.cat(mutual)
        )

    def to(self, device: torch.device) -> Self:
        return replace(
            self,
            keys=self.keys.to(device),
            signatures=self.signatures.to(device),
            attributed=self.attributed.to(device),
            links=self.links.to(device),
            mutual=self.mutual.to(device),
        )

    def _union(self, loops: bool) -> Adjacency:
        source, target = self.links
        own = torch.arange(self.num_nodes if loops else 0, device=self.device)
        link = torch.arange(self.num_links, device=self.device)
        block, order = Block.from_edges(
            torch.cat([target, source, own]),
            torch.cat([source, target, own]),
            self.num_nodes,
            self.num_nodes,
        )
        return Adjacency(block, torch.cat([link, link, torch.full_like(own, len(link))])[order])


def _pattern_hash(nodes: Nodes) -> np.ndarray:
    """Hash which of each row's features are positive, which rounding errors hardly change."""
    if nodes.x is None:
        return np.zeros(len(nodes), np.int64)
    x = nodes.x[:, :32] if isinstance(nodes.x, np.ndarray) else nodes.x
    return (x > 0) @ pd.util.hash_array(np.arange(1, x.shape[1] + 1)).view(np.int64)


def _spans(counts: dict[T, int]) -> dict[T, slice]:
    bounds = pairwise(accumulate(counts.values(), initial=0))
    return {name: slice(*ends) for name, ends in zip(counts, bounds, strict=True)}


def _distinct_links(index: np.ndarray, num_nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Drop loops and repeats, and merge each pair of opposite edges into one mutual link."""
    source, target = index[:, index[0] != index[1]].astype(np.int64)
    pair = np.minimum(source, target) * num_nodes + np.maximum(source, target)
    directed = np.sort(2 * pair + (source > target))
    directed = directed[np.diff(directed, prepend=-1) > 0]
    first = np.flatnonzero(np.diff(directed // 2, prepend=-1))
    pair, descending = np.divmod(directed[first], 2)
    ends = np.stack(np.divmod(pair, num_nodes))
    return np.where(descending, ends[::-1], ends), np.diff(first, append=len(directed)) == 2
