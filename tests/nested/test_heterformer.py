from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from lightning import Callback

from datamodules.text.links import LinkDataModule
from recipes import graphformers, heterformer
from recipes.core.configuration import configure
from recipes.core.running import fit_seed
from zoo.errors import InputError
from zoo.graph import Edges, Nodes, Relation
from zoo.graph.textual import TextGraph
from zoo.nn.nested.cascade import Cascade
from zoo.nn.nested.graphformers import GraphFormersSettings
from zoo.nn.nested.heterformer import HeterformerSettings
from zoo.nn.nested.pretrained import open_encoder
from zoo.tasks.heterformer import HeterformerLinks
from zoo.tasks.links import LinkPredictor

BY, CITES = Relation("paper", "by", "author"), Relation("paper", "cites", "paper")
CASCADES = ["gcn", "gat", "sage"]


@pytest.fixture(scope="module")
def graph(make_text_graph):
    return make_text_graph()


@pytest.fixture(scope="module")
def train(graph, make_encoder):
    def fit(overrides=(), recipe=heterformer.recipe, **options):
        tiny = {"model.encoder": make_encoder(), "model.max_tokens": 12, "batches.steps": 2}
        short = {"trainer.max_epochs": 1, "trainer.precision": "32-true"}
        settings = configure(recipe, tiny | short | dict(overrides))
        data = recipe.workflow.data(settings, graph, {})
        return *fit_seed(recipe, settings, data, test=False, **options), data

    return fit


@pytest.fixture(scope="module")
def trained(train):
    return train()


def vectors(network, graph, node_type="paper"):
    texts = TextGraph(graph)
    return network.embed(texts, texts.numbers(node_type))


def without(graph, *relations):
    return replace(graph, edges={r: e for r, e in graph.edges.items() if r not in relations})


@pytest.mark.parametrize("kind", CASCADES)
def test_cascade_starts_by_adding_its_star_to_the_centre(kind):
    centres, neighbours = torch.eye(8)[:1], torch.eye(8)[None, 1:4]
    own, other = {"gcn": (1 / 3, 6**-0.5), "gat": (1 / 3, 1 / 3), "sage": (0, 1 / 2)}[kind]

    joined = Cascade(kind, 8)(centres, neighbours, torch.tensor([[True, False, True]]))

    torch.testing.assert_close(joined, torch.tensor([[1 + own, other, 0, other, 0, 0, 0, 0]]))


@pytest.mark.parametrize("kind", CASCADES)
def test_cascade_ignores_order_padding_and_batch_mates(kind):
    torch.manual_seed(0)
    cascade, centres, neighbours = Cascade(kind, 8), torch.randn(4, 8), torch.randn(4, 3, 8)
    for weight in cascade.parameters():
        torch.nn.init.normal_(weight)
    present = torch.arange(3) < torch.arange(4)[:, None]

    together = cascade(centres, neighbours, present)

    for n in range(4):
        alone = cascade(centres[[n]], neighbours[[n], :n].flip(1), present[[n], :n])
        torch.testing.assert_close(alone[0], together[n])


@pytest.mark.parametrize("recipe", [graphformers.recipe, heterformer.recipe], ids=["g", "h"])
def test_cascade_trains_with_the_encoder_and_without_virtual_tokens(recipe, train, make_encoder):
    network = train({"model.cascade": "gat"}, recipe)[0].network
    name = "encoder.layers.0.query.weight"

    assert network.cascade.backbone.layers[0].source.any()
    assert not torch.equal(network.state_dict()[name], open_encoder(make_encoder()).weights[name])
    assert not network.text_bias.any()


def test_readout_adds_the_neighbours_plain_vectors(graph, make_encoder):
    schema = LinkDataModule(graph).schema

    def build(**changes):
        settings = GraphFormersSettings(encoder=make_encoder(), max_tokens=12, **changes)
        return LinkPredictor(schema, settings).network.eval()

    star = replace(graph, edges={CITES: Edges(np.array([[1, 1], [2, 3]]))})
    plain, nested = (vectors(build(**c), star) for c in ({"num_neighbors": 0}, {"readout": False}))
    network = build()

    expected = nested[1] + network.text_gain.exp() * (plain[2] + plain[3]) / 2**0.5
    torch.testing.assert_close(vectors(network, star)[1], F.normalize(expected, dim=0))
    torch.testing.assert_close(vectors(network, star)[4], nested[4])


@pytest.mark.parametrize(
    "changes", [{}, {"readout": False}, {"cascade": "gcn"}, {"num_textless": 0}], ids=str
)
def test_a_paper_hears_its_authors_unless_told_not_to(changes, trained, graph):
    task = trained[0]
    network = LinkPredictor(task.schema, replace(task.settings, **changes)).network.eval()
    network.load_state_dict(task.network.state_dict(), strict=False)

    same = torch.isclose(vectors(network, graph), vectors(network, without(graph, BY)), atol=1e-5)

    assert same[:-1].all(1).tolist() == ["num_textless" in changes] * 119
    assert same[-1].all()


