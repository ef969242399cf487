from dataclasses import replace

import numpy as np
import pytest
import torch

from datamodules.text.labelled import LabelledDataModule
from recipes import edgeformer_e, edgeformer_n
from recipes.core import configure
from recipes.core.parser import SettingsParser
from zoo.errors import InputError
from zoo.graph import Edges, Graph, Labels, Nodes, Relation
from zoo.graph.textual import TextGraph
from zoo.nn.nested.edgeformers import EdgeformerESettings, EdgeformerNSettings
from zoo.nn.nested.pretrained import Start
from zoo.nn.nested.settings import TextSchema
from zoo.nn.nested.table import NodeTable
from zoo.tasks.links import LinkPredictor
from zoo.tasks.text_classifier import TextClassifier
from zoo.training import TrainerSettings, fit

REVIEWS = Relation("reader", "reviews", "paper")
VARIANTS = {
    "default": {},
    "paper": {"shortcut": False, "pooling": "cls"},
    "cascade": {"cascade": "sage"},
    "text": {"node_vectors": False},
}


@pytest.fixture
def graph(make_text_graph):
    return make_text_graph()


def data_of(module, graph, flags=None):
    settings, workflow = configure(module.recipe, flags or {}), module.recipe.workflow
    return workflow.data(settings, workflow.graph_of(settings, graph), {})


def with_reviews(graph, **fields):
    return replace(graph, edges=graph.edges | {REVIEWS: replace(graph.edges[REVIEWS], **fields)})


def trained(task, data, epochs):
    return fit(task, data, TrainerSettings(max_epochs=epochs, accelerator="cpu"), test=False)


def table_of(ids, seen):
    graph = TextGraph(Graph({"a.b": Nodes(ids), "other": Nodes(["x"])}))
    schema = TextSchema(("a.b", "other"), seen=np.sort(graph.hashes[:seen]))
    return graph, NodeTable(schema, ["a.b"], 8, id_dropout=0.5).eval()


def test_a_table_goes_by_id_in_any_graph():
    torch.manual_seed(0)
    (old, first), (new, second) = table_of(list("wxyz"), 3), table_of(list("yqwx"), 3)
    torch.nn.init.normal_(first.vectors)
    w, x, y, unknown, other, empty = first(old, np.array([0, 1, 2, 3, 4, -1]))
    assert len(torch.stack([w, x, y, unknown, other]).unique(dim=0)) == 5
    assert not other.any()
    assert not empty.any()
    torch.testing.assert_close(first(new, np.arange(4)), torch.stack([y, unknown, w, x]))

    start = second.matched(Start(None, first.state_dict(prefix="t.")), "t")
    second.load_state_dict({name[2:]: weight for name, weight in start.weights.items()})
    torch.testing.assert_close(second(new, np.arange(4)), torch.stack([y, unknown, w, unknown]))

    dropped = (first.train()(old, np.zeros(200, int)) == unknown).all(1)
    assert 70 < dropped.sum() < 130


@pytest.mark.parametrize("variant", VARIANTS)
def test_edges_are_told_apart_by_their_ends_unless_only_text_is_read(graph, make_encoder, variant):
    edges = graph.edges[REVIEWS]
    by_reader = Labels(("1", "5"), edges.index[0] % 2)
    data = data_of(edgeformer_e, with_reviews(graph, text=["good"] * len(edges), labels=by_reader))
    assert data.schema.target == "reviews"  # Although the papers have labels too.
    torch.manual_seed(0)
    settings = EdgeformerESettings(
        encoder=make_encoder(), new_learning_rate=0.03, **VARIANTS[variant]
    )
    score = trained(TextClassifier(data.schema, settings), data, 4).val["macro_f1"]
    assert score < 0.5 if variant == "text" else score > 0.9


def test_a_graph_as_read_can_be_given_the_models_nodes(graph):
    data = data_of(edgeformer_e, graph)
    assert graph.with_node_type(data.schema.target).fingerprint() == data.graph.fingerprint()
    assert LabelledDataModule(graph).schema.target == "paper"


