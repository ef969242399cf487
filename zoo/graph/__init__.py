"""Graphs as plain arrays, and their schemas."""

from zoo.graph.addition import Addition
from zoo.graph.auditing import audit
from zoo.graph.graph import Graph
from zoo.graph.parts import Edges, Labels, Matrix, Nodes, Split
from zoo.graph.schema import Relation, Schema
from zoo.graph.tables import Layout

__all__ = [
    "Addition",
    "Edges",
    "Graph",
    "Labels",
    "Layout",
    "Matrix",
    "Nodes",
    "Relation",
    "Schema",
    "Split",
    "audit",
]
