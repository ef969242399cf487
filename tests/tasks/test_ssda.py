"""What SSDA promises, checked on the planted graph."""

from dataclasses import replace

import lightning
import numpy as np
import pytest
import torch
from scipy.sparse import csr_array, vstack

from datamodules import NodeDataModule
from zoo import InputError
from zoo.graph import Edges, Graph, Labels, Nodes, Relation
from zoo.nn.backbones import BACKBONES
from zoo.nn.batch import NodeBatch
from zoo.tasks import SSDA, SSDASettings
from zoo.training import TrainerSettings, fit

SMALL = {"hidden_channels": 16, "heads": 2, "feature_dropout": 0.2, "predictor_epochs": 5}
CITES = Relation("paper", "cites", "paper")


def prepared(graph, **changes):
    """A task with its edge predictor pretrained, and its training batch."""
    data = NodeDataModule(graph)
    torch.manual_seed(0)
    task = SSDA(data.schema, SSDASettings(**SMALL | changes))
    [train] = data.train_dataloader()
    task.prepare(train.graph)
    return task, train


def fitted(graph, epochs=12, precision="32-true", **changes):
    data = NodeDataModule(graph)
    torch.manual_seed(0)
    task = SSDA(data.schema, SSDASettings(**SMALL | changes))
    settings = TrainerSettings(max_epochs=epochs, accelerator="cpu", precision=precision)
    return task, data, fit(task, data, settings)


@torch.no_grad()
def predict(task, graph):
    return task.eval().predict_step(NodeBatch.from_graph(graph))


def view_of(task, batch):
    return task.network.view(task.network.rewiring.sketch(batch.graph), batch.graph.topology)


def flips(task, batch, draws):
    """The mean numbers of drops and of additions per relation."""
    task.terms(batch)
    views = [view_of(task, batch) for _ in range(draws)]
    present = torch.stack([view.weight > 0 for view in views]).float().mean(0)
    counts = {}
    for relation, span in views[0].topology.link_spans.items():
        given, added = present[span].tensor_split([batch.graph.topology.link_counts[relation]])
        counts[relation] = float((1 - given).sum()), float(added.sum())
    return counts


