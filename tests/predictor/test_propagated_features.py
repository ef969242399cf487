"""Checkpoints whose features spread from anchors."""

from dataclasses import replace

import pandas as pd
import pytest

import zoo
from zoo.features import FeatureSettings
from zoo.features.encoder import CachedEncoder
from zoo.llm import LLMSettings
from zoo.predictor.indexed import IndexedGraph

QUICK = FeatureSettings("lme_prop", anchor_terms="tfidf", prop_width=16, prop_epochs=2)
NEW = pd.DataFrame([{"id": "new", "title": "fillera Cameras", "authors": "vision 1", "cites": ""}])


@pytest.mark.parametrize("name", ["lme_prop", "glance"])
def test_a_checkpoint_scores_new_rows_with_no_model_or_cache(
    make_table, read, train, llm_server, tmp_path, monkeypatch, name
):
    graph, llm = read(make_table()), LLMSettings("mock", llm_server.url)
    authors = graph.nodes["authors"]  # A second type with text shares the first one's state.
    graph = replace(graph, nodes=graph.nodes | {"authors": replace(authors, text=authors.ids)})
    features = replace(QUICK, name=name, anchor_terms="keywords", llm=llm)
    *_, predictor = train(graph, features=features)
    predictor.save(tmp_path / "model")
    expected = predictor.predict(graph, new=NEW, explain=True)
    monkeypatch.setenv("TAGZOO_CACHE", str(cache := tmp_path / "cache"))
    monkeypatch.delattr(CachedEncoder, "embed")
    llm_server.requests.clear()

    answer = zoo.load(tmp_path / "model").predict(graph, new=NEW, explain=True)

    pd.testing.assert_frame_equal(answer, expected, rtol=0, atol=0)
    assert not llm_server.requests
    assert not cache.exists()


@pytest.mark.parametrize(
    "changes",
    [{}, {"name": "glance"}, {"name": "tfidf+lme_prop+links", "prop_output": "embedding"}],
)
def test_new_rows_score_as_in_the_whole_graph(make_table, read, train, changes):
    table = make_table(300)
    table["authors"] = [f"author {number * 7 % 130}" for number in range(300)]
    table.loc[:9, "cites"] = "new"
    *_, predictor = train(read(table[:260]), features=replace(QUICK, **changes), num_layers=1)
    graph = read(table[:290], predictor.layout)  # Some of its texts are unseen already.
    unseen = table[290:291].assign(id="new", authors="author 3;author 90;stranger")
    known_text, blank = unseen.assign(title=table.title[1]), unseen.assign(title="")

    for new in (unseen, known_text, blank, table[290:]):
        whole = graph.with_rows(new)
        expected = predictor.scores(whole)
        scores = predictor.scores(graph, new=new, nodes=whole.nodes[whole.target].ids)
        pd.testing.assert_frame_equal(scores, expected, rtol=0, atol=1e-5)


def test_an_unseen_text_featurises_no_old_node_again(make_table, read, train):
    graph = read(make_table())
    *_, predictor = train(graph, features=QUICK)
    addition = graph.addition(NEW)

    grown = IndexedGraph.build(graph, predictor._model).extended(addition.nodes, addition.edges)

    assert len(grown.layers[-1].featurised.codes) == 1


@pytest.mark.parametrize("output", ["terms", "embedding"])
def test_explanations_name_words_as_they_are_written(make_table, read, train, output):
    graph = read(make_table())
    *_, predictor = train(graph, features=replace(QUICK, prop_output=output), epochs=30)

    [explanation] = predictor.explain(graph, new=NEW, count=3)

    assert "Cameras" in explanation.words
    assert set(explanation.words) <= set(" ".join(make_table().title).split())