def test_texts_and_textless_nodes_embed_together_as_apart(trained, graph):
    network, texts = trained[0].network, TextGraph(graph)
    apart = torch.cat([vectors(network, graph, name) for name in graph.nodes])

    torch.testing.assert_close(network.embed(texts, np.arange(len(texts))), apart)


def test_warm_up_finds_a_papers_author_as_often_as_the_mean_of_its_texts_does(train):
    alone = {"model.num_neighbors": 0, "model.num_textless": 0}
    frozen = alone | {"model.learning_rate": 0, "model.new_learning_rate": 0}
    warm, _, data = train(frozen)
    cold, known = train(frozen | {"model.id_warmup_epochs": 0})[0], data.training.graph
    texts, (papers, authors) = vectors(warm.network, known), torch.tensor(known.edges[BY].index)

    def share_first(candidates):
        return ((texts @ candidates.T).argmax(1)[papers] == authors).float().mean()

    means = F.normalize(torch.zeros(25, 32).index_add(0, authors, texts[papers]))
    before, after = (share_first(vectors(task.network, known, "author")) for task in (cold, warm))
    assert 3 * before < share_first(means)
    assert after > 0.8 * share_first(means)


def test_default_run_suggests_authors_of_a_new_paper(train, graph):
    task, fit, _ = train({"model.learning_rate": 3e-3, "trainer.max_epochs": 8})
    papers = graph.nodes["paper"]
    texts = ["wing feather nest", "wheel engine brake", "nebula orbit comet"]
    grown = Nodes([*papers.ids, "n0", "n1", "n2"], [*papers.text, *texts])
    grown = replace(graph, nodes=graph.nodes | {"paper": grown})

    scores = vectors(task.network, grown)[-3:] @ vectors(task.network, grown, "author")[:24].T

    assert task.schema.predicted[:2] == (CITES, BY)
    assert "by/mrr" in fit.val
    assert (scores.topk(3).indices % 3).tolist() == [[0] * 3, [1] * 3, [2] * 3]


def test_unseen_authors_differ_only_by_their_papers(trained, graph):
    strangers = replace(graph, nodes=graph.nodes | {"author": Nodes([f"x{n}" for n in range(25)])})

    alone = vectors(trained[0].network, without(strangers, BY), "author")
    linked = vectors(trained[0].network, strangers, "author")

    torch.testing.assert_close(alone, alone[:1].expand_as(alone))
    assert len(linked.round(decimals=4).unique(dim=0)) == 25


def test_resumed_fit_does_not_warm_up_again(train, tmp_path):
    class Stop(Callback):
        def on_train_epoch_start(self, trainer, task):
            if trainer.current_epoch:
                raise TimeoutError

    overrides = {"trainer.max_epochs": 2, "trainer.save_seconds": 0}
    with pytest.raises(TimeoutError):
        train(overrides, callbacks=[Stop()], state_file=tmp_path / "state")

    assert train(overrides, state_file=tmp_path / "state")[1].history == train(overrides)[1].history


def test_a_start_keeps_each_ids_vector_and_warms_up_only_for_new_ids(trained, graph, make_encoder):
    task = trained[0]
    start = open_encoder(make_encoder())._replace(weights=task.network.state_dict())
    wider = replace(task.schema, seen=np.union1d(task.schema.seen, np.array([1, 2], np.uint64)))

    same, other = (HeterformerLinks(s, task.settings, start).network for s in (task.schema, wider))

    assert same.warmed_up
    assert not other.warmed_up
    torch.testing.assert_close(
        vectors(other.eval(), graph, "author"), vectors(task.network, graph, "author")
    )


@pytest.mark.parametrize("name", ["classify", "retrieve"])
def test_other_tasks_warm_up_too(name, train):
    assert train({"task.name": name, "model.id_warmup_epochs": 1})[0].network.warmed_up


def test_links_to_textless_nodes_are_enough(graph):
    assert heterformer.recipe.relations(without(graph, CITES))[0] == BY


def test_refusals_name_the_remedy(graph, make_encoder):
    only_papers = replace(
        graph, nodes={"paper": graph.nodes["paper"]}, edges={CITES: graph.edges[CITES]}
    )
    with pytest.raises(InputError, match="use graphformers"):
        LinkPredictor(
            LinkDataModule(only_papers).schema, HeterformerSettings(encoder=make_encoder())
        )
    with pytest.raises(InputError, match="num_neighbors"):
        GraphFormersSettings(cascade="gcn", num_neighbors=0)
    with pytest.raises(InputError, match="sage"):
        GraphFormersSettings(cascade="han")
