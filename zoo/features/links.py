"""Features for graphs that have nothing but edges."""

import numpy as np
from scipy.sparse import csr_array

from zoo.features.featurizer import Featurizer, Fitted, State
from zoo.features.weighting import inverse_document_frequency, move_columns, weigh_counts
from zoo.graph import Graph


class Links(Featurizer):
    """A node's neighbours as a bag of words, weighted as in TF-IDF.

    Neighbours are known by type and id, so a new node that links to known ones gets features.
    """

    needs = "edges"
    reads = "edges"

    def fit_transform(self, graph: Graph, node_type: str) -> Fitted | None:
        adjacency, names = _neighbours(graph, node_type)
        if not adjacency.nnz:
            return None
        degrees = adjacency.sum(axis=0)
        ranked = np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees)]
        known = [names[position] for position in ranked]
        counts = _fold(adjacency, names, known, min(len(known), self.settings.max_link_width))
        idf = inverse_document_frequency(counts)
        return {"neighbours": known, "idf": idf}, weigh_counts(counts, idf)

    def transform(self, graph: Graph, node_type: str, state: State) -> csr_array:
        counts = _fold(*_neighbours(graph, node_type), state["neighbours"], len(state["idf"]))
        return weigh_counts(counts, state["idf"])

    def columns(self, node_type: str, state: State) -> list[str]:
        # Where neighbours share a column, it goes by the commonest of them.
        return state["neighbours"][: len(state["idf"])]


def _neighbours(graph: Graph, node_type: str) -> tuple[csr_array, list[str]]:
    """Flag each node's neighbours, in either direction, among all nodes, and name the columns."""
    names: list[str] = []
    offsets = {}
    for name, nodes in graph.nodes.items():
        offsets[name] = len(names)
        names += [f"{name}:{node_id}" for node_id in nodes.ids]
    pairs = [np.empty((2, 0), np.int64)]
    for (source, _, target), edges in graph.edges.items():
        if source == node_type:
            pairs.append(edges.index + np.array([[0], [offsets[target]]]))
        if target == node_type:
            pairs.append(edges.index[::-1] + np.array([[0], [offsets[source]]]))
    rows, columns = np.hstack(pairs)
    shape = (len(graph.nodes[node_type]), len(names))
    return csr_array((np.ones(len(rows), bool), (rows, columns)), shape).astype(float), names


def _fold(adjacency: csr_array, names: list[str], known: list[str], width: int) -> csr_array:
    """Deal the known neighbours round the columns, so that no two of the commonest share one."""
    columns = {name: rank % width for rank, name in enumerate(known)}
    return move_columns(adjacency, [columns.get(name, -1) for name in names], width)
