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
        ends = [_end(run.graph, link[f"{end}_type"], link[end]) for end in ("source", "target")]
        values[link["action"]].append(link | {"ends": ends})
    return Section("links", "Suggested links", values)


def _end(graph: Graph, node_type: str, node_id: str) -> dict[str, str]:
    nodes = graph.nodes[node_type]
    text = "" if nodes.text is None else nodes.text[nodes.positions[node_id]]
    return {"id": node_id, "type": node_type, "text": text}
