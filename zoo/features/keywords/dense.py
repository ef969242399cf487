"""The mean embedding of an LLM's keywords (the thesis's LME Dense-Avg)."""

import numpy as np

from zoo.features.featurizer import Fitted, State
from zoo.features.keywords.featurizer import KeywordFeaturizer, Keywords
from zoo.features.sbert import EmbeddingFeaturizer
from zoo.features.terms import count_strings
from zoo.features.weighting import scale_rows, unit_rows


class DenseKeywords(KeywordFeaturizer, EmbeddingFeaturizer):
    """Each distinct keyword embedded once; then each text's mean, at unit norm unless raw."""

    needs = "text with keywords"

    def prepare(self) -> State:
        return self.pin_encoder()

    def learn(self, keywords: Keywords, state: State) -> Fitted | None:
        if not any(keywords):
            return None
        rows = self.rows(keywords, state)
        return state | {"width": rows.shape[1]}, rows

    def rows(self, keywords: Keywords, state: State) -> np.ndarray:
        counts, distinct = count_strings(keywords)
        if not distinct:
            return np.zeros((len(keywords), state["width"]), np.float32)
        sums = counts @ self.encoder(state).embed(distinct, "keyword embeddings").vectors
        means = scale_rows(sums, 1 / np.maximum(counts.sum(axis=1), 1))
        return means.astype(np.float16).astype(np.float32)  # What packing will keep.

    def weigh(self, rows: np.ndarray, state: State) -> np.ndarray:
        return rows if self.settings.raw else unit_rows(rows)

    def pack(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return {"means": rows.astype(np.float16)}

    def unpack(self, state: State, places: np.ndarray) -> np.ndarray:
        return state["means"][places].astype(np.float32)
