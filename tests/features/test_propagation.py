import pickle
from dataclasses import replace

import networkx
import numpy as np
import pytest
import torch
from lightning import Trainer
from scipy.sparse import csr_array, random_array

from zoo import InputError
from zoo.features import FeatureSettings, build
from zoo.features.prop import nearest
from zoo.features.prop.corpus import Anchors
from zoo.features.prop.terms import OWN_TERMS, PREDICTED_TERMS
from zoo.features.prop.training import PropData
from zoo.features.weighting import unit_rows
from zoo.graph import Edges, Graph, Nodes
from zoo.graph.rows import take
from zoo.llm import LLMSettings
from zoo.nn.features import as_matrix
from zoo.tasks.prop import KeywordPropagation

QUICK = {"prop_width": 16, "prop_epochs": 2, "anchor_ratio": 0.3}
CONTROL = FeatureSettings("lme_prop", anchor_terms="tfidf", **QUICK)


def library(seed=0, papers=120):
    """Papers on three topics, venues with text, textless authors, a hub, a blank and a twin."""
    rng, topic = np.random.default_rng(seed), np.arange(papers) % 3

    def text(own):
        words = [f"topic{own}word{n}" for n in rng.integers(12, size=5)]
        return " ".join([*words, *(f"filler{n}" for n in rng.integers(30, size=4))])

    texts = list(map(text, topic))
    texts[7], texts[8] = " ", texts[2]
    linked = np.arange(papers).repeat(2)

    def alike(count):
        return 3 * rng.integers(count // 3, size=len(linked)) + topic[linked]

    authors = np.where(np.arange(len(linked)) % 9, alike(60), 0)
    return Graph(
        {
            "paper": Nodes([f"p{n}" for n in range(papers)], texts),
            "author": Nodes([f"a{n}" for n in range(60)]),
            "venue": Nodes([f"v{n}" for n in range(9)], [text(n % 3) for n in range(9)]),
        },
        {
            ("paper", "cites", "paper"): Edges(np.stack([linked, alike(papers)])[:, ::2]),
            ("author", "writes", "paper"): Edges(np.stack([authors, linked])),
            ("paper", "in", "venue"): Edges(np.stack([linked, alike(9)])[:, ::6]),
        },
    )


def rows(graph, name="paper"):
    x = graph.nodes[name].x
    return x.toarray() if isinstance(x, csr_array) else x


def as_networkx(graph):
    union = networkx.Graph()
    union.add_nodes_from(name for nodes in graph.nodes.values() for name in nodes.ids)
    for (source, _, target), edges in graph.edges.items():
        ends = graph.nodes[source].ids, graph.nodes[target].ids
        union.add_edges_from((ends[0][s], ends[1][t]) for s, t in edges.index.T)
    union.remove_edges_from(networkx.selfloop_edges(union))
    return union


def asked(server):
    return [body["messages"][-1]["content"].split("\n\n", 1)[-1] for body in server.requests]


@pytest.fixture
def served(llm_server):
    """Settings for a server whose keywords are a text's topic words, and one of its own."""

    def respond(body):
        words = llm_server.keywords(body).split(", ")
        return ", ".join([*(word for word in words if word.startswith("topic")), "unheard"])

    llm_server.respond = respond
    return FeatureSettings("lme_prop", llm=LLMSettings("mock", llm_server.url), **QUICK)


def test_the_llm_reads_only_the_texts_of_highest_pagerank(served, llm_server):
    graph = library()
    pipeline = build(replace(served, anchor_ratio=0.1))

    featurised = pipeline.fit_transform(graph)

    ranks = networkx.pagerank(as_networkx(graph), tol=1e-10, max_iter=500)
    texts = {
        name: text
        for nodes in (graph.nodes["paper"], graph.nodes["venue"])
        for name, text in zip(nodes.ids, nodes.text, strict=True)
        if text.strip()
    }
    top = {texts[name] for name in sorted(texts, key=ranks.get)[-13:]}
    assert len(llm_server.requests) == len(top)
    for name, lists in pipeline.keywords.items():
        assert [bool(own) for own in lists] == [text in top for text in graph.nodes[name].text]
    assert featurised.nodes["author"].x is None
    assert pipeline.columns("paper") == pipeline.columns("venue")
    np.testing.assert_allclose(np.linalg.norm(rows(featurised), axis=1), np.arange(120) != 7, 1e-5)
    assert any("outside the shared vocabulary" in note for note in pipeline.account.notes)
    assert {"lme_prop: keywords", "lme_prop: training"} < {s.name for s in pipeline.account.stages}
    for gates in (pipeline.account.gates[name] for name in ("paper", "venue")):
        assert sum(gates.values()) == pytest.approx(1)


@pytest.mark.parametrize("choice", ["pagerank", "random"])
def test_a_higher_ratio_pays_only_for_the_new_anchors(served, llm_server, choice):
    for ratio in (0.02, 0.1, 0.25):
        settings = replace(served, anchor_choice=choice, anchor_ratio=ratio, prop_epochs=1)
        anchors = build(settings).fit(library()).state["paper"]["lme_prop"]["anchors"]
        assert len(llm_server.requests) == len(anchors) >= ratio * 127


@pytest.mark.parametrize("rotating", [True, False])
def test_a_hidden_anchors_keywords_reach_no_output(rotating):
    data = PropData.from_graph(library(), replace(CONTROL, anchor_ratio=0.9))
    torch.manual_seed(0)
    task, count = KeywordPropagation(data.shape), len(data.corpus.anchors)
    queries = np.arange(0, count, 3) if rotating else data.held_out
    hidden = np.isin(np.arange(count), [*queries, *data.held_out])

    def outputs(changed):
        keywords = data.corpus.anchors.keywords.toarray()
        keywords[changed] = np.roll(keywords[changed], 5, axis=1)
        corpus = replace(data.corpus, anchors=Anchors(csr_array(keywords)))
        return task(PropData(corpus, data.shape).batch(queries))

    unchanged = outputs(np.zeros(count, bool))
    assert torch.equal(outputs(hidden), unchanged)
    assert not torch.allclose(outputs(~hidden), unchanged, atol=1e-3)


def test_a_batch_gives_the_thesis_equations():
    graph = library(papers=30)
    data = PropData.from_graph(graph, replace(CONTROL, anchor_ratio=0.5, num_neighbors=3))
    torch.manual_seed(0)
    keywords = unit_rows(random_array(data.corpus.anchors.keywords.shape, density=0.3, rng=0))
    corpus = replace(data.corpus, anchors=Anchors(csr_array(keywords)))
    data, task = PropData(corpus, data.shape), KeywordPropagation(data.shape).requires_grad_(False)
    network = task.network
    network.gate.normal_()

    query = 1
    node = np.flatnonzero(corpus.anchor_of == query)[0]
    shown = ~np.isin(np.arange(len(corpus.anchors)), [query, *data.held_out])
    keywords, x = keywords.toarray() * shown[:, None], corpus.tfidf.toarray()
    for number, anchor in enumerate(corpus.anchor_of):
        x[number] = keywords[anchor] if anchor >= 0 and shown[anchor] else x[number]
    ids = [name for kind in sorted(graph.nodes) for name in graph.nodes[kind].ids]
    own, union = dict(zip(ids, x, strict=True)), as_networkx(graph)
    filled = {
        name: row if row.any() else np.mean([own[n] for n in union[name] if own[n].any()], axis=0)
        for name, row in own.items()
        if name in union[ids[node]]
    }
    structure = np.zeros(16)
    for way, weight in zip(corpus.wiring.means, network.relations, strict=True):
        ends = zip(graph.edges[way[:3]].index, (way.source, way.target), strict=True)
        pairs = [np.array(graph.nodes[kind].ids)[index] for index, kind in ends]
        senders, receivers = pairs if way.forward else pairs[::-1]
        if heard := set(senders[receivers == ids[node]]) - {ids[node]}:
            structure += np.mean([filled[name] for name in heard], axis=0) @ weight.numpy()
    cosines, embedding = keywords @ x[node], network.embedding.numpy()
    top = cosines.argsort()[-3:]
    semantic = np.average((keywords[top] @ embedding).clip(0), 0, cosines[top])
    channels = np.stack([x[node] @ embedding, structure, semantic]).clip(0)
    gates = np.exp(channels.ravel() @ network.gate.numpy().reshape(-1, 3))

    batch = data.batch(np.array([query]))
    assert structure.any()
    np.testing.assert_allclose(task(batch)[0], gates / gates.sum() @ channels, atol=1e-5)
    decoded, target = network.decode(task(batch)), as_matrix(batch.keywords).toarray()
    torch.testing.assert_close(
        network.cosines(task(batch), [batch.keywords]),
        torch.cosine_similarity(decoded, torch.tensor(target)),
    )


def test_it_learns_the_llms_taste_in_a_users_trainer(served, tmp_path):
    data = PropData.from_graph(library(), replace(served, anchor_ratio=0.6))
    torch.manual_seed(0)
    task = KeywordPropagation(data.shape, learning_rate=0.02)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = Trainer(max_epochs=8, accelerator="cpu", default_root_dir=tmp_path, **quiet)

    trainer.fit(task, data)

    loaded = KeywordPropagation.load_from_checkpoint(trainer.checkpoint_callback.best_model_path)
    batch = data.batch(data.held_out)
    best = loaded.network.decode(loaded(batch)).argmax(1)
    terms = build(served).fit(library()).columns("paper")
    topics = np.array([term.name[:6] for term in terms])
    assert (topics[best] == topics[as_matrix(batch.keywords).argmax(1)]).mean() > 0.9


def test_training_is_cached_repeatable_and_leaves_the_random_state_alone(
    empty_cache, monkeypatch, tmp_path
):
    graph, before = library(), torch.get_rng_state()
    first = rows(build(CONTROL).fit_transform(graph))
    assert torch.equal(torch.get_rng_state(), before)
    with monkeypatch.context() as patch:
        patch.delattr(Trainer, "fit")
        np.testing.assert_array_equal(rows(build(CONTROL).fit_transform(graph)), first)
        with pytest.raises(AttributeError):
            build(CONTROL).fit(replace(graph, edges=library(1).edges))

    monkeypatch.setenv("TAGZOO_CACHE", str(tmp_path))
    with torch.inference_mode():
        np.testing.assert_array_equal(rows(build(CONTROL).fit_transform(graph)), first)


@pytest.mark.parametrize(
    ("changes", "silent"),
    [
        ({"prop_structure": False}, "structure"),
        ({"prop_semantic": False}, "semantic"),
        ({"prop_gate": False}, None),
        ({"prop_queries": "fixed"}, None),
        ({"prop_start": "random"}, None),
        ({"num_neighbors": 1}, None),
        ({"anchor_choice": "random"}, None),
    ],
)
def test_each_switch_changes_the_features(changes, silent):
    pipeline = build(replace(CONTROL, **changes))

    x = rows(pipeline.fit_transform(library()))

    assert abs(x - rows(build(CONTROL).fit_transform(library()))).max() > 1e-3
    gates = pipeline.account.gates.get("paper", {})
    assert [name for name, share in gates.items() if not share] == [silent] * bool(silent)
    np.testing.assert_allclose(rows(pipeline.transform(library())), x, atol=1e-6)


@pytest.mark.parametrize(
    "settings",
    [
        CONTROL,
        replace(CONTROL, name="glance+lme_prop+tfidf", prop_output="embedding"),
    ],
)
def test_rows_ignore_the_order_of_the_data_and_unseen_texts(settings):
    graph, pipeline = library(), build(settings)
    fitted = pipeline.fit_transform(graph)
    order = np.random.default_rng(0).permutation(120)
    papers = take(graph.nodes["paper"], order)
    papers = Nodes([*papers.ids, "new"], [*papers.text, "topic0word1 filler3"])
    edges = {}
    for relation, own in reversed(graph.edges.items()):
        ends = zip(own.index, relation[::2], strict=True)
        edges[relation] = Edges(
            np.stack([order.argsort()[i] if t == "paper" else i for i, t in ends])
        )
    writes = ("author", "writes", "paper")
    alone = Graph(dict(reversed((graph.nodes | {"paper": papers}).items())), edges)
    linked = replace(alone, edges=edges | {writes: Edges(np.c_[edges[writes].index, [3, 120]])})

    restored = pickle.loads(pickle.dumps(pipeline))
    grown = restored.transform(linked)

    np.testing.assert_allclose(rows(grown)[:120], rows(fitted)[order], atol=1e-5)
    np.testing.assert_allclose(rows(grown, "venue"), rows(fitted, "venue"), atol=1e-5)
    assert abs(rows(grown)[120] - rows(restored.transform(alone))[120]).max() > 1e-3


@pytest.mark.parametrize("hops", [1, 2])
def test_glance_is_sgc_on_the_anchors_embeddings(hops):
    graph = library()
    pipeline = build(FeatureSettings("glance", glance_hops=hops, anchor_ratio=0.05))

    featurised = pipeline.fit_transform(graph)

    x, embedded = (
        np.vstack([rows(each), np.zeros((60, 384)), rows(each, "venue")])
        for each in (featurised, build("sbert").fit_transform(graph))
    )
    is_anchor = (x * embedded).sum(1, keepdims=True) > 0.999
    adjacency = networkx.to_numpy_array(as_networkx(graph)) + np.eye(189)
    smoothing = adjacency / np.sqrt(np.outer(*[adjacency.sum(1)] * 2))
    spread = np.linalg.matrix_power(smoothing, hops) @ (embedded * is_anchor)
    expected = unit_rows(np.where(is_anchor, embedded, spread)) * embedded.any(1)[:, None]
    assert is_anchor.sum() == 7
    np.testing.assert_allclose(x, expected, atol=1e-3)
    assert any(note.startswith(f"{128 - x.any(1).sum()} of 128") for note in pipeline.account.notes)


def test_a_few_texts_without_edges_get_features_and_a_note(served, llm_server):
    llm_server.respond = lambda body: "unheard"
    graph = Graph({"row": Nodes(list("abcd"), ["red fox", "red hen", "fox hen", "zebra"])})
    pipeline = build(replace(served, anchor_ratio=1e-9))

    x = rows(pipeline.fit_transform(graph), "row")

    np.testing.assert_allclose(np.linalg.norm(x, axis=1), [1, 1, 1, 0], atol=1e-6)
    assert any("not trained" in note for note in pipeline.account.notes)
    assert not pipeline.transform(Graph({"row": Nodes(["textless"])})).nodes["row"].x.nnz


def test_a_long_texts_row_is_bounded():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"word{n}" for n in rng.integers(900, size=500)) for _ in range(30)]
    x = build(CONTROL).fit_transform(Graph({"row": Nodes(texts, texts)})).nodes["row"].x
    assert np.diff(x.indptr).min() >= OWN_TERMS
    assert np.diff(x.indptr).max() <= OWN_TERMS + PREDICTED_TERMS


