"""The Triton kernels without a GPU: interpreted for their results, compiled for their validity."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from zoo.ops import Block, aggregate, edge_dot, edge_softmax, use_backend

triton = pytest.importorskip("triton")


def test_the_interpreter_passes_the_tests_of_every_back_end():
    # Triton reads the variable on import, hence the new process.
    tests = Path(__file__).with_name("test_backends.py")
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", "triton", tests],
        env=os.environ | {"TRITON_INTERPRET": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("shape", [(4, 64), (1, 301)], ids=str)
def test_every_launch_compiles_for_sm_90(shape, monkeypatch):
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    compiled = {}

    def compile_instead(kernel, *args, num_warps, **_):
        named = dict(zip(kernel.arg_names, args, strict=True))
        pointers = {torch.float32: "*fp32", torch.int64: "*i64"}
        constants = {name: x for name, x in named.items() if not torch.is_tensor(x)}
        signature = {n: "constexpr" if n in constants else pointers[named[n].dtype] for n in named}
        compiled[kernel.__name__] = triton.compile(
            ASTSource(kernel, signature, constants),
            target=GPUTarget("cuda", 90, 32),
            options={"num_warps": num_warps},
        )

    monkeypatch.setattr(triton.JITFunction, "run", compile_instead)
    block = Block(torch.tensor([0, 299, 300]), torch.arange(300) % 2, 2)
    x, weight = torch.ones(2, *shape, requires_grad=True), torch.ones(300, requires_grad=True)
    with use_backend("triton"):
        attention = edge_softmax(block, edge_dot(block, x, x), weight if shape[0] > 1 else None)
        aggregate(block, attention, x).sum().backward()

    assert compiled.keys() == {"products", "softmax", "softmax_backward"}
    assert all(kernel.asm["cubin"] for kernel in compiled.values())
