"""What every backbone promises, checked through the encoder and the classifier."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.sparse import vstack

from zoo.errors import InputError
from zoo.graph import Edges, Graph, Nodes, Relation
from zoo.nn.backbones import BACKBONES
from zoo.nn.backbones.semantic import SemanticAttention
from zoo.nn.batch import GraphTensors, NodeBatch
from zoo.nn.encoder import NodeEncoder
from zoo.nn.settings import EncoderSettings
from zoo.tasks.classifier import ClassifierSettings, NodeClassifier

LINKED = [name for name in BACKBONES if name != "mlp"]
# The cap is low enough to bind on the planted graph.
SMALL = {
    "hidden_channels": 16,
    "heads": 2,
    "num_layers": 2,
    "max_instances": 6,
    "dropout": 0.1,
    "feature_dropout": 0.1,
    "residual": True,
    "jumping_knowledge": True,
}
NO_EXTRAS = {"residual": False, "jumping_knowledge": False}
NO_EDGES = np.empty((2, 0), np.int64)


def make_encoder(graph, backbone, **changes):
    """An encoder in evaluation mode, after a training pass has set whatever it freezes."""
    torch.manual_seed(0)
    encoder = NodeEncoder(graph.schema, EncoderSettings(backbone=backbone, **SMALL | changes))
    encoder(GraphTensors.from_graph(graph))
    return encoder.eval()


def embed_all(encoder, tensors, weight=None):
    topology = tensors.topology
    return encoder.propagate(encoder.project(tensors), topology, weight, topology.num_nodes)


def keep_links(tensors, kept):
    topology = tensors.topology
    fewer = replace(
        topology,
        link_counts={r: int(kept[span].sum()) for r, span in topology.link_spans.items()},
        links=topology.links[:, kept],
        mutual=topology.mutual[kept],
    )
    return replace(tensors, topology=fewer)


@pytest.mark.parametrize("max_instances", [6, 10_000])
@pytest.mark.parametrize("backbone", BACKBONES)
def test_a_link_of_weight_zero_equals_a_deleted_one(papers, backbone, max_instances):
    encoder = make_encoder(papers, backbone, max_instances=max_instances)
    tensors = GraphTensors.from_graph(papers)

    # A second pattern of zeros must not be served what was built for the first.
    for _ in range(2):
        kept = torch.rand(tensors.topology.num_links) < 0.6
        soft = torch.rand(len(kept)) + 0.1
        fewer = keep_links(tensors, kept)
        torch.testing.assert_close(encoder(tensors, kept.float()), encoder(fewer))
        torch.testing.assert_close(encoder(tensors, soft * kept), encoder(fewer, soft[kept]))


@pytest.mark.parametrize("backbone", LINKED)
def test_gradients_reach_the_weights_of_live_and_dead_links(papers, backbone):
    encoder, tensors = make_encoder(papers, backbone).train(), GraphTensors.from_graph(papers)
    live = torch.rand(tensors.topology.num_links) < 0.8
    weight = live.float().requires_grad_()
    x = torch.randn(tensors.topology.num_nodes, SMALL["hidden_channels"])

    encoder.propagate(x, tensors.topology, weight, len(x)).square().sum().backward()

    assert weight.grad.isfinite().all()
    for links in (live, ~live):
        assert (weight.grad[links].abs() > 1e-4).float().mean() > 0.9


@pytest.mark.parametrize("backbone", BACKBONES)
def test_targets_are_embedded_alike_alone_and_with_all_nodes(papers, backbone):
    encoder, topology = make_encoder(papers, backbone), GraphTensors.from_graph(papers).topology
    x = torch.randn(topology.num_nodes, SMALL["hidden_channels"])

    everyone = encoder.propagate(x, topology, None, topology.num_nodes)
    targets = encoder.propagate(x, topology, None, topology.num_targets)

    assert everyone.shape == (topology.num_nodes, encoder.out_channels)
    torch.testing.assert_close(targets, everyone[: topology.num_targets])


def without_relations(graph):
    return replace(graph, edges={})


def with_empty_relations(graph):
    return replace(graph, edges=dict.fromkeys(graph.edges, Edges(NO_EDGES)))


def with_an_empty_type(graph):
    relations = [Relation("paper", "in", "venue"), Relation("venue", "succeeds", "venue")]
    edges = graph.edges | dict.fromkeys(relations, Edges(NO_EDGES))
    return Graph(graph.nodes | {"venue": Nodes([])}, edges)


def with_an_unrelated_type(graph):
    return replace(graph, nodes=graph.nodes | {"note": Nodes(["n"], x=np.ones((1, 3), np.float32))})


def without_features(graph):
    return replace(graph, nodes={name: replace(n, x=None) for name, n in graph.nodes.items()})


@pytest.mark.parametrize(
    "spoil",
    [
        without_relations,
        with_empty_relations,
        with_an_empty_type,
        with_an_unrelated_type,
        without_features,
    ],
)
@pytest.mark.parametrize("backbone", BACKBONES)
def test_awkward_graphs_give_finite_outputs_and_gradients(papers, backbone, spoil):
    graph = spoil(papers)
    tensors = GraphTensors.from_graph(graph)
    weight = (torch.arange(tensors.topology.num_links) % 2).float().requires_grad_()

    for changes in ({}, NO_EXTRAS):
        encoder = make_encoder(graph, backbone, **changes)
        frozen = encoder(tensors)
        trained = embed_all(encoder.train(), tensors, weight)
        trained.sum().backward()

        gradients = [leaf.grad for leaf in (weight, *encoder.parameters()) if leaf.grad is not None]
        for values in (frozen, trained, *gradients, *encoder.buffers()):
            assert values.isfinite().all()


@pytest.mark.parametrize("backbone", BACKBONES)
def test_isolated_nodes_keep_their_own_features_without_the_extras(papers, backbone):
    encoder = make_encoder(papers, backbone, **NO_EXTRAS)

    *_, first, second = encoder(GraphTensors.from_graph(papers))

    assert not torch.allclose(first, second)


@pytest.mark.parametrize("backbone", BACKBONES)
def test_the_order_of_nodes_and_edges_changes_no_prediction(papers, backbone):
    rng = np.random.default_rng(0)
    orders = {name: rng.permutation(len(nodes)) for name, nodes in papers.nodes.items()}
    nodes = {
        name: Nodes([n.ids[i] for i in orders[name]], x=None if n.x is None else n.x[orders[name]])
        for name, n in papers.nodes.items()
    }
    edges = {}
    for relation, old in papers.edges.items():
        source, target = rng.permutation(old.index, axis=1)
        moved = orders[relation.source].argsort()[source], orders[relation.target].argsort()[target]
        edges[relation] = Edges(np.stack(moved))
    encoder = make_encoder(papers, backbone)

    shuffled = encoder(GraphTensors.from_graph(Graph(nodes, edges)))

    torch.testing.assert_close(shuffled, encoder(GraphTensors.from_graph(papers))[orders["paper"]])


@pytest.mark.parametrize("backbone", BACKBONES)
def test_a_separate_component_changes_no_prediction(papers, make_papers, backbone):
    other = make_papers(seed=1)
    nodes = {
        name: Nodes(
            [*n.ids, *(f"other {node}" for node in other.nodes[name].ids)],
            x=None if n.x is None else vstack([n.x, 5 * other.nodes[name].x], format="csr"),
        )
        for name, n in papers.nodes.items()
    }
    edges = {}
    for relation, old in papers.edges.items():
        shift = [[len(papers.nodes[relation.source])], [len(papers.nodes[relation.target])]]
        edges[relation] = Edges(np.hstack([old.index, other.edges[relation].index + shift]))
    encoder = make_encoder(papers, backbone)

    alone = encoder(GraphTensors.from_graph(papers))
    together = encoder(GraphTensors.from_graph(Graph(nodes, edges)))

    torch.testing.assert_close(together[: len(alone)], alone)


@pytest.mark.parametrize("backbone", LINKED)
def test_a_copy_trains_on_structures_first_built_for_inference(papers, backbone):
    encoder, tensors = make_encoder(papers, backbone), GraphTensors.from_graph(papers)
    weight = (torch.rand(tensors.topology.num_links) < 0.8).float().requires_grad_()
    with torch.inference_mode():
        expected = encoder(tensors, weight)

    embeddings = copy.deepcopy(encoder)(tensors, weight)
    embeddings.square().sum().backward()

    torch.testing.assert_close(embeddings.detach(), expected)
    assert weight.grad.any()


def train(graph, backbone, steps):
    """Fit on the first half of the papers, and return the model and the second half."""
    torch.manual_seed(0)
    model = NodeClassifier(graph.schema, ClassifierSettings(backbone=backbone, **SMALL))
    everyone, labels = NodeBatch.from_graph(graph), graph.nodes["paper"].labels.values
    seen, unseen = (everyone.select(n, labels[n]) for n in np.split(np.arange(len(labels)), 2))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(steps):
        optimizer.zero_grad()
        model.loss(seen).backward()
        optimizer.step()
    return model.eval(), unseen


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize("backbone", BACKBONES)
def test_each_backbone_learns_the_planted_topics(make_papers, backbone, multilabel):
    model, unseen = train(make_papers(multilabel=multilabel), backbone, steps=25)

    chosen = model(unseen) > 0 if multilabel else model(unseen).argmax(1)

    assert (chosen == unseen.labels).float().mean() > (0.7 if backbone == "mlp" else 0.9)


@pytest.mark.parametrize("backbone", LINKED)
def test_the_same_seed_gives_the_same_bits(papers, backbone):
    first, second = (train(papers, backbone, steps=2)[0].state_dict() for _ in range(2))

    torch.testing.assert_close(first, second, rtol=0, atol=0)


def test_evaluation_mixes_paths_as_training_last_did():
    torch.manual_seed(0)
    attention, restored = SemanticAttention(2, 8), SemanticAttention(2, 8).eval()
    embeddings = [torch.randn(50, 8) + 2, torch.randn(50, 8) - 2]
    for _ in range(20):
        trained = attention(embeddings)
    assert not torch.allclose(restored(embeddings), trained, atol=0.1)

    restored.load_state_dict(attention.state_dict())

    torch.testing.assert_close(restored([rows[:1] for rows in embeddings]), trained[:1])


@pytest.mark.parametrize("backbone", ["han", "magnn"])
def test_given_metapaths_are_the_only_ones_followed(papers, backbone):
    encoder = make_encoder(papers, backbone, metapaths=("paper-author", "author-lab-author"))
    topology = GraphTensors.from_graph(papers).topology
    x = torch.randn(topology.num_nodes, SMALL["hidden_channels"])
    weight = torch.ones(topology.num_links, requires_grad=True)

    encoder.propagate(x, topology, weight, topology.num_targets).square().sum().backward()

    followed = {r.name for r, span in topology.link_spans.items() if weight.grad[span].any()}
    assert followed == {"writes", "joins"}


def test_magnn_refuses_heads_of_odd_width(papers):
    with pytest.raises(InputError, match="multiple of twice the heads"):
        make_encoder(papers, "magnn", hidden_channels=6, heads=2)
