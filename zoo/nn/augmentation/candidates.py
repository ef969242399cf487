"""Links worth adding, found without scoring all pairs."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.graph import Relation
from zoo.nn.augmentation.edge_predictor import EdgePredictor, Pairs, draw
from zoo.nn.sampling import Sample
from zoo.nn.topology import Topology

MIN_DRAWS = 6
"""The fewest nodes that each way of looking adds to a source's pool."""
SOURCES_AT_ONCE = 1 << 16


class AddedLinks(nn.Module):
    """Links held by their ends' signatures, so that they fit any graph that has those nodes."""

    rows: Tensor
    """Relation numbers, and the sources' and targets' signatures ``[3, n]``."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("rows", torch.empty(3, 0, dtype=torch.long))

    def remember(self, added: Sequence[Tensor], topology: Topology) -> None:
        """Hold each relation's pairs ``[2, n]``, in place of the former ones."""
        numbered = [
            F.pad(topology.signatures[pairs], (0, 0, 1, 0), value=number)
            for number, pairs in enumerate(added)
        ]
        self.rows = torch.cat([self.rows[:, :0], *numbered], 1)

    def extend(self, topology: Topology) -> Topology:
        """Append the links whose ends are both present and not linked already.

        A sample holds them as it is, having been drawn from the extended graph.
        """
        if not self.rows.shape[1] or isinstance(topology, Sample):
            return topology
        latest: list[tuple[Tensor, Topology]] = topology.derive("extended", list)
        if not (latest and torch.equal(latest[0][0], self.rows)):
            with torch.inference_mode(False):
                latest[:] = [(self.rows.clone(), topology.with_links(self._pairs(topology)))]
        return latest[0][1]

    def locate(self, signatures: Tensor) -> Tensor:
        """Each link's ends ``[2, n]`` as positions among these signatures, or -1."""
        return _find(self.rows[1:], signatures)

    def _pairs(self, topology: Topology) -> list[Tensor]:
        ends, added = self.locate(topology.signatures), []
        for number, relation in enumerate(topology.link_counts):
            pairs = ends[:, (self.rows[0] == number) & (ends >= 0).all(0)]
            added.append(pairs[:, ~_link_test(relation, topology)(pairs)])
        return added

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *args: Any) -> None:
        # The number of links is known only from what is loaded.
        self.rows = self.rows.new_empty(state.get(f"{prefix}rows", self.rows).shape)
        super()._load_from_state_dict(state, prefix, *args)


@torch.no_grad()
def propose_links(
    predictor: EdgePredictor, z: Tensor, topology: Topology, relation: Relation, count: int
) -> Tensor:
    """Up to ``count`` likely pairs ``[2, n]`` that the relation does not link yet.

    Each source offers its best few out of a pool of short walks, similar nodes and random draws.
    """
    if not count:
        return topology.links[:, :0]
    sources, targets = topology.node_spans[relation.source], topology.node_spans[relation.target]
    everyone = torch.arange(sources.start, sources.stop, device=z.device)[:, None]
    offered = math.ceil(2 * count / len(everyone))
    draws = max(offered, MIN_DRAWS)
    queries, is_linked = predictor.queries(z, relation, topology), _link_test(relation, topology)
    # Two steps close a triangle within a type; between two types it takes three.
    steps = 2 if relation.source == relation.target else 3
    pools = [
        _walk(everyone.expand(-1, draws), steps, topology),
        _similar(queries, z[targets], 2 * draws) + targets.start,
        draw(targets, [len(everyone), draws], z.device),
    ]

    def offers(own: Tensor, *parts: Tensor) -> tuple[Tensor, Tensor]:
        pool = torch.cat(parts, 1).sort(1)[0]
        pairs = torch.stack([own.expand_as(pool), pool]).flatten(1)
        scores = predictor.score(queries, z, relation, Pairs.group(pairs, relation, topology))

        fresh = pool.diff(dim=1, prepend=pool[:, :1] - 1) > 0
        usable = ~is_linked(pairs).view_as(pool) & fresh & (pool != own)
        usable &= (pool >= targets.start) & (pool < targets.stop)
        best, columns = scores.view_as(pool).masked_fill(~usable, -math.inf).topk(offered)
        return best, pool.gather(1, columns)

    pieces = map(offers, *(rows.split(SOURCES_AT_ONCE) for rows in (everyone, *pools)))
    best, partners = map(torch.cat, zip(*pieces, strict=True))
    chosen = torch.stack([everyone.expand_as(partners), partners])[:, best.isfinite()]
    # Within a type both ends may offer the same pair.
    sorted_keys, order = _pair_keys(chosen, topology).sort(stable=True)
    distinct = order[sorted_keys.diff(prepend=sorted_keys[:1] - 1) > 0]
    ranked = best[best.isfinite()][distinct].argsort(descending=True, stable=True)
    return chosen[:, distinct[ranked[:count]]]


def _find(wanted: Tensor, among: Tensor) -> Tensor:
    """The position of each wanted value, or -1."""
    if not len(among):
        return torch.full_like(wanted, -1)
    ranked, order = among.sort()
    nearest = torch.searchsorted(ranked, wanted.contiguous()).clamp_max(len(among) - 1)
    return torch.where(ranked[nearest] == wanted, order[nearest], -1)


def _link_test(relation: Relation, topology: Topology) -> Callable[[Tensor], Tensor]:
    """What flags the pairs ``[2, n]`` that the relation links."""
    linked = _pair_keys(topology.links[:, topology.link_spans[relation]], topology).sort()[0]
    linked = F.pad(linked, (0, 1), value=topology.num_nodes**2)

    def is_linked(pairs: Tensor) -> Tensor:
        keys = _pair_keys(pairs, topology)
        return linked[torch.searchsorted(linked, keys)] == keys

    return is_linked


def _pair_keys(pairs: Tensor, topology: Topology) -> Tensor:
    return torch.minimum(*pairs) * topology.num_nodes + torch.maximum(*pairs)


def _walk(nodes: Tensor, steps: int, topology: Topology) -> Tensor:
    block = topology.adjacency(loops=False).block
    for _ in range(steps):
        first, degree = block.rowptr[nodes], block.rowptr.diff()[nodes]
        entry = first + torch.randint_like(nodes, 2**31) % degree.clamp_min(1)
        nodes = torch.where(degree > 0, block.col[entry.clamp_max(block.num_edges - 1)], nodes)
    return nodes


def _similar(queries: Tensor, keys: Tensor, count: int) -> Tensor:
    """Per query, ``count`` keys that lie on its side of the most of some random hyperplanes."""
    bits = len(keys).bit_length()
    planes = torch.randn(keys.shape[1], bits, device=keys.device)
    place_values = 2 ** torch.arange(bits, device=keys.device)
    codes, order = ((keys @ planes > 0) * place_values).sum(1).sort(stable=True)
    nearest = torch.searchsorted(codes, ((queries @ planes > 0) * place_values).sum(1))
    window = torch.arange(count, device=keys.device) - count // 2
    return order[(nearest[:, None] + window) % len(keys)]
