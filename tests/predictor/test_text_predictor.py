import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import datamodules
import zoo
from zoo import InputError
from zoo.features import FeatureSettings, build
from zoo.graph import Graph, Nodes
from zoo.graph.textual import TextGraph
from zoo.nn.nested import inference
from zoo.nn.nested.kinds import NETWORKS
from zoo.nn.nested.network import TextNetwork
from zoo.nn.nested.trained import TextModel
from zoo.predictor import TextPredictor
from zoo.predictor.text import nearest
from zoo.storage.checkpoint import read_checkpoint, write_checkpoint

FORMAT_1 = Path(__file__).parent / "format_1"
STORED = sorted(path.parent.name for path in FORMAT_1.glob("text_*/checkpoint"))
KEPT = FORMAT_1 / "text_graphformers"
NEW = {
    "nodes": pd.DataFrame({"id": ["n1", "n2"], "type": "paper", "text": ["wing nest", "road"]}),
    "edges": pd.DataFrame(
        [
            ("n1", "p3", "cites", ""),
            ("p7", "n2", "cites", ""),
            ("n1", "a0", "by", ""),
            ("r0", "n1", "reviews", "good wing"),
        ],
        columns=["source", "target", "relation", "text"],
    ),
}


@pytest.fixture(scope="module")
def graph():
    return datamodules.load(str(FORMAT_1 / "text_data"))


def edges_of(graph, name):
    [(relation, edges)] = [item for item in graph.edges.items() if item[0].name == name]
    sources, targets = (graph.nodes[end].ids for end in relation[::2])
    return {(sources[s], targets[t]) for s, t in edges.index.T}


def test_every_network_has_a_stored_checkpoint():
    assert {TextModel.load(FORMAT_1 / name).settings.kind for name in STORED} == set(NETWORKS)


@pytest.mark.parametrize("name", STORED)
def test_format_1_still_gives_its_answers(name, graph):
    """Never remake these files. A new setting needs its entry in LATER_SETTINGS."""
    predictor, recorded = zoo.load(FORMAT_1 / name), np.load(FORMAT_1 / name / "outputs.npz")
    answers = predictor.predict(graph).select_dtypes("floating")
    np.testing.assert_allclose(predictor.embed(graph), recorded["vectors"], atol=1e-4)
    np.testing.assert_allclose(answers, recorded["scores"], atol=1e-4)


@pytest.mark.parametrize("name", STORED)
def test_new_rows_give_what_the_grown_graph_does(name, graph):
    warm, cold, grown = zoo.load(FORMAT_1 / name), zoo.load(FORMAT_1 / name), graph.with_rows(NEW)
    before, ids = warm.predict(graph), list(cold.embed(grown).index)
    assert len(ids) > len(warm.embed(graph)) or warm.schema.target == "reader"

    np.testing.assert_allclose(warm.embed(graph, new=NEW, nodes=ids), cold.embed(grown), atol=1e-5)
    ours, theirs = warm.predict(graph, new=NEW, nodes=ids), cold.predict(grown)
    assert list(ours["id"]) == list(theirs["id"])
    np.testing.assert_allclose(*(a.select_dtypes("floating") for a in (ours, theirs)), atol=1e-4)
    pd.testing.assert_frame_equal(warm.predict(graph), before)
    pd.testing.assert_frame_equal(warm.predict(graph, nodes=[]), before[:0])


def test_a_warm_new_row_embeds_only_what_it_touches(graph, monkeypatch):
    predictor, asked, embed = zoo.load(KEPT), [], TextNetwork.embed
    predictor.predict(graph)

    def spy(network, texts, nodes, relation):
        asked.extend(nodes)
        return embed(network, texts, nodes, relation)

    monkeypatch.setattr(TextNetwork, "embed", spy)
    assert list(predictor.predict(graph, new=NEW, top=2)["id"]) == ["n1", "n1", "n2", "n2"]
    predictor.embed(graph, new=NEW)
    assert len(asked) == len(["n1", "n2", "p3", "p7"])


