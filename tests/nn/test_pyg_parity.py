"""With equal weights and extras off, layers give the outputs and gradients of their references."""

from itertools import pairwise

import pytest
import torch
import torch.nn.functional as F
from torch.func import functional_call
from torch_geometric.nn import GATConv, GCNConv, HANConv, HGTConv, SAGEConv

from zoo.graph.metapaths import parse_metapaths
from zoo.nn.backbones.han import HANLayer
from zoo.nn.backbones.hgt import HGTLayer, TypedAdjacency
from zoo.nn.backbones.magnn import MAGNNLayer
from zoo.nn.backbones.walks import sample_walks
from zoo.nn.layers import GATLayer, GCNLayer, SAGELayer, normalise_symmetrically
from zoo.nn.topology import Topology

WIDTH, HEADS, NO_CAP = 8, 2, 10**6
PATHS = [
    "paper-paper",
    "paper-author-paper",
    "paper-author-lab",
    "author-paper-author",
    "lab-author",
]


@pytest.fixture(autouse=True)
def double_precision():
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.fixture
def topology(papers):
    return Topology.from_graph(papers)


@pytest.fixture
def x(topology):
    return torch.randn(topology.num_nodes, WIDTH, requires_grad=True)


@pytest.fixture(params=["no weights", "unit weights"])
def weight(request, topology):
    return None if request.param == "no weights" else torch.ones(topology.num_links)


def randomised(module):
    """Zero biases and identity matrices would hide mistakes."""
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return module


def run_with(layer, parameters, *inputs):
    """Run our layer on a reference's parameters, so that gradients flow to those."""
    assert parameters.keys() == dict(layer.named_parameters()).keys()
    return functional_call(layer, parameters, inputs)


def assert_same(ours, theirs, leaves):
    torch.testing.assert_close(ours, theirs)
    probe = torch.randn_like(theirs)
    gradients = [
        torch.autograd.grad(out, leaves, probe, retain_graph=True, materialize_grads=True)
        for out in (ours, theirs)
    ]
    torch.testing.assert_close(*gradients)


def undirected(topology):
    return torch.cat([topology.links, topology.links.flip(0)], 1)


def by_type(x, topology):
    return {name: x[span] for name, span in topology.node_spans.items()}


def along_paths(layer, topology, receivers, weight):
    walks = {path: sample_walks(topology, path, NO_CAP, weight) for path in layer.paths}
    return receivers, topology.node_spans, walks, weight


def stacked(name, linears):
    return {
        f"{name}.{part}": torch.stack([getattr(linear, part) for linear in linears])
        for part in ("weight", "bias")
    }


def dense_step(topology, weight, source, target):
    """The link weights between two types, in either direction."""
    size = topology.num_nodes
    matrix = weight.new_zeros(size, size).index_put(tuple(undirected(topology)), weight.repeat(2))
    return matrix[topology.node_spans[source], topology.node_spans[target]]


def test_gcn_layer_equals_gcnconv(topology, x, weight):
    conv, adjacency = randomised(GCNConv(WIDTH, 5)), topology.adjacency(loops=True)
    scaled = normalise_symmetrically(
        adjacency.block, adjacency.weigh(weight), topology.degrees(weight)
    )
    parameters = {"weight": conv.lin.weight, "bias": conv.bias}

    ours = run_with(GCNLayer(WIDTH, 5), parameters, x, adjacency.block, scaled)

    assert_same(ours, conv(x, undirected(topology)), [x, *conv.parameters()])


def test_gat_layer_equals_gatconv(topology, x, weight):
    conv, adjacency = randomised(GATConv(WIDTH, 3, HEADS)), topology.adjacency(loops=True)
    parameters = {
        "weight": conv.lin.weight,
        "source": conv.att_src[0],
        "target": conv.att_dst[0],
        "bias": conv.bias,
    }

    layer = GATLayer(WIDTH, 3, HEADS)
    ours = run_with(layer, parameters, x, adjacency.block, adjacency.weigh(weight))

    assert_same(ours, conv(x, undirected(topology)), [x, *conv.parameters()])


def test_sage_layer_equals_sageconv(topology, x, weight):
    conv, adjacency = randomised(SAGEConv(WIDTH, 5)), topology.adjacency(loops=False)
    parameters = {
        "root.weight": conv.lin_r.weight,
        "neighbours.weight": conv.lin_l.weight,
        "neighbours.bias": conv.lin_l.bias,
    }

    ours = run_with(SAGELayer(WIDTH, 5), parameters, x, adjacency.block, adjacency.weigh(weight))

    assert_same(ours, conv(x, undirected(topology)), [x, *conv.parameters()])


def test_han_layer_equals_hanconv(papers, topology, x, weight):
    types, paths = papers.schema.node_types, parse_metapaths(papers.schema, PATHS)
    edges = {}
    for number, path in enumerate(paths):
        counts = torch.eye(topology.counts[path.start])
        for ends in pairwise(path.types):
            counts = counts @ dense_step(topology, torch.ones(topology.num_links), *ends)
        edges[path.end, f"path{number}", path.start] = counts.T.nonzero().T
    conv = randomised(HANConv(WIDTH, WIDTH, (types, list(edges)), HEADS))
    parameters = stacked("projection", [conv.proj[name] for name in types]) | {
        "source": torch.cat([conv.lin_src["__".join(kind)] for kind in edges]),
        "target": torch.cat([conv.lin_dst["__".join(kind)] for kind in edges]),
        "semantics.0.summary.weight": conv.k_lin.weight,
        "semantics.0.summary.bias": conv.k_lin.bias,
        "semantics.0.query": conv.q,
    }

    layer = HANLayer(types, paths, WIDTH, HEADS)
    ours = run_with(
        layer, parameters, x, *along_paths(layer, topology, topology.node_spans, weight)
    )

    theirs = conv(by_type(x, topology), edges)
    assert_same(ours, torch.cat([theirs[name] for name in types]), [x, *conv.parameters()])


