import numpy as np
import pytest
import scipy.sparse
import torch

from zoo.ops import Block, aggregate


@pytest.fixture
def edges():
    return torch.randint(9, (60,)), torch.randint(6, (60,))


@pytest.fixture
def block(edges):
    return Block.from_edges(*edges, 11, 7)[0]


def test_edges_are_grouped_by_row_in_their_given_order(edges):
    row, col = edges
    block, order = Block.from_edges(row, col, 11, 7)
    assert (block.num_rows, block.num_cols, block.num_edges) == (11, 7, 60)
    torch.testing.assert_close(order, row.argsort(stable=True))
    torch.testing.assert_close((block.row, block.col), (row[order], col[order]))


def test_the_transpose_reverses_every_edge_and_is_built_once(block):
    transpose, order = block.transpose
    assert (transpose.num_rows, transpose.num_cols) == (7, 11)
    assert sorted(order.tolist()) == list(range(60))
    torch.testing.assert_close((transpose.row, transpose.col), (block.col[order], block.row[order]))
    assert block.to("cpu").transpose[0] is transpose


def test_a_scipy_matrix_keeps_its_order_of_entries():
    values = np.array([1, 2, 3, 4], np.float32)
    matrix = scipy.sparse.csr_array((values, [2, 0, 2, 1], [0, 3, 3, 4]), shape=(3, 4))
    product = aggregate(Block.from_scipy(matrix), torch.from_numpy(values), torch.eye(4))
    np.testing.assert_array_equal(product, matrix.toarray())


@pytest.mark.parametrize("rows", [[4, 10, 0, 4], []])
def test_taken_rows_aggregate_as_they_did_in_the_whole(block, rows):
    rows, weight, x = torch.tensor(rows, dtype=torch.long), torch.rand(60), torch.randn(7, 4)
    part, entries = block.take_rows(rows)
    assert torch.equal(aggregate(part, weight[entries], x), aggregate(block, weight, x)[rows])


def test_a_hub_gets_a_thread_to_itself():
    degrees = torch.tensor([0, 200] + [1] * 100)
    block = Block(degrees.cumsum(0), torch.zeros(300, dtype=torch.long), 1)
    assert block.balanced_cuts(2).tolist() == [0, 1, 101]


@pytest.mark.parametrize(
    ("row", "col", "message"),
    [
        ([0, 2], [0, 1], r"row must lie in \[0, 2\)"),
        ([0, -1], [0, 1], "row must lie in"),
        ([0, 1], [0, 3], r"col must lie in \[0, 3\)"),
        ([0, 1], [0], "2 entries but col has 1"),
        ([0.0, 1.0], [0, 1], "vector of integers"),
    ],
)
def test_bad_edges_are_refused(row, col, message):
    with pytest.raises(ValueError, match=message):
        Block.from_edges(torch.tensor(row), torch.tensor(col), 2, 3)


@pytest.mark.parametrize("rowptr", [[], [1, 2], [0, 1], [0, 3], [0, 3, 2]])
def test_bad_row_pointers_are_refused(rowptr):
    with pytest.raises(ValueError, match="rowptr must rise"):
        Block(torch.tensor(rowptr, dtype=torch.long), torch.tensor([0, 0]), 1)


def test_missing_rows_and_other_sparse_formats_are_refused(block):
    with pytest.raises(ValueError, match="rows must lie in"):
        block.take_rows(torch.tensor([11]))
    with pytest.raises(ValueError, match="tocsr"):
        Block.from_scipy(scipy.sparse.csc_array(np.eye(2)))
