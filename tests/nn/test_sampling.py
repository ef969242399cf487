"""What a sample of a graph holds."""

from collections import Counter

import numpy as np
import pytest
import torch

from zoo.graph import Edges, Graph, Nodes, Relation
from zoo.nn.completion import fill
from zoo.nn.sampling import Sampler
from zoo.nn.topology import Topology
from zoo.ops import distinct


def sample_around(whole, nodes, fan_out):
    sampler = Sampler(whole, nodes)
    sampler.add_neighbours(nodes, fan_out)
    return sampler.finish()


def heard(topology, row, numbers):
    """The relation, sender and scale of each of a row's entries."""
    around = topology.neighbours().take_rows(torch.tensor([row]))
    relations = [r for r, count in topology.link_counts.items() for _ in range(count)]
    scales = torch.ones(len(around.link)) if around.scale is None else around.scale
    entries = zip(around.link, numbers[around.block.col].tolist(), scales.tolist(), strict=True)
    return [(relations[link], sender, scale) for link, sender, scale in entries]


@pytest.mark.parametrize("seed", range(3))
def test_a_node_hears_its_fan_out_of_each_relation_scaled_to_its_degree(make_papers, seed):
    torch.manual_seed(seed)
    whole = Topology.from_graph(make_papers(seed))
    everyone = torch.arange(whole.num_nodes)
    nodes = everyone[::3].clone()

    sample = sample_around(whole, nodes, fan_out=2)

    for node, row in zip(nodes.tolist(), sample.locate(nodes).tolist(), strict=True):
        real, drawn = heard(whole, node, everyone), heard(sample, row, sample.nodes)
        assert len(set(drawn)) == len(drawn)
        assert {entry[:2] for entry in drawn} <= {entry[:2] for entry in real}
        degrees = Counter(entry[0] for entry in real)
        assert Counter(entry[0] for entry in drawn) == {r: min(n, 2) for r, n in degrees.items()}
    torch.testing.assert_close(sample.degrees(None), whole.degrees(None)[sample.nodes])


def star(size):
    leaves = Nodes(list(map(str, range(size))), x=np.ones((size, 1), np.float32))
    spokes = Edges(np.stack([np.zeros(size, np.int64), np.arange(size)]))
    graph = Graph({"hub": Nodes(["h"]), "leaf": leaves}, {Relation("hub", "has", "leaf"): spokes})
    return Topology.from_graph(graph)


def test_a_hub_costs_only_its_fan_out():
    sample = sample_around(star(10_000), torch.tensor([0]), fan_out=3)

    assert (sample.num_nodes, sample.num_links) == (4, 3)


def test_every_neighbour_has_the_same_chance():
    torch.manual_seed(0)
    whole = star(7)

    drawn = torch.cat([sample_around(whole, torch.tensor([0]), 3).nodes[1:] for _ in range(700)])

    assert drawn.bincount()[1:].tolist() == pytest.approx([300] * 7, abs=45)


def test_one_donor_each_fills_all_that_the_whole_graph_fills(papers):
    whole = Topology.from_graph(papers)
    nodes = (~whole.attributed).nonzero()[:, 0]
    x = whole.attributed[:, None].float()
    for node in nodes.split(1):
        sampler = Sampler(whole, node)
        sampler.add_donors(node, 1)
        sample = sampler.finish()

        filled = fill(x[sample.nodes], sample)[sample.locate(node)]

        torch.testing.assert_close(filled, fill(x, whole)[node])


@pytest.mark.parametrize(("count", "high"), [(0, 5), (1, 1), (500, 40), (500, 2**62)])
def test_distinct_equals_torchs_unique(count, high):
    values = torch.randint(high, (count,), generator=torch.Generator().manual_seed(0))

    torch.testing.assert_close(distinct(values), values.unique(return_inverse=True))