def test_hgt_layer_equals_hgtconv(papers, topology, x, weight):
    schema, types = papers.schema, papers.schema.node_types
    assert topology.mutual.any()
    edges = {}
    for relation, stored in papers.edges.items():
        source, name, target = relation
        given = {(s, t) for s, t in stored.index.T.tolist() if source != target or s != t}
        reverse = {(t, s) for s, t in given} - (given if source == target else set())
        for kind, pairs in ((tuple(relation), given), ((target, f"rev_{name}", source), reverse)):
            edges[kind] = torch.tensor(sorted(pairs), dtype=torch.long).view(-1, 2).T
    conv = randomised(HGTConv(WIDTH, WIDTH, (types, list(edges)), HEADS))
    fused = [conv.kqv_lin.lins[name] for name in types]
    key, query, value = torch.stack([linear.weight for linear in fused]).chunk(3, 1)
    key_bias, query_bias, value_bias = torch.stack([linear.bias for linear in fused]).chunk(3, 1)
    parameters = stacked("outputs", [conv.out_lin.lins[name] for name in types]) | {
        "queries.weight": query,
        "queries.bias": query_bias,
        "keys.typed.weight": key,
        "keys.typed.bias": key_bias,
        "keys.relation": conv.k_rel.weight.unflatten(0, (HEADS, -1)).transpose(0, 1),
        "values.typed.weight": value,
        "values.typed.bias": value_bias,
        "values.relation": conv.v_rel.weight.unflatten(0, (HEADS, -1)).transpose(0, 1),
        "priors": torch.cat([conv.p_rel["__".join(kind)] for kind in edges]),
        "gates": torch.cat([conv.skip[name] for name in types]),
    }

    layer = HGTLayer(schema, WIDTH, HEADS, skip=True)
    typed = TypedAdjacency.build(topology, schema.relations, len(x))
    ours = run_with(layer, parameters, x[typed.nodes], typed, weight)

    theirs = conv(by_type(x, topology), edges)
    assert_same(ours, torch.cat([theirs[name] for name in types]), [x, *conv.parameters()])


def magnn_by_instance(layer, topology, x, weight):
    """PyG has no MAGNN. This is its definition: list every instance and encode it by itself."""
    (path,) = layer.paths
    nodes = torch.arange(topology.counts[path.start])[:, None]
    mass = weight.new_ones(len(nodes))
    for source, target, _ in path.steps:
        linked = dense_step(topology, torch.ones_like(weight), source, target)
        walk, onward = linked[nodes[:, -1]].nonzero().T
        mass = mass[walk] * dense_step(topology, weight, source, target)[nodes[walk, -1], onward]
        nodes = torch.cat([nodes[walk], onward[:, None]], 1)

    rows = by_type(x, topology)
    h = {name: layer.projection(rows[name], number) for number, name in enumerate(rows)}
    visited = [
        torch.view_as_complex(h[name][at].unflatten(1, (-1, 2)))
        for name, at in zip(path.types, nodes.T, strict=True)
    ]
    code = visited.pop()
    for step in reversed(path.steps):
        code = visited.pop() + code * torch.exp(1j * layer.angle(step))
    code = torch.view_as_real(code).flatten(1) / len(path.types)

    exp = mass[:, None] * F.leaky_relu(code @ layer.probes[0].T, 0.2).exp()
    owns = F.one_hot(nodes[:, 0], topology.counts[path.start]).double()
    attention = exp / (owns @ (owns.T @ exp))
    return F.elu(owns.T @ (attention[..., None] * code.unflatten(1, (HEADS, -1))).flatten(1))


@pytest.mark.parametrize(
    "text",
    ["paper-paper", "paper-paper-paper", "paper-author-lab", "paper-author-lab-author-paper"],
)
def test_magnn_layer_equals_encoding_each_instance(papers, topology, x, text):
    paths = parse_metapaths(papers.schema, [text])
    layer = randomised(MAGNNLayer(papers.schema.node_types, paths, WIDTH, HEADS))
    weight = (torch.rand(topology.num_links) + 0.1).requires_grad_()

    ours = layer(x, *along_paths(layer, topology, {"paper": topology.node_spans["paper"]}, weight))

    theirs = magnn_by_instance(layer, topology, x, weight)
    assert_same(ours, theirs, [x, weight, *layer.parameters()])


def test_magnn_turns_the_reverse_of_a_relation_the_opposite_way(papers):
    (path,) = paths = parse_metapaths(papers.schema, ["paper-author-paper"])
    layer = MAGNNLayer(papers.schema.node_types, paths, WIDTH, HEADS)
    out, back = map(layer.angle, path.steps)

    assert out.all()
    assert torch.equal(back, -out)
