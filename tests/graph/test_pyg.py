import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from torch_geometric import EdgeIndex
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import ToUndirected

import zoo
from zoo import Graph, InputError
from zoo.graph import Edges, Labels, Nodes, Split

X = torch.tensor([[1.0, 0], [0, 2], [0, 0], [3, 0]])
EDGES = torch.tensor([[0, 1, 3], [1, 2, 0]])
NAN = float("nan")


def read_nodes(**attributes):
    return Graph.from_pyg(Data(**{"x": X, "edge_index": EDGES} | attributes)).nodes["node"]


def pairs(edges):
    return sorted(map(tuple, edges.index.T.tolist()))


def mask(*flags):
    return torch.tensor(flags, dtype=torch.bool)


def test_importing_zoo_does_not_import_torch():
    script = "import sys, zoo; assert not {'torch', 'torch_geometric'} & set(sys.modules)"

    subprocess.run([sys.executable, "-c", script], cwd=Path(zoo.__file__).parents[1], check=True)


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize(
    ("convert", "container"),
    [
        (lambda x: x.clone().requires_grad_(), np.ndarray),
        (torch.Tensor.bfloat16, np.ndarray),
        (torch.Tensor.long, np.ndarray),
        (torch.Tensor.numpy, np.ndarray),
        (torch.Tensor.to_sparse_coo, csr_array),
        (torch.Tensor.to_sparse_csr, csr_array),
        (lambda x: x.half().to_sparse_csc(), csr_array),
    ],
)
def test_x_may_have_any_type_and_layout(convert, container):
    x = read_nodes(x=convert(X)).x

    assert isinstance(x, container)
    assert csr_array(x).toarray().tolist() == X.tolist()


def test_a_vector_is_one_column():
    assert read_nodes(x=X[:, 0]).x.shape == (4, 1)


@pytest.mark.parametrize(
    ("attributes", "count"),
    [({}, 4), ({"num_nodes": 6}, 6), ({"y": torch.arange(5)}, 5), ({"text": ["word"] * 7}, 7)],
)
def test_nodes_are_counted_without_x(attributes, count):
    nodes = read_nodes(x=None, **attributes)

    assert nodes.x is None
    assert nodes.ids == [str(number) for number in range(count)]


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        ([0, 2, -1, 1], [0, 2, -1, 1]),
        ([[0], [2], [-100], [1]], [0, 2, -1, 1]),
        ([0, 2, NAN, 1], [0, 2, -1, 1]),
        ([True, False, True, True], [1, 0, 1, 1]),
        ([[1, 1], [0, 0], [NAN, NAN], [0, 1]], [[1, 1], [0, 0], [-1, -1], [0, 1]]),
    ],
)
def test_labels_in_each_form(y, expected):
    labels = read_nodes(y=torch.tensor(y)).labels

    assert labels.values.tolist() == expected
    assert len(labels.classes) == (2 if labels.multilabel else max(expected) + 1)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"y": torch.tensor([0.5, 1, 2, 3])}, "regression"),
        ({"y": torch.tensor([-0.5, 1, 2, 3])}, "regression"),
        ({"y": torch.tensor([2e5, 3e5, 1e5, 9e9])}, "regression"),
        ({"y": torch.tensor([1])}, "labels of whole graphs"),
        ({"y": ["a", "b", "a", "b"]}, "class numbers"),
        ({"y": torch.arange(4), "train_mask": torch.tensor([0, 2])}, "index_to_mask"),
        ({"edge_index": torch.tensor([[0], [4]])}, "position 4"),
        ({"edge_index": EDGES.T}, r"shape \(2, edges\)"),
        ({"x": X / 0}, "NaN"),
    ],
)
def test_bad_data_is_refused_with_the_cause(attributes, message):
    with pytest.raises(InputError, match=message):
        read_nodes(**attributes)


@pytest.mark.parametrize(
    ("masks", "expected"),
    [
        ({"val_mask": mask(0, 1, 0, 0), "test_mask": mask(0, 0, 0, 1)}, [[0], [1], [3]]),
        ({"test_mask": mask(0, 0, 0, 1)}, [[0], [], [3]]),
        ({"val_mask": mask([0, 1], [1, 0], [0, 0], [0, 0])}, [[0], [1], [2, 3]]),
    ],
)
def test_masks_become_the_split(masks, expected):
    split = read_nodes(y=torch.arange(4), train_mask=mask(1, 0, 0, 0), **masks).split

    assert [split.train.tolist(), split.val.tolist(), split.test.tolist()] == expected


