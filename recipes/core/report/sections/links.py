"""The links that SSDA would add and drop."""

from functools import cache
from typing import Any

from recipes.core.report.evidence import Evidence, Section

MAX_LINKS = 15


def links(run: Evidence) -> Section | None:
    """The strongest suggestions of each kind, with their ends' types and texts."""
    graph = run.graph
    suggested = run.predictor.suggested_edges(graph, MAX_LINKS)
    if suggested is None or suggested.empty:
        return None

    @cache
    def texts(node_type: str) -> dict[str, str]:
        nodes = graph.nodes[node_type]
        own = [""] * len(nodes) if nodes.text is None else nodes.text
        return dict(zip(nodes.ids, own, strict=True))

    values: dict[str, list[dict[str, Any]]] = {"add": [], "drop": []}
    for link in suggested.to_dict("records"):
        # Relations between different types may share a name.
        relation = next(
            relation
            for relation in graph.edges
            if relation.name == link["relation"]
            and link["source"] in texts(relation.source)
            and link["target"] in texts(relation.target)
        )
        ends = [(link["source"], relation.source), (link["target"], relation.target)]
        described = [{"id": id_, "type": kind, "text": texts(kind)[id_]} for id_, kind in ends]
        values[link["action"]].append(link | {"ends": described})
    return Section("links", "Suggested links", values)
