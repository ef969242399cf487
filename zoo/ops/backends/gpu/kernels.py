"""The Triton kernels. Indices are int64, so offsets computed from them cannot overflow."""

import triton
import triton.language as tl

from zoo.ops.backends.definition import MAX_EXPONENT, MAX_PER_WEIGHT

_MAX_EXPONENT = tl.constexpr(MAX_EXPONENT)
_MAX_PER_WEIGHT = tl.constexpr(MAX_PER_WEIGHT)
_LOWEST = tl.constexpr(-3.4e38)


@triton.jit
def products(
    segment_ptr: tl.tensor,
    segment_row: tl.tensor,
    rowptr: tl.tensor,
    col: tl.tensor,
    order: tl.tensor,
    x: tl.tensor,
    weight: tl.tensor,
    out: tl.tensor,
    own: tl.tensor,
    dot: tl.tensor,
    heads: tl.constexpr,
    width: tl.constexpr,
    tile_edges: tl.constexpr,
    tile_heads: tl.constexpr,
    tile_width: tl.constexpr,
) -> None:
    """Gather one segment's rows of ``x``, for weighted sums, dots with the row's ``own``, or both.

    Operands that are not wanted are None. Given an ``order``, entry ``k`` has its weight and its
    dot product at ``order[k]``. Sums of split rows, and dots wider than a tile, add to zeros.
    """
    segment = tl.program_id(0)
    first, end = tl.load(segment_ptr + segment), tl.load(segment_ptr + segment + 1)
    row = tl.load(segment_row + segment)
    head = tl.program_id(1) * tile_heads + tl.arange(0, tile_heads)
    lane = tl.program_id(2) * tile_width + tl.arange(0, tile_width)
    offset = head[:, None] * width + lane[None, :]
    inside = (head[:, None] < heads) & (lane[None, :] < width)
    if dot is not None:
        query = tl.load(own + row * heads * width + offset, inside, 0.0)
    total = tl.zeros([tile_edges, tile_heads, tile_width], tl.float32)
    for start in range(first, end, tile_edges):
        k = start + tl.arange(0, tile_edges)
        present = k < end
        sender = tl.load(col + k, present, 0) * heads * width
        message = tl.load(
            x + sender[:, None, None] + offset[None], present[:, None, None] & inside[None], 0.0
        )
        if order is not None:
            k = tl.load(order + k, present, 0)
        at, mask = _per_head(k, present, head, heads)
        if out is not None:
            total += tl.load(weight + at, mask, 0.0)[:, :, None] * message
        if dot is not None:
            product = tl.sum(query[None] * message, 2)
            if width > tile_width:
                tl.atomic_add(dot + at, product, mask, sem="relaxed")
            else:
                tl.store(dot + at, product, mask)
    if out is not None:
        destination, sums = out + row * heads * width + offset, tl.sum(total, 0)
        if end - first < tl.load(rowptr + row + 1) - tl.load(rowptr + row):
            tl.atomic_add(destination, sums, inside, sem="relaxed")
        else:
            tl.store(destination, sums, inside)


@triton.jit
def softmax(
    rows: tl.tensor,
    rowptr: tl.tensor,
    scores: tl.tensor,
    weight: tl.tensor,
    attention: tl.tensor,
    per_weight: tl.tensor,
    heads: tl.constexpr,
    tile_edges: tl.constexpr,
    tile_heads: tl.constexpr,
) -> None:
    """Normalise the scores of one of ``rows``; ``weight`` and ``per_weight`` may be None."""
    row = tl.load(rows + tl.program_id(0))
    first, end = tl.load(rowptr + row), tl.load(rowptr + row + 1)
    head = tl.arange(0, tile_heads)
    peak = tl.full([tile_heads], _LOWEST, tl.float32)
    total = tl.zeros([tile_heads], tl.float32)
    for start in range(first, end, tile_edges):
        k = start + tl.arange(0, tile_edges)
        at, mask = _per_head(k, k < end, head, heads)
        score, scale = tl.load(scores + at, mask, 0.0), _load_weight(weight, k, k < end)
        raised = tl.maximum(peak, tl.max(tl.where(scale > 0, score, _LOWEST), 0))
        total = total * _exp(peak, raised) + tl.sum(scale * _exp(score, raised[None, :]), 0)
        peak = raised
    total = tl.where(total == 0, float("inf"), total)[None, :]
    for start in range(first, end, tile_edges):
        k = start + tl.arange(0, tile_edges)
        at, mask = _per_head(k, k < end, head, heads)
        exp = _exp(tl.load(scores + at, mask, 0.0), peak[None, :])
        tl.store(attention + at, _load_weight(weight, k, k < end) * exp / total, mask)
        if per_weight is not None:
            tl.store(per_weight + at, tl.minimum(exp / total, _MAX_PER_WEIGHT), mask)


@triton.jit
def softmax_backward(
    rows: tl.tensor,
    rowptr: tl.tensor,
    attention: tl.tensor,
    per_weight: tl.tensor,
    grad: tl.tensor,
    grad_scores: tl.tensor,
    grad_weight: tl.tensor,
    heads: tl.constexpr,
    tile_edges: tl.constexpr,
    tile_heads: tl.constexpr,
) -> None:
    """Differentiate :func:`softmax`; ``per_weight`` and ``grad_weight`` may be None."""
    row = tl.load(rows + tl.program_id(0))
    first, end = tl.load(rowptr + row), tl.load(rowptr + row + 1)
    head = tl.arange(0, tile_heads)
    mean = tl.zeros([tile_heads], tl.float32)
    for start in range(first, end, tile_edges):
        k = start + tl.arange(0, tile_edges)
        at, mask = _per_head(k, k < end, head, heads)
        mean += tl.sum(tl.load(attention + at, mask, 0.0) * tl.load(grad + at, mask, 0.0), 0)
    for start in range(first, end, tile_edges):
        k = start + tl.arange(0, tile_edges)
        at, mask = _per_head(k, k < end, head, heads)
        centred = tl.load(grad + at, mask, 0.0) - mean[None, :]
        tl.store(grad_scores + at, tl.load(attention + at, mask, 0.0) * centred, mask)
        if per_weight is not None:
            by_head = tl.load(per_weight + at, mask, 0.0) * centred
            tl.store(grad_weight + k, tl.sum(by_head, 1), k < end)


@triton.jit
def _per_head(k: tl.tensor, present: tl.tensor, head: tl.tensor, heads: tl.constexpr) -> tuple:
    """Return the offsets of entries ``k`` in an ``[edges, heads]`` tensor, and their mask."""
    return k[:, None] * heads + head[None, :], present[:, None] & (head[None, :] < heads)


@triton.jit
def _load_weight(weight: tl.tensor, k: tl.tensor, present: tl.tensor) -> tl.tensor:
    """Return the weights as a column, in which entries past the row's end count as deleted."""
    scale = present.to(tl.float32) if weight is None else tl.load(weight + k, present, 0.0)
    return scale[:, None]


@triton.jit
def _exp(score: tl.tensor, peak: tl.tensor) -> tl.tensor:
    margin = score - peak
    return tl.exp(tl.where(margin > _MAX_EXPONENT, _MAX_EXPONENT, margin))
