"""A typed graph with texts, numbers and labels, held as plain arrays."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from zoo.errors import InputError, require_choice
from zoo.graph.addition import Addition
from zoo.graph.edge_nodes import edge_node_type, edges_to_nodes, relation_to_classify
from zoo.graph.parts import Edges, Links, Nodes
from zoo.graph.rows import join_by_key, without_links
from zoo.graph.schema import Relation, Schema
from zoo.graph.tables import Layout, TableSettings
from zoo.storage import fingerprint

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData

    from zoo.graph.tables.assembly import Rows


@dataclass(frozen=True, eq=False)
class Graph:
    """Typed nodes and edges. Models add each relation's reverse themselves.

    Raises:
        InputError: On construction, if the parts do not fit together.
    """

    nodes: dict[str, Nodes]
    edges: dict[Relation, Edges] = field(default_factory=dict)
    layout: Layout | None = None
    """How the graph was read from tables, if it was. New rows are read in the same way."""
    findings: tuple[str, ...] = ()
    """What was odd or was decided in reading. ``audit`` adds what the graph itself shows."""
    waiting: dict[Relation, Links] = field(default_factory=dict)
    """Links to unknown ids, which new rows may bring. A blank end type stands for any type."""
    classified_edges: Relation | None = None
    """The relation whose edges ``with_labelled_nodes`` made into the target nodes."""
    why_no_text: str = ""
    """For data that users expect to have text, why it has none, and what to do about that."""
    evaluator: str = ""
    """The name of the OGB set whose ``Evaluator`` also scores this graph's answers."""

    def __post_init__(self) -> None:
        if not any(map(len, self.nodes.values())):
            raise InputError("The graph has no nodes. Give at least one.")
        for name, nodes in self.nodes.items():
            nodes.check(f"the {name!r} nodes")
        # Callers may key the edges by plain triples, as PyG does.
        object.__setattr__(self, "edges", {Relation(*key): e for key, e in self.edges.items()})
        for relation, edges in self.edges.items():
            ends = (relation.source, relation.target)
            for end in ends:
                require_choice("node type", end, self.nodes)
            edges.check(f"the {tuple(relation)} edges", *(len(self.nodes[end]) for end in ends))

    @staticmethod
    def from_pyg(data: "Data | HeteroData", target: str | None = None) -> "Graph":
        """Convert PyG data. ``docs/data.md`` lists the attributes that are read.

        Args:
            target: The node type to classify, needed if several have ``y``.
        """
        from zoo.graph import pyg  # Importing PyG takes seconds.

        return pyg.from_pyg(data, target)

    @staticmethod
    def from_tables(
        tables: "Rows",
        mapping: TableSettings | Layout | Mapping[str, Any] | None = None,
        **columns: Any,
    ) -> "Graph":
        """Read DataFrames by the rules for files, which ``docs/tables.md`` gives.

        Args:
            tables: One table of nodes or of edges; or ``{"nodes": ..., "edges": ...}``; or a
                table for each entry of ``mapping``.
            mapping: Settings, the contents of a ``graph.yaml``, or another graph's layout.
            columns: Fields of ``TableSettings``, as in ``id="DOI", text=["Title", "Abstract"]``.
        """
        from zoo.graph.tables import assembly  # It imports this module, and pandas.

        return assembly.from_tables(tables, mapping, columns)

    def addition(self, rows: "Rows") -> Addition:
        """Find what new rows add. Once warm, the time does not depend on the size of the graph."""
        from zoo.graph.tables import assembly

        return assembly.addition(self, rows)

    def extended(self, addition: Addition) -> Self:
        """Append an addition that was made for this graph. Every old position stays."""
        waiting = without_links(self.waiting, addition.connected)
        return replace(
            self,
            nodes=join_by_key(self.nodes, addition.nodes),
            edges=join_by_key(self.edges, addition.edges),
            findings=(*self.findings, *addition.findings),
            waiting=join_by_key(waiting, addition.waiting),
        )

    def with_rows(self, rows: "Rows") -> Self:
        """Append new rows, with their links and the old links that were waiting for them."""
        return self.extended(self.addition(rows))

    def fingerprint(self) -> str:
        """A hash of the nodes and edges, whichever files they were read from."""
        return fingerprint({"nodes": self.nodes, "edges": self.edges})

    def with_labelled_nodes(self) -> Self:
        """Give this graph, unless the labels are on edges: then each of those becomes a node."""
        relation = relation_to_classify(self)
        return self if relation is None else self.with_edges_as_nodes(relation)

    def with_node_type(self, name: str) -> Self:
        """Give this graph, unless a model's nodes of this type are still edges in it."""
        found = [each for each in self.edges if edge_node_type(each) == name]
        return self.with_edges_as_nodes(found[0]) if found and name not in self.nodes else self

    def with_edges_as_nodes(self, relation: Relation) -> Self:
        """Make each of a relation's edges a node, of a new first type, linked to its two ends."""
        nodes, edges = edges_to_nodes(self, relation, self.nodes, self.edges)
        return replace(self, nodes=nodes, edges=edges, classified_edges=relation)

    @cached_property
    def awaited(self) -> dict[str, list[tuple[Relation, int]]]:
        """The waiting links by the id at either end, built on first use."""
        places = defaultdict(list)
        for relation, links in self.waiting.items():
            for row, ends in enumerate(zip(links.sources, links.targets, strict=True)):
                for end in ends:
                    places[end].append((relation, row))
        return dict(places)

    def to_pyg(self) -> "Data | HeteroData":
        """Convert to ``HeteroData``, or to ``Data`` if nodes and edges each have one type."""
        from zoo.graph import pyg

        return pyg.to_pyg(self)

    def with_target(self, node_type: str) -> Self:
        """Choose the type to classify, where several have labels."""
        labelled = [name for name, nodes in self.nodes.items() if nodes.labels is not None]
        require_choice("labelled node type", node_type, labelled)
        return replace(self, nodes={node_type: self.nodes[node_type]} | self.nodes)

    @property
    def target(self) -> str:
        """The node type to classify: the first that has labels, or else the first."""
        labelled = (name for name, nodes in self.nodes.items() if nodes.labels is not None)
        return next(labelled, next(iter(self.nodes)))

    @property
    def schema(self) -> Schema:
        labels = self.nodes[self.target].labels
        target_first = {self.target: self.nodes[self.target]} | self.nodes
        return Schema(
            widths={name: 0 if n.x is None else n.x.shape[1] for name, n in target_first.items()},
            relations=tuple(self.edges),
            classes=labels.classes if labels else (),
            multilabel=labels.multilabel if labels else False,
        )
