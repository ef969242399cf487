"""A graph's links as tensors, and the sparse blocks that layers read them through."""

from collections.abc import Callable, Hashable, Mapping, Sequence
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
from zoo.graph.rows import filled_rows
from zoo.ops import Block, distinct

T = TypeVar("T")

Rows = int | Tensor
"""Some nodes: the first so many, which end with a whole type, or those of these numbers."""


@dataclass(frozen=True, eq=False)
class Adjacency:
    """A block whose entries know the link that they come from."""

    block: Block
    link: Tensor
    """Per entry, the link's number; one past the last link for a self-loop."""
    scale: Tensor | None = None
    """In a sample, how many of the whole graph's entries each one stands for."""

    def weigh(self, weight: Tensor | None) -> Tensor | None:
        """Spread link weights over the entries. Self-loops weigh 1."""
        if weight is None:
            return self.scale
        spread = F.pad(weight, (0, 1), value=1).index_select(0, self.link)
        return spread if self.scale is None else spread * self.scale

    def take_rows(self, rows: Tensor) -> "Adjacency":
        block, entries = self.block.take_rows(rows)
        scale = None if self.scale is None else self.scale.index_select(0, entries)
        return Adjacency(block, self.link.index_select(0, entries), scale)

    def with_columns(self, col: Tensor, num_cols: int) -> "Adjacency":
        return replace(self, block=Block(self.block.rowptr, col, num_cols))

    def with_loops(self, num_links: int) -> "Adjacency":
        """End each row with an entry for the column of the same number."""
        block = self.block
        own = torch.arange(block.num_rows + 1, device=block.device)
        rowptr = block.rowptr + own
        moved = torch.arange(block.num_edges, device=block.device)
        moved += torch.repeat_interleave(block.rowptr.diff(), output_size=block.num_edges)

        def spread(values: Tensor, at_loops: int) -> Tensor:
            filled = values.new_full((block.num_edges + block.num_rows,), at_loops)
            return filled.index_copy_(0, moved, values)

        col = spread(block.col, 0).index_copy_(0, rowptr[1:] - 1, own[:-1])
        scale = None if self.scale is None else spread(self.scale, 1)
        return Adjacency(Block(rowptr, col, block.num_cols), spread(self.link, num_links), scale)

    def to(self, device: torch.device) -> "Adjacency":
        scale = None if self.scale is None else self.scale.to(device)
        return Adjacency(self.block.to(device), self.link.to(device), scale)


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
    given_counts: dict[Relation, int] | None = None
    """How many of each relation's links came with the graph, if others were added after them."""
    piecewise: bool = False
    """Whether layers save memory by computing only the rows needed, a piece at a time."""
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_graph(cls, graph: Graph) -> Self:
        schema = graph.schema
        counts = {name: len(graph.nodes[name]) for name in schema.node_types}
        spans, total = spans_of(counts), sum(counts.values())
        found = [
            _distinct_links(edges.index + np.c_[[spans[source].start, spans[target].start]], total)
            for (source, _, target), edges in graph.edges.items()
        ]
        links = np.hstack([np.empty((2, 0), np.int64), *(pairs for pairs, _ in found)])
        mutual = np.hstack([np.empty(0, bool), *(flags for _, flags in found)])
        ids = [f"{name}\t{node}" for name in counts for node in graph.nodes[name].ids]
        keys = pd.util.hash_array(np.array(ids, object), categorize=False).view(np.int64)
        attributed = [
            np.zeros(count, bool) if (x := graph.nodes[name].x) is None else filled_rows(x)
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
        return spans_of(self.counts)

    @cached_property
    def link_spans(self) -> dict[Relation, slice]:
        return spans_of(self.link_counts)

    @cached_property
    def given_spans(self) -> dict[Relation, slice]:
        """The part of each relation's span that came with the graph."""
        counts = self.given_counts or self.link_counts
        return {r: slice(s.start, s.start + counts[r]) for r, s in self.link_spans.items()}

    def numbers(self, rows: Rows) -> Tensor:
        return torch.arange(rows, device=self.device) if isinstance(rows, int) else rows

    def offsets(self, node_types: Sequence[str]) -> np.ndarray:
        """The number of each type's first node, as a column."""
        return np.c_[[self.node_spans[name].start for name in node_types]]

    def within_types(self, nodes: Tensor) -> dict[str, Tensor]:
        """Cut sorted nodes into each type's, numbered within the type."""
        parts = nodes.split(list(count_between(nodes, self.node_spans).values()))
        spans = zip(self.node_spans.items(), parts, strict=True)
        return {name: part - span.start for (name, span), part in spans}

    def by_type(self, x: Tensor) -> tuple[Tensor, ...]:
        """Cut a row per node into the rows of each type."""
        return x.split(list(self.counts.values()))

    def derive(self, key: Hashable, build: Callable[[], T]) -> T:
        """Build a structure once per topology, in a form that training may reuse."""
        if key not in self._derived:
            with torch.inference_mode(False):
                self._derived[key] = build()
        return self._derived[key]

    def for_rows(self, key: str, rows: Rows, build: Callable[[Rows], T]) -> T:
        """Build a structure for some rows, and keep it if every step asks for the same."""
        if isinstance(rows, int):
            return self.derive((key, rows), lambda: build(rows))
        return build(rows)

    def neighbours(self) -> Adjacency:
        """The undirected union of all relations. Within a row, the links' numbers rise."""
        return self.derive("neighbours", self._union)

    def donors(self) -> Adjacency:
        """Those from whom a featureless node may take its features."""
        return self.neighbours()

    def adjacency(self, *, loops: bool) -> Adjacency:
        """The neighbours, with or without self-loops."""
        if not loops:
            return self.neighbours()
        return self.derive("loops", lambda: self.neighbours().with_loops(self.num_links))

    def heard_by(self, rows: Rows, *, loops: bool) -> tuple[Tensor | None, Adjacency]:
        """The nodes in the columns of these rows' adjacency, the rows first; None for all nodes."""
        if isinstance(rows, int):
            whole = self.adjacency(loops=loops)
            if rows == self.num_nodes:
                return None, whole
            return None, self.derive(
                ("first rows", loops, rows), lambda: whole.take_rows(self.numbers(rows))
            )
        around = self.neighbours().take_rows(rows)
        senders, col = distinct(around.block.col)
        around = around.with_columns(col + len(rows), len(rows) + len(senders))
        return torch.cat([rows, senders]), around.with_loops(self.num_links) if loops else around

    def degrees(self, weight: Tensor | None) -> Tensor:
        """The weight of each node's links, and 1 for its self-loop."""
        neighbours = self.neighbours()
        block, weight = neighbours.block, neighbours.weigh(weight)
        if weight is None:
            return block.rowptr.diff() + 1.0
        return weight.new_ones(self.num_nodes).index_add(0, block.row, weight)

    def with_links(self, added: Sequence[Tensor]) -> Self:
        """Append new links ``[2, n]`` to each relation, after its own."""
        links, mutual, counts = [self.links[:, :0]], [self.mutual[:0]], {}
        for (relation, span), new in zip(self.link_spans.items(), added, strict=True):
            undirected = self.mutual.new_full(new.shape[1:], relation.source == relation.target)
            links += [self.links[:, span], new]
            mutual += [self.mutual[span], undirected]
            counts[relation] = self.link_counts[relation] + new.shape[1]
        return replace(
            self,
            link_counts=counts,
            given_counts=self.link_counts,
            links=torch.cat(links, 1),
            mutual=torch.cat(mutual),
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

    def _union(self) -> Adjacency:
        size, ends = self.num_nodes, self.links.T
        block, order = Block.from_edges(ends.flatten(), ends.flip(1).flatten(), size, size)
        return Adjacency(block, order.floor_divide_(2))


def count_between(numbers: Tensor, spans: Mapping[T, slice]) -> dict[T, int]:
    """How many of some sorted numbers lie in each span."""
    bounds = numbers.new_tensor([[span.start, span.stop] for span in spans.values()]).view(-1, 2)
    return dict(zip(spans, torch.searchsorted(numbers, bounds).diff()[:, 0].tolist(), strict=True))


def _pattern_hash(nodes: Nodes) -> np.ndarray:
    """Hash which of each row's features are positive, which rounding errors hardly change."""
    if nodes.x is None:
        return np.zeros(len(nodes), np.int64)
    x = nodes.x[:, :32] if isinstance(nodes.x, np.ndarray) else nodes.x
    return (x > 0) @ pd.util.hash_array(np.arange(1, x.shape[1] + 1)).view(np.int64)


def spans_of(counts: Mapping[T, int], start: int = 0) -> dict[T, slice]:
    """Lay runs of these lengths end to end."""
    bounds = pairwise(accumulate(counts.values(), initial=start))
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
