"""Labels as nodes whose text is their name, so that a language model can retrieve them."""

from collections.abc import Sequence
from dataclasses import replace

from zoo.graph.edge_nodes import distinct_ids
from zoo.graph.graph import Graph
from zoo.graph.parts import Nodes
from zoo.graph.schema import Relation

NEGATIVES = "negatives"
"""Names the relation from a node to the wrong labels that it is to be told from."""


def class_relation(graph: Graph) -> Relation:
    """From the target nodes to their classes, under a type name that the graph does not use."""
    [name] = distinct_ids(["label"], graph.nodes)
    return Relation(graph.target, "label", name)


def with_label_nodes(graph: Graph, relation: Relation, names: Sequence[str]) -> Graph:
    """Make these names the nodes that the relation leads to, and drop every edge at such a node.

    So no node hears its labels, and no label its nodes. For a trained model, give
    ``schema.predicted[0]`` and ``schema.classes``; the labels' vectors are then
    ``network.embed(texts, texts.numbers(relation.target), 0)``, in the order of the names.
    """
    kind = relation.target
    return replace(
        graph,
        nodes=graph.nodes | {kind: Nodes(names, names)},
        edges={r: edges for r, edges in graph.edges.items() if kind not in (r.source, r.target)},
    )
