import numpy as np
import pytest
from scipy.sparse import csr_array, csr_matrix

from zoo import InputError
from zoo.graph import Edges, Graph, Labels, Nodes, Split

IDS = ["a", "b", "c"]
CLASSES = ("no", "yes")


def labels(values, classes=CLASSES):
    return Labels(classes, np.array(values))


def split(*parts):
    return Split(*map(np.array, parts))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"ids": []}, "no nodes"),
        ({"ids": ["a", "b", "a"]}, "'a' 2 times"),
        ({"ids": ["a", 7]}, "row 1 is 7"),
        ({"text": ["one"]}, "1 texts for the 'paper' nodes, which number 3"),
        ({"text": ["one", "", float("nan")]}, "row 2 is nan"),
        ({"x": np.ones((2, 4))}, r"shape \(3, width\)"),
        ({"x": np.ones(3)}, r"shape \(3, width\)"),
        ({"x": [[1], [2], [3]]}, "is a list"),
        ({"x": csr_matrix(np.eye(3))}, "is a csr_matrix"),
        ({"x": np.array([["1"], ["2"], ["3"]])}, "of numbers"),
        ({"x": np.array([[0, 1], [np.nan, 1], [0, 1]])}, "NaN or infinity, first for 'b'"),
        ({"x": np.array([[0, 1], [0, 1], [np.inf, -np.inf]])}, "first for 'c'"),
        ({"x": csr_array([[0, 1], [0, 0], [np.inf, 0]])}, "first for 'c'"),
        ({"labels": labels([0, 1])}, "3 integers"),
        ({"labels": labels([0.0, 1.0, 0.5])}, "float64"),
        ({"labels": labels([0, 1, 2])}, "include 2. Use 0 to 1"),
        ({"labels": labels([0, 1, -2])}, "include -2"),
        ({"labels": labels([0, 1, 0], ("no", "no"))}, "'no' 2 times"),
        ({"labels": labels([[0, 1, 0]] * 3)}, r"shape \(3, 2\)"),
        ({"labels": labels([[0, 1], [2, 0], [0, 0]])}, "include 2"),
        ({"labels": labels([[0, 1], [-1, -1], [1, -1]])}, "Row 2 .* some labels known"),
        ({"split": split([0, 1], [2], [1])}, "row 1 more than once, in train and test"),
        ({"split": split([0], [1], [3])}, "test set .* position 3"),
        ({"split": split([True, False, False], [1], [2])}, "np.flatnonzero"),
    ],
)
def test_bad_nodes_are_refused_with_the_cause(fields, message):
    with pytest.raises(InputError, match=message):
        Graph({"paper": Nodes(**{"ids": IDS} | fields)})


@pytest.mark.parametrize(
    ("target", "index", "fields", "message"),
    [
        ("autor", [[0], [0]], {}, "Did you mean 'author'"),
        ("author", [[2], [1]], {}, "A target .* position 1, but there are 1"),
        ("author", [[-1], [0]], {}, "A source .* position -1"),
        ("author", [[0, 0], [1, 0], [2, 0]], {}, r"shape \(2, edges\)"),
        ("author", [[0.0], [0.0]], {}, "integers"),
        ("author", [[0], [0]], {"text": ["x", "y"]}, "2 texts"),
        ("author", [[0], [0]], {"labels": labels([5])}, "include 5"),
    ],
)
def test_bad_edges_are_refused_with_the_cause(target, index, fields, message):
    nodes = {"paper": Nodes(IDS), "author": Nodes(["a"])}

    with pytest.raises(InputError, match=message):
        Graph(nodes, {("paper", "by", target): Edges(np.array(index), **fields)})


def test_the_schema_puts_the_labelled_type_first():
    nodes = {"author": Nodes(["a"]), "paper": Nodes(IDS, x=np.eye(3), labels=labels([0, -1, 1]))}

    graph = Graph(nodes, {("author", "writes", "paper"): Edges(np.empty((2, 0), int))})

    assert list(graph.schema.widths.items()) == [("paper", 3), ("author", 0)]
    assert graph.schema.relations[0].name == "writes"
    assert graph.schema.classes == CLASSES
    assert graph.nodes["paper"].labels.labelled.tolist() == [0, 2]


def test_the_target_can_be_chosen_among_the_labelled_types():
    labelled = Nodes(IDS, labels=labels([0, 1, 1]))
    graph = Graph({"paper": labelled, "venue": Nodes(IDS), "author": labelled})

    assert graph.target == "paper"
    assert graph.with_target("author").schema.target == "author"
    with pytest.raises(InputError, match="Choose from: paper, author"):
        graph.with_target("venue")
