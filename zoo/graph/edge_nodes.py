"""Labelled edges as nodes, so that a node classifier can label them."""

from collections import Counter
from collections.abc import Container, Iterable
from typing import TYPE_CHECKING

import numpy as np

from zoo.errors import InputError
from zoo.graph.parts import Edges, Nodes
from zoo.graph.schema import Relation

if TYPE_CHECKING:
    from zoo.graph.graph import Graph


def relation_to_classify(graph: "Graph") -> Relation | None:
    """Find the relation whose labels are the task, unless the task is on nodes."""
    chosen = graph.layout.predict_type if graph.layout else None
    if graph.nodes[graph.target].labels is not None and chosen in (None, *graph.nodes):
        return None
    candidates = [
        relation
        for relation, edges in graph.edges.items()
        if edges.labels is not None and chosen in (None, relation.name)
    ]
    if len(candidates) > 1:
        raise InputError(
            f"Several kinds of edge have labels: {', '.join(map(str, map(tuple, candidates)))}. "
            "Give each its own relation name, and choose one with --predict-type."
        )
    return next(iter(candidates), None)


def edge_node_type(relation: Relation) -> str:
    """Name the type of the nodes that a relation's edges become."""
    clashes = relation.name in (relation.source, relation.target)
    return f"{relation.name} edge" if clashes else relation.name


def edges_to_nodes(
    graph: "Graph", relation: Relation, nodes: dict[str, Nodes], edges: dict[Relation, Edges]
) -> tuple[dict[str, Nodes], dict[Relation, Edges]]:
    """Replace each of a relation's edges by a node that is linked to the edge's two ends.

    ``nodes`` and ``edges`` are the graph's own or, once it has such nodes, an addition to it.
    """
    if relation not in edges:
        return nodes, edges
    name, labelled, adding = edge_node_type(relation), edges[relation], bool(graph.classified_edges)
    if name in nodes:
        raise InputError(f"{name!r} names both a node type and a relation. Rename one of them.")

    def end_ids(node_type: str, positions: np.ndarray) -> list[str]:
        old = graph.nodes[node_type].ids if adding and node_type in graph.nodes else ()
        return [
            old[position] if position < len(old) else nodes[node_type].ids[position - len(old)]
            for position in positions.tolist()
        ]

    taken = graph.nodes[name].positions if adding else {}
    ends = {"source": relation.source, "target": relation.target}
    ids = labelled.ids or distinct_ids(
        map("{} -> {}".format, *map(end_ids, ends.values(), labelled.index)), taken
    )
    groups = labelled.groups or (None if adding else _pair_groups(relation, labelled))
    made = Nodes(
        ids, labelled.text, None, labelled.labels, labelled.split, labelled.numeric, groups
    )
    own = len(taken) + np.arange(len(made))
    links = {
        Relation(name, end, node_type): Edges(np.stack([own, positions]))
        for (end, node_type), positions in zip(ends.items(), labelled.index, strict=True)
    }
    return {name: made} | nodes, links | {r: e for r, e in edges.items() if r != relation}


def _pair_groups(relation: Relation, edges: Edges) -> list[str] | None:
    """Keep edges between the same two nodes in one part of a split, or one betrays the other."""
    ends = np.sort(edges.index, axis=0) if relation.source == relation.target else edges.index
    pairs = list(map("{} {}".format, *ends.tolist()))
    return pairs if len(set(pairs)) < len(pairs) else None


def distinct_ids(names: Iterable[str], taken: Container[str] = ()) -> list[str]:
    """Keep each name, numbering its repeats: ``Wei Wang``, ``Wei Wang #2``."""
    seen: Counter[str] = Counter()
    ids = []
    for name in names:
        while True:
            seen[name] += 1
            candidate = name if seen[name] == 1 else f"{name} #{seen[name]}"
            if candidate not in taken:
                break
        ids.append(candidate)
    return ids
