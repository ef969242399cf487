"""Graphs as plain arrays, and their schemas."""

from zoo.graph.graph import Edges, Graph, Labels, Matrix, Nodes, Split
from zoo.graph.schema import Relation, Schema

__all__ = ["Edges", "Graph", "Labels", "Matrix", "Nodes", "Relation", "Schema", "Split"]
