import pytest

from zoo.features import build, tfidf
from zoo.graph import Graph, Nodes

TEXTS = ["graphs and nodes", "图神经 graph " + "node " * 300, "", "lone \ud800 图神经"]


def features(texts):
    graph = Graph({"row": Nodes([str(row) for row in range(len(texts))], texts)}, {})
    pipeline = build("tfidf")
    return pipeline.fit_transform(graph).nodes["row"].x.toarray().tolist(), pipeline.columns("row")


def test_a_large_corpus_is_counted_once(empty_cache, monkeypatch):
    recut = ["graphs and", " nodes" + TEXTS[1], *TEXTS[2:]]
    expected = features(TEXTS), features(recut)
    assert not list(empty_cache.iterdir())

    monkeypatch.setattr(tfidf, "CACHED_CHARACTERS", 100)
    assert (features(TEXTS), features(recut)) == expected
    monkeypatch.setattr(tfidf, "count_terms", lambda texts: pytest.fail("Counted again."))
    assert (features(TEXTS), features(recut)) == expected


def test_an_unusable_cache_does_not_stop_it(tmp_path, monkeypatch):
    expected = features(TEXTS)
    (tmp_path / "file").touch()
    monkeypatch.setenv("TAGZOO_CACHE", str(tmp_path / "file"))
    monkeypatch.setattr(tfidf, "CACHED_CHARACTERS", 100)
    assert features(TEXTS) == expected
