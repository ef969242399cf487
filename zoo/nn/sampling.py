"""The part of a graph that one mini-batch reads."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from zoo.graph.instances import Instances
from zoo.graph.metapaths import MetaPath
from zoo.graph.sampling import sample_entries
from zoo.nn.completion import HOPS, nearest_donors
from zoo.nn.routes import keys_of, routes_of
from zoo.nn.topology import Adjacency, Topology, count_between, spans_of
from zoo.ops import Block, distinct, places_of


@dataclass(frozen=True, eq=False, kw_only=True)
class Sample(Topology):
    """Some nodes of a graph, in its order, each of which hears only what was drawn for it."""

    whole: Topology
    nodes: Tensor
    """Each node's number in the whole graph. It stays on the CPU."""
    heard: Adjacency
    lenders: Adjacency
    instances: dict[MetaPath, Instances]
    unheard_degrees: Tensor
    """The degree in the whole graph of each node for which no neighbours were drawn."""

    def neighbours(self) -> Adjacency:
        return self.heard

    def donors(self) -> Adjacency:
        return self.lenders

    def degrees(self, weight: Tensor | None) -> Tensor:
        typical = 1 if weight is None or not len(weight) else weight.detach().mean()
        return super().degrees(weight) + typical * self.unheard_degrees

    def locate(self, nodes: Tensor) -> Tensor:
        """The numbers here of some of the whole graph's nodes."""
        return torch.searchsorted(self.nodes, nodes).to(self.device)

    def to(self, device: torch.device) -> Self:
        if device == self.device:
            return self
        return replace(
            super().to(device),
            heard=self.heard.to(device),
            lenders=self.lenders.to(device),
            unheard_degrees=self.unheard_degrees.to(device),
        )


class Sampler:
    """Gathers a :class:`Sample` hop by hop, on the CPU, by torch's global random generator.

    What a node hears is drawn once, when it is first asked for. The methods take sorted, distinct
    nodes of the whole graph.
    """

    def __init__(self, whole: Topology, nodes: Tensor) -> None:
        self.whole = whole
        self._touched = [nodes]
        self._heard, self._lenders = _Draws(whole), _Draws(whole)
        self._walked = nodes[:0]
        self._instances: dict[MetaPath, list[Instances]] = defaultdict(list)

    @property
    def nodes(self) -> Tensor:
        """All that were reached so far."""
        self._touched = [union(*self._touched)]
        return self._touched[0]

    def add_neighbours(self, nodes: Tensor, fan_out: int) -> Tensor:
        """Draw neighbours in each relation, and return them together with the nodes."""
        senders = self._heard.draw(self.whole.neighbours(), nodes, fan_out)
        self._touched.append(senders)
        return union(nodes, senders)

    def add_donors(self, nodes: Tensor, fan_out: int) -> None:
        """Draw the nodes from which the featureless ones take their features."""
        for _ in range(HOPS):
            featureless = union(nodes[~self.whole.attributed[nodes]])
            nodes = self._lenders.draw(nearest_donors(self.whole), featureless, fan_out)
            self._touched.append(nodes)

    def add_instances(
        self, nodes: Tensor, paths: Sequence[MetaPath], fan_out: int, cap: int, read: slice
    ) -> Tensor:
        """Draw instances of each path, and return the nodes with those at the positions read."""
        whole, reached = self.whole, [nodes]
        fresh = _without(nodes, self._walked)
        self._walked = union(self._walked, fresh)
        starts = whole.within_types(fresh)
        for path in paths:
            own = starts[path.start].numpy()
            # Given room for all that evaluation reads, training reads the same.
            seeds = keys_of(whole, path.start)[own] ^ (_seed() if fan_out < cap else 0)
            drawn = routes_of(whole, path, cap).sample(own, seeds, min(fan_out, cap))
            visited = torch.from_numpy(drawn.nodes + whole.offsets(path.types))
            self._instances[path].append(replace(drawn, nodes=visited.numpy()))
            self._touched.append(visited.flatten())
            reached.append(visited[read].flatten())
        return union(*reached)

    def finish(self) -> Sample:
        whole, nodes = self.whole, self.nodes
        place = places_of(nodes, whole.num_nodes)
        heard, lenders = self._heard.joined(), self._lenders.joined()
        followed = {
            path: np.hstack([part.links for part in parts])
            for path, parts in self._instances.items()
        }
        used = [heard.link, lenders.link, *(torch.from_numpy(a.ravel()) for a in followed.values())]
        links, numbers = distinct(torch.cat(used))
        heard_links, lender_links, *path_links = numbers.split([len(part) for part in used])

        counts = count_between(nodes, whole.node_spans)
        spans, instances = spans_of(counts), {}
        for (path, steps), own_links in zip(followed.items(), path_links, strict=True):
            visited = place.numpy()[np.hstack([part.nodes for part in self._instances[path]])]
            instances[path] = Instances.grouped(
                visited - np.c_[[spans[name].start for name in path.types]],
                own_links.numpy().reshape(steps.shape),
                tuple(counts[name] for name in path.types),
            )
        rowptr = whole.neighbours().block.rowptr
        degrees = rowptr[nodes + 1] - rowptr[nodes]
        return Sample(
            counts=counts,
            keys=whole.keys[nodes],
            signatures=whole.signatures[nodes],
            attributed=whole.attributed[nodes],
            link_counts=count_between(links, whole.link_spans),
            given_counts=count_between(links, whole.given_spans),
            links=torch.stack([place[ends[links]] for ends in whole.links]),
            mutual=whole.mutual[links],
            piecewise=True,
            whole=whole,
            nodes=nodes,
            heard=heard.adjacency(place, heard_links, len(nodes)),
            lenders=lenders.adjacency(place, lender_links, len(nodes)),
            instances=instances,
            unheard_degrees=degrees.index_fill(0, place[self._heard.asked], 0),
        )