def test_the_search_is_exact_with_a_cache_and_with_a_broken_one(empty_cache, monkeypatch):
    queries = random_array((50, 40), density=0.05, rng=0, dtype=np.float32).tocsr()
    index = random_array((40, 30), density=0.1, rng=1, dtype=np.float32).tocsr()
    products = (queries @ index).toarray()
    expected = products * (products >= np.sort(products)[:, -3, None])
    monkeypatch.setattr(nearest, "CACHED_PAIRS", 0)
    monkeypatch.setattr(nearest, "CHUNK", 16)

    def check():
        found = nearest.nearest_anchors(queries, index, 3)
        np.testing.assert_allclose(found.toarray(), expected, atol=1e-6)

    check()
    with monkeypatch.context() as patch:
        patch.delattr(nearest, "sp_matmul_topn")
        check()
    next(empty_cache.glob("nearest/*.sqlite")).write_bytes(b"damaged" * 100)
    check()


@pytest.mark.parametrize("name", ["lme_prop", "glance"])
def test_a_graph_without_text_is_refused(papers, name):
    with pytest.raises(InputError, match=f"'{name}' need text"):
        build(name).fit(papers)


@pytest.mark.parametrize(
    "changes",
    [{"anchor_ratio": 0}, {"anchor_ratio": 10}, {"num_neighbors": 0}, {"prop_start": "x"}],
)
def test_bad_settings_are_refused_by_name(changes):
    with pytest.raises(InputError, match=f"features.{next(iter(changes))}"):
        FeatureSettings("lme_prop", **changes)