@pytest.mark.parametrize(
    ("name", "relation", "types"),
    [
        ("graphformers", "cites", ("paper", "paper")),
        ("heterformer", "by", ("paper", "author")),
        ("heterformer", "by", ("author", "paper")),
        ("edgeformer_n", "reviews", ("reader", "paper")),
        ("metern", "same:author", ("paper", "paper")),
    ],
)
def test_recommendations_are_the_best_missing_links(name, relation, types, graph, monkeypatch):
    monkeypatch.setattr(nearest, "SCORES_AT_ONCE", 500)
    predictor = zoo.load(FORMAT_1 / f"text_{name}")
    own, others = (predictor.embed(graph, relation=relation, node_type=each) for each in types)
    if relation == "same:author":
        wrote = edges_of(graph, "by")
        linked = {(a, b) for a, first in wrote for b, second in wrote if first == second}
    else:
        linked = edges_of(graph, relation)
    scores = (own @ others.T).stack()
    missing = scores[[a != b and not {(a, b), (b, a)} & linked for a, b in scores.index]]

    everything = predictor.predict(graph, relation=relation, node_type=types[0], top=10**6)
    best = predictor.predict(graph, relation=relation, node_type=types[0], top=3)

    pairs = list(zip(everything["id"], everything["target"], strict=True))
    assert sorted(pairs) == sorted(missing.index)
    np.testing.assert_allclose(everything["score"], missing[pairs], atol=1e-5)
    assert list(best) == ["id", "rank", "target", "score", "relation"]
    assert list(best["rank"]) == [1, 2, 3] * len(own)
    expected = [missing[node].nlargest(3) for node in own.index]
    np.testing.assert_allclose(best["score"], np.concatenate(expected), atol=1e-5)


@pytest.mark.parametrize("name", ["graphformers", "heterformer", "metern", "edgeformer_n"])
def test_each_relation_has_the_networks_own_vectors(name, graph):
    model, texts = TextModel.load(FORMAT_1 / f"text_{name}"), TextGraph(graph)
    predictor, network = TextPredictor(model, "cpu"), model.frozen_network()
    for number, relation in enumerate(model.schema.predicted):
        expected = network.embed(texts, texts.numbers(relation.source), number)
        np.testing.assert_allclose(predictor.embed(graph, relation=relation), expected, atol=1e-5)


def test_label_names_are_ranked_without_hearing_the_given_ones(graph):
    predictor = zoo.load(FORMAT_1 / "text_patton_retrieve")
    without = replace(graph, edges={r: e for r, e in graph.edges.items() if r.name != "by"})
    found = predictor.predict(graph, top=4)
    assert list(found) == ["id", "rank", "label", "score"]
    assert set(found["label"]) <= set(graph.nodes["author"].ids)
    pd.testing.assert_frame_equal(predictor.predict(without, top=4), found)


@pytest.mark.parametrize(("allowed", "used"), [(0.5, True), (-1, False)])
def test_16_bits_are_used_only_if_close(allowed, used, graph, monkeypatch):
    monkeypatch.setattr(inference, "quickest_dtype", lambda device: torch.bfloat16)
    monkeypatch.setattr(inference, "MANY_NODES", 16)
    monkeypatch.setattr(inference, "MOST_DISTANCE", allowed)
    quick, exact = (TextPredictor.load(KEPT, "cpu", each).embed(graph) for each in (False, True))
    assert quick.equals(exact) != used
    assert (quick * exact).sum(axis=1).min() > 0.99


