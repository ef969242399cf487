"""The thesis's GLANCE baseline: anchors' embeddings, spread by SGC."""

import numpy as np
from scipy.sparse import diags_array

from zoo.features.account import Laps
from zoo.features.featurizer import State
from zoo.features.prop.anchors import choose_anchors, describe_anchors
from zoo.features.prop.featurizer import GraphFeaturizer
from zoo.features.prop.flat import FlatGraph, compact
from zoo.features.sbert import EncoderSource
from zoo.features.weighting import spread_rows, unit_rows

COLUMNS_AT_ONCE = 64
"""Textless nodes pass the vectors on, and a whole one for each of them would fill the memory."""


class Glance(EncoderSource, GraphFeaturizer):
    """``S^hops X0`` at unit norm, with ``S = D^-1/2 (A + I) D^-1/2``. Anchors keep their own."""

    needs = "text"

    @property
    def reach(self) -> int:
        return self.settings.glance_hops + 1  # The farthest nodes' degrees count.

    def word_embedder(self, state: State) -> None:
        """None, since a text's own words do not make its row."""

    def learn(self, flat: FlatGraph) -> tuple[State, np.ndarray]:
        state, laps = self.pin_encoder(), Laps(self.workshop.account, "glance")
        anchors = choose_anchors(flat, self.settings)
        laps.end("anchors", describe_anchors(flat, anchors, self.settings))
        vectors = self.encoder(state).embed(flat.texts[anchors].tolist()).vectors
        laps.end("embeddings", f"{len(anchors):,} texts, {vectors.shape[1]:,} columns")
        state |= {"anchors": flat.hashes[anchors], "width": vectors.shape[1]}
        state["vectors"] = vectors.astype(np.float16)  # As the encoder rounded them.
        return state, self.rows(flat, np.flatnonzero(flat.has_text), state)

    def rows(self, flat: FlatGraph, nodes: np.ndarray, state: State) -> np.ndarray:
        laps, anchor_of = Laps(self.workshop.account, "glance"), flat.find(state["anchors"])
        loops = np.tile(np.arange(len(flat), dtype=np.int32), (2, 1))
        adjacency = flat.adjacency([*flat.both_ways(), loops])
        scale = diags_array(np.diff(adjacency.indptr).astype(np.float32) ** -0.5)
        smoothing = scale @ adjacency @ scale
        steps, heard = [], nodes
        for _ in range(self.settings.glance_hops):
            step, heard = compact(smoothing[heard])
            steps.append(step)
        sources, own = anchor_of[heard], anchor_of[nodes]
        x = np.empty((len(nodes), state["width"]), np.float32)
        for start in range(0, state["width"], COLUMNS_AT_ONCE):
            columns = slice(start, start + COLUMNS_AT_ONCE)
            vectors = state["vectors"][sources[sources >= 0], columns].astype(np.float32)
            vectors = spread_rows(vectors, sources >= 0)
            for step in reversed(steps):
                vectors = step @ vectors
            x[:, columns] = vectors
        x[own >= 0] = state["vectors"][own[own >= 0]]
        x = unit_rows(x)
        laps.end("propagation", f"{len(nodes):,} texts, {len(steps)} hops")
        return x
