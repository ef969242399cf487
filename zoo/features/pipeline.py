"""Choosing, fitting and joining the featurizers of each node type."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array, hstack, issparse

from zoo.errors import InputError
from zoo.features.featurizer import Featurizer, Fitted, State
from zoo.features.given import Given
from zoo.features.links import Links
from zoo.features.numeric import Numeric
from zoo.features.settings import FeatureSettings
from zoo.features.tfidf import Tfidf
from zoo.features.weighting import filled_rows, scale_rows
from zoo.graph import Graph, Matrix

FEATURIZERS: dict[str, type[Featurizer]] = {
    "tfidf": Tfidf,
    "given": Given,
    "links": Links,
    "numeric": Numeric,
}

Fits = dict[tuple[str, str], Fitted]
"""By node type and featurizer name."""


@dataclass(eq=False)
class Pipeline:
    """Replaces each node type's ``x`` with its features, or with None if it has none.

    ``Pipeline(settings, state)`` restores a fitted one.
    """

    settings: FeatureSettings
    state: dict[str, dict[str, State]] | None = None
    """By node type, then by featurizer name in column order. None until fitted."""

    def fit(self, graph: Graph, train: np.ndarray | None = None) -> Self:
        """Learn from all nodes, labelled or not, and from no label.

        Args:
            train: The target nodes on which numeric columns are standardised. Default: all.
        """
        self.fit_transform(graph, train)
        return self

    def fit_transform(self, graph: Graph, train: np.ndarray | None = None) -> Graph:
        """Fit and transform, reading each text once."""
        # Numeric columns were asked for by name, so they join whichever features are chosen.
        numeric = self._fit_part("numeric", graph, train)
        auto = self.settings.parts == ("auto",)
        fits = self._fit_auto(graph, numeric) if auto else self._fit_named(graph) | numeric
        self.state = {node_type: {} for node_type in graph.nodes}
        blocks: dict[str, list[Matrix]] = {node_type: [] for node_type in graph.nodes}
        for (node_type, name), (state, block) in fits.items():
            self.state[node_type][name] = state
            blocks[node_type].append(block)
        return _with_features(graph, blocks)

    def refitted(self, graph: Graph, train: np.ndarray) -> Self:
        """Give the pipeline for other training rows: this one, unless it depends on them."""
        if self.state is None or "numeric" not in self.state[graph.target]:
            return self
        numeric, _ = self._fit_part("numeric", graph, train)[graph.target, "numeric"]
        states = self.state[graph.target] | {"numeric": numeric}
        return replace(self, state=self.state | {graph.target: states})

    def transform(self, graph: Graph) -> Graph:
        """Featurise a graph with the fitted node types. Unseen words and neighbours count for 0."""
        if self.state is None:
            raise RuntimeError("Call fit before transform.")
        if unseen := [node_type for node_type in graph.nodes if node_type not in self.state]:
            raise InputError(
                f"The features were fitted without {unseen[0]!r} nodes. "
                f"Keep to the types {', '.join(self.state)}, or fit again."
            )
        blocks = {
            node_type: [
                FEATURIZERS[name](self.settings).transform(graph, node_type, state)
                for name, state in self.state[node_type].items()
            ]
            for node_type in graph.nodes
        }
        return _with_features(graph, blocks)

    def _fit_auto(self, graph: Graph, numeric: Fits) -> Fits:
        content = self._fit_part("tfidf", graph) | self._fit_part("given", graph) | numeric
        if fits := content or self._fit_part("links", graph):
            return fits
        raise InputError(
            "The graph has no text, numbers or edges to learn from. Add one of them; text counts "
            "only where nodes share words."
        )

    def _fit_named(self, graph: Graph) -> Fits:
        fits: Fits = {}
        for name in self.settings.parts:
            if not (part := self._fit_part(name, graph)):
                raise InputError(
                    f"The features {name!r} need {FEATURIZERS[name].needs}, and no node of this "
                    "graph has any. Use the features 'auto', which take what the graph has."
                )
            fits |= part
        return fits

    def _fit_part(self, name: str, graph: Graph, train: np.ndarray | None = None) -> Fits:
        featurizer = FEATURIZERS[name](self.settings, train)
        return {
            (node_type, name): fitted
            for node_type in graph.nodes
            if (fitted := featurizer.fit_transform(graph, node_type))
        }


def build(settings: FeatureSettings | str = "auto") -> Pipeline:
    """Make an unfitted pipeline from its settings, or from a name such as ``tfidf+given``."""
    return Pipeline(FeatureSettings(settings) if isinstance(settings, str) else settings)


def _with_features(graph: Graph, blocks: dict[str, list[Matrix]]) -> Graph:
    nodes = {name: replace(nodes, x=_join(blocks[name])) for name, nodes in graph.nodes.items()}
    return replace(graph, nodes=nodes)


def _join(blocks: list[Matrix]) -> Matrix | None:
    """Put blocks side by side, sharing each row's unit norm among the blocks that it fills."""
    if len(blocks) < 2:
        return blocks[0] if blocks else None
    sparse = any(map(issparse, blocks))
    joined = hstack(list(map(csr_array, blocks)), format="csr") if sparse else np.hstack(blocks)
    filled = np.sum([filled_rows(block) for block in blocks], axis=0)
    return scale_rows(joined, 1 / np.sqrt(np.maximum(filled, 1)))
