"""Bringing a graph into the shape that a graph language model was trained on, or refusing it."""

from dataclasses import replace

import numpy as np

from zoo.errors import InputError
from zoo.graph import Graph, Nodes, Relation
from zoo.graph.label_nodes import with_label_nodes
from zoo.graph.partners import Partners, bases, memberships
from zoo.graph.textual import TextGraph
from zoo.nn.nested.edgeformers import EdgeformerNSettings
from zoo.nn.nested.trained import TextModel
from zoo.predictor.conforming import REMEDY, GraphLike, require_known_types, require_pyg


def as_graph(data: GraphLike, model: TextModel) -> Graph:
    """Convert PyG data, and turn edges into nodes if the model classifies those."""
    if not isinstance(data, Graph):
        require_pyg(data)
        data = Graph.from_pyg(data)
    return data.with_node_type(model.schema.target) if model.task == "classify" else data


def as_input(graph: Graph, model: TextModel) -> Graph:
    """What the network reads: every type of the schema, and any labels to retrieve."""
    schema = model.schema
    require_known_types(graph.nodes, schema.node_types)
    absent = {name: Nodes([]) for name in schema.node_types if name not in graph.nodes}
    graph = replace(graph, nodes=graph.nodes | absent) if absent else graph
    if model.retrieves:
        graph = with_label_nodes(graph, schema.predicted[0], schema.classes)
    if not len(graph.nodes[schema.target]):
        raise InputError(f"The data has no {schema.target!r} nodes. {REMEDY}")
    _require_texts(graph, model)
    return graph


def _require_texts(graph: Graph, model: TextModel) -> None:
    """Refuse a graph that wholly lacks what the model reads, which would be scored as blank."""
    if isinstance(model.settings, EdgeformerNSettings):
        if not any(edges.text for edges in graph.edges.values()):
            raise InputError(f"The model reads the text of edges, and these have none. {REMEDY}")
        return
    for name, nodes in graph.nodes.items():
        if len(nodes) and nodes.text is None and name not in model.schema.textless:
            raise InputError(
                f"The model reads the text of {name!r} nodes, and these have none. {REMEDY}"
            )


def partners_in(texts: TextGraph, relation: Relation) -> Partners:
    """Whom a learnt relation joins already, by the graph's own links or by derived ones."""
    graph = texts.graph
    if bases(graph, relation):
        return Partners.sharing(memberships(texts, relation), len(texts))
    index = graph.edges[relation].index if relation in graph.edges else np.empty((2, 0), np.int64)
    return Partners.linked(texts.numbered(relation, index), len(texts))
