from dataclasses import replace

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfTransformer

from zoo import InputError
from zoo.features import Column, FeatureSettings, build
from zoo.graph import Graph, Nodes
from zoo.llm import LLMSettings

REPLIES = {
    "Report one": "Graph networks, graph cuts, pixels",
    "Report two": "graph  Networks, parsing",
    "Report three": "pixels",
    "Report four": "zebras",
    "Report five": "pixel graphs, comets",
}
FITTED = ["Report one", "", "Report two", "Report three", "Report four", "Report one"]


def table(texts):
    return Graph({"row": Nodes([str(row) for row in range(len(texts))], texts)}, {})


@pytest.fixture
def pipeline_of(llm_server):
    def respond(body):
        return next(reply for text, reply in REPLIES.items() if text in str(body["messages"]))

    llm_server.respond = respond
    llm = LLMSettings("mock", llm_server.url)
    return lambda name, **options: build(FeatureSettings(name, llm=llm, **options))


def test_keywords_are_counted_by_word_and_weighted_unless_raw(pipeline_of):
    raw, weighted = pipeline_of("keywords", raw=True), pipeline_of("keywords")

    counts = raw.fit_transform(table(FITTED)).nodes["row"].x.toarray()
    x = weighted.fit_transform(table(FITTED)).nodes["row"].x

    assert raw.columns("row") == [
        Column("keywords", t) for t in ("graph", "network", "pixel", "cut")
    ]
    one = [2, 1, 1, 1]
    assert counts.tolist() == [one, [0] * 4, [1, 1, 0, 0], [0, 0, 1, 0], [0] * 4, one]
    expected = TfidfTransformer().fit_transform(counts).toarray()
    np.testing.assert_allclose(x.toarray(), expected, atol=1e-6)
    assert raw.keywords["row"][:2] == [["Graph networks", "graph cuts", "pixels"], []]
    assert [stage.name for stage in raw.account.stages] == ["keywords"]
    notes = "\n".join(raw.account.notes)
    assert "1 of 5 row texts (20.0%) have empty keywords rows" in notes
    assert "are not in their text" in notes


def test_phrases_stay_whole_and_the_vocabulary_is_capped(pipeline_of):
    pipeline = pipeline_of("keywords", keyword_unit="phrase", max_keyword_terms=2)
    pipeline.fit(table(FITTED))
    assert [column.name for column in pipeline.columns("row")] == ["graph networks", "pixels"]


def test_dense_keywords_are_the_mean_of_their_embeddings(pipeline_of):
    x = pipeline_of("keywords_dense").fit_transform(table(FITTED)).nodes["row"].x

    each = build("sbert").fit_transform(table(REPLIES["Report one"].split(", "))).nodes["row"].x
    mean = each.mean(0)
    np.testing.assert_allclose(x[0], mean / np.linalg.norm(mean), atol=1e-3)
    assert not x[1].any()


@pytest.mark.parametrize("name", ["keywords", "keywords_dense", "keywords_dense+tfidf+keywords"])
def test_only_unseen_texts_go_to_the_llm(pipeline_of, llm_server, tmp_path, monkeypatch, name):
    pipeline = pipeline_of(name)
    fitted = pipeline.fit_transform(table(FITTED)).nodes["row"].x
    assert len(llm_server.requests) == 4
    monkeypatch.setenv("TAGZOO_CACHE", str(tmp_path))

    texts = ["Report three", "Report five", " ", "Report one"]
    x = pipeline.transform(table(texts)).nodes["row"].x
    alone = pipeline.transform(table(["Report five"])).nodes["row"].x

    assert len(llm_server.requests) == 5
    assert x.dtype == np.float32
    assert abs(x[[0, 2, 3]] - fitted[[3, 1, 0]]).max() == 0
    assert abs(x[[1]] - alone).max() == 0 < abs(alone).max()
    parts = [column.part for column in pipeline.columns("row")]
    assert (list(dict.fromkeys(parts)), len(parts)) == (name.split("+"), x.shape[1])


def test_what_can_be_refused_is_refused_before_the_llm_is_asked(pipeline_of, llm_server, tmp_path):
    for name in ("keywords+given", "keywords+sbert", "keywords_dense"):
        with pytest.raises(InputError, match=r"need numbers|no config\.json"):
            pipeline_of(name, embedding_model=str(tmp_path)).fit(table(FITTED))
    with pytest.raises(InputError, match="need text"):
        pipeline_of("keywords").fit(table(["", " "]))
    with pytest.raises(InputError, match="server does not allow"):
        replace(pipeline_of("keywords").settings, decoding="grounded")
    assert not llm_server.requests