class _Entries(NamedTuple):
    """Drawn entries, by the whole graph's numbers."""

    receiver: Tensor
    sender: Tensor
    link: Tensor
    scale: Tensor

    def adjacency(self, place: Tensor, link: Tensor, size: int) -> Adjacency:
        block, order = Block.from_edges(place[self.receiver], place[self.sender], size, size)
        return Adjacency(block, link[order], self.scale[order])


class _Draws:
    """The entries that were drawn from an adjacency, at most once for each row."""

    def __init__(self, whole: Topology) -> None:
        self.asked = none = torch.empty(0, dtype=torch.long)
        self._relation_ends = np.array([span.stop for span in whole.link_spans.values()], np.int64)
        self._parts = [_Entries(none, none, none, torch.empty(0))]

    def draw(self, adjacency: Adjacency, rows: Tensor, fan_out: int) -> Tensor:
        """Draw for the rows that are new, and return the senders."""
        block, link, rows = adjacency.block, adjacency.link, _without(rows, self.asked)
        self.asked = union(self.asked, rows)
        pattern = block.rowptr.numpy(), link.numpy(), self._relation_ends
        drawn = sample_entries(*pattern, rows.numpy(), fan_out, np.uint64(_seed()))
        entries, receivers, scales = map(torch.from_numpy, drawn)
        self._parts.append(_Entries(receivers, block.col[entries], link[entries], scales))
        return self._parts[-1].sender

    def joined(self) -> _Entries:
        return _Entries(*map(torch.cat, zip(*self._parts, strict=True)))


def union(*nodes: Tensor) -> Tensor:
    """The distinct nodes, sorted."""
    return distinct(torch.cat(nodes))[0]


def _without(nodes: Tensor, others: Tensor) -> Tensor:
    if not len(others):
        return nodes
    return nodes[others[torch.searchsorted(others, nodes).clamp_max(len(others) - 1)] != nodes]


def _seed() -> int:
    return int(torch.randint(2**63 - 1, (), device="cpu"))
