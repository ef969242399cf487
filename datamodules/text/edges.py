"""Choosing among a graph's edges by their texts and labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zoo.errors import InputError, require_choice
from zoo.graph import Graph, Relation
from zoo.graph.rows import join_by_key, take
from zoo.graph.texts import written


def along_texts(graph: Graph) -> list[Relation]:
    """The relation that has the most edges with text."""
    counts = {relation: _written(graph, relation) for relation in graph.edges}
    if not any(counts.values()):
        raise InputError(
            "This recipe reads the edges' texts, and no edge has any. Give a table of edges, as in "
            "--source user --target item --text review; for texts on nodes, use graphformers."
        )
    return [max(counts, key=counts.__getitem__)]


def labelled_texts(graph: Graph, names: Sequence[str] | None) -> Relation:
    """The one relation whose edges are to be classified, whatever labels the nodes have."""
    usable = [r for r, e in graph.edges.items() if e.labels is not None and _written(graph, r)]
    if not usable:
        raise InputError(
            "This recipe classifies edges by their texts, and no relation has both texts and "
            "labels. Give a table of edges, as in --source user --target item --text review "
            "--label rating; to classify nodes, use graphformers --task classify."
        )
    for name in names or ():
        require_choice("relation with texts and labels", name, [each.name for each in usable])
    wanted = names or ([graph.layout.predict_type or ""] if graph.layout else [])
    chosen = [each for each in usable if each.name in wanted] or usable
    if len(chosen) > 1:
        raise InputError(
            f"Several kinds of edge have labels: {', '.join(map(str, map(tuple, chosen)))}. "
            "Give each its own relation name, and choose one with --task.relations."
        )
    return chosen[0]


def with_positive(graph: Graph, classes: Sequence[str]) -> Graph:
    """Keep in each relation that has some of these classes only the edges that have one.

    Its other edges become a relation of their own, so that a network still reads them.
    """
    labelled = {name: edges.labels for name, edges in graph.edges.items() if edges.labels}
    if not labelled:
        raise InputError("task.positive names labels of edges, and no edge has one. Leave it out.")
    known = dict.fromkeys(name for labels in labelled.values() for name in labels.classes)
    for name in classes:
        require_choice("edge label", name, known)
    kept, others = dict(graph.edges), {}
    for relation, labels in labelled.items():
        if numbers := [n for n, name in enumerate(labels.classes) if name in classes]:
            values, edges = labels.values, graph.edges[relation]
            wanted = (
                (values[:, numbers] > 0).any(1) if labels.multilabel else np.isin(values, numbers)
            )
            kept[relation] = take(edges, np.flatnonzero(wanted))
            rest = relation._replace(name=f"{relation.name} (other labels)")
            others[rest] = take(edges, np.flatnonzero(~wanted))
    return replace(graph, edges=join_by_key(kept, others))


def _written(graph: Graph, relation: Relation) -> int:
    return int(written(graph.edges[relation].text or ()).sum())