def communities(noise, size=600, seed=0):
    """Four topics with weak words, whose real links stay within a topic; and some random links."""
    rng = np.random.default_rng(seed)
    topic = np.arange(size) % 4
    x = rng.random((size, 80)) < np.where(np.arange(80) % 4 == topic[:, None], 0.22, 0.04)
    source = np.repeat(np.arange(size), 2)
    real = np.stack([source, 4 * rng.integers(size // 4, size=len(source)) + topic[source]])
    index = np.hstack([real, rng.integers(size, size=(2, noise * len(source)))])
    labels = Labels(tuple("abcd"), topic)
    nodes = Nodes(list(map(str, range(size))), x=csr_array(x.astype(np.float32)), labels=labels)
    return Graph({"paper": nodes}, {CITES: Edges(index)}), topic


@pytest.mark.parametrize("backbone", ["gcn", "gat", "han", "magnn"])
def test_cross_entropy_alone_reaches_the_edge_predictor_through_the_sampled_links(backbone):
    # With strength 0 and no featureless node, the straight-through sample is the only route.
    task, batch = prepared(communities(noise=1, size=80)[0], backbone=backbone, edge_strength=0)

    task.terms(batch)["prediction"].backward()

    for parameter in task.network.rewiring.predictor.parameters():
        assert parameter.grad.isfinite().all()
        assert parameter.grad.abs().sum() > 0


@pytest.mark.parametrize(("rate", "added_share"), [(0.15, 0.5), (0.4, 0.25), (0.8, 0), (0, 0.5)])
def test_each_relation_flips_as_many_links_as_the_budget_says(papers, rate, added_share):
    task, batch = prepared(papers, perturbation_rate=rate, added_share=added_share)

    for relation, counts in flips(task, batch, draws=200).items():
        budget = rate * batch.graph.topology.link_counts[relation]
        expected = budget * (1 - added_share), budget * added_share
        assert counts == pytest.approx(expected, rel=0.05, abs=0.3)


def test_a_fixed_interpolation_mixes_the_predicted_graph_with_the_given_one(papers):
    task, batch = prepared(papers, interpolation=0.3, edge_strength=0)
    task.terms(batch)

    view = view_of(task.eval(), batch)

    predicted = task.network.rewiring.predictor(view.z, view.topology).sigmoid()
    counts = batch.graph.topology.link_counts
    given = torch.cat([torch.arange(n) < counts[r] for r, n in view.topology.link_counts.items()])
    assert not given.all()
    torch.testing.assert_close(view.weight, 0.3 * predicted + 0.7 * given)


def test_drawn_links_are_whole_and_average_to_the_weights_of_evaluation(papers):
    task, batch = prepared(papers, edge_strength=0, perturbation_rate=0.5)
    task.terms(batch)

    draws = torch.stack([view_of(task, batch).weight for _ in range(400)])

    assert set(draws.unique().tolist()) == {0, 1}
    torch.testing.assert_close(draws.mean(0), view_of(task.eval(), batch).weight, atol=0.1, rtol=0)


@pytest.mark.parametrize("seed", range(5))
def test_candidates_are_new_distinct_and_of_the_relations_types(make_papers, seed):
    task, batch = prepared(make_papers(seed), perturbation_rate=1.0, added_share=0.5)
    task.terms(batch)

    given, extended = batch.graph.topology, view_of(task, batch).topology

    assert extended.num_links > 1.5 * given.num_links
    for relation, span in extended.link_spans.items():
        pairs = extended.links[:, span].T.tolist()
        assert len({frozenset(pair) for pair in pairs if pair[0] != pair[1]}) == len(pairs)
        for ends, name in zip(extended.links[:, span], relation[::2], strict=True):
            nodes = extended.node_spans[name]
            assert ((ends >= nodes.start) & (ends < nodes.stop)).all()


def test_on_a_noisy_graph_wrong_links_come_to_weigh_less_and_added_ones_are_sound():
    graph, topic = communities(noise=3)

    task, data, _ = fitted(graph, epochs=40)

    [batch] = data.predict_dataloader()
    view, count = view_of(task.eval(), batch), batch.graph.topology.num_links
    sound = torch.tensor(np.equal(*topic[view.topology.links]))
    assert task.network.rewiring.strength >= 1
    assert (
        view.weight[:count][sound[:count]].mean() > 2 * view.weight[:count][~sound[:count]].mean()
    )
    assert sound[count:].float().mean() > 0.9


def test_validation_leaves_links_alone_that_join_unlike_nodes_for_a_reason():
    graph, topic = communities(noise=0)
    nodes, rng = graph.nodes["paper"], np.random.default_rng(1)
    # The words now tell of something else, so only links between unlike texts carry the label.
    shuffled = nodes.x[rng.permutation(len(topic))].toarray()
    hints = np.eye(4)[
        np.where(rng.random(len(topic)) < 0.5, topic, rng.integers(4, size=len(topic)))
    ]
    x = csr_array(np.hstack([shuffled, hints]).astype(np.float32))

    task, *_ = fitted(replace(graph, nodes={"paper": replace(nodes, x=x)}), epochs=30)

    assert task.network.rewiring.strength == 0


@pytest.mark.parametrize("backbone", BACKBONES)
@pytest.mark.parametrize("multilabel", [False, True])
def test_it_learns_the_planted_graph(make_papers, backbone, multilabel):
    _, _, result = fitted(make_papers(multilabel=multilabel), epochs=30, backbone=backbone)

    assert result.test["micro_f1"] > 0.8


@pytest.mark.parametrize("second_pass", [False, True])
def test_the_loss_is_the_lambda_mix_of_terms_that_all_fall(second_pass):
    weights = {"completion_weight": 0.3, "latent_weight": 2.0, "edge_loss_weight": 0.5}
    graph, _ = communities(noise=0, size=200)

    *_, result = fitted(graph, epochs=30, second_pass=second_pass, predictor_epochs=0, **weights)

    first, last = ({name[6:]: v for name, v in result.history[i].items()} for i in (0, -1))
    completion = last["reconstruction"] + 2 * last["latent"]
    expected = 0.3 * completion + 0.7 * last["prediction"] + 0.5 * last["edges"]
    assert last["loss"] == pytest.approx(expected, rel=1e-5)
    for term in ("prediction", "reconstruction", "latent", "edges"):
        assert last[term] < 0.9 * first[term]
    assert last["target_variance"] > 0.01


@pytest.mark.parametrize("dense", [False, True])
def test_reconstruction_is_the_scaled_cosine_error_on_raw_features(papers, dense):
    task, batch = prepared(papers, num_views=1, remask_rate=0, rewire=False)
    reconstruction, view = task.masking.reconstruction, view_of(task, batch)
    x = torch.tensor(NodeDataModule(papers).graph.nodes["paper"].x.toarray())
    hidden = torch.randn(view.topology.num_nodes, task.network.encoder.out_channels)
    rows = torch.tensor([7, 3, 89, 40])

    loss = reconstruction(hidden, rows, {"paper": x} if dense else batch.graph.features, view)

    whole = view.topology.adjacency(loops=True).block
    decoded = reconstruction.decoder(reconstruction.to_code(hidden), whole)[rows]
    restored = decoded @ reconstruction.to_features.weights[0].T
    expected = (1 - torch.cosine_similarity(restored, x[rows])).square().mean()
    torch.testing.assert_close(loss, expected)


def test_a_masked_nodes_features_reach_no_embedding(papers):
    task, batch = prepared(papers, mask_rate=0.5)
    view = view_of(task, batch)
    x = task.network.encoder.project(batch.graph).detach().requires_grad_()

    masked_x, masked = task.masking.mask(x, view.topology)
    task.network.encode(masked_x, view, view.topology.num_nodes).sum().backward()

    attributed = view.topology.attributed
    assert masked.any()
    assert not (masked & ~attributed).any()
    assert (x.grad[masked] == 0).all()
    assert x.grad[attributed & ~masked].any(1).all()


def test_the_target_network_takes_no_gradient_and_trails_the_trained_one(papers):
    task, batch = prepared(papers, target_momentum=0.75)
    online = task.network.encoder.projection.weights[0]
    target = task.masking.target_network.module.encoder.projection.weights[0]
    before, optimizer = target.clone(), task.configure_optimizers()

    task.terms(batch)["latent"].backward()
    optimizer.step()
    task.update_averages()

    assert target.grad is None
    assert not torch.equal(online, before)
    torch.testing.assert_close(target, 0.75 * before + 0.25 * online)


def test_the_original_topology_is_a_switch(papers):
    task, batch = prepared(papers, rewire=False)
    task.terms(batch)

    view = view_of(task, batch)

    assert view.topology is batch.graph.topology
    assert view.weight is None


def test_no_reconstruction_is_a_switch(papers):
    task, batch = prepared(papers, completion_weight=0)

    assert set(task.terms(batch)) == {"prediction", "edges"}


@pytest.mark.parametrize(
    ("generation", "from_neighbours"), [("attention", True), ("mean", True), ("random", False)]
)
def test_featureless_nodes_get_features_and_others_keep_theirs(papers, generation, from_neighbours):
    task, batch = prepared(papers, feature_generation=generation, rewire=False)
    view, attributed = view_of(task, batch), batch.graph.topology.attributed
    inputs = torch.randn(2, len(attributed), 16) * attributed[:, None]

    one, other = (task.network.completion(x, view.z, view.topology, None) for x in inputs)

    labs = view.topology.node_spans["lab"]
    assert torch.equal(one[attributed], inputs[0][attributed])
    assert one[labs].any(1).all()
    assert torch.equal(one[labs], other[labs]) != from_neighbours


@pytest.mark.parametrize("backbone", ["gcn", "gat", "han", "magnn"])
def test_the_state_alone_gives_the_same_predictions_whatever_else_the_graph_holds(papers, backbone):
    task, data, _ = fitted(papers, backbone=backbone, edge_strength=1)
    restored = SSDA(data.schema, task.settings)
    restored.load_state_dict(task.state_dict())
    old = data.graph.nodes["paper"]
    # Five unconnected papers come first, so that every position changes.
    nodes = Nodes([*"vwxyz", *old.ids], x=csr_array(vstack([old.x[1:6], old.x])))
    shift = {r: [[5 * (r.source == "paper")], [5 * (r.target == "paper")]] for r in papers.edges}
    edges = {r: Edges(each.index + shift[r]) for r, each in papers.edges.items()}

    grown = predict(restored, Graph(data.graph.nodes | {"paper": nodes}, edges))

    assert restored.network.rewiring.candidates.rows.numel()
    torch.testing.assert_close(grown[5:], predict(task, data.graph))


def without_edges(graph):
    return replace(graph, edges={})


def with_only_empty_relations(graph):
    return replace(graph, edges={r: Edges(np.empty((2, 0), np.int64)) for r in graph.edges})


def without_features(graph):
    return replace(graph, nodes={name: replace(n, x=None) for name, n in graph.nodes.items()})


def with_two_dense_types(graph):
    rng = np.random.default_rng(0)
    changed = {
        name: replace(graph.nodes[name], x=rng.normal(size=(len(graph.nodes[name]), width)))
        for name, width in (("paper", 3), ("author", 1))
    }
    return replace(graph, nodes=graph.nodes | changed)


def with_a_featureless_target(graph):
    labels = Labels(graph.nodes["paper"].labels.classes, np.arange(25) % 3)
    papers, authors = graph.nodes["paper"], graph.nodes["author"]
    changed = {"paper": replace(papers, labels=None), "author": replace(authors, labels=labels)}
    return replace(graph, nodes=graph.nodes | changed)


def with_a_complete_relation_and_an_empty_type(graph):
    everything = Edges(np.stack([np.arange(90), np.zeros(90, np.int64)]))
    nodes = {"venue": Nodes(["only"]), "prize": Nodes([])}
    edges = {
        Relation("paper", "in", "venue"): everything,
        Relation("prize", "for", "paper"): Edges(np.empty((2, 0), np.int64)),
    }
    return Graph(graph.nodes | nodes, graph.edges | edges)


@pytest.mark.parametrize("backbone", ["gcn", "gat", "han", "magnn"])
@pytest.mark.parametrize(
    "change",
    [
        without_edges,
        with_only_empty_relations,
        without_features,
        with_two_dense_types,
        with_a_featureless_target,
        with_a_complete_relation_and_an_empty_type,
    ],
)
def test_awkward_graphs_train_and_predict(papers, change, backbone):
    task, data, _ = fitted(change(papers), epochs=3, backbone=backbone)

    probabilities = predict(task, data.graph)

    torch.testing.assert_close(probabilities.sum(1), torch.ones(len(probabilities)))
    assert len(probabilities.unique(dim=0)) > 1


@pytest.mark.parametrize("backbone", BACKBONES)
def test_it_learns_in_bfloat16(papers, backbone):
    *_, result = fitted(papers, epochs=30, precision="bf16-mixed", backbone=backbone)

    assert result.test["micro_f1"] > 0.8


def test_it_works_in_a_users_own_trainer(papers, tmp_path):
    data = NodeDataModule(papers)
    torch.manual_seed(0)
    task = SSDA(data.schema, SSDASettings(**SMALL))
    trainer = lightning.Trainer(
        max_epochs=30, accelerator="cpu", default_root_dir=tmp_path, enable_progress_bar=False
    )

    trainer.fit(task, data)
    [probabilities] = trainer.predict(SSDA(data.schema, task.settings), data, ckpt_path="best")

    assert (probabilities.argmax(1).numpy() == papers.nodes["paper"].labels.values).mean() > 0.8
    torch.testing.assert_close(probabilities, predict(task, data.graph))


@pytest.mark.parametrize(
    "bad",
    [
        {"perturbation_rate": 1.5},
        {"perturbation_rate": float("nan")},
        {"completion_weight": 1},
        {"mask_rate": 0},
        {"num_views": 0},
        {"temperature": 0},
        {"edge_strength": -1},
        {"feature_generation": "magic"},
        {"dropout": 1},
        {"learning_rate": 0},
    ],
)
def test_a_bad_setting_is_refused_by_name(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        SSDASettings(**bad)
