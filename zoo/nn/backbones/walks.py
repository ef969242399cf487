"""A topology's meta-path instances as blocks, for all nodes or for some."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np
import torch
from torch import Tensor

from zoo.graph.instances import Instances
from zoo.graph.metapaths import MetaPath
from zoo.nn.routes import keys_of, routes_of
from zoo.nn.sampling import Sample
from zoo.nn.topology import Topology, count_between, spans_of
from zoo.ops import Block, distinct


class Walks:
    """The sampled instances of one meta-path. The rows of its blocks are the starting nodes."""

    def __init__(self, instances: Instances, device: torch.device) -> None:
        self.instances = instances
        self.device = device
        self.links = self._tensor(instances.links)

    @cached_property
    def positions(self) -> list[Block]:
        """Per position on the path, a block with an entry for each instance's node there."""
        rowptr = self._tensor(self.instances.rowptr)
        visited = zip(self.instances.nodes, self.instances.type_sizes, strict=True)
        return [Block(rowptr, self._tensor(nodes), size) for nodes, size in visited]

    @cached_property
    def pairs(self) -> tuple[Block, Tensor]:
        """A block with an entry for each distinct last node, and each instance's entry in it."""
        rowptr, col, pair = map(self._tensor, self.instances.distinct_pairs())
        return Block(rowptr, col, self.instances.type_sizes[-1]), pair

    def weigh(self, weight: Tensor | None) -> Tensor | None:
        """Give each instance the product of its links' weights; None if all weigh 1."""
        if weight is None or not len(self.links):
            return None
        return reduce(torch.mul, (weight.index_select(0, link) for link in self.links))

    def _tensor(self, array: np.ndarray) -> Tensor:
        # What validation builds, training may use again.
        with torch.inference_mode(False):
            return torch.from_numpy(array).to(self.device)


def sample_walks(topology: Topology, path: MetaPath, cap: int, weight: Tensor | None) -> Walks:
    """Sample a path's instances so that links of weight zero take up none of the cap."""

    def sample(live: np.ndarray | None = None) -> Instances:
        keys = keys_of(topology, path.start)
        return routes_of(topology, path, cap, live).sample(np.arange(len(keys)), keys, cap)

    whole = topology.derive(("walks", path, cap), lambda: Walks(sample(), topology.device))
    if weight is None or whole.instances.complete:
        return whole
    live = (weight > 0).numpy(force=True)
    if live.all():
        return whole
    # Every layer and pass of a training step sees the same links, so the latest sample is kept.
    latest: dict[bytes, Walks] = topology.derive(("latest walks", path, cap), dict)
    pattern = np.packbits(live).tobytes()
    if pattern not in latest:
        latest.clear()
        instances = sample(live).with_near_misses(whole.instances, live)
        latest[pattern] = Walks(instances, topology.device)
    return latest[pattern]


def instance_source(
    topology: Topology, path: MetaPath, cap: int, weight: Tensor | None
) -> Callable[[np.ndarray], Instances]:
    """What gives any sorted starts their share of :func:`sample_walks`, without the others'."""
    if isinstance(topology, Sample):
        return topology.instances[path].starting_at
    keys, routes = keys_of(topology, path.start), routes_of(topology, path, cap)
    if weight is None or (live := (weight > 0).numpy(force=True)).all():
        return lambda starts: routes.sample(starts, keys[starts], cap)
    live_routes = routes_of(topology, path, cap, live)

    def sample(starts: np.ndarray) -> Instances:
        alive, whole = (each.sample(starts, keys[starts], cap) for each in (live_routes, routes))
        return alive.with_near_misses(whole, live)

    return sample


def compact_walks(
    topology: Topology, instances: Mapping[MetaPath, Instances], read: slice
) -> tuple[Tensor, dict[MetaPath, Walks]]:
    """The sorted nodes at the positions read, and walks from the starts through those alone."""
    visited = [
        own.nodes[read] + topology.offsets(path.types)[read] for path, own in instances.items()
    ]
    flat = np.concatenate([np.empty(0, np.int64), *(nodes.ravel() for nodes in visited)])
    senders, places = distinct(torch.from_numpy(flat))
    counts = count_between(senders, topology.node_spans)
    spans, walks = spans_of(counts), {}
    for (path, own), nodes, place in zip(
        instances.items(), visited, places.split([nodes.size for nodes in visited]), strict=True
    ):
        types, num_starts = path.types[read], len(own.rowptr) - 1
        at = zip(place.numpy().reshape(nodes.shape), types, strict=True)
        starts = np.arange(num_starts).repeat(np.diff(own.rowptr))
        numbered = np.stack([starts, *(numbers - spans[name].start for numbers, name in at)])
        sizes = (num_starts, *(counts[name] for name in types))
        walks[path] = Walks(replace(own, nodes=numbered, type_sizes=sizes), topology.device)
    return senders.to(topology.device), walks
