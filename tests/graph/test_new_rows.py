"""Adding rows to a graph that was read from tables."""

import numpy as np
import pandas as pd
import pytest

from zoo import InputError
from zoo.graph import Graph


def contents(graph):
    """Everything by id and by name, since positions may depend on the order of arrival."""
    found = {}
    for name, nodes in graph.nodes.items():
        for row, node_id in enumerate(nodes.ids):
            labels = set()
            if nodes.labels:
                value = nodes.labels.values[row]
                numbers = np.flatnonzero(value > 0) if nodes.labels.multilabel else {value} - {-1}
                labels = {nodes.labels.classes[number] for number in numbers}
            numeric = None if nodes.numeric is None else str(nodes.numeric[row])
            found[name, node_id] = (nodes.text and nodes.text[row], labels, numeric)
    edges = sorted(
        (relation, graph.nodes[relation.source].ids[a], graph.nodes[relation.target].ids[b])
        for relation, part in graph.edges.items()
        for a, b in part.index.T
    )
    return found, edges


def cells(rng, values, most, count=30):
    return [";".join(map(str, rng.choice(values, rng.integers(most + 1)))) for _ in range(count)]


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_adding_rows_equals_reading_them_at_once(seed, multilabel):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "id": range(30),
            "text": cells(rng, list("abc"), 2),
            "label": ["m", *cells(rng, list("uvwxyz"), 1 + multilabel, 29)],
            "by": cells(rng, list("ABCDEFGHIJ"), 3),
            "cites": cells(rng, range(35), 3),
            "n": cells(rng, range(9), 1),
        }
    )
    settings = {"links": ["by", "cites:self"], "numeric": "n", "multilabel": multilabel}
    a, b = sorted(rng.choice(range(1, 30), 2, replace=False))
    first = Graph.from_tables(table[:a], **settings)
    grown = first.with_rows(table[a:b]).with_rows(table[b:])
    assert contents(grown) == contents(Graph.from_tables(table, **settings))
    for name, nodes in first.nodes.items():
        assert grown.nodes[name].ids[: len(nodes)] == nodes.ids
    assert grown.schema.classes[: len(first.schema.classes)] == first.schema.classes


@pytest.mark.parametrize("seed", range(10))
def test_adding_to_a_folder_equals_reading_it_at_once(seed):
    rng = np.random.default_rng(seed)
    nodes = pd.DataFrame({"id": range(9), "type": list("pqp" * 3), "text": list("abcdefghi")})
    edges = pd.DataFrame(rng.integers(10, size=(60, 2)), columns=["source", "target"])
    grown = Graph.from_tables({"nodes": nodes[:4], "edges": edges[:20]})
    grown = grown.with_rows({"edges": edges[20:40]})
    grown = grown.with_rows({"nodes": nodes[4:], "edges": edges[40:]})
    assert contents(grown) == contents(Graph.from_tables({"nodes": nodes, "edges": edges}))


@pytest.fixture
def graph():
    table = pd.DataFrame({"id": ["a", "b"], "label": ["y", "z"], "cites": ["c", "a"]})
    return Graph.from_tables(table, links="cites:self")


def test_links_connect_old_to_new_new_to_new_and_new_to_old(graph):
    addition = graph.addition(pd.DataFrame({"id": ["c", "d"], "cites": ["d", "b"]}))
    [edges] = addition.edges.values()
    assert sorted(edges.index.T.tolist()) == [[0, 2], [2, 3], [3, 1]]
    assert addition.nodes["node"].labels.values.tolist() == [-1, -1]
    assert any("Connected 1 earlier link" in finding for finding in addition.findings)
    assert graph.nodes["node"].ids == ["a", "b"]


def test_an_unseen_class_comes_last_and_is_reported(graph):
    grown = graph.with_rows(pd.DataFrame({"id": ["c"], "label": ["x"], "cites": [""]}))
    assert grown.schema.classes == ("y", "z", "x")
    assert any("1 class that the graph lacks" in finding for finding in grown.findings)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"id": ["c", "b"], "cites": ["", ""]}, "row 2.*'b', which the graph already has"),
        ({"id": ["c"]}, "no column 'cites'"),
        ({"id": [], "cites": []}, "no rows"),
    ],
)
def test_rows_that_do_not_fit_are_refused(graph, rows, message):
    with pytest.raises(InputError, match=message):
        graph.with_rows(pd.DataFrame(rows))
