"""Hu et al., Heterogeneous Graph Transformer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.graph import Relation, Schema
from zoo.nn.backbones.base import Backbone, Inbox, Reader
from zoo.nn.backbones.typed import TypedLinear
from zoo.nn.topology import Adjacency, Rows, Topology, count_between
from zoo.ops import aggregate, distinct, edge_dot, edge_softmax, linear


@dataclass(frozen=True, eq=False)
class TypedAdjacency:
    """Incoming edges, with a column for each node and each kind of edge that it sends along.

    Kind ``2r`` is relation ``r`` and kind ``2r + 1`` its reverse. Only pairs that occur have a
    column, so a relation costs in proportion to the nodes that it touches.
    """

    adjacency: Adjacency
    nodes: Tensor
    """The node of each row, then that of each column. Columns go kind after kind."""
    rows_per_type: list[int]
    columns_per_kind: list[int]

    @classmethod
    def build(cls, topology: Topology, relations: tuple[Relation, ...], rows: Rows) -> Self:
        """Gather the edges that enter some sorted nodes."""
        rows, size = topology.numbers(rows), topology.num_nodes
        around = topology.neighbours().take_rows(rows)
        link, sender = around.link, around.block.col
        ends = link.new_tensor([span.stop for span in topology.link_spans.values()])
        forward = link.new_tensor([2 * relations.index(r) for r in topology.link_spans])
        backwards = (topology.links[1].index_select(0, link) == sender) & ~topology.mutual[link]
        kind = forward[torch.bucketize(link, ends, right=True)] + backwards
        columns, col = distinct(kind * size + sender)
        return cls(
            around.with_columns(col, len(columns)),
            torch.cat([rows, columns % size]),
            list(count_between(rows, topology.node_spans).values()),
            (columns // size).bincount(minlength=2 * len(relations)).tolist(),
        )


class RelationalLinear(nn.Module):
    """A linear map per node type, followed in each head by a matrix per kind of edge."""

    sender_types: Tensor

    def __init__(self, schema: Schema, channels: int, heads: int) -> None:
        super().__init__()
        types = [
            schema.node_types.index(name) for r in schema.relations for name in (r.source, r.target)
        ]
        self.register_buffer(
            "sender_types", torch.tensor(types, dtype=torch.long), persistent=False
        )
        self.typed = TypedLinear(len(schema.node_types), channels)
        # Starting from the identity, a rare relation behaves sensibly before it has been learned.
        self.relation = nn.Parameter(torch.eye(channels // heads).repeat(len(types), heads, 1, 1))

    def forward(self, senders: Sequence[Tensor], scale: Tensor | None = None) -> Tensor:
        """Map each kind's rows to ``[rows, heads, width]``, times a scale per kind and head."""
        heads = self.relation.shape[1:3]
        relation = self.relation if scale is None else self.relation * scale[..., None, None]
        # Composing the two maps first leaves one product per row, and nothing in between to store.
        affine = torch.cat([self.typed.weight, self.typed.bias[..., None]], 2)
        affine = affine.index_select(0, self.sender_types).unflatten(1, heads)
        composed = (relation.mT @ affine).flatten(1, 2)
        pieces = zip(senders, composed, strict=True)
        mapped = [linear(rows, both[:, :-1], both[:, -1]) for rows, both in pieces if len(rows)]
        return torch.cat(mapped or [composed.new_empty(0, heads.numel())]).unflatten(1, heads)


class HGTLayer(nn.Module):
    """``g · W GELU(Σ_s a_st v_s W_r) + (1 - g) · x_t``; PyG's ``HGTConv``.

    Per head, ``a_st ∝ w_st exp((k_s W'_r) · q_t μ_r / √d)`` across all edges that enter ``t``.
    Without ``skip`` the second term is left to the caller's own residual.
    """

    def __init__(self, schema: Schema, channels: int, heads: int, *, skip: bool) -> None:
        super().__init__()
        self.skip = skip
        self.queries = TypedLinear(len(schema.node_types), channels)
        self.keys = RelationalLinear(schema, channels, heads)
        self.values = RelationalLinear(schema, channels, heads)
        self.priors = nn.Parameter(torch.ones(2 * len(schema.relations), heads))
        self.outputs = TypedLinear(len(schema.node_types), channels)
        self.gates = nn.Parameter(torch.ones(len(schema.node_types)))

    def forward(self, x: Tensor, edges: TypedAdjacency, weight: Tensor | None) -> Tensor:
        """Update the receivers, given the states of ``edges.nodes``."""
        block, rows_per_type = edges.adjacency.block, edges.rows_per_type
        parts = x.split(rows_per_type + edges.columns_per_kind)
        receivers, senders = parts[: len(rows_per_type)], parts[len(rows_per_type) :]
        head_width = x.shape[1] // self.priors.shape[1]
        keys = self.keys(senders, self.priors / head_width**0.5)
        values = self.values(senders)
        queries = torch.cat(
            [self.queries(own, node_type) for node_type, own in enumerate(receivers)]
        )
        scores = edge_dot(block, queries.unflatten(1, keys.shape[1:]), keys)
        attention = edge_softmax(block, scores, edges.adjacency.weigh(weight))
        heard = F.gelu(aggregate(block, attention, values).flatten(1)).split(rows_per_type)

        updates = []
        for node_type, own in enumerate(receivers):
            gate = self.gates[node_type].sigmoid()
            update = gate * self.outputs(heard[node_type], node_type)
            updates.append(update + (1 - gate) * own if self.skip else update)
        return torch.cat(updates)


class HGT(Backbone):
    """Attention over all of a node's edges, with parameters per node type and per relation."""

    def make_layer(self) -> nn.Module:
        channels, heads = self.settings.hidden_channels, self.settings.heads
        # The stack's residual takes the place of the skip, and carries the input free of dropout.
        return HGTLayer(self.schema, channels, heads, skip=not self.settings.residual)

    def reader(self, topology: Topology, weight: Tensor | None) -> Reader:
        relations = self.schema.relations

        def read(rows: Rows) -> Inbox:
            build = partial(TypedAdjacency.build, topology, relations)
            edges = topology.for_rows(f"hgt {relations}", rows, build)
            return Inbox(edges.nodes, (edges, weight))

        return read
