"""LME-Prop: an LLM's keywords for the anchors, and the Prop-GNN's for every other text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from zoo.features.account import Laps
from zoo.features.featurizer import State, WordEmbedder, embedding_columns
from zoo.features.prop.corpus import Anchors, Corpus, as_tensors
from zoo.features.prop.featurizer import GraphFeaturizer
from zoo.features.prop.flat import FlatGraph
from zoo.features.prop.preparation import anchors_of, prepare, shape_of
from zoo.features.prop.terms import enriched, predicted_terms
from zoo.features.prop.wiring import Direction, Wiring
from zoo.features.tfidf import tfidf_rows
from zoo.features.weighting import spread_rows, unit_rows
from zoo.graph import Matrix
from zoo.nn.prop import CHANNELS, PropGNN
from zoo.storage import fingerprint

_WEIGHT = "network."


class _Unpacked(NamedTuple):
    anchors: Anchors
    network: PropGNN


class LmeProp(GraphFeaturizer):
    """Its state holds the anchors' keywords and the network, so it never asks the LLM again."""

    needs = "text with words that several nodes share"
    reach = 2  # A text hears the texts beside a textless neighbour.

    def columns(self, node_type: str, state: State) -> list[str]:
        if self.settings.prop_output == "terms":
            return state["terms"]
        return embedding_columns(self.settings.prop_width)

    def word_embedder(self, state: State) -> WordEmbedder | None:
        def embed(words: Sequence[str]) -> np.ndarray:
            rows = as_tensors(tfidf_rows(list(words), state))
            return unit_rows(self._unpacked(state).network.embed(rows).numpy())

        return None if self.settings.prop_output == "terms" else embed

    def learn(self, flat: FlatGraph) -> tuple[State, Matrix] | None:
        from zoo.features.prop.training import train_or_recall  # Prediction needs no Lightning.

        if (prepared := prepare(flat, self.settings, self.workshop)) is None:
            return None
        (state, corpus), laps = prepared, Laps(self.workshop.account, "lme_prop")
        weights, updates, cosine = train_or_recall(
            corpus, shape_of(state, self.settings), self.settings
        )
        state |= {_WEIGHT + name: weight for name, weight in weights.items()}
        state["digest"] = fingerprint(state)
        outcome = f"; held-out anchors' terms predicted at cosine {cosine:.2f}" if updates else ""
        laps.end("training", f"{updates:,} updates{outcome}")
        if not updates:
            self.workshop.account.notes.append(
                "The Prop-GNN was not trained, for want of five anchors. "
                "Raise features.anchor_ratio."
            )
        return state, self._export(flat, corpus, np.flatnonzero(flat.has_text), state, laps)

    def rows(self, flat: FlatGraph, nodes: np.ndarray, state: State) -> Matrix:
        laps = Laps(self.workshop.account, "lme_prop")
        wiring = Wiring.of(flat, [Direction(*way) for way in state["directions"]])
        read = wiring.heard_by(nodes)
        tfidf = spread_rows(tfidf_rows(flat.texts[read].tolist(), state), read)
        laps.end("context", f"{read.sum():,} texts")
        anchors, anchor_of = self._unpacked(state).anchors, flat.find(state["anchors"])
        corpus = Corpus(tfidf, anchors, anchor_of, wiring, self.settings.heard_anchors)
        return self._export(flat, corpus, nodes, state, laps)

    @torch.no_grad()
    def _export(
        self, flat: FlatGraph, corpus: Corpus, nodes: np.ndarray, state: State, laps: Laps
    ) -> Matrix:
        network, anchors = self._unpacked(state).network, corpus.anchor_of[nodes]
        candidates, hidden = nodes[anchors < 0], np.zeros(len(corpus.anchors), bool)
        similarities = corpus.similarities(candidates, hidden)
        laps.end("nearest anchors", f"{similarities.nnz:,} for {len(candidates):,} texts")

        outputs, gates = network(corpus.context(candidates, hidden, similarities))
        for name, span in flat.spans.items():
            own = gates.numpy()[(span.start <= candidates) & (candidates < span.stop)]
            if len(own) and self.settings.prop_gate:
                means = own.mean(0, float).tolist()
                self.workshop.account.gates[name] = dict(zip(CHANNELS, means, strict=True))

        keywords = corpus.anchors.keywords[anchors[anchors >= 0]]
        if self.settings.prop_output == "terms":
            predicted = spread_rows(predicted_terms(network, outputs), anchors < 0)
            x = enriched(corpus.tfidf[nodes], predicted + spread_rows(keywords, anchors >= 0))
        else:
            x = spread_rows(outputs.numpy(), anchors < 0)
            x[anchors >= 0] = network.embed(as_tensors(keywords)).numpy()
            x = x if self.settings.raw else unit_rows(x)
        laps.end("propagation", f"{len(nodes):,} texts, {x.shape[1]:,} columns")
        return x

    def _unpacked(self, state: State) -> _Unpacked:
        """Kept between calls, so that a new row does not pay for it."""
        if (key := ("lme_prop", state["digest"])) not in self.workshop.models:
            with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
                network = PropGNN(shape_of(state, self.settings)).requires_grad_(False)
                names = network.state_dict()
                network.load_state_dict({n: torch.tensor(state[_WEIGHT + n]) for n in names})
            self.workshop.models[key] = _Unpacked(anchors_of(state), network)
        return self.workshop.models[key]
