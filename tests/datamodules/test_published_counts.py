"""The published counts, checked wherever the real files are at hand. Nothing is downloaded."""

import os
from pathlib import Path

import numpy as np
import pytest

import datamodules

BESIDE_CHECKOUT = Path(__file__).parents[3] / "shared" / "data"


@pytest.fixture
def load(monkeypatch):
    folder = Path(os.environ.get("TAGZOO_DATA") or BESIDE_CHECKOUT)
    monkeypatch.setenv("TAGZOO_DATA", str(folder))

    def load(name):
        entry = datamodules.DATASETS[name]
        split = entry.published_split
        for file in entry.graph.files + (split.files if split else ()):
            if not (folder / file.path).exists():
                pytest.skip(f"{file.path} is not in {folder}")
        return datamodules.load(name, published_split=split is not None)

    return load


def class_sizes_of(labels):
    return {name: (labels.values == value).sum() for value, name in enumerate(labels.classes)}


IMDB = (
    {"movie": (4278, 3066), "director": (2081, 0), "actor": (5257, 0)},
    [4278, 12828],
    [1135, 1584, 1559],
    [400, 400, 3478],
)
COUNTS = {
    "imdb": IMDB,
    "imdb-plots": IMDB,
    "acm": (
        {"paper": (3025, 1902), "author": (5959, 0), "subject": (56, 0)},
        [9949, 3025],
        [994, 970, 1061],
        [907, 0, 2118],
    ),
    "dblp": (
        {"author": (4057, 334), "paper": (14328, 4231), "term": (7723, 50), "venue": (20, 0)},
        [19645, 85810, 14328],
        [1197, 745, 1109, 1006],
        [400, 400, 3257],
    ),
    "blogcatalog": (
        {"user": (5196, 8189)},
        [343486],
        [885, 777, 921, 858, 892, 863],
        [519, 1039, 3638],
    ),
    "flickr": (
        {"user": (7575, 12047)},
        [479476],
        [834, 799, 856, 801, 795, 888, 843, 876, 883],
        [757, 1515, 5303],
    ),
    "citeseer": ({"paper": (3186, 0)}, [2 * 4225], [239, 562, 685, 490, 641, 569], None),
}


@pytest.mark.parametrize("name", COUNTS)
def test_nodes_edges_classes_and_split(load, name):
    shapes, edges, class_sizes, split_sizes = COUNTS[name]

    graph = load(name)

    widths, target = graph.schema.widths, graph.nodes[graph.target]
    assert {kind: (len(nodes), widths[kind]) for kind, nodes in graph.nodes.items()} == shapes
    assert [len(relation) for relation in graph.edges.values()] == edges
    assert np.bincount(target.labels.values).tolist() == class_sizes
    split = target.split
    assert (split and [len(split.train), len(split.val), len(split.test)]) == split_sizes


@pytest.mark.parametrize(
    ("name", "entries"), [("acm", 255619), ("blogcatalog", 369435), ("flickr", 182517)]
)
def test_non_zero_features(load, name, entries):
    graph = load(name)

    assert graph.nodes[graph.target].x.count_nonzero() == entries


@pytest.mark.parametrize(
    ("name", "homophily"), [("blogcatalog", 0.40), ("flickr", 0.24), ("citeseer", 0.74)]
)
def test_labels_line_up_with_edges(load, name, homophily):
    graph = load(name)

    [edges] = graph.edges.values()
    source, target = graph.nodes[graph.target].labels.values[edges.index]
    assert round((source == target).mean(), 2) == homophily


def test_imdb_has_blank_movies_and_summaries_for_most(load):
    movies, with_plots = load("imdb").nodes["movie"], load("imdb-plots").nodes["movie"]

    assert movies.text.count("") == 96
    assert (movies.x.sum(axis=1) == 0).sum() == 98
    assert sum(old != new for old, new in zip(movies.text, with_plots.text, strict=True)) == 4166


def test_acm_text_is_clean(load):
    text = load("acm").nodes["paper"].text

    assert not any(paper.startswith(" ") or "&#" in paper for paper in text)


def test_vispubdata_counts_scivis_as_vis(load):
    graph = load("vispubdata")

    papers = graph.nodes[graph.target]
    assert (len(papers), len(graph.nodes["author"])) == (2752, 4888)
    # Of the 9,666 authorships and 10,021 citations listed, 8 and 28 are repeats.
    assert [len(edges) for edges in graph.edges.values()] == [9658, 9993]
    assert class_sizes_of(papers.labels) == {"InfoVis": 647, "VAST": 483, "Vis": 1500 + 121}
    assert (papers.labels.values < 0).sum() == 1


def test_amazon_instruments_has_text_and_ratings_on_its_edges(load):
    graph = load("amazon-instruments")

    [reviews] = graph.edges.values()
    assert {kind: len(nodes) for kind, nodes in graph.nodes.items()} == {
        "user": 1429,
        "product": 900,
    }
    assert (len(reviews), reviews.text.count("")) == (10261, 7)
    assert class_sizes_of(reviews.labels) == {"1": 217, "2": 250, "3": 772, "4": 2084, "5": 6938}


def test_amazon_magazines_have_plain_descriptions_and_three_relations(load):
    graph = load("amazon-magazines")

    items = graph.nodes[graph.target]
    assert (len(items), sum(map(bool, items.text)), len(items.labels.labelled)) == (
        2320,
        1965,
        1878,
    )
    assert {relation.name: len(edges) for relation, edges in graph.edges.items()} == {
        "also_buy": 6449,
        "also_view": 8649,
        "brand": 2173,
    }
    assert not any("<" in text or "&amp;" in text for text in items.text)


def test_multilabel_blogcatalog(load):
    graph = load("blogcatalog-multilabel")

    flags = graph.nodes["user"].labels.values
    assert flags.shape == (10312, 39)
    assert flags.sum() == 14476
    assert [len(edges) for edges in graph.edges.values()] == [667966]
