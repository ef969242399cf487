"""The definition of every primitive, in plain torch, for any device and dtype."""

import math
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from zoo.ops.block import Block

# An edge of weight zero may outscore its row by any margin, and its weight's gradient grows as
# the exponential of that margin. Saturating here keeps the gradient finite in float32.
MAX_EXPONENT = 40.0
MAX_PER_WEIGHT = math.exp(MAX_EXPONENT)

_CHUNK_ELEMENTS = 1 << 20


class TorchBackend:
    """The primitives behind the ops. Faster back ends override those they have kernels for.

    Operands arrive checked, contiguous and of one dtype. The products take them with or without
    a heads dimension.
    """

    def aggregate(self, block: Block, weight: Tensor, x: Tensor) -> Tensor:
        """Sum ``weight[e] · x[col[e]]`` over each row."""
        return _send(weight, x, block.col, block.row, block.num_rows)

    def aggregate_transposed(self, block: Block, weight: Tensor, x: Tensor) -> Tensor:
        """Sum ``weight[e] · x[row[e]]`` over each column."""
        return _send(weight, x, block.row, block.col, block.num_cols)

    def edge_dot(self, block: Block, q: Tensor, k: Tensor) -> Tensor:
        """Return ``q[row[e]] · k[col[e]]`` for each edge."""
        out = q.new_empty(block.num_edges, *q.shape[1:-1])
        for edges in _chunks(block.num_edges, q):
            products = q.index_select(0, block.row[edges]) * k.index_select(0, block.col[edges])
            out[edges] = products.sum(-1)
        return out

    def aggregate_backward(
        self, block: Block, weight: Tensor, x: Tensor, grad: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the gradients of :meth:`aggregate` in ``weight`` and ``x``."""
        return self.edge_dot(block, grad, x), self.aggregate_transposed(block, weight, grad)

    def softmax(
        self, block: Block, scores: Tensor, weight: Tensor | None, needs_weight_grad: bool
    ) -> tuple[Tensor, Tensor | None]:
        """Return the attention and, for the weights' gradient, the attention per unit of weight."""
        weight = scores.new_ones(()) if weight is None else weight[:, None]
        lowest = torch.finfo(scores.dtype).min
        peak = scores.new_full((block.num_rows, scores.shape[1]), lowest).scatter_reduce_(
            0, block.row[:, None].expand_as(scores), scores.where(weight > 0, lowest), "amax"
        )
        exp = (scores - peak.index_select(0, block.row)).clamp_(max=MAX_EXPONENT).exp_()
        mass = weight * exp
        total = _sum_by(block.row, mass, block.num_rows).index_select(0, block.row)
        total.masked_fill_(total == 0, torch.inf)
        per_weight = (exp / total).clamp_(max=MAX_PER_WEIGHT) if needs_weight_grad else None
        return mass / total, per_weight

    def softmax_backward(
        self, block: Block, attention: Tensor, per_weight: Tensor | None, grad: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        """Return the gradients of :meth:`softmax` in the scores and, if prepared, the weights."""
        mean = _sum_by(block.row, attention * grad, block.num_rows)
        centred = grad - mean.index_select(0, block.row)
        return attention * centred, None if per_weight is None else (per_weight * centred).sum(1)

    def additive_softmax(
        self,
        block: Block,
        source: Tensor,
        target: Tensor,
        slope: float,
        weight: Tensor | None,
        needs_weight_grad: bool,
    ) -> tuple[Tensor, Tensor | None]:
        """Return the :meth:`softmax` of ``leaky_relu(source[col] + target[row])``."""
        scores = F.leaky_relu_(_add_ends(block, source, target), slope)
        return self.softmax(block, scores, weight, needs_weight_grad)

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
        """Return the gradients of :meth:`additive_softmax` in source, target and weights."""
        grad_scores, grad_weight = self.softmax_backward(block, attention, per_weight, grad)
        grad_sums = grad_scores.where(_add_ends(block, source, target) > 0, slope * grad_scores)
        grad_source = _sum_by(block.col, grad_sums, block.num_cols)
        return grad_source, _sum_by(block.row, grad_sums, block.num_rows), grad_weight

    def dropout(self, x: Tensor, p: float) -> Tensor:
        """Apply dropout, differentiably."""
        return F.dropout(x, p)


def _chunks(num_edges: int, nodes: Tensor) -> Iterator[slice]:
    """Cut the edges so that gathering rows of ``nodes`` for one piece takes bounded memory."""
    step = max(1, _CHUNK_ELEMENTS // max(1, nodes.shape[1:].numel()))
    return (slice(start, start + step) for start in range(0, num_edges, step))


def _send(weight: Tensor, x: Tensor, sender: Tensor, receiver: Tensor, size: int) -> Tensor:
    out = x.new_zeros(size, *x.shape[1:])
    for edges in _chunks(len(weight), x):
        messages = x.index_select(0, sender[edges]).mul_(weight[edges].unsqueeze(-1))
        out.index_add_(0, receiver[edges], messages)
    return out


def _sum_by(index: Tensor, values: Tensor, size: int) -> Tensor:
    return values.new_zeros(size, values.shape[1]).index_add_(0, index, values)


def _add_ends(block: Block, source: Tensor, target: Tensor) -> Tensor:
    return source.index_select(0, block.col).add_(target.index_select(0, block.row))
