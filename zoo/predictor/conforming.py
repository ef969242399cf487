"""Bringing data into the shape that a model was trained on, or refusing it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from zoo.errors import InputError
from zoo.features.numeric import numeric_columns
from zoo.features.pipeline import FEATURIZERS
from zoo.graph import Edges, Graph, Layout, Nodes, Relation, Schema
from zoo.predictor.model import Model

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData

GraphLike: TypeAlias = "Graph | Data | HeteroData"

REMEDY = "Give data of the kind that the model was trained on, or fit a model on this data."


def as_graph(data: GraphLike, schema: Schema) -> Graph:
    """Convert PyG data, and turn labelled edges into nodes as training did."""
    if isinstance(data, Graph):
        return data.with_labelled_nodes()
    require_pyg(data)
    if hasattr(data, "node_types"):
        labelled = schema.target in data.node_types and "y" in data[schema.target]
        return Graph.from_pyg(data, schema.target if labelled else None).with_labelled_nodes()
    graph = Graph.from_pyg(data).with_labelled_nodes()
    if len(schema.widths) > 1 or len(schema.relations) > 1 or len(graph.nodes) > 1:
        return graph
    # PyG's Data names neither its nodes nor its edges, and the model knows one kind of each.
    relations = schema.relations or graph.edges
    edges = dict(zip(relations, graph.edges.values(), strict=False))
    return Graph({schema.target: graph.nodes[graph.target]}, edges)


def require_pyg(data: object) -> None:
    """Refuse what was given in place of a graph, unless it is PyG data."""
    if not type(data).__module__.startswith("torch_geometric") and not hasattr(data, "stores"):
        raise InputError(
            f"Expected a Graph or PyG data, not a {type(data).__name__}. Read files with "
            "datamodules.load(path, layout=predictor.layout), and pass new rows as new=."
        )


def require_known_types(nodes: Mapping[str, Nodes], known: Sequence[str]) -> None:
    """Refuse nodes of a type that the model was not trained with."""
    for name, own in nodes.items():
        if len(own) and name not in known:
            raise InputError(
                f"The data has {name!r} nodes, but the model knows only "
                f"{', '.join(map(repr, known))}. {REMEDY}"
            )


def unknown_id(node_type: str, name: object) -> InputError:
    """The refusal of an id that the data lacks."""
    return InputError(
        f"No {node_type!r} node has the id {name!r}. Give ids from the data, as strings."
    )


def conform(
    nodes: Mapping[str, Nodes], edges: Mapping[Relation, Edges], schema: Schema
) -> tuple[dict[str, Nodes], dict[Relation, np.ndarray]]:
    """Give every type and relation of the schema, in its order, and without labels."""
    require_known_types(nodes, schema.node_types)
    for relation, links in edges.items():
        if len(links) and relation not in schema.relations:
            known = ", ".join(str(tuple(known)) for known in schema.relations) or "none"
            raise InputError(
                f"The data has {tuple(relation)} edges, but the model knows {known}. {REMEDY}"
            )
    ordered = {name: nodes.get(name, Nodes([])) for name in schema.node_types}
    none = Edges(np.empty((2, 0), np.int64))
    return (
        {name: replace(own, labels=None, split=None, groups=None) for name, own in ordered.items()},
        {r: edges.get(r, none).index.astype(np.int64) for r in schema.relations},
    )


def require_content(nodes: Mapping[str, Nodes], layout: Layout | None, model: Model) -> None:
    """Refuse a graph that wholly lacks what the model reads, which would be scored as blank."""
    if not len(nodes[model.schema.target]):
        raise InputError(f"The data has no {model.schema.target!r} nodes to classify. {REMEDY}")
    for name, parts in (model.pipeline.state or {}).items():
        own = nodes[name]
        contents = {
            "text": (own.text, "text"),
            "x": (own.x, "numbers"),
            "numeric": (own.numeric, "numeric columns"),
        }
        read = {FEATURIZERS[part].reads for part in parts}
        for kind, (content, words) in contents.items():
            if len(own) and kind in read and content is None:
                raise InputError(
                    f"The model reads the {words} of {name!r} nodes, and these have none. {REMEDY}"
                )
        ours, theirs = numeric_columns(model.layout, name), numeric_columns(layout, name)
        if ours and theirs and ours != theirs:
            raise InputError(
                f"The model reads the numeric columns {ours}, but the data has {theirs}. "
                "Read the data with layout=predictor.layout."
            )
