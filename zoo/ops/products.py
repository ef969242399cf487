"""Weighted aggregation and per-edge dot products, each of which is the other's gradient."""

from typing import Any

from torch import Tensor
from torch.autograd.function import Function, once_differentiable

from zoo.ops.backends import backend_for
from zoo.ops.block import Block
from zoo.ops.operands import check_ndim, dtypes, prepare


def aggregate(block: Block, weight: Tensor, x: Tensor) -> Tensor:
    """Sum each row's weighted messages: ``out[i] = Σ weight[e] · x[col[e]]``.

    Args:
        weight: ``[edges]``, or ``[edges, heads]``.
        x: ``[cols, width]``, or ``[cols, heads, width]``.

    Returns:
        ``[rows, width]``, or ``[rows, heads, width]``.
    """
    check_ndim("x", x, 2, 3)
    result, compute = dtypes(weight, x)
    x = prepare(block, "x", x, block.num_cols, *x.shape[1:]).to(compute)
    weight = prepare(block, "weight", weight, block.num_edges, *x.shape[1:-1]).to(compute)
    return _Aggregate.apply(block, weight, x).to(result)


def edge_dot(block: Block, q: Tensor, k: Tensor) -> Tensor:
    """Compare the two ends of each edge: ``out[e] = q[row[e]] · k[col[e]]``.

    Args:
        q: ``[rows, width]``, or ``[rows, heads, width]``.
        k: ``[cols, width]``, or ``[cols, heads, width]``.

    Returns:
        ``[edges]``, or ``[edges, heads]``.
    """
    check_ndim("q", q, 2, 3)
    result, compute = dtypes(q, k)
    q = prepare(block, "q", q, block.num_rows, *q.shape[1:]).to(compute)
    k = prepare(block, "k", k, block.num_cols, *q.shape[1:]).to(compute)
    return _EdgeDot.apply(block, q, k).to(result)


class _Aggregate(Function):
    @staticmethod
    def forward(ctx: Any, block: Block, weight: Tensor, x: Tensor) -> Tensor:
        ctx.block, ctx.backend = block, backend_for(x)
        _, needs_weight, needs_x = ctx.needs_input_grad
        ctx.save_for_backward(weight if needs_x else None, x if needs_weight else None)
        return ctx.backend.aggregate(block, weight, x)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (weight, x), grad = ctx.saved_tensors, grad.contiguous()
        if x is None:
            return None, None, ctx.backend.aggregate_transposed(ctx.block, weight, grad)
        if weight is None:
            return None, ctx.backend.edge_dot(ctx.block, grad, x), None
        return None, *ctx.backend.aggregate_backward(ctx.block, weight, x, grad)


class _EdgeDot(Function):
    @staticmethod
    def forward(ctx: Any, block: Block, q: Tensor, k: Tensor) -> Tensor:
        ctx.block, ctx.backend = block, backend_for(q)
        _, needs_q, needs_k = ctx.needs_input_grad
        ctx.save_for_backward(q if needs_k else None, k if needs_q else None)
        return ctx.backend.edge_dot(block, q, k)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (q, k), grad = ctx.saved_tensors, grad.contiguous()
        grad_q = None if k is None else ctx.backend.aggregate(ctx.block, grad, k)
        grad_k = None if q is None else ctx.backend.aggregate_transposed(ctx.block, grad, q)
        return None, grad_q, grad_k
