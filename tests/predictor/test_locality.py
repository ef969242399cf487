"""Scores from a receptive field are those of the whole graph."""

import numpy as np
import pandas as pd
import pytest

from zoo.graph import Edges, Graph, Labels, Nodes
from zoo.nn.backbones import BACKBONES

MANY_ADDED = {"perturbation_rate": 0.5, "added_share": 0.5}


def sparse_graph(seed):
    """Long chains of featureless nodes and a few hubs, so that no field is the whole graph."""
    rng = np.random.default_rng(seed)
    sizes = {"paper": 240, "author": 200, "lab": 80}
    x = rng.normal(size=(240, 6)) * (rng.random((240, 1)) < 0.6)

    def edges(source, target, count, hubs=0):
        index = np.stack([rng.integers(sizes[end], size=count) for end in (source, target)])
        index[0, :hubs] %= 3
        return Edges(index)

    nodes = {name: Nodes(list(map(str, range(size)))) for name, size in sizes.items()}
    labels = Labels(("a", "b", "c"), rng.integers(3, size=240))
    return Graph(
        nodes | {"paper": Nodes(nodes["paper"].ids, x=x, labels=labels)},
        {
            ("paper", "cites", "paper"): edges("paper", "paper", 60),
            ("author", "writes", "paper"): edges("author", "paper", 220, hubs=20),
            ("author", "edits", "paper"): edges("author", "paper", 30),
            ("author", "joins", "lab"): edges("author", "lab", 90),
        },
    )


def assert_same(ours, theirs):
    pd.testing.assert_frame_equal(ours, theirs, rtol=0, atol=1e-5)


@pytest.mark.parametrize("backbone", BACKBONES)
@pytest.mark.parametrize(
    ("seed", "settings"),
    [
        (0, {"num_layers": 1}),
        (1, {"residual": False}),
        (2, {"ssda": True, "num_layers": 1, **MANY_ADDED}),
        (3, {"ssda": True}),
        (4, {"ssda": True, "num_layers": 1, "predictor_layers": 1, "edge_strength": 4.0}),
    ],
)
def test_a_node_alone_is_embedded_as_in_the_whole_graph(train, backbone, seed, settings):
    graph = sparse_graph(seed)
    *_, predictor = train(graph, backbone=backbone, max_instances=3, **settings)
    whole = predictor.embed(graph)
    ids = list(np.random.default_rng(seed).choice(whole.index, 16, replace=False))
    assert_same(pd.concat(predictor.embed(graph, nodes=[name]) for name in ids), whole.loc[ids])


@pytest.mark.parametrize("ssda", [False, True])
@pytest.mark.parametrize(
    ("backbone", "features"),
    [*((name, "auto") for name in BACKBONES), ("gcn", "links"), ("gat", "tfidf+links")],
)
def test_new_rows_score_as_in_the_grown_graph(make_table, read, train, backbone, features, ssda):
    # The model knows the rows that come back as new, so they also restore SSDA's added links
    # and change the links features of old rows.
    table = make_table(180)
    settings = {"backbone": backbone, "num_layers": 1, **(MANY_ADDED if ssda else {})}
    *_, predictor = train(read(table, numeric=("pages",)), ssda, features, **settings)
    graph, new = read(table[:160], predictor.layout), table[160:].copy()
    new.loc[160, ["title", "authors"]] = "Unheard-of words", "Nobody Known;text 1"

    whole = predictor.embed(graph.with_rows(new))

    assert_same(predictor.embed(graph, new=new), whole[160:])
    for name in whole.index[::12]:
        assert_same(predictor.embed(graph, new=new, nodes=[name]), whole.loc[[name]])


@pytest.mark.parametrize("ssda", [False, True])
@pytest.mark.parametrize("backbone", BACKBONES)
def test_unconnected_rows_change_no_other_prediction(make_table, read, train, backbone, ssda):
    graph = read(make_table(), numeric=("pages",))
    *_, predictor = train(graph, ssda, backbone=backbone, max_instances=3)
    strangers = make_table(30, seed=1).assign(
        id=lambda rows: "new" + rows["id"], authors="Ann;Bo", cites="new000", pages="999"
    )
    before = predictor.scores(graph)
    assert_same(predictor.scores(graph.with_rows(strangers))[:90], before)
