import logging
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from transformers import AutoConfig, AutoModelForMaskedLM

from tests.nested import padded as plainly
from zoo.errors import InputError
from zoo.graph import Relation
from zoo.graph.textual import Adjacency, Neighbours, PairSet, TextGraph
from zoo.nn.nested import network as networks
from zoo.nn.nested.kinds import NETWORKS
from zoo.nn.nested.network import View
from zoo.nn.nested.pretrained import open_encoder, renamed
from zoo.nn.nested.settings import TextSchema
from zoo.nn.nested.tokens import TextTokenizer

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
FAMILIES = ["bert", "roberta", "distilbert"]
POOLINGS = ["mean", "cls"]
MAX_TOKENS = 8
CITES, BY = Relation("paper", "cites", "paper"), Relation("paper", "by", "author")
REVIEWS = Relation("reader", "reviews", "paper")
PAPERS = np.array([0, 3, 4, 17, 50, 51, 88, 119])
"""The first has no text, and the last no edge."""

opened, stock_model = cache(open_encoder), cache(plainly.Padded)


@pytest.fixture(scope="module")
def graph(make_text_graph):
    return TextGraph(make_text_graph())


def build(kind, encoder, graph, **settings):
    """A network and its padded twin. The added weights are random, as zeros would hide faults."""
    start, network_type = opened(encoder), NETWORKS[kind]
    schema = TextSchema(
        tuple(graph.spans), ("author", "reader"), (CITES, BY), seen=np.sort(graph.hashes)
    )
    settings = network_type.settings_type(encoder=encoder, **{"max_tokens": MAX_TOKENS} | settings)
    network = network_type(schema, settings, start.backbone).eval()
    network.start_from(start)
    torch.manual_seed(0)
    for name, weight in network.named_parameters():
        if not name.startswith("encoder."):
            torch.nn.init.normal_(weight, std=0.2)
    return network, stock_model(encoder, settings.max_tokens, settings.pooling)


def gradients(output, weights):
    direction = torch.randn(output.shape, generator=torch.Generator().manual_seed(0))
    found = torch.autograd.grad(output, list(weights.values()), direction, materialize_grads=True)
    return dict(zip(weights, found, strict=True))


def assert_same_function(network, padded, ours, theirs):
    """Equal outputs, and equal gradients in the pretrained weights and the added ones."""
    assert_close(ours, theirs, atol=2e-5, rtol=1e-4)
    weights = {name: w for name, w in network.named_parameters() if w.numel()}
    twins = weights | renamed(dict(padded.model.named_parameters()))
    assert all(twins[name] is not weights[name] for name in weights if name.startswith("encoder."))
    expected = gradients(theirs, twins)
    largest = max(float(each.abs().max()) for each in expected.values())
    assert largest > 0.1
    assert_close(gradients(ours, weights), expected, atol=1e-5 * largest, rtol=1e-3)


@pytest.mark.parametrize("pooling", POOLINGS)
@pytest.mark.parametrize("family", FAMILIES)
def test_without_sources_it_is_the_stock_model(make_encoder, graph, family, pooling):
    network, padded = build(
        "graphformers", make_encoder(family), graph, pooling=pooling, num_neighbors=0
    )
    theirs = plainly.finished(network, padded.stock(graph.texts[PAPERS]))
    assert_same_function(network, padded, network(View(graph), PAPERS), theirs)


