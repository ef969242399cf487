"""Weighted softmax over each row's edges."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import Function, once_differentiable

from zoo.ops.backends import backend_for
from zoo.ops.block import Block
from zoo.ops.operands import check_ndim, dtypes, prepare


def edge_softmax(block: Block, scores: Tensor, weight: Tensor | None = None) -> Tensor:
    """Normalise scores over each row: ``w · exp(s) / Σ w · exp(s)``.

    An edge of weight zero counts as deleted, whatever its score, yet its weight has a gradient.
    A row without any positive weight gives zeros.

    Args:
        scores: ``[edges, heads]``.
        weight: ``[edges]``, not negative; all ones if omitted.

    Returns:
        ``[edges, heads]``.
    """
    check_ndim("scores", scores, 2)
    result, compute = dtypes(scores, weight)
    scores = prepare(block, "scores", scores, block.num_edges, scores.shape[1]).to(compute)
    return _EdgeSoftmax.apply(block, scores, _prepare_weight(block, weight, compute)).to(result)


def additive_attention(
    block: Block,
    source: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    negative_slope: float = 0.2,
) -> Tensor:
    """GAT's attention: the :func:`edge_softmax` of ``leaky_relu(source[col] + target[row])``.

    Args:
        source: ``[cols, heads]``.
        target: ``[rows, heads]``.
        weight: ``[edges]``, not negative; all ones if omitted.

    Returns:
        ``[edges, heads]``.
    """
    check_ndim("source", source, 2)
    result, compute = dtypes(source, target, weight)
    heads = source.shape[1]
    source = prepare(block, "source", source, block.num_cols, heads).to(compute)
    target = prepare(block, "target", target, block.num_rows, heads).to(compute)
    weight = _prepare_weight(block, weight, compute)
    return _AdditiveAttention.apply(block, source, target, negative_slope, weight).to(result)


def _prepare_weight(block: Block, weight: Tensor | None, dtype: torch.dtype) -> Tensor | None:
    if weight is None:
        return None
    weight = prepare(block, "weight", weight, block.num_edges).to(dtype)
    # `needs_input_grad` ignores no_grad, and would have the forward pass prepare a gradient.
    return weight if torch.is_grad_enabled() else weight.detach()


class _EdgeSoftmax(Function):
    @staticmethod
    def forward(ctx: Any, block: Block, scores: Tensor, weight: Tensor | None) -> Tensor:
        ctx.block, ctx.backend = block, backend_for(scores)
        attention, per_weight = ctx.backend.softmax(block, scores, weight, ctx.needs_input_grad[-1])
        ctx.save_for_backward(attention, per_weight)
        return attention

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return None, *ctx.backend.softmax_backward(ctx.block, *ctx.saved_tensors, grad.contiguous())


class _AdditiveAttention(Function):
    @staticmethod
    def forward(
        ctx: Any, block: Block, source: Tensor, target: Tensor, slope: float, weight: Tensor | None
    ) -> Tensor:
        ctx.block, ctx.backend, ctx.slope = block, backend_for(source), slope
        attention, per_weight = ctx.backend.additive_softmax(
            block, source, target, slope, weight, ctx.needs_input_grad[-1]
        )
        ctx.save_for_backward(source, target, attention, per_weight)
        return attention

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        source, target, attention, per_weight = ctx.saved_tensors
        grad_source, grad_target, grad_weight = ctx.backend.additive_softmax_backward(
            ctx.block, source, target, ctx.slope, attention, per_weight, grad.contiguous()
        )
        return None, grad_source, grad_target, None, grad_weight
