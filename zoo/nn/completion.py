"""Features for the nodes that have none, made from their neighbours'."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.nn.topology import Adjacency, Topology
from zoo.ops import Block, aggregate, edge_dot, edge_softmax

HOPS = 2
"""How far features travel. A fixed reach keeps each prediction local."""

Scorer = Callable[[Tensor, Block], Tensor]


def fill(
    x: Tensor, topology: Topology, weight: Tensor | None = None, score: Scorer | None = None
) -> Tensor:
    """Give each featureless node its nearest attributed nodes' weighted mean, at unit length.

    Args:
        x: Rows ``[nodes, channels]``, zero where a node has no features.
        score: Attention scores ``[entries, heads]`` for some rows' block; the heads are averaged.
    """
    plan = partial(_hops, topology, weight, x.dtype)
    # Without weights, who fills whom depends on the links alone.
    hops = topology.derive(("hops", x.dtype), lambda: list(plan())) if weight is None else plan()
    for rows, block, usable in hops:
        scores = score(rows, block) if score else x.new_zeros(len(usable), 1)
        shares = edge_softmax(block, scores, usable).mean(1)
        # A mean shrinks with every neighbour that disagrees, which would mute the busiest nodes.
        means = F.normalize(aggregate(block, shares, x), eps=0.01)
        x = x.index_add(0, rows, means.to(x.dtype))
    return x


def _hops(
    topology: Topology, weight: Tensor | None, dtype: torch.dtype
) -> Iterator[tuple[Tensor, Block, Tensor]]:
    """For each hop, the nodes still to fill, their donors, and what each donor weighs."""
    known = topology.attributed
    rows, gaps = _gaps(topology)
    for hop in range(HOPS):
        if hop:
            rows, gaps = _rows_of(topology, ~known)
        if not gaps.block.num_edges:
            break
        usable = known.index_select(0, gaps.block.col).to(dtype)
        if (entry_weight := gaps.weigh(weight)) is not None:
            usable = usable * entry_weight
        yield rows, gaps.block, usable
        reached = usable.new_zeros(len(rows)).index_add_(0, gaps.block.row, usable.detach()) > 0
        known = known.index_put((rows,), reached)


def nearest_donors(topology: Topology) -> Adjacency:
    """Each featureless node's neighbours that :func:`fill` reads when no link is dropped."""

    def build() -> Adjacency:
        rows, gaps = _gaps(topology)
        block, distance = gaps.block, torch.where(topology.attributed, 0, HOPS + 1).byte()
        receivers = rows[block.row]
        for hop in range(HOPS):
            reached = (distance[block.col] == hop) & (distance[receivers] > hop)
            distance[receivers[reached]] = hop + 1
        nearer = distance[block.col] < distance[receivers].clamp_max(HOPS)
        sizes = receivers[nearer].bincount(minlength=topology.num_nodes)
        kept = Block(F.pad(sizes.cumsum(0), (1, 0)), block.col[nearer], topology.num_nodes)
        return Adjacency(kept, gaps.link[nearer])

    return topology.derive("nearest donors", build)


def _gaps(topology: Topology) -> tuple[Tensor, Adjacency]:
    return topology.derive("gaps", lambda: _rows_of(topology, ~topology.attributed))


def _rows_of(topology: Topology, chosen: Tensor) -> tuple[Tensor, Adjacency]:
    rows = chosen.nonzero()[:, 0]
    return rows, topology.donors().take_rows(rows)


class NoiseCompletion(nn.Module):
    """The ablation: a fixed random row per featureless node, picked by a hash of its id."""

    noise: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("noise", F.normalize(torch.randn(1024, channels)))

    def forward(self, x: Tensor, z: Tensor, topology: Topology, weight: Tensor | None) -> Tensor:
        noise = self.noise[topology.keys % len(self.noise)]
        return torch.where(topology.attributed[:, None], x, noise)


class MeanCompletion(nn.Module):
    """The plain neighbour mean, which models without SSDA use."""

    def forward(self, x: Tensor, z: Tensor, topology: Topology, weight: Tensor | None) -> Tensor:
        return fill(x, topology, weight)


class AttentionCompletion(nn.Module):
    """HGNN-AC: neighbours count by ``LeakyReLU(z_i W z_j)`` on topological embeddings ``z``."""

    def __init__(self, embedding_channels: int, heads: int) -> None:
        super().__init__()
        # Zero scores make it start as the plain mean.
        self.bilinear = nn.Parameter(torch.zeros(embedding_channels, heads, embedding_channels))

    def forward(self, x: Tensor, z: Tensor, topology: Topology, weight: Tensor | None) -> Tensor:
        def score(rows: Tensor, block: Block) -> Tensor:
            queries = torch.tensordot(z.index_select(0, rows), self.bilinear, 1)
            scores = [edge_dot(block, query, z) for query in queries.unbind(1)]
            return F.leaky_relu(torch.stack(scores, 1), 0.2)

        return fill(x, topology, weight, score)
