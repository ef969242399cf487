"""How likely two nodes are to be linked."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.graph import Relation, Schema
from zoo.nn.completion import fill
from zoo.nn.features import Projection
from zoo.nn.layers import GCNLayer, normalise_symmetrically
from zoo.nn.topology import Topology
from zoo.ops import Block, edge_dot

MAX_LOSS_PAIRS = 2048
"""Links, and as many random pairs, that each relation adds to the loss of one step."""


@dataclass(frozen=True)
class Pairs:
    """Node pairs of one relation, grouped by source so that scoring copies no embedding."""

    block: Block
    entries: Tensor
    """Where each pair stands in the block."""

    @classmethod
    def group(cls, pairs: Tensor, relation: Relation, topology: Topology) -> Self:
        rows = pairs[0] - topology.node_spans[relation.source].start
        block, order = Block.from_edges(
            rows, pairs[1], topology.counts[relation.source], topology.num_nodes
        )
        positions = torch.arange(len(order), device=order.device)
        return cls(block, torch.empty_like(order).index_copy_(0, order, positions))


class EdgePredictor(nn.Module):
    """``q_ij = sigmoid(z_i W_r z_j + b_r)`` on unit embeddings ``z``, symmetric within a type."""

    def __init__(self, schema: Schema, in_channels: int, channels: int, num_layers: int) -> None:
        super().__init__()
        self.relations = schema.relations
        widths = [in_channels] * num_layers + [channels]
        # It starts as the cosine of the leading components, which already finds most links.
        ranks = {name: in_channels if width else 0 for name, width in schema.widths.items()}
        self.inputs = Projection(replace(schema, widths=ranks), widths[0])
        for weight in self.inputs.weights:
            nn.init.eye_(weight)
        self.layers = nn.ModuleList(GCNLayer(*ends) for ends in pairwise(widths))
        self.forms = nn.Parameter(6 * torch.eye(channels).repeat(len(self.relations), 1, 1))
        self.biases = nn.Parameter(torch.full([len(self.relations)], -1.0))

    def embed(self, sketch: dict[str, Tensor], topology: Topology) -> Tensor:
        """``z``, from the feature sketch and the given links."""
        given = _given_flags(topology)
        z = fill(self.inputs(sketch, topology.counts), topology, given)
        for depth, layer in enumerate(self.layers):
            around = topology.adjacency(loops=True)
            scaled = normalise_symmetrically(
                around.block, around.weigh(given), topology.degrees(given)
            )
            z = layer(z.relu() if depth else z, around.block, scaled)
        return F.normalize(z, eps=1e-3)

    def queries(self, z: Tensor, relation: Relation, topology: Topology) -> Tensor:
        """``z_i W_r`` for every node of the relation's source type."""
        form = self.forms[self.relations.index(relation)]
        if relation.source == relation.target:
            form = (form + form.T) / 2
        return z[topology.node_spans[relation.source]] @ form

    def score(self, queries: Tensor, z: Tensor, relation: Relation, pairs: Pairs) -> Tensor:
        """The logits of some pairs."""
        bias = self.biases[self.relations.index(relation)]
        return edge_dot(pairs.block, queries, z).index_select(0, pairs.entries) + bias

    def forward(self, z: Tensor, topology: Topology) -> Tensor:
        """The logit of every link."""
        logits = [z.new_empty(0)]
        for relation in self.relations:
            queries = self.queries(z, relation, topology)
            logits.append(self.score(queries, z, relation, _link_pairs(relation, topology)))
        return torch.cat(logits)

    def loss(self, z: Tensor, topology: Topology) -> Tensor:
        """Binary cross-entropy on sampled links, and on the same sources with random targets."""
        losses = []
        for relation, span in topology.given_spans.items():
            count = min(span.stop - span.start, MAX_LOSS_PAIRS)
            if count:
                links = topology.links[:, draw(span, [count], z.device)]
                strangers = draw(topology.node_spans[relation.target], [count], z.device)
                both = torch.cat([links, torch.stack([links[0], strangers])], 1)
                pairs = Pairs.group(both, relation, topology)
                queries = self.queries(z, relation, topology)
                real, fake = self.score(queries, z, relation, pairs).chunk(2)
                losses.append((F.softplus(-real) + F.softplus(fake)).mean() / 2)
        return torch.stack(losses).mean() if losses else z.new_zeros(())


def draw(span: slice, shape: list[int], device: torch.device) -> Tensor:
    """Random positions within a span."""
    return torch.randint(span.start, span.stop, shape, device=device)


def _given_flags(topology: Topology) -> Tensor | None:
    """Link weights that leave out the added links, if there are any."""
    if topology.given_spans == topology.link_spans:
        return None
    flags = torch.zeros(topology.num_links, device=topology.device)
    for span in topology.given_spans.values():
        flags[span] = 1
    return flags


def _link_pairs(relation: Relation, topology: Topology) -> Pairs:
    links = topology.links[:, topology.link_spans[relation]]
    return topology.derive(("pairs", relation), lambda: Pairs.group(links, relation, topology))
