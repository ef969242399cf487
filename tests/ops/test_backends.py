"""Every back end against dense float64 references."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from zoo.ops import Block, additive_attention, aggregate, edge_dot, edge_softmax

pytestmark = [pytest.mark.usefixtures("backend"), pytest.mark.filterwarnings("error")]

# No heads dimension, odd sizes, several tiles of heads, and heads wider than a tile.
SHAPES = [(40,), (4, 32), (3, 5), (6, 64), (2, 301)]


def random_block(num_rows=6, num_cols=5, num_edges=16):
    """Duplicates are likely, and the last row and column are empty."""
    row, col = (torch.randint(size - 1, (num_edges,)) for size in (num_rows, num_cols))
    return Block.from_edges(row, col, num_rows, num_cols)[0]


def single_row(num_edges):
    return Block(torch.tensor([0, num_edges]), torch.arange(num_edges), num_edges)


def some_zero(*shape):
    return torch.rand(shape) * (torch.rand(shape[0], *[1] * (len(shape) - 1)) < 0.6)


def membership(block):
    return F.one_hot(block.row, block.num_rows).double()


def dense_aggregate(block, weight, x):
    return torch.einsum("er,e...,e...d->r...d", membership(block), weight, x[block.col])


def dense_edge_dot(block, q, k):
    return torch.einsum("r...d,c...d->rc...", q, k)[block.row, block.col]


def dense_softmax(block, scores, weight=None):
    mass = scores.exp() if weight is None else weight[:, None] * scores.exp()
    total = membership(block) @ membership(block).T @ mass
    return mass / total.masked_fill(total == 0, torch.inf)


def dense_attention(block, source, target, weight=None, negative_slope=0.2):
    scores = F.leaky_relu(source[block.col] + target[block.row], negative_slope)
    return dense_softmax(block, scores, weight)


def assert_matches(op, reference, block, *inputs, frozen=None, **options):
    """Compare the output, and the gradient of every input but number ``frozen``."""

    def run(function, dtype):
        leaves = [x.detach().to(dtype).requires_grad_(i != frozen) for i, x in enumerate(inputs)]
        out = function(block, *leaves, **options)
        cotangent = torch.arange(out.numel(), dtype=dtype).cos().view(out.shape)
        wanted = [leaf for leaf in leaves if leaf.requires_grad]
        return [x.double() for x in (out, *torch.autograd.grad(out, wanted, cotangent))]

    assert_close(run(op, torch.float32), run(reference, torch.float64), atol=2e-5, rtol=2e-5)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("frozen", [None, 0, 1])
def test_products_match_dense_ones(shape, frozen):
    block = random_block()
    weight, q, x = some_zero(16, *shape[:-1]), torch.randn(6, *shape), torch.randn(5, *shape)
    assert_matches(aggregate, dense_aggregate, block, weight, x, frozen=frozen)
    assert_matches(edge_dot, dense_edge_dot, block, q, x, frozen=frozen)


@pytest.mark.parametrize("heads", [1, 3, 4])
@pytest.mark.parametrize("weights", ["absent", "constant", "learned"])
def test_softmaxes_match_dense_ones(heads, weights):
    block = random_block()
    scores, source, target = (3 * torch.randn(size, heads) for size in (16, 5, 6))
    weight = [] if weights == "absent" else [some_zero(16)]
    first, second = (1, 2) if weights == "constant" else (None, None)
    assert_matches(edge_softmax, dense_softmax, block, scores, *weight, frozen=first)
    assert_matches(
        additive_attention, dense_attention, block, source, target, *weight, frozen=second
    )


@pytest.mark.parametrize("slope", [0.0, 1.5])
def test_attention_takes_any_slope(slope):
    inputs = random_block(), torch.randn(5, 4), torch.randn(6, 4)
    assert_matches(additive_attention, dense_attention, *inputs, negative_slope=slope)


@pytest.mark.parametrize("seed", range(4))
def test_random_patterns_with_hubs_match_dense_ones(seed):
    torch.manual_seed(seed)
    rows, cols, edges = (int(torch.randint(*span, ())) for span in [(2, 9), (2, 9), (300, 500)])
    row, col = ((torch.rand(edges) ** 4 * size).long() for size in (rows, cols))
    block, _ = Block.from_edges(row, col, rows, cols)
    x, scores = torch.randn(cols, 3, 5), torch.randn(edges, 3)
    assert_matches(aggregate, dense_aggregate, block, some_zero(edges, 3), x)
    assert_matches(edge_softmax, dense_softmax, block, scores, some_zero(edges))


@pytest.mark.parametrize(("rows", "cols"), [(0, 0), (0, 2), (2, 0), (2, 3)])
def test_blocks_without_entries_give_zeros(rows, cols):
    nothing = torch.zeros(0, dtype=torch.long)
    block, _ = Block.from_edges(nothing, nothing, rows, cols)
    x = torch.randn(cols, 4, 32, requires_grad=True)
    q = torch.randn(rows, 4, 32, requires_grad=True)

    scores = edge_dot(block, q, x) + additive_attention(block, x.sum(-1), q.sum(-1))
    out = aggregate(block, edge_softmax(block, scores, torch.ones(0, requires_grad=True)), x)
    out.sum().backward()

    assert_close([out, q.grad, x.grad], [torch.zeros_like(t) for t in (q, q, x)])


def test_features_of_no_width_have_zero_dot_products():
    block = random_block()
    assert aggregate(block, torch.ones(16), torch.ones(5, 0)).shape == (6, 0)
    assert_close(edge_dot(block, torch.ones(6, 0), torch.ones(5, 0)), torch.zeros(16))


def test_operands_and_gradients_need_not_be_contiguous():
    block = random_block()
    weight, x = torch.rand(4, 16).T, torch.randn(32, 4, 5).permute(2, 1, 0).requires_grad_()
    out = aggregate(block, weight, x)
    expected = dense_aggregate(block, weight.double(), x.double()).float()
    assert_close(out, expected)
    assert_close(torch.autograd.grad(out.sum(), x), torch.autograd.grad(expected.sum(), x))
    assert_close(edge_softmax(block, weight), dense_softmax(block, weight.double()).float())


@pytest.mark.parametrize("score", [-1e30, 0.0, 200.0, 1e30])
def test_zero_weight_deletes_an_edge_whatever_its_score(score):
    scores = torch.tensor([[0.5], [-1.0], [score]], requires_grad=True)
    weight = torch.tensor([1.0, 0.3, 0.0], requires_grad=True)

    attention = edge_softmax(single_row(3), scores, weight)
    attention[0].backward()

    assert_close(attention[:2], edge_softmax(single_row(2), scores[:2], weight[:2]))
    assert attention[2] == scores.grad[2] == 0
    assert weight.grad.square().isfinite().all()
    assert (weight.grad[2] < 0) == (score > -1e30)


def test_a_row_without_weight_gives_zeros():
    scores = torch.tensor([[1e4], [-3.0]], requires_grad=True)
    weight = torch.zeros(2, requires_grad=True)
    attention = edge_softmax(single_row(2), scores, weight)
    attention[0].backward()
    assert not any(tensor.any() for tensor in (attention, scores.grad, weight.grad))


@pytest.mark.parametrize("shift", [-1e4, 0.0, 1e4])
def test_softmax_is_accurate_over_a_wide_range_of_scores(shift):
    scores = torch.linspace(-80, 0, 5000)[:, None] + shift
    expected = scores.double().softmax(0)
    attention = edge_softmax(single_row(5000), scores)
    assert_close(attention.double(), expected, atol=1e-37, rtol=1e-5)


def test_minus_infinity_masks_an_edge_and_nan_is_not_hidden():
    masked = edge_softmax(single_row(2), torch.tensor([[-torch.inf], [2.0]]))
    assert masked.flatten().tolist() == [0, 1]
    assert edge_softmax(single_row(2), torch.tensor([[torch.nan], [2.0]])).isnan().all()


def test_a_block_first_used_for_inference_can_be_trained_on():
    with torch.inference_mode():
        block, entries = random_block().take_rows(torch.arange(6))
        aggregate(block, edge_softmax(block, torch.randn(16, 4)), torch.randn(5, 4, 32))
        indices = block.row, block.col, block.transpose[1], entries

    values = torch.randn(16, requires_grad=True)
    sum(values.index_select(0, index).sum() for index in indices).backward()
    assert_matches(aggregate, dense_aggregate, block, torch.rand(16, 4), torch.randn(5, 4, 32))


def test_autocast_operands_are_summed_in_float32():
    block, weight = single_row(600), torch.ones(600, dtype=torch.bfloat16, requires_grad=True)
    with torch.autocast(weight.device.type, torch.bfloat16):
        out = aggregate(block, weight, torch.ones(600, 1) @ torch.ones(1, 40))
        out.sum().backward()
    assert_close(out, torch.full((1, 40), 600, dtype=torch.bfloat16))
    assert_close(weight.grad, torch.full_like(weight, 40))
