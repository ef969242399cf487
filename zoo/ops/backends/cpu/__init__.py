"""The back end for float32 on a CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import Function

from zoo.ops.backends.cpu import kernels
from zoo.ops.backends.cpu.launch import Kernel
from zoo.ops.backends.fused import FusedBackend
from zoo.ops.block import Block

# A softmax spends about as long on a score as a product does on this many floats.
_SCORE_WORK = 16


class NumbaBackend(FusedBackend):
    """Threaded numba kernels, whose results do not depend on the number of threads."""

    def products(
        self,
        block: Block,
        order: Tensor | None,
        x: Tensor,
        *,
        weight: Tensor | None = None,
        out: Tensor | None = None,
        own: Tensor | None = None,
        dot: Tensor | None = None,
    ) -> None:
        heads, width = x.shape[1:-1].numel(), x.shape[-1]
        kernel = kernels.products(
            heads, width, sums=out is not None, dots=dot is not None, permuted=order is not None
        )
        _over_rows(kernel, block, heads * width, block.col, order, x, weight, out, own, dot)

    def softmax(
        self, block: Block, scores: Tensor, weight: Tensor | None, needs_weight_grad: bool
    ) -> tuple[Tensor, Tensor | None]:
        return _softmax(block, scores, None, None, weight, needs_weight_grad)

    def softmax_backward(
        self, block: Block, attention: Tensor, per_weight: Tensor | None, grad: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        return _softmax_backward(block, attention, per_weight, grad)

    def additive_softmax(
        self,
        block: Block,
        source: Tensor,
        target: Tensor,
        slope: float,
        weight: Tensor | None,
        needs_weight_grad: bool,
    ) -> tuple[Tensor, Tensor | None]:
        return _softmax(block, source, target, slope, weight, needs_weight_grad)

    def additive_softmax_backward(
        self,
        block: Block,
        source: Tensor,
        target: Tensor,
        slope: float,
        attention: Tensor,
        per_weight: Tensor | None,
        grad: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        grad_source, grad_target = torch.empty_like(source), torch.empty_like(target)
        grad_sums, grad_weight = _softmax_backward(
            block, attention, per_weight, grad, slope, source, target, grad_target
        )
        (transpose, order), heads = block.transpose, source.shape[1]
        _over_rows(kernels.row_sums(heads), transpose, heads, order, grad_sums, grad_source)
        return grad_source, grad_target, grad_weight

    def dropout(self, x: Tensor, p: float) -> Tensor:
        if p == 1:
            return super().dropout(x, p)
        seed = int(torch.randint(2**63 - 1, (), device="cpu"))
        return _Dropout.apply(x, seed, round((1 - p) * 2**53))


class _Dropout(Function):
    """Dropout that stores no mask: its gradient is the same dropout, from the same seed."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, seed: int, keep: int) -> Tensor:
        ctx.seed, ctx.keep = seed, keep
        x, size = x.contiguous(), x.numel()
        out = torch.empty_like(x)
        kernels.dropout()(lambda n: np.arange(n + 1) * size // n, size, seed, keep, x, out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return _Dropout.apply(grad, ctx.seed, ctx.keep), None, None


def _over_rows(kernel: Kernel, block: Block, work: int, *operands: Tensor | int | None) -> None:
    """Run a kernel that handles ``work`` floats an entry, sharing the entries among threads."""
    kernel(block.balanced_cuts, (block.num_edges + block.num_rows) * work, block.rowptr, *operands)


def _softmax(
    block: Block,
    scores: Tensor,
    target: Tensor | None,
    slope: float | None,
    weight: Tensor | None,
    needs_weight_grad: bool,
) -> tuple[Tensor, Tensor | None]:
    heads = scores.shape[1]
    attention = scores.new_empty(block.num_edges, heads)
    per_weight = torch.empty_like(attention) if needs_weight_grad else None
    inputs = block.col, scores, target, weight is not None, weight
    outputs = attention, needs_weight_grad, per_weight
    _over_rows(kernels.softmax(heads, slope), block, heads * _SCORE_WORK, *inputs, *outputs)
    return attention, per_weight


def _softmax_backward(
    block: Block,
    attention: Tensor,
    per_weight: Tensor | None,
    grad: Tensor,
    slope: float | None = None,
    source: Tensor | None = None,
    target: Tensor | None = None,
    grad_target: Tensor | None = None,
) -> tuple[Tensor, Tensor | None]:
    heads = attention.shape[1]
    grad_scores = torch.empty_like(attention)
    grad_weight = None if per_weight is None else attention.new_empty(block.num_edges)
    inputs = block.col, source, target, attention, grad
    outputs = grad_scores, grad_target, per_weight is not None, per_weight, grad_weight
    kernel = kernels.softmax_backward(heads, slope)
    _over_rows(kernel, block, heads * _SCORE_WORK, *inputs, *outputs)
    return grad_scores, grad_weight
