"""The forms in which a user's data comes, and the splits and numbers that come with it."""

import numpy as np
import pandas as pd
import pytest

from datamodules import NodeDataModule, load, read_rows
from zoo import InputError
from zoo.graph import Graph, Layout
from zoo.graph.tables import TableSettings

NODES = "id,text,label\n007,red fox,x\nNA,blue fox,y\nnull,red hen,\n"
EDGES = "source,target\n007,NA\n007,null\nnull,NA\n"
PAIRS = [("007", "NA"), ("007", "null"), ("null", "NA")]
MAPPING = """
nodes:
  paper: {file: in/p.csv}
edges:
  cites: {file: in/c.csv, source: "source:paper", target: "target:paper"}
"""


@pytest.fixture
def write(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        return tmp_path

    return write


def pairs(graph):
    [edges], ids = graph.edges.values(), graph.nodes[graph.target].ids
    return sorted((ids[source], ids[target]) for source, target in edges.index.T)


def rows(count=40, **columns):
    text = [f"word{row % 3} common" for row in range(count)]
    ids = list(map(str, range(count)))
    return pd.DataFrame({"id": ids, "text": text, "label": ["x", "y"] * (count // 2)} | columns)


def test_the_forms_give_the_same_graph_and_so_do_their_layouts(write):
    one = "id,text,label,cites\n007,red fox,x,NA;null\nNA,blue fox,y,\nnull,red hen,,NA\n"
    root = write({"one.csv": one, "f/nodes.csv": NODES, "f/edges.csv": EDGES})
    write({"graph.yaml": MAPPING, "in/p.csv": NODES, "in/c.csv": EDGES})
    forms = {"one.csv": TableSettings(links=("cites:self",)), "f": None, "graph.yaml": None}
    for name, settings in forms.items():
        first = load(root / name, settings)
        layout = Layout.from_json(first.layout.to_json())
        for graph in (first, load(root / name, layout=layout)):
            [nodes] = graph.nodes.values()
            assert nodes.ids == ["007", "NA", "null"]
            assert nodes.text == ["red fox", "blue fox", "red hen"]
            assert (nodes.labels.classes, nodes.labels.values.tolist()) == (("x", "y"), [0, 1, -1])
            assert pairs(graph) == PAIRS
    assert pairs(load(root / "f/edges.csv")) == PAIRS


def test_columns_name_a_file_without_a_header(write):
    path = write({"cites.tsv": "007\tNA\n007\tnull\nnull\tNA\n"}) / "cites.tsv"
    settings = TableSettings(columns=("a", "b"), source="a:paper", target="b:paper")
    assert pairs(load(path, settings)) == PAIRS
    with pytest.raises(InputError, match="--source 'a:node'"):
        load(path, TableSettings(columns=("a", "b"), source="a", target="b"))


def test_labelled_edges_become_nodes_with_their_text(write):
    reviews = "user,item,text,stars,split\nu,i,good,5,train\nu,j,bad,1,test\nu,i,fine,,\n"
    root = write({"r.csv": reviews, "new.csv": "user,item,text\nv,j,so so\n"})
    graph = load(root / "r.csv", TableSettings(source="user", target="item", label="stars"))
    assert graph.edges["user", "edge", "item"].text == ["good", "bad", "fine"]
    graph = graph.with_labelled_nodes().with_rows(read_rows(root / "new.csv", graph.layout))
    nodes = graph.nodes[graph.target]
    assert nodes.ids == ["u -> i", "u -> j", "u -> i #2", "v -> j"]
    assert nodes.text == ["good", "bad", "fine", "so so"]
    assert nodes.labels.values.tolist() == [1, 0, -1, -1]
    assert (nodes.split.train.tolist(), nodes.split.test.tolist()) == ([0], [1])
    assert graph.edges["edge", "source", "user"].index.tolist() == [[0, 1, 2, 3], [0, 0, 0, 1]]
    assert graph.edges["edge", "target", "item"].index.tolist() == [[0, 1, 2, 3], [0, 1, 0, 1]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("nodes:", "node:", "key of graph.yaml"),
        ("in/p.csv}", "in/p.csv, txt: text}", "table setting"),
        ("in/p.csv", "gone.csv", "gone.csv does not exist"),
        ("{file: in/p.csv}", "p.csv", "name: value"),
        ("{file: in/p.csv}", "[", "Cannot read"),
        ("cites:", "paper:", "misplaced"),
        ("edges:", "  paper: {file: in/c.csv}\nedges:", "'paper' is given twice"),
        ('"source:paper"', "source", "write 'source:paper'"),
        ('"source:paper"', '"source:papers"', "Did you mean 'paper'"),
    ],
)
def test_a_mistake_in_graph_yaml_is_named(write, old, new, message):
    root = write({"graph.yaml": MAPPING.replace(old, new), "in/p.csv": NODES, "in/c.csv": EDGES})
    with pytest.raises(InputError, match=message):
        load(root)


def test_a_new_file_goes_to_the_table_of_its_name(write):
    root = write({"graph.yaml": MAPPING, "in/p.csv": NODES, "in/c.csv": EDGES})
    write({"new/c.csv": "source,target\nNA,007\n"})
    graph = load(root)
    grown = graph.with_rows(read_rows(root / "new/c.csv", graph.layout))
    assert pairs(grown) == sorted([*PAIRS, ("NA", "007")])


def test_a_split_column_is_respected():
    names = ["Train"] * 20 + ["dev"] * 8 + ["test"] * 10 + [""] * 2
    split = NodeDataModule(Graph.from_tables(rows(split=names)), seed=3).split
    parts = [part.tolist() for part in (split.train, split.val, split.test)]
    assert parts == [[*range(20)], [*range(20, 28)], [*range(28, 38)]]
    with pytest.raises(InputError, match=r"row 40.*'holdout'"):
        Graph.from_tables(rows(split=[*names[:-1], "holdout"]))


def test_a_missing_validation_set_comes_from_training():
    split = NodeDataModule(Graph.from_tables(rows(split=["train"] * 30 + ["test"] * 10))).split
    assert (len(split.val), sorted([*split.train, *split.val])) == (6, [*range(30)])


@pytest.mark.parametrize("seed", range(4))
def test_a_group_stays_in_one_part_even_if_it_came_in_new_rows(seed):
    table = rows(by=np.arange(40) % 10)
    graph = Graph.from_tables(table[:20], group="by").with_rows(table[20:])
    split = NodeDataModule(graph, seed=seed).split
    parts = (split.train, split.val, split.test)
    assert [len(set(part % 10)) for part in parts] == [7, 1, 2]
    assert [len(part) for part in parts] == [28, 4, 8]


def test_numbers_are_standardised_on_each_seeds_training_rows():
    values = np.where(np.arange(40) % 7, np.arange(40.0) ** 2, np.nan)
    first = NodeDataModule(Graph.from_tables(rows(n=values).drop(columns="text"), numeric="n"))
    for data in (first.with_seed(1), first):
        x, train = data.graph.nodes["node"].x, values[data.split.train]
        expected = np.nan_to_num((values - np.nanmean(train)) / np.nanstd(train))
        np.testing.assert_allclose(x[:, 0], expected, atol=1e-5)
        np.testing.assert_array_equal(x[:, 1], np.isnan(values))
