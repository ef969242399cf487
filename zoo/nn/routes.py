"""A topology's links, arranged for following meta-paths."""

import numpy as np

from zoo.graph.instances import Hop, Routes
from zoo.graph.metapaths import MetaPath, Step
from zoo.nn.topology import Topology


def routes_of(
    topology: Topology, path: MetaPath, cap: int, live: np.ndarray | None = None
) -> Routes:
    """The ways along a path, over the live links or else over all."""

    def build() -> Routes:
        hops = [_hop(topology, step) for step in path.steps]
        return Routes(hops, topology.counts[path.start], cap, live)

    return topology.derive(("routes", path, cap), build) if live is None else build()


def keys_of(topology: Topology, node_type: str) -> np.ndarray:
    """The hashes of one type's ids."""
    return topology.keys[topology.node_spans[node_type]].numpy(force=True)


def _hop(topology: Topology, step: Step) -> Hop:
    def build() -> Hop:
        first = topology.offsets([step.source, step.target])
        ends, numbers = [np.empty((2, 0), np.int64)], [np.empty(0, np.int64)]
        for relation, span in topology.link_spans.items():
            if step.follows(relation):
                links = topology.links[:, span].numpy(force=True)
                for source, directed in ((relation.source, links), (relation.target, links[::-1])):
                    if source == step.source:
                        ends.append(directed - first)
                        numbers.append(np.arange(span.start, span.stop))
        num_nodes, keys = topology.counts[step.source], keys_of(topology, step.target)
        return Hop.from_links(np.hstack(ends), np.hstack(numbers), num_nodes, keys)

    return topology.derive(("hop", step), build)
