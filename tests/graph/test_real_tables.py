"""Real files, each of which gives a wrong graph without one of the rules."""

import os
from pathlib import Path

import pytest

from datamodules import load, read_rows
from datamodules.splits import random_split
from zoo import InputError
from zoo.graph import audit
from zoo.graph.tables import TableSettings

DATA = Path(os.environ.get("TAGZOO_DATA") or Path(__file__).parents[3] / "shared" / "data")
IMDB = "imdb/movie_metadata.csv"
VIS = "vispubdata/IEEE VIS papers 1990-2015 - Main dataset.csv"


def path(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not in {DATA}")
    return DATA / name


def read(name, **settings):
    return load(path(name), TableSettings(**settings))


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("acl-anthology/papers.parquet", {"links": "year"}, "100,601 values .*'year:self'"),
        (IMDB, {"label": "genres"}, "--multilabel"),
        (IMDB, {"label": "imdb_score"}, "78 different numbers"),
        (VIS, {"links": "Author Keywords"}, "--sep 'Author Keywords=,'"),
    ],
)
def test_what_is_ambiguous_stops(name, settings, message):
    with pytest.raises(InputError, match=message):
        read(name, **settings)


def test_imdb_has_26_genres_and_one_set_of_actors():
    actors = [f"actor_{number}_name:actor" for number in (1, 2, 3)]
    graph = read(IMDB, label="genres", multilabel=True, links=actors)
    assert (len(graph.schema.classes), len(graph.nodes["actor"])) == (26, 6255)


def test_citeseer_keeps_its_first_edge():
    graph = read("citeseer/citeseer.cites", columns=["a", "b"], source="a:paper", target="b:paper")
    assert [len(edges) for edges in graph.edges.values()] == [4732]


def test_magazines_have_whole_categories_and_no_repeats():
    name = "amazon-magazines/meta_Magazine_Subscriptions.json.gz"
    graph = read(name, id="asin", text="title", label="category[1]")
    assert "Fashion & Style" in graph.schema.classes
    assert len(graph.nodes["node"]) == 2320
    told = "\n".join(audit(graph, random_split(graph.nodes["node"].labels, 0)))
    assert "1,065 identical repeats" in told


def test_vis_in_time_order_tests_on_its_last_years():
    settings = {"id": "Paper DOI", "label": "Conference", "split_by": "Year"}
    graph = read(VIS, **settings)
    assert any("Training lacks 1 class" in f and "'SciVis'" in f for f in audit(graph))
    assert read(VIS, **settings, label_map="SciVis=Vis").schema.classes == (
        "InfoVis",
        "VAST",
        "Vis",
    )


def test_vis_journal_references_match_only_without_case():
    graph = read(VIS, id="Paper DOI", links="References:self")
    layout = read(
        journals := "vispubdata/vispubdata-update-journals.csv",
        id="DOI",
        links="InternalReferences:self",
    ).layout
    names = {"DOI": "Paper DOI", "InternalReferences": "References"}
    addition = graph.addition(read_rows(path(journals), layout).rename(columns=names))
    assert "2,894 would match if case were ignored" in "\n".join(addition.findings)
