import numpy as np
import pandas as pd
import pytest
import torch

from benchmarks.explanations import removal_effects
from zoo.nn.backbones import BACKBONES


@pytest.mark.parametrize(("backbone", "ssda"), [("gat", True), ("gcn", False), ("han", False)])
def test_removing_what_is_named_hurts_more_than_removing_at_random(
    make_table, read, train, backbone, ssda
):
    # One author of each paper tells its topic, and the other two work on anything.
    table, rng = make_table(), np.random.default_rng(0)
    table["authors"] = [
        "{};anyone {};someone {}".format(names.split(";")[0], *rng.integers(15, size=2))
        for names in table["authors"]
    ]
    graph = read(table)
    _, data, predictor = train(graph, ssda, epochs=30, backbone=backbone)
    explanations = predictor.explain(graph, count=1)[:24]
    known = data.pipeline.state[graph.target]["tfidf"]["terms"]

    effects = removal_effects(predictor, graph, explanations, known).groupby("kind").mean()

    assert list(effects.index) == ["neighbours", "words"]
    assert (effects["named"] > 2 * effects["random"].clip(lower=0)).all()


def test_words_are_shown_as_written_or_lent_by_neighbours(make_table, read, train):
    table = make_table()
    table.loc[table["topic"] == "vision", "title"] += " 图像"
    graph = read(table)
    *_, predictor = train(graph, epochs=40)
    new = pd.DataFrame(
        [
            ("written", "On “QUERIES”, fillera and parsed trees", "", ""),
            ("unspaced", "关于图像的研究", "", ""),
            ("lent", "", "", "written"),
        ],
        columns=["id", "title", "authors", "cites"],
    )
    written, unspaced, lent = predictor.explain(graph, new=new, count=2)
    assert set(written.words) == set(lent.words) == {"QUERIES", "parsed"}
    assert unspaced.words
    assert set(unspaced.words) <= {"图", "像", "图像"}
    assert list(lent.neighbours) == [(graph.target, "written")]
    assert predictor.predict(graph, new=new, explain=True)["neighbours"][2] == "written"


def test_numeric_columns_are_named(make_table, read, train):
    graph = read(make_table(), text=(), links=(), numeric=("pages",))
    *_, predictor = train(graph, epochs=40)
    assert predictor.predict(graph, nodes=["000"], explain=True)["words"][0] == "pages"


@pytest.mark.parametrize("ssda", [False, True])
@pytest.mark.parametrize("backbone", BACKBONES)
def test_an_explanation_ignores_which_others_are_asked_for(make_table, read, train, backbone, ssda):
    graph = read(make_table())
    *_, predictor = train(graph, ssda, backbone=backbone)
    together = predictor.explain(graph, nodes=["004", "005", "006"], count=50)
    for explanation in together:
        with torch.inference_mode():
            [alone] = predictor.explain(graph, nodes=[explanation.id], count=50)
        assert alone.words == pytest.approx(explanation.words, abs=1e-5)
        for neighbour in alone.neighbours | explanation.neighbours:
            gains = (one.neighbours.get(neighbour, 0) for one in (alone, explanation))
            assert next(gains) == pytest.approx(next(gains), abs=1e-5)
