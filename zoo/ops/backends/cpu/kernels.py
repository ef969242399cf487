"""The CPU kernels, each specialised to a shape so that a row's sums stay in registers.

One thread computes a whole row, in the order of its entries, so results do not depend on the
number of threads. A pointer that a specialisation does not use may be null.
"""

from functools import cache

import numpy as np

from zoo.ops.backends.cpu import simd
from zoo.ops.backends.cpu.launch import Floats, Int, Ints, Kernel
from zoo.ops.backends.definition import MAX_EXPONENT, MAX_PER_WEIGHT

_MAX_LANES = 256
_LOWEST = float(np.finfo(np.float32).min)
# How many entries ahead to prefetch what a gather will need.
_AHEAD = 16


@cache
def products(heads: int, width: int, *, sums: bool, dots: bool, permuted: bool) -> Kernel:
    """Gather rows of ``x`` once, for weighted ``sums``, ``dots`` with each row's ``own``, or both.

    If ``permuted``, entry ``k`` has its weight and its dot product at position ``order[k]``.
    """
    stride = heads * width
    # A tile is a few whole heads, or a part of one head that is too wide for the registers.
    pieces = -(-width // _MAX_LANES)
    tile_width = -(-width // pieces)
    tile_heads = max(
        n for n in range(1, heads + 1) if heads % n == 0 and n * tile_width <= _MAX_LANES
    )
    lanes = tile_heads * tile_width
    tiles = heads // tile_heads * pieces
    ahead = max(4, min(_AHEAD, 1024 // lanes))
    # Narrow messages cost less to read than to skip.
    skips_zeros = not dots and lanes > 64

    def products(
        start: Int,
        stop: Int,
        rowptr: Ints,
        col: Ints,
        order: Ints,
        x: Floats,
        weight: Floats,
        out: Floats,
        own: Floats,
        dot: Floats,
    ) -> None:
        last = rowptr[stop] - 1
        for row in range(start, stop):
            for tile in range(tiles):
                head, piece = tile // pieces * tile_heads, tile % pieces
                # The last piece overlaps the one before it, so as not to overrun the head.
                overlap = max(0, (piece + 1) * tile_width - width)
                offset = head * width + piece * tile_width - overlap
                total = simd.full(0, lanes)
                if dots:
                    query = simd.clear_first(simd.load(own, row * stride + offset, lanes), overlap)
                first = rowptr[row]
                for k in range(first, rowptr[row + 1]):
                    soon = min(k + ahead, last)
                    at = (order[k] if permuted else k) * heads + head
                    if permuted:
                        later = order[min(k + 2 * _AHEAD, last)] * heads + head
                        if sums:
                            simd.prefetch(weight, later, tile_heads)
                        if dots:
                            simd.prefetch(dot, later, tile_heads)
                    if sums:
                        scale = simd.load(weight, at, tile_heads)
                    now = k
                    if skips_zeros:
                        # Rereading the row's first message is cheaper than a mispredicted branch.
                        at_soon = (order[soon] if permuted else soon) * heads + head
                        wanted = simd.any_nonzero(simd.load(weight, at_soon, tile_heads))
                        soon = first + (soon - first) * wanted
                        now = first + (k - first) * simd.any_nonzero(scale)
                    simd.prefetch(x, col[soon] * stride + offset, lanes)
                    message = simd.load(x, col[now] * stride + offset, lanes)
                    if sums:
                        total += simd.repeat(scale, tile_width) * message
                    if dots:
                        product = simd.sum_groups(query * message, tile_heads)
                        if piece:
                            product += simd.load(dot, at, tile_heads)
                        simd.store(dot, at, product)
                if sums:
                    simd.store(out, row * stride + offset, total)

    return Kernel(products)


@cache
def softmax(heads: int, slope: float | None) -> Kernel:
    """Normalise ``scores`` by row or, given a ``slope``, add those of columns and rows first.

    ``weight`` and ``per_weight`` are used if ``weighted`` and ``sensitive`` are set.
    """
    additive, leak = slope is not None, slope or 0.0

    def softmax(
        start: Int,
        stop: Int,
        rowptr: Ints,
        col: Ints,
        scores: Floats,
        target: Floats,
        weighted: Int,
        weight: Floats,
        attention: Floats,
        sensitive: Int,
        per_weight: Floats,
    ) -> None:
        last = rowptr[stop] - 1
        for row in range(start, stop):
            first, end = rowptr[row], rowptr[row + 1]
            peak = simd.full(_LOWEST, heads)
            for k in range(first, end):
                if additive:
                    simd.prefetch(scores, col[min(k + _AHEAD, last)] * heads, heads)
                    score = simd.load(scores, col[k] * heads, heads)
                    score += simd.load(target, row * heads, heads)
                    score = simd.where_greater(score, 0, score, leak * score)
                else:
                    score = simd.load(scores, k * heads, heads)
                simd.store(attention, k * heads, score)
                live = weight[k] if weighted else np.float32(1)
                peak = simd.maximum(peak, simd.where_greater(live, 0, score, _LOWEST))
            total = simd.full(0, heads)
            for k in range(first, end):
                margin = simd.load(attention, k * heads, heads) - peak
                exp = simd.exp(simd.minimum(margin, MAX_EXPONENT))
                simd.store(attention, k * heads, exp)
                total += weight[k] * exp if weighted else exp
            # A row without weight divides by infinity, and so gives zeros.
            total += simd.where_greater(total, 0, 0, np.inf)
            for k in range(first, end):
                exp = simd.load(attention, k * heads, heads)
                simd.store(attention, k * heads, (weight[k] * exp if weighted else exp) / total)
                if sensitive:
                    simd.store(per_weight, k * heads, simd.minimum(exp / total, MAX_PER_WEIGHT))

    return Kernel(softmax)


@cache
def softmax_backward(heads: int, slope: float | None) -> Kernel:
    """Differentiate :func:`softmax`; given a ``slope``, back to the sums of sources and targets."""
    additive, leak = slope is not None, slope or 0.0

    def softmax_backward(
        start: Int,
        stop: Int,
        rowptr: Ints,
        col: Ints,
        source: Floats,
        target: Floats,
        attention: Floats,
        grad: Floats,
        grad_scores: Floats,
        grad_target: Floats,
        sensitive: Int,
        per_weight: Floats,
        grad_weight: Floats,
    ) -> None:
        last = rowptr[stop] - 1
        for row in range(start, stop):
            first, end = rowptr[row], rowptr[row + 1]
            mean = simd.full(0, heads)
            for k in range(first, end):
                mean += simd.load(attention, k * heads, heads) * simd.load(grad, k * heads, heads)
            total = simd.full(0, heads)
            for k in range(first, end):
                centred = simd.load(grad, k * heads, heads) - mean
                if sensitive:
                    by_head = simd.load(per_weight, k * heads, heads) * centred
                    simd.store(grad_weight, k, simd.sum_groups(by_head, 1))
                grad_score = simd.load(attention, k * heads, heads) * centred
                if additive:
                    simd.prefetch(source, col[min(k + _AHEAD, last)] * heads, heads)
                    score = simd.load(source, col[k] * heads, heads)
                    score += simd.load(target, row * heads, heads)
                    grad_score = simd.where_greater(score, 0, grad_score, leak * grad_score)
                    total += grad_score
                simd.store(grad_scores, k * heads, grad_score)
            if additive:
                simd.store(grad_target, row * heads, total)

    return Kernel(softmax_backward)


@cache
def row_sums(heads: int) -> Kernel:
    """Sum ``values[order[k]]`` over each row's entries."""

    def row_sums(
        start: Int, stop: Int, rowptr: Ints, order: Ints, values: Floats, out: Floats
    ) -> None:
        last = rowptr[stop] - 1
        for row in range(start, stop):
            total = simd.full(0, heads)
            for k in range(rowptr[row], rowptr[row + 1]):
                simd.prefetch(values, order[min(k + 2 * _AHEAD, last)] * heads, heads)
                total += simd.load(values, order[k] * heads, heads)
            simd.store(out, row * heads, total)

    return Kernel(row_sums)


@cache
def dropout() -> Kernel:
    """Keep element ``i`` if the top 53 bits of SplitMix64's output ``i`` are below ``keep``."""

    def dropout(start: Int, stop: Int, seed: Int, keep: Int, x: Floats, out: Floats) -> None:
        scale = np.float32(2.0**53 / keep)
        for i in range(start, stop):
            bits = np.uint64(seed) + np.uint64(i) * np.uint64(0x9E3779B97F4A7C15)
            bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
            bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
            kept = x[i] * scale
            out[i] = kept if np.int64(bits >> np.uint64(11)) < keep else np.float32(0)

    return Kernel(dropout)
