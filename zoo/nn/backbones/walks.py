"""A topology's meta-path instances as blocks, sampled once and kept."""

from functools import cached_property, reduce

import numpy as np
import torch
from torch import Tensor

from zoo.graph.instances import Hop, Instances, sample_instances
from zoo.graph.metapaths import MetaPath, Step
from zoo.nn.topology import Topology
from zoo.ops import Block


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
        hops = [_hop(topology, step) for step in path.steps]
        return sample_instances(hops, _keys(topology, path.start), cap, live)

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


def _keys(topology: Topology, node_type: str) -> np.ndarray:
    return topology.keys[topology.node_spans[node_type]].numpy(force=True)


def _hop(topology: Topology, step: Step) -> Hop:
    def build() -> Hop:
        first = [[topology.node_spans[name].start] for name in (step.source, step.target)]
        ends, numbers = [np.empty((2, 0), np.int64)], [np.empty(0, np.int64)]
        for relation, span in topology.link_spans.items():
            if step.follows(relation):
                links = topology.links[:, span].numpy(force=True)
                for source, directed in ((relation.source, links), (relation.target, links[::-1])):
                    if source == step.source:
                        ends.append(directed - first)
                        numbers.append(np.arange(span.start, span.stop))
        num_nodes, keys = topology.counts[step.source], _keys(topology, step.target)
        return Hop.from_links(np.hstack(ends), np.hstack(numbers), num_nodes, keys)

    return topology.derive(("hop", step), build)