def test_edges_in_each_form():
    adjacency = torch.zeros(4, 4).index_put(tuple(EDGES), torch.ones(3))
    for attributes in [
        {"edge_index": EDGES.int()},
        {"edge_index": EdgeIndex(EDGES)},
        {"adj_t": adjacency.T.to_sparse_coo()},
        {"adj": adjacency},
    ]:
        [edges] = Graph.from_pyg(Data(x=X, **attributes)).edges.values()
        assert pairs(edges) == [(0, 1), (1, 2), (3, 0)]
        assert edges.index.dtype == np.int64

    assert Graph.from_pyg(Data(x=X)).edges == {}
    [edges] = Graph.from_pyg(Data(x=X, edge_index=torch.empty(2, 0))).edges.values()
    assert len(edges) == 0


def test_edge_weights_are_not_lost_silently():
    with pytest.warns(UserWarning, match="every edge counts the same"):
        read_nodes(edge_weight=torch.ones(3))


@pytest.fixture
def hetero():
    data = HeteroData()
    data["author"].num_nodes = 4
    data["paper"].x = X
    data["paper"].y = torch.tensor([0, 1, 0, 1])
    data["author", "writes", "paper"].edge_index = EDGES
    return data


def test_only_exact_reverses_are_dropped(hetero):
    data = ToUndirected()(hetero)
    data["paper", "shuffled", "author"].edge_index = EDGES.flip(0, 1)
    data["paper", "thanks", "author"].edge_index = EDGES

    assert [relation.name for relation in Graph.from_pyg(data).edges] == ["writes", "thanks"]


def test_a_type_that_only_edges_mention_gets_nodes(hetero):
    hetero["paper", "in", "venue"].edge_index = EDGES

    assert len(Graph.from_pyg(hetero).nodes["venue"]) == 3


def test_several_labelled_types_need_a_choice_unless_one_has_masks(hetero):
    hetero["author"].y = torch.arange(4)

    with pytest.raises(InputError, match="Several node types have labels: author, paper"):
        Graph.from_pyg(hetero)
    with pytest.raises(InputError, match="Did you mean 'paper'"):
        Graph.from_pyg(hetero, target="papers")
    assert Graph.from_pyg(hetero, target="paper").target == "paper"
    hetero["paper"].train_mask = mask(1, 1, 0, 0)
    assert Graph.from_pyg(hetero).target == "paper"


@pytest.mark.parametrize("multilabel", [False, True])
def test_a_round_trip_keeps_everything(make_papers, multilabel):
    graph = make_papers(multilabel=multilabel)
    split = Split(np.arange(50), np.arange(50, 60), np.arange(70, 90))
    papers = replace(graph.nodes["paper"], text=[f"text {n}" for n in range(90)], split=split)
    verdicts = Labels(("reject", "accept"), np.array([1, -1]))
    reviews = Edges(np.array([[0, 1], [5, 5]]), ["Fine", "Hm"], verdicts)
    key = ("author", "reviews", "paper")
    graph = Graph(graph.nodes | {"paper": papers}, graph.edges | {key: reviews})

    data = graph.to_pyg()
    back = Graph.from_pyg(data)

    assert data.validate()
    assert back.schema == graph.schema
    assert [nodes.ids for nodes in back.nodes.values()] == [n.ids for n in graph.nodes.values()]
    assert list(map(pairs, back.edges.values())) == list(map(pairs, graph.edges.values()))
    assert (back.nodes["paper"].x != papers.x).nnz == 0
    assert back.nodes["paper"].text == papers.text
    np.testing.assert_equal(back.nodes["paper"].labels.values, papers.labels.values)
    np.testing.assert_equal(vars(back.nodes["paper"].split), vars(split))
    assert back.edges[key].text == reviews.text
    np.testing.assert_equal(vars(back.edges[key].labels), vars(verdicts))


def test_one_type_gives_plain_data():
    nodes = {"user": Nodes(list("abcd"), x=X.double().numpy())}

    data = Graph(nodes, {("user", "knows", "user"): Edges(EDGES.numpy())}).to_pyg()

    assert type(data) is Data
    torch.testing.assert_close(data.x, X)
    torch.testing.assert_close(data.edge_index, EDGES)
