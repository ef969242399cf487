"""Sparse primitives that every model is written over; see docs/kernels.md."""

from zoo.ops.allocator import keep_freed_memory
from zoo.ops.backends import use_backend
from zoo.ops.block import Block
from zoo.ops.dense import linear
from zoo.ops.masking import dropout
from zoo.ops.numbering import distinct, places_of
from zoo.ops.products import aggregate, edge_dot
from zoo.ops.softmax import additive_attention, edge_softmax

__all__ = [
    "Block",
    "additive_attention",
    "aggregate",
    "distinct",
    "dropout",
    "edge_dot",
    "edge_softmax",
    "keep_freed_memory",
    "linear",
    "places_of",
    "use_backend",
]
