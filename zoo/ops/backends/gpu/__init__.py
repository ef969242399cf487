"""The back end for float32 on CUDA."""

from typing import Any

import torch
from torch import Tensor
from triton import cdiv, next_power_of_2

from zoo.ops.backends.fused import FusedBackend
from zoo.ops.backends.gpu import kernels
from zoo.ops.backends.gpu.schedule import schedule_for
from zoo.ops.block import Block

_MAX_LANES = 256
_FLOATS_PER_WARP = 1024


class TritonBackend(FusedBackend):
    """Triton kernels for the products and the softmax."""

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
        schedule, heads, width = schedule_for(block), x.shape[1:-1].numel(), x.shape[-1]
        tile_width = min(next_power_of_2(width), _MAX_LANES)
        tile_heads = min(next_power_of_2(heads), _MAX_LANES // tile_width)
        tile_edges = min(32, _FLOATS_PER_WARP // (tile_heads * tile_width))
        if out is not None and len(schedule.hubs):
            out.index_fill_(0, schedule.hubs, 0)
        if dot is not None and width > tile_width:
            dot.zero_()
        grid = len(schedule.segment_row), cdiv(heads, tile_heads), cdiv(width, tile_width)
        pattern = schedule.segment_ptr, schedule.segment_row, block.rowptr, block.col, order
        shape = heads, width, tile_edges, tile_heads, tile_width
        with torch.cuda.device_of(x):
            kernels.products[grid](*pattern, x, weight, out, own, dot, *shape, num_warps=1)

    def softmax(
        self, block: Block, scores: Tensor, weight: Tensor | None, needs_weight_grad: bool
    ) -> tuple[Tensor, Tensor | None]:
        attention = torch.empty_like(scores)
        per_weight = torch.empty_like(scores) if needs_weight_grad else None
        _over_rows(kernels.softmax, block, scores, weight, attention, per_weight)
        return attention, per_weight

    def softmax_backward(
        self, block: Block, attention: Tensor, per_weight: Tensor | None, grad: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        grads = (
            torch.empty_like(attention),
            None if per_weight is None else attention.new_empty(block.num_edges),
        )
        _over_rows(kernels.softmax_backward, block, attention, per_weight, grad, *grads)
        return grads


def _over_rows(kernel: Any, block: Block, values: Tensor, *operands: Tensor | None) -> None:
    """Give each row of the ``[edges, heads]`` values a program: a wide one if it is a hub."""
    schedule, heads = schedule_for(block), values.shape[1]
    tile_heads = next_power_of_2(heads)
    for rows, num_warps, floats in (schedule.hubs, 8, 4096), (schedule.others, 1, 64):
        if len(rows):
            shape = heads, cdiv(floats, tile_heads), tile_heads
            with torch.cuda.device_of(values):
                kernel[len(rows),](
                    rows, block.rowptr, values, *operands, *shape, num_warps=num_warps
                )
