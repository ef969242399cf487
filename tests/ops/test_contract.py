"""What the ops promise beyond their values."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import zoo
from zoo.ops import Block, additive_attention, aggregate, edge_dot, edge_softmax, use_backend

ROWS, COLS, EDGES = 3, 4, 9
OPERANDS = [
    (aggregate, [(EDGES,), (COLS, 5)]),
    (aggregate, [(EDGES, 2), (COLS, 2, 5)]),
    (edge_dot, [(ROWS, 5), (COLS, 5)]),
    (edge_dot, [(ROWS, 2, 5), (COLS, 2, 5)]),
    (edge_softmax, [(EDGES, 2), (EDGES,)]),
    (additive_attention, [(COLS, 2), (ROWS, 2), (EDGES,)]),
]


def random_block(rows, cols, edges):
    return Block.from_edges(
        torch.randint(rows, (edges,)), torch.randint(cols, (edges,)), rows, cols
    )[0]


def attend(block, x, weight):
    """Use every op, and return the output and its gradients."""
    x, weight = x.clone().requires_grad_(), weight.clone().requires_grad_()
    attention = additive_attention(block, x[..., 0], x[..., 1], weight)
    out = aggregate(block, attention + edge_softmax(block, edge_dot(block, x, x)), x)
    return out, *torch.autograd.grad(out, (x, weight), out)


def run_python(code, **environment):
    result = subprocess.run(
        [sys.executable, "-W", "error", "-c", code],
        cwd=Path(zoo.__file__).parents[1],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.mark.parametrize(("op", "shapes"), OPERANDS)
def test_gradients_match_finite_differences(op, shapes):
    block = random_block(ROWS, COLS, EDGES)
    draws = {1: torch.rand, 2: torch.randn, 3: torch.randn}
    inputs = [draws[len(s)](s, dtype=torch.float64, requires_grad=True) for s in shapes]
    assert torch.autograd.gradcheck(lambda *operands: op(block, *operands), inputs)


@pytest.mark.parametrize(("op", "shapes"), OPERANDS)
def test_misshapen_or_misplaced_operands_never_reach_a_kernel(op, shapes):
    block = random_block(ROWS, COLS, EDGES)
    for position, shape in enumerate(shapes):
        short, deep = torch.ones(shape)[1:], torch.ones(*shape, 1, 1)
        for bad in short, deep, torch.ones(()), torch.ones(shape, device="meta"):
            operands = [bad if i == position else torch.ones(s) for i, s in enumerate(shapes)]
            with pytest.raises(ValueError, match=r"must have|is on meta"):
                op(block, *operands)


def test_an_unknown_back_end_is_refused():
    with pytest.raises(ValueError, match="torch, numba, triton"), use_backend("cuda"):
        pass


@pytest.mark.parametrize("name", ["torch", "numba"])
def test_no_tensor_has_edges_times_width_elements(name):
    sizes = []

    class RecordSizes(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            out = function(*args, **kwargs or {})
            sizes.append(out.numel() if torch.is_tensor(out) else 0)
            return out

    inputs = random_block(50, 50, 40_000), torch.randn(50, 4, 32), torch.rand(40_000)
    with use_backend(name), RecordSizes():
        attend(*inputs)
    assert 40_000 * 4 <= max(sizes) < 40_000 * 128 / 4


def test_threads_change_no_bit_and_agree_with_the_definition(set_threads):
    inputs = random_block(500, 500, 20_000), torch.randn(500, 4, 32) / 4, torch.rand(20_000)
    set_threads(1)
    serial = attend(*inputs)
    set_threads(2)
    torch.testing.assert_close(attend(*inputs), serial, atol=0, rtol=0)
    with use_backend("torch"):
        torch.testing.assert_close(attend(*inputs), serial, atol=1e-5, rtol=1e-4)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_the_thread_pool_keeps_torchs_setting_and_spares_forked_workers():
    code = """
import sys, torch
from zoo.ops import dropout
assert not {"numba", "triton"} & sys.modules.keys()
torch.set_num_threads(2)
x = torch.ones(1 << 18)
dropout(x, 0.5)
loader = torch.utils.data.DataLoader([0], num_workers=1, collate_fn=lambda _: len(dropout(x, 0.5)))
print(torch.get_num_threads(), *loader)
"""
    assert run_python(code, NUMBA_NUM_THREADS="3").split() == ["2", str(1 << 18)]


def test_a_kernel_is_compiled_once_per_machine(tmp_path):
    code = """
import torch
from zoo.ops import Block, aggregate
aggregate(Block(torch.tensor([0, 1]), torch.tensor([0]), 1), torch.ones(1), torch.ones(1, 7))
"""
    first, second = (
        run_python(code, NUMBA_CACHE_DIR=str(tmp_path), NUMBA_DEBUG_CACHE="1") for _ in range(2)
    )
    assert "data saved" in first
    assert "data loaded" in second
    assert "data saved" not in second


@pytest.mark.skipif(sys.platform != "linux", reason="tunes glibc")
def test_freed_memory_is_reused_without_page_faults():
    code = """
import resource
from zoo.ops import keep_freed_memory
keep_freed_memory()
def faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    [bytearray(8 << 20) for _ in range(16)]
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before
print(faults(), sum(faults() for _ in range(3)))
"""
    first, later = map(int, run_python(code).split())
    assert later < first / 4
