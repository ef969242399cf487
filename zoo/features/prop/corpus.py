"""Texts, anchors and links, from which any nodes' input to the Prop-GNN is cut."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from zoo.features.prop.flat import compact
from zoo.features.prop.nearest import nearest_anchors
from zoo.features.prop.wiring import Wiring
from zoo.features.weighting import scale_rows, spread_rows
from zoo.nn.features import SparseFeatures, as_features
from zoo.nn.prop import Context, Neighbourhood


@dataclass(frozen=True, eq=False)
class Anchors:
    """The texts that the LLM read."""

    keywords: csr_array
    """Unit rows ``[anchors, terms]``."""

    def __len__(self) -> int:
        return self.keywords.shape[0]

    @cached_property
    def index(self) -> csr_array:
        """For each term, the anchors that have it."""
        return self.keywords.T.tocsr()


@dataclass(frozen=True, eq=False)
class Corpus:
    """Its methods take flags of the ``hidden`` anchors, which pass for candidates everywhere."""

    tfidf: csr_array
    """Unit rows ``[nodes, terms]``."""
    anchors: Anchors
    anchor_of: np.ndarray
    """Each node's anchor, or -1. Nodes with the same text have the same one."""
    wiring: Wiring
    num_neighbors: int
    """0 leaves out the search."""

    def similarities(self, nodes: np.ndarray, hidden: np.ndarray) -> csr_array:
        """Cosines ``[nodes, anchors]`` with each node's nearest anchors."""
        if not self.num_neighbors:
            return csr_array((len(nodes), len(self.anchors)), dtype=np.float32)
        index = self.anchors.index
        if hidden.any():
            shown = np.where(hidden[index.indices], 0, index.data)
            index = csr_array((shown, index.indices, index.indptr), index.shape)
        return nearest_anchors(self.tfidf[nodes], index, self.num_neighbors)

    def context(self, nodes: np.ndarray, hidden: np.ndarray, similarities: csr_array) -> Context:
        """For candidates or hidden anchors. Its ``linked`` can be read once."""
        totals = similarities.sum(axis=1)
        shares, nearest = compact(scale_rows(similarities, 1 / np.where(totals > 0, totals, 1)))
        similar = Neighbourhood(as_tensors(self.anchors.keywords[nearest]), (as_tensors(shares),))
        return Context(as_tensors(self.tfidf[nodes]), self._linked(nodes, hidden), similar)

    def _linked(self, nodes: np.ndarray, hidden: np.ndarray) -> Iterator[Neighbourhood]:
        for mean in self.wiring.means.values():
            texts, steps = self.wiring.steps(mean, nodes)
            x = as_tensors(self._mixed(texts, hidden))
            yield Neighbourhood(x, tuple(map(as_tensors, steps)))

    def _mixed(self, nodes: np.ndarray, hidden: np.ndarray) -> csr_array:
        """The thesis's X_mixed: keywords for anchors, and TF-IDF for the rest."""
        anchors = self.anchor_of[nodes]
        shown = (anchors >= 0) & ~hidden[anchors]
        keywords = spread_rows(self.anchors.keywords[anchors[shown]], shown)
        return keywords + spread_rows(self.tfidf[nodes[~shown]], ~shown)


def as_tensors(x: csr_array) -> SparseFeatures:
    """A sparse matrix as the network reads it."""
    features = as_features(x)
    assert isinstance(features, SparseFeatures)
    return features
