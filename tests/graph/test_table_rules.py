"""The rules by which a table's columns become links, labels and splits."""

import numpy as np
import pandas as pd
import pytest

from zoo import InputError
from zoo.graph import Graph, audit


def read(columns, **settings):
    return Graph.from_tables(pd.DataFrame(columns), **settings)


def links(graph):
    return sorted(
        (graph.nodes[relation.source].ids[source], graph.nodes[relation.target].ids[target])
        for relation, edges in graph.edges.items()
        for source, target in edges.index.T
    )


def labels(graph):
    found = graph.nodes[graph.target].labels
    return [found.classes[value] if value >= 0 else None for value in found.values]


def test_values_that_equal_ids_need_a_type():
    rows = {"id": ["2020", "7"], "year": ["1999", "2020"]}
    with pytest.raises(InputError, match=r"'year:self'.*'year:year'"):
        read(rows, links="year")
    assert links(read(rows, links="year:self")) == [("7", "2020")]
    assert read(rows, links="year:year").nodes["year"].ids == ["1999", "2020"]


def test_links_to_rows_need_an_id_column():
    with pytest.raises(InputError, match="--id"):
        read({"key": ["2", "3", "1"], "cites": ["3", "1", ""]}, links="cites:self")


def test_columns_of_one_type_share_nodes_and_numbered_ones_a_relation():
    rows = {"id": ["a", "b"], "actor_1": ["X", "Y"], "actor_2": ["Y", "Z"], "by": ["Z", "X"]}
    graph = read(rows, links=["actor_1:person", "actor_2:person", "by:person"])
    assert graph.nodes["person"].ids == ["X", "Y", "Z"]
    assert {r.name: len(edges) for r, edges in graph.edges.items()} == {"actor": 4, "by": 2}


def test_links_to_unknown_ids_are_counted_and_left_out():
    graph = read({"id": ["a", "b"], "cites": ["b;gone", "A"]}, links="cites:self")
    assert links(graph) == [("a", "b")]
    assert any("2 links" in f and "1 would match if case" in f for f in audit(graph))


@pytest.mark.parametrize(
    ("cell", "sep", "values"),
    [
        (["x;y", "z"], (), ["x;y", "z"]),
        ("['x', 'y']", (), ["x", "y"]),
        ("x; y;", (), ["x", "y"]),
        ("x|y", (), ["x", "y"]),
        ("x, y", "tags=,", ["x", "y"]),
        ("x;y", "tags=none", ["x;y"]),
        ("Food &amp; Wine;y", (), ["Food & Wine", "y"]),
        ("Li, J.;Ng, A.", (), ["Li, J.", "Ng, A."]),
    ],
)
def test_list_cells(cell, sep, values):
    assert read({"id": ["a"], "tags": [cell]}, links="tags", sep=sep).nodes["tags"].ids == values


@pytest.mark.parametrize("cells", [["x,y", "y,z"], ["x;y", "y|z"]])
def test_an_unclear_separator_stops_with_the_remedy(cells):
    with pytest.raises(InputError, match=r"row \d.*--sep"):
        read({"id": ["a", "b"], "tags": cells}, links="tags")


def test_an_element_is_picked_from_a_list():
    graph = read({"path": ["top|x", "top", "top|y"]}, label="path[1]", links="path[0]")
    assert labels(graph) == ["x", None, "y"]
    assert any("split at '|'" in finding for finding in graph.findings)


@pytest.mark.parametrize(
    ("label", "link"), [("path", "Path"), ("path[0]", "path"), ("path[0]", "Path[0]")]
)
def test_the_label_cannot_be_an_input(label, link):
    with pytest.raises(InputError, match="both the label and an input"):
        read({"path": ["x", "y"]}, label=label, links=link)


def test_multilabel_cells_become_flags():
    found = read({"id": list("abc"), "label": ["x|y", "", "y"]}, multilabel=True).nodes["node"]
    assert found.labels.classes == ("x", "y")
    assert found.labels.values.tolist() == [[1, 1], [-1, -1], [0, 1]]


@pytest.mark.parametrize(
    "cells", [["x|y", "x", "z"], ["w;x", "y;z"], ["x,y", "x", "y"], [["x", "y"], ["x"]]]
)
def test_labels_that_look_like_lists_stop(cells):
    with pytest.raises(InputError, match="--multilabel"):
        read({"label": cells})


def test_punctuation_in_a_label_is_no_list():
    assert labels(read({"label": ["Arts, Crafts", "A &amp; B"]})) == ["Arts, Crafts", "A & B"]
    assert labels(read({"label": ["x|y", "x"]}, sep="label=none")) == ["x|y", "x"]


def test_measurements_stop_but_ratings_are_classes():
    with pytest.raises(InputError, match="measurement"):
        read({"label": np.arange(40) / 10})
    assert labels(read({"label": ["5.0", "5", "4.5"]})) == ["5", "5", "4.5"]


def test_label_map_merges_and_removes():
    graph = read({"label": ["Sci", "Vis", "<=5", "?"]}, label_map=["Sci=Vis", "<=5=low", "?="])
    assert labels(graph) == ["Vis", "Vis", "low", None]


def test_identical_rows_collapse_and_differing_ones_stop():
    graph = read({"id": list("aab"), "text": list("xxy")})
    assert graph.nodes["node"].ids == ["a", "b"]
    assert any("1 identical repeat" in finding for finding in audit(graph))
    differing = {"id": list("aba"), "text": list("xyz")}
    with pytest.raises(InputError, match=r"row 3.*row 1.*--duplicates first"):
        read(differing)
    graph = read(differing, duplicates="first")
    assert graph.nodes["node"].text == ["x", "y"]
    assert any("1 differing row" in finding for finding in audit(graph))


@pytest.mark.parametrize("spell", [str, "2020-01-{:02}".format])
def test_split_by_goes_in_time_order(spell):
    days = np.random.default_rng(0).permutation(20) + 1
    rows = {"label": list("xy" * 10), "day": [spell(day) for day in days]}
    split = read(rows, split_by="day").nodes["node"].split
    parts = [sorted(days[part]) for part in (split.train, split.val, split.test)]
    assert parts == [list(range(1, 15)), [15, 16], [17, 18, 19, 20]]


def test_a_group_goes_where_its_latest_row_does():
    rows = {"label": list("xy" * 5), "day": range(10), "by": ["g", *[""] * 8, "g"]}
    assert {0, 9} <= set(read(rows, split_by="day", group="by").nodes["node"].split.test)


def test_unclear_dates_stop():
    with pytest.raises(InputError, match="2024-01-31"):
        read({"label": list("xyx"), "day": ["1/2/2020", "2/1/2020", "3/1/2020"]}, split_by="day")


def test_several_labelled_types_need_a_choice():
    tables = {"nodes": pd.DataFrame({"id": list("ab"), "type": list("pq"), "label": list("xy")})}
    with pytest.raises(InputError, match="--predict-type"):
        Graph.from_tables(tables)
    assert Graph.from_tables(tables, predict_type="q").target == "q"


def test_numbers_are_read_as_people_write_them():
    numeric = read({"n": ["1.234,5", "N/A", "-2,5"]}, numeric="n").nodes["node"].numeric
    np.testing.assert_array_equal(numeric[:, 0], [1234.5, np.nan, -2.5])
    for cell, remedy in (("1,234", "decimal mark"), ("5 kg", "without a unit")):
        with pytest.raises(InputError, match=remedy):
            read({"n": [cell]}, numeric="n")
