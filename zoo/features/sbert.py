"""Full-text semantic features (the thesis's FSF)."""

from itertools import compress

import numpy as np

from zoo.features.account import share
from zoo.features.encoder import CachedEncoder, Encoder
from zoo.features.featurizer import (
    Featurizer,
    Fitted,
    Source,
    State,
    WordEmbedder,
    embedding_columns,
    texts_of,
)
from zoo.features.weighting import spread_rows
from zoo.graph import Graph
from zoo.graph.texts import written
from zoo.pretrained import Pretrained, pin


class EncoderSource(Source):
    """Features in the space of a sentence encoder, whose state holds ``encoder`` and ``width``."""

    def columns(self, node_type: str, state: State) -> list[str]:
        return embedding_columns(state["width"])

    def word_embedder(self, state: State) -> WordEmbedder | None:
        return lambda words: self.encoder(state).embed(words, "word embeddings").vectors

    def pin_encoder(self) -> State:
        pretrained = pin(self.settings.embedding_model, self.settings.embedding_revision)
        return {"encoder": {"name": pretrained.name, "revision": pretrained.revision}}

    def encoder(self, state: State) -> CachedEncoder:
        pretrained = Pretrained(**state["encoder"])
        unloaded = Encoder(pretrained, self.settings.embedding_device)
        return self.workshop.models.setdefault(pretrained, unloaded)


class EmbeddingFeaturizer(EncoderSource, Featurizer):
    """Such features for one node type at a time."""


class Sbert(EmbeddingFeaturizer):
    """A text's embedding, at unit norm."""

    needs = "text"
    reads = "text"
    name = "sbert"

    def fit_transform(self, graph: Graph, node_type: str) -> Fitted | None:
        if not written(texts_of(graph.nodes[node_type])).any():
            return None
        state = self.pin_encoder()
        x = self.transform(graph, node_type, state)
        return state | {"width": x.shape[1]}, x

    def transform(self, graph: Graph, node_type: str, state: State) -> np.ndarray:
        texts = texts_of(graph.nodes[node_type])
        if not (wanted := written(texts)).any():
            return np.zeros((len(texts), state["width"]), np.float32)
        vectors, truncated = self.encoder(state).embed(list(compress(texts, wanted)))
        if truncated.any():
            self.workshop.account.notes.append(
                f"{share(truncated.sum(), len(truncated), f'{node_type} texts')} reach the "
                f"embedding model's limit, and {self.name} reads no further."
            )
        return spread_rows(vectors, wanted)