@pytest.mark.parametrize("variant", [*VARIANTS, "slot"])
def test_a_nodes_vector_depends_on_its_own_edges_alone(graph, make_encoder, variant):
    data, options = data_of(edgeformer_n, graph), VARIANTS.get(variant, {"edge_vector": "slot"})
    torch.manual_seed(0)
    settings = EdgeformerNSettings(encoder=make_encoder(), **options)
    network = LinkPredictor(data.schema, settings).network.eval()
    torch.nn.init.normal_(network.table.vectors)
    whole = TextGraph(graph)
    together = network.embed(whole, np.arange(len(whole)))
    reader, edgeless = whole.numbers("reader")[[0, -1]]
    for node in (1, reader, edgeless):
        torch.testing.assert_close(network.embed(whole, np.array([node]))[0], together[node])
    own = network.finish(network.table(whole, np.array([edgeless])))
    torch.testing.assert_close(together[edgeless], own[0])

    edges = graph.edges[REVIEWS]
    texts = np.where(edges.index[1] == 1, "comet comet", edges.text).tolist()
    after = network.embed(TextGraph(with_reviews(graph, text=texts)), whole.numbers("paper"))
    assert ((after - together[: len(after)]).norm(dim=1) > 1e-4).nonzero().tolist() == [[1]]


def test_links_are_learnt_without_the_held_out_texts(graph, make_encoder):
    def learn(graph):
        data = data_of(edgeformer_n, graph, {"task.candidates": 20})
        torch.manual_seed(0)
        settings = EdgeformerNSettings(encoder=make_encoder(), learning_rate=2e-3)
        return data, trained(LinkPredictor(data.schema, settings), data, 2).history

    data, history = learn(graph)
    assert history[-1]["train/loss"] < history[0]["train/loss"]
    edges = graph.edges[REVIEWS]
    held_out = data.held_out.holds(*data.whole.numbered(REVIEWS, edges.index))
    assert held_out.any()
    texts = np.where(held_out, "comet comet", edges.text).tolist()
    assert learn(with_reviews(graph, text=texts))[1] == history


def test_only_positive_links_are_learnt_and_the_others_are_read(graph):
    data, edges = data_of(edgeformer_n, graph, {"task.positive": ["5"]}), graph.edges[REVIEWS]
    ends = TextGraph(graph).numbered(REVIEWS, edges.index)[:, edges.labels.values == 1]
    assert data.schema.predicted == (REVIEWS,)
    assert set(map(tuple, np.hstack(data.links[0]).T)) <= set(map(tuple, ends.T))
    read = data.training.along_texts().sample(data.whole.numbers("reader"), 5).edges
    assert {text.split()[0] for text in data.training.edge_texts[read[read >= 0]]} == {
        "good",
        "bad",
    }


@pytest.mark.parametrize(
    ("module", "flags", "message"),
    [
        (edgeformer_n, {"task.positive": ["4"]}, "Unknown edge label '4'"),
        (edgeformer_e, {"task.positive": ["5"]}, "chooses among links"),
        (edgeformer_e, {"task.relations": ["cites"]}, "Choose from: reviews"),
        (edgeformer_e, {"task.name": "links"}, "Choose from: classify"),
        (edgeformer_n, {"model.cascade": "gcn", "model.node_vectors": False}, "A cascade needs"),
    ],
)
def test_settings_that_cannot_work_are_refused(graph, module, flags, message):
    with pytest.raises(InputError, match=message):
        data_of(module, graph, flags)


@pytest.mark.parametrize("module", [edgeformer_e, edgeformer_n])
def test_a_graph_without_edge_texts_is_refused(graph, module):
    bare = replace(graph, edges={name: Edges(e.index) for name, e in graph.edges.items()})
    with pytest.raises(InputError, match="Give a table of edges"):
        data_of(module, bare)


@pytest.mark.parametrize("words", [["4", "no", "a: b"], ["['4', 'no', 'a: b']"]])
def test_labels_are_typed_as_words_or_as_a_list(words):
    flags = ["--task.positive", *words, "--task.relations", "null"]
    given = SettingsParser(edgeformer_n.recipe).parse_flags(flags)
    assert given == {"task.positive": ("4", "no", "a: b"), "task.relations": None}