@pytest.mark.parametrize(
    ("name", "call", "refusal"),
    [
        ("graphformers", lambda p, g: p.predict(g, nodes=["p999"]), "has the id 'p999'"),
        ("graphformers", lambda p, g: p.predict(g, relation="cite"), "Did you mean 'cites'"),
        ("graphformers", lambda p, g: p.predict(g, node_type="author"), "no links of 'author'"),
        ("graphformers", lambda p, g: p.predict(g, top=0), "top is 0"),
        ("graphformers", lambda p, g: p.scores(g), "no probabilities"),
        ("graphformers", lambda p, g: p.embed(NEW["nodes"]), "Expected a Graph"),
        ("graphformers", lambda p, g: p.embed(Graph({"paper": Nodes(["a"])})), "have none"),
        ("graphformers", lambda p, g: p.embed(Graph({"x": Nodes(["a"], ["b"])})), "knows only"),
        ("edgeformer_n", lambda p, g: p.predict(replace(g, edges={})), "text of edges"),
        ("edgeformer_e", lambda p, g: p.predict(g, top=3), "ranks nothing"),
        ("edgeformer_e", lambda p, g: p.predict(g, relation="by"), "no relation"),
        ("edgeformer_e", lambda p, g: p.predict(g, node_type="paper"), "labels only"),
    ],
)
def test_what_a_model_cannot_answer_is_refused(name, call, refusal, graph):
    with pytest.raises(InputError, match=refusal):
        call(zoo.load(FORMAT_1 / f"text_{name}"), graph)


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        (lambda own, arrays: own["settings"].update(warp=9), r"newer release.*'warp'"),
        (lambda own, arrays: own.update(kind="future"), r"newer release.*'future'"),
        (lambda own, arrays: own.update(task="future"), r"newer release.*'future'"),
        (lambda own, arrays: own["settings"].pop("pooling"), "do not fit together"),
        (lambda own, arrays: own["schema"].pop("textless"), "do not fit together"),
        (lambda own, arrays: own["backbone"].update(inner_width=3), "do not fit together"),
        (lambda own, arrays: arrays.pop("weights.network.encoder.norm.bias"), "do not fit"),
    ],
)
def test_settings_and_weights_are_never_guessed(tmp_path, change, refusal):
    values, arrays = read_checkpoint(KEPT / "checkpoint")
    change(values["language_model"], arrays)
    write_checkpoint(tmp_path, values, arrays)
    with pytest.raises(InputError, match=refusal):
        zoo.load(tmp_path)


def test_predicting_needs_no_training_library_and_no_hub():
    code = (
        "import sys, zoo; from zoo.graph import Graph, Nodes\n"
        "zoo.load(sys.argv[1]).predict(Graph({'paper': Nodes(['a', 'b'], ['wing', 'road'])}))\n"
        "sys.exit(str({'lightning', 'transformers'} & set(sys.modules) or '') or 0)"
    )
    assert subprocess.call([sys.executable, "-c", code, KEPT]) == 0


@pytest.mark.parametrize(
    "name", ["graphformers", "heterformer", "metern", "edgeformer_n", "patton"]
)
def test_a_run_gives_features_that_follow_the_text_alone(name, graph):
    settings = FeatureSettings("encoder", encoder=str(FORMAT_1 / f"text_{name}"))
    pipeline, texts = build(settings), graph.nodes["paper"].text
    x = pipeline.fit_transform(graph).nodes["paper"].x
    other = Graph({"paper": Nodes(["b", "a", "c"], [texts[5], "", "egg gear comet"])})
    rows = pipeline.transform(other).nodes["paper"].x
    np.testing.assert_array_equal(rows[0], x[5])
    np.testing.assert_allclose(np.linalg.norm(rows, axis=1), [1, 0, 1], atol=1e-2)
    assert len(np.unique(x, axis=0)) > len(set(texts)) / 2


def test_features_refuse_a_run_that_moved_changed_or_saw_labels(graph, tmp_path, empty_cache):
    def fitted(run):
        return build(FeatureSettings("encoder", encoder=str(run))).fit(graph)

    run, unseen = shutil.copytree(KEPT, tmp_path / "run"), graph.with_rows(NEW)
    pipeline = fitted(run)
    shutil.rmtree(run)
    with pytest.raises(InputError, match="not there now"):
        pipeline.transform(unseen)
    shutil.copytree(FORMAT_1 / "text_metern", run)
    with pytest.raises(InputError, match="has changed"):
        pipeline.transform(unseen)
    with pytest.raises(InputError, match="learnt from labels"):
        fitted(FORMAT_1 / "text_edgeformer_e")
    with pytest.raises(InputError, match="a node recipe's model"):
        fitted(FORMAT_1 / "ssda_gat")
    with pytest.raises(InputError, match=r"--features\.encoder RUN"):
        FeatureSettings("tfidf+encoder")