def test_without_sources_it_is_the_real_minilm(graph):
    network, padded = build("graphformers", MINILM, graph, max_tokens=16)
    texts = ["Graph drawing", "", "Émile's naïve 図 ☃", "Volume rendering of large data. " * 9]
    with torch.no_grad():
        ours = network.encoder(network.tokenizer(texts)).vectors
        assert_close(ours, padded.stock(texts), atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("readout", [True, False])
@pytest.mark.parametrize("pooling", POOLINGS)
@pytest.mark.parametrize(
    ("kind", "family"),
    [("graphformers", "bert"), ("graphformers", "distilbert"), ("heterformer", "roberta")],
)
def test_hearing_neighbours_equals_the_padded_version(
    make_encoder, graph, monkeypatch, kind, family, pooling, readout
):
    monkeypatch.setitem(networks.CHUNK_TOKENS, "cpu", 64)
    network, padded = build(kind, make_encoder(family), graph, pooling=pooling, readout=readout)
    view = View(graph, hidden=PairSet(graph.ends[:, :14]))
    theirs, _ = plainly.graphformers(padded, network, view, PAPERS)
    assert_same_function(network, padded, network(view, PAPERS), theirs)


@pytest.mark.parametrize(("pooling", "shortcut"), [("mean", True), ("cls", False)])
def test_edgeformer_e_equals_the_padded_version(make_encoder, graph, pooling, shortcut):
    index, nodes = graph.graph.edges[REVIEWS].index, np.arange(0, 70, 7)
    graph = TextGraph(graph.graph.with_edges_as_nodes(REVIEWS))
    ends = graph.numbered(REVIEWS, index)[:, nodes].T
    network, padded = build(
        "edgeformer_e", make_encoder(), graph, pooling=pooling, shortcut=shortcut
    )
    theirs = plainly.edgeformer_e(padded, network, View(graph), nodes, ends)
    assert_same_function(network, padded, network(View(graph), nodes), theirs)


@pytest.mark.parametrize("edge_vector", ["pooled", "slot"])
@pytest.mark.parametrize(("pooling", "shortcut"), [("mean", True), ("cls", False)])
def test_edgeformer_n_equals_the_padded_version(
    make_encoder, graph, pooling, shortcut, edge_vector
):
    settings = {"pooling": pooling, "shortcut": shortcut, "edge_vector": edge_vector}
    network, padded = build("edgeformer_n", make_encoder(), graph, **settings)
    view, nodes = View(graph), np.r_[PAPERS[-3:], graph.numbers("reader")[:2]]
    theirs = torch.stack([plainly.edgeformer_n(padded, network, view, node) for node in nodes])
    assert_same_function(network, padded, network(view, nodes), theirs)


@pytest.mark.parametrize("pooling", POOLINGS)
def test_metern_equals_the_padded_version(make_encoder, graph, pooling):
    network, padded = build("metern", make_encoder("roberta"), graph, pooling=pooling)
    view = View(graph, relation=1)
    theirs = plainly.metern(padded, network, view, PAPERS)
    assert_same_function(network, padded, network(view, PAPERS), theirs)


@pytest.mark.parametrize("family", FAMILIES)
def test_masked_words_get_the_stock_heads_scores(make_encoder, graph, monkeypatch, family):
    folder = make_encoder(family)
    network, padded = build("patton", folder, graph)
    network.add_word_head(opened(folder))
    mask = network.backbone.mask_token

    def is_chosen(ids):
        """By the word, so that both versions mask alike in whatever order they read."""
        return (ids > mask) & (ids % 3 == 0)

    def apply(self, texts):
        chosen = is_chosen(texts.ids)
        return replace(texts, ids=texts.ids.masked_fill(chosen, mask)), chosen.nonzero()[:, 0]

    monkeypatch.setattr("zoo.nn.nested.mlm.Masking.apply", apply)
    vectors, scores, words = network.masked(View(graph), PAPERS, np.random.default_rng(0))

    theirs, states = plainly.graphformers(
        padded, network, View(graph), PAPERS, lambda ids, _: ids.masked_fill(is_chosen(ids), mask)
    )
    ids, _ = padded.tokens(graph.texts[PAPERS])
    states = states[:, : ids.shape[1]]
    their_scores = plainly.word_scores(AutoModelForMaskedLM.from_pretrained(folder), states)
    assert torch.equal(words, ids[is_chosen(ids)])
    network.mlm = torch.nn.Identity()  # The padded version has a head of its own.
    assert_same_function(
        network,
        padded,
        torch.cat([vectors.ravel(), scores.ravel()]),
        torch.cat([theirs.ravel(), their_scores[is_chosen(ids)].ravel()]),
    )


@pytest.mark.parametrize("pooling", POOLINGS)
@pytest.mark.parametrize("kind", NETWORKS)
def test_a_vector_depends_on_nothing_but_its_node(make_encoder, graph, monkeypatch, kind, pooling):
    if kind == "edgeformer_e":
        graph = TextGraph(graph.graph.with_edges_as_nodes(REVIEWS))
    network, _ = build(kind, make_encoder(), graph, pooling=pooling)
    alone = torch.cat([network(View(graph), np.array([node])) for node in PAPERS]).detach()
    assert torch.pdist(alone).min() > 0.01

    assert_close(network(View(graph), PAPERS), alone)
    assert_close(network.embed(graph, np.arange(120))[PAPERS], alone)
    assert_close(network.embed(graph, PAPERS[[5, 0, 5]]), alone[[5, 0, 5]])
    monkeypatch.setitem(networks.CHUNK_TOKENS, "cpu", 20)
    assert_close(network.embed(graph, PAPERS), alone)

    def reversed_sample(*arguments, sample=Adjacency.sample):
        found = sample(*arguments)
        turns = np.where(found.nodes < 0, 1, -np.arange(found.nodes.shape[1]))
        return Neighbours(*(np.take_along_axis(each, turns.argsort(1), 1) for each in found))

    monkeypatch.setattr(Adjacency, "sample", reversed_sample)
    assert_close(network.embed(graph, PAPERS), alone)


def test_sixteen_bits_stay_close_and_follow_the_weights(make_encoder, graph):
    network, _ = build("graphformers", make_encoder(), graph)
    other, _ = build("graphformers", make_encoder(), graph)
    for _ in range(2):
        exact = other.embed(graph, PAPERS)
        with torch.autocast("cpu", torch.bfloat16):
            found = network.embed(graph, PAPERS), network(View(graph), PAPERS)
        assert all((vectors * exact).sum(1).min() > 0.995 for vectors in found)
        with torch.no_grad():
            for each in (network, other):
                each.encoder.layers[-1].widen.weight.neg_()
        assert (other.embed(graph, PAPERS) * exact).sum(1).min() < 0.95


def test_sixteen_bits_give_nearly_the_same_gradients(make_encoder, graph, monkeypatch):
    monkeypatch.setitem(networks.CHUNK_TOKENS, "cpu", 64)
    network, _ = build("graphformers", make_encoder(), graph)
    weights = dict(network.named_parameters())
    exact = gradients(network(View(graph), PAPERS), weights)
    with torch.autocast("cpu", torch.bfloat16):
        vectors = network(View(graph), PAPERS)
    for name, found in gradients(vectors, weights).items():
        if not name.endswith("key.bias"):  # Softmax cancels it, which leaves only rounding.
            assert (found - exact[name]).norm() <= 0.2 * exact[name].norm(), name


@pytest.mark.parametrize(
    ("family", "changes", "named"),
    [
        ("mpnet", {}, "a mpnet model"),
        ("gpt2", {}, "a gpt2 model"),
        ("bert", {"position_embedding_type": "relative_key"}, "relative positions"),
        ("bert", {"is_decoder": True}, "a decoder"),
        ("roberta", {"hidden_act": "silu"}, "the activation silu"),
    ],
)
def test_other_models_are_refused_by_name(tmp_path, family, changes, named):
    AutoConfig.for_model(family, **changes).save_pretrained(tmp_path)
    with pytest.raises(InputError, match=f"{named}.*bert, distilbert, roberta"):
        open_encoder(str(tmp_path))


@pytest.mark.parametrize(("family", "most"), [("bert", 80), ("roberta", 78)])
def test_every_position_can_be_read_and_no_more(make_encoder, graph, family, most):
    network, padded = build("graphformers", make_encoder(family), graph, max_tokens=most)
    texts = ["wing road " * 50]
    assert_close(network.encoder(network.tokenizer(texts)).vectors, padded.stock(texts))
    with pytest.raises(InputError, match=f"at most {most} tokens"):
        build("graphformers", make_encoder(family), graph, max_tokens=most + 1)


def test_a_start_that_lacks_a_weight_is_refused(make_encoder, graph):
    network, _ = build("graphformers", make_encoder(), graph)
    start = opened(make_encoder())
    weights = {name: w for name, w in start.weights.items() if "1.widen" not in name}
    with pytest.raises(InputError, match=r"encoder\.layers\.1\.widen"):
        network.start_from(start._replace(weights=weights))


def test_loading_prints_nothing(make_encoder, capfd, caplog, monkeypatch):
    folder = make_encoder("bert", layers=1)
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    capfd.readouterr()
    open_encoder(folder)
    assert capfd.readouterr() == ("", "")
    assert not caplog.records


def test_the_names_of_special_tokens_are_text():
    tokenizer = TextTokenizer(opened(MINILM).backbone.tokenizer, 32)
    written = tokenizer(["a [MASK] [SEP] [PAD] <pad> b"]).ids
    assert torch.equal(written, tokenizer(["a [ mask ] [ sep ] [ pad ] < pad > b"]).ids)


@pytest.mark.parametrize("pooling", POOLINGS)
def test_any_text_gets_a_vector(make_encoder, graph, pooling):
    network, _ = build("graphformers", make_encoder(), graph, pooling=pooling)
    texts = ["", " \n\0", "wing \ud800 nest", "x" * 10**6, "wing " * 10**6, "wing " * MAX_TOKENS]
    tokens = network.tokenizer(texts)
    vectors = network.encoder(tokens).vectors
    assert tokens.lengths.max() == MAX_TOKENS
    assert vectors.isfinite().all()
    assert_close(vectors[-2], vectors[-1])
    assert network.embed(graph, PAPERS[:0]).shape == (0, network.backbone.width)
