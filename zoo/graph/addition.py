"""What new rows change in a graph."""

from dataclasses import dataclass, field

from zoo.graph.parts import Edges, Links, Nodes
from zoo.graph.schema import Relation


@dataclass(frozen=True, eq=False)
class Addition:
    """The nodes and edges to append to one graph. Types that gain nothing are absent."""

    nodes: dict[str, Nodes]
    """Their classes are the graph's own, followed by any unseen ones."""
    edges: dict[Relation, Edges]
    """With positions in the grown numbering."""
    findings: list[str] = field(default_factory=list)
    waiting: dict[Relation, Links] = field(default_factory=dict)
    """The new links to ids that are still unknown."""
    connected: dict[Relation, list[int]] = field(default_factory=dict)
    """The rows of the graph's waiting links that are now among ``edges``."""
