"""The links that SSDA would add and drop."""

from typing import Any

from recipes.core.report.evidence import Evidence, Section
from zoo.graph import Graph

MAX_LINKS = 15


def links(run: Evidence) -> Section | None:
    """The strongest suggestions of each kind, with their ends' types and texts."""
    suggested = run.predictor.suggested_edges(run.graph, MAX_LINKS)
    if suggested is None or suggested.empty:
        return None
    values: dict[str, list[dict[str, Any]]] = {"add": [], "drop": []}
    for link in suggested.to_dict("records"):
        ends = _ends(run.graph, link["source"], link["relation"], link["target"])
        values[link["action"]].append(link | {"ends": ends})
    return Section("links", "Suggested links", values)


def _ends(graph: Graph, source: str, name: str, target: str) -> list[dict[str, str]]:
    # Relations between different types may share a name.
    relation = next(
        relation
        for relation in graph.edges
        if relation.name == name
        and source in graph.nodes[relation.source].positions
        and target in graph.nodes[relation.target].positions
    )
    ends = []
    for node_id, node_type in ((source, relation.source), (target, relation.target)):
        nodes = graph.nodes[node_type]
        text = "" if nodes.text is None else nodes.text[nodes.positions[node_id]]
        ends.append({"id": node_id, "type": node_type, "text": text})
    return ends
