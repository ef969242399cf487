"""The best links or label names of some nodes, as a table."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from torch import Tensor

from zoo.graph import Relation
from zoo.predictor.text.graphs import partners_in
from zoo.predictor.text.nearest import Barred, best_candidates
from zoo.predictor.text.vectors import Vectors


class Asked(NamedTuple):
    """The nodes that one call asks about."""

    vectors: Vectors
    node_type: str
    rows: np.ndarray
    ids: pd.Index

    def embedded(self, place: int | None = None) -> Tensor:
        return self.vectors.of(self.node_type, self.rows, place)


def recommend(
    asked: Asked, relation: Relation, place: int | None, top: int, *, only_new: bool
) -> pd.DataFrame:
    """Each node's best, indexed by its place among those asked about.

    Args:
        place: The relation's number, if the network embeds differently for each.
        only_new: Leave out the node itself and its links.
    """
    graph = asked.vectors.graph
    other = relation.target if asked.node_type == relation.source else relation.source
    names = np.array(graph.nodes[other].ids if len(asked.rows) else (), object)
    # The candidates come first, since embedding all at once shares the work on neighbours.
    candidates = asked.vectors.of(other, np.arange(len(names)), place)
    barred = _existing(asked, relation, other) if only_new else None
    scores, places = best_candidates(asked.embedded(place), candidates, top, barred)
    owners, ranks = np.nonzero(scores > -np.inf)
    columns = {
        "id": asked.ids[owners],
        "rank": ranks + 1,
        "target": pd.Index(names[places[owners, ranks]], dtype=str),
        "score": scores[owners, ranks],
        "relation": relation.name,
    }
    return pd.DataFrame(columns, owners)


def _existing(asked: Asked, relation: Relation, other: str) -> Barred:
    """Each node itself, and its partners of the type ``other``."""
    texts = asked.vectors.texts
    partners, span = partners_in(texts, relation), texts.spans[other]

    def barred(part: slice) -> tuple[np.ndarray, np.ndarray]:
        numbers = texts.spans[asked.node_type].start + asked.rows[part]
        rows, found = partners.of(numbers).nonzero()
        rows, found = np.r_[rows, : len(numbers)], np.r_[found, numbers]
        among = (span.start <= found) & (found < span.stop)
        return rows[among], found[among] - span.start

    return barred
