import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import zoo
from zoo import InputError
from zoo.features import FeatureSettings
from zoo.llm import LLMSettings
from zoo.llm.local import loading
from zoo.pretrained import pin
from zoo.storage.checkpoint import read_checkpoint, write_checkpoint

NEW = pd.DataFrame([{"id": "new", "title": "fillera Cameras fillerb", "authors": "", "cites": ""}])


@pytest.fixture
def through_server(llm_server):
    """Settings for a server that names a title's topic words, and Optics for any on Cameras."""

    def respond(body):
        topical = r"Vertices|Edges|Cliques|Colouring|Parsing|Queries|Grammars|Tokens|Pixels|"
        words = re.findall(topical + "Cameras|Shading|Images", body["messages"][-1]["content"])
        return ", ".join(words).replace("Cameras", "Optics")

    llm_server.respond = respond
    llm = LLMSettings("mock", llm_server.url, batch_size=3, timeout=12.5)
    return lambda name: FeatureSettings(name, llm=llm)


@pytest.mark.parametrize("name", ["keywords", "keywords_dense"])
def test_a_checkpoint_needs_its_llm_for_unseen_text_alone(
    make_table, read, train, through_server, llm_server, tmp_path, monkeypatch, name
):
    graph = read(make_table())
    *_, predictor = train(graph, features=through_server(name))
    predictor.save(tmp_path / "model")
    expected = predictor.scores(graph), predictor.scores(graph, new=NEW)
    monkeypatch.setenv("TAGZOO_CACHE", str(cache := tmp_path / "cache"))
    llm_server.requests.clear()

    loaded = zoo.load(tmp_path / "model")

    pd.testing.assert_frame_equal(loaded.scores(graph), expected[0], rtol=0, atol=0)
    with pytest.raises(InputError, match="--llm-url"):
        loaded.scores(graph, new=NEW)
    assert not cache.exists()
    served = zoo.load(tmp_path / "model", llm_url=llm_server.url)
    np.testing.assert_allclose(served.scores(graph, new=NEW), expected[1], atol=5e-3)
    assert [request["model"] for request in llm_server.requests] == ["mock"]
    manifest = (tmp_path / "model" / "checkpoint.json").read_text()
    assert not re.search("127.0.0.1|batch_size|timeout|device", manifest)


def test_a_checkpoint_cannot_choose_the_server(
    make_table, read, train, through_server, llm_server, tmp_path
):
    graph = read(make_table())
    train(graph, features=through_server("keywords"))[2].save(tmp_path)
    values, arrays = read_checkpoint(tmp_path)
    values["features"]["settings"]["llm"] = {"name": "mock", "url": llm_server.url}
    values["features"]["state"][graph.target]["keywords"]["llm"]["url"] = llm_server.url
    write_checkpoint(tmp_path, values, arrays)
    llm_server.requests.clear()

    with pytest.raises(InputError, match="--llm-url"):
        zoo.load(tmp_path).scores(graph, new=NEW)
    assert not llm_server.requests


def test_a_server_is_refused_for_a_model_that_has_no_use_for_it(
    make_table, read, train, llm_server, tmp_path
):
    train(read(make_table()))[2].save(tmp_path)
    with pytest.raises(InputError, match="not fitted through"):
        zoo.load(tmp_path, llm_url=llm_server.url)


@pytest.mark.parametrize(
    ("name", "word"),
    [
        ("keywords", "Optics"),
        ("keywords_dense", "Cameras"),
        ("sbert", "Cameras"),
        ("tfidf+sbert", "Cameras"),
    ],
)
def test_explanations_name_words(make_table, read, train, through_server, name, word):
    graph = read(make_table(45))
    *_, predictor = train(graph, features=through_server(name), epochs=40, backbone="gcn")

    [row] = predictor.predict(graph, new=NEW, explain=True).itertuples()

    words = row.words.split("; ")
    assert (row.label, words[0]) == ("vision", word)
    assert set(words) <= {word, "fillera", "fillerb"}
    assert len(predictor.explain(graph)) == 45
    textless = {name: replace(nodes, text=None) for name, nodes in graph.nodes.items()}
    with pytest.raises(InputError, match="reads the text"):
        predictor.predict(replace(graph, nodes=textless))


def test_a_local_model_is_pinned_and_loaded_once_for_unseen_texts(
    make_table, read, train, tmp_path, monkeypatch
):
    llm = LLMSettings("HuggingFaceTB/SmolLM2-135M-Instruct")
    graph = read(make_table(12))
    settings = FeatureSettings("keywords", llm=llm, num_keywords=3, min_documents=1)
    *_, predictor = train(graph, features=settings)
    predictor.save(tmp_path)
    loads, load = [], loading.load
    monkeypatch.setattr(loading, "load", lambda *given: loads.append(given[0]) or load(*given))

    loaded = zoo.load(tmp_path)

    pd.testing.assert_frame_equal(loaded.scores(graph), predictor.scores(graph))
    assert not loads
    random_state = torch.get_rng_state()
    for title in ("Cameras and Shading", "Parsing of Queries"):
        loaded.predict(graph, new=NEW.assign(title=title))
    assert loads == [pin(llm.name)]
    assert torch.equal(torch.get_rng_state(), random_state)
