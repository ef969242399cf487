"""The links that SSDA would add and drop, and those that a graph language model recommends."""

from typing import Any

import numpy as np

from recipes.core.report.evidence import Evidence, Ranked, Section
from zoo.graph import Graph

MAX_LINKS = 15
SAMPLE_NODES, SAMPLE_RANKS = 8, 3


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


def recommendations(run: Ranked) -> Section:
    """What the model ranks first for a few random nodes, under each relation of predictions.csv."""
    tables = []
    for relation in run.predictor.main_relations:
        ids = run.graph.nodes[relation.source].ids
        asked = [ids[row] for row in np.random.default_rng(0).permutation(len(ids))[:SAMPLE_NODES]]
        found = run.predictor.predict(run.graph, nodes=asked, relation=relation, top=SAMPLE_RANKS)
        rows = [
            {
                "node": _end(run.graph, relation.source, node),
                "ranked": [
                    {"id": row["label"], "text": "", "score": row["score"]}
                    if run.predictor.retrieves
                    else _end(run.graph, relation.target, row["target"]) | {"score": row["score"]}
                    for row in own.to_dict("records")
                ],
            }
            for node, own in found.groupby("id", sort=False)
        ]
        tables.append((relation.name, rows))
    return Section("recommendations", "Recommendations", {"tables": tables})


def _end(graph: Graph, node_type: str, node_id: str) -> dict[str, str]:
    nodes = graph.nodes[node_type]
    text = "" if nodes.text is None else nodes.text[nodes.positions[node_id]]
    return {"id": node_id, "type": node_type, "text": text}
