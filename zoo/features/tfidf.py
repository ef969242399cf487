"""Traditional lexical features (the thesis's TLF)."""

import unicodedata
from contextlib import suppress

import numpy as np
import safetensors.numpy
import Stemmer
import xxhash
from scipy.sparse import csr_array

from zoo.errors import InputError
from zoo.features.featurizer import Featurizer, Fitted, State, texts_of
from zoo.features.settings import FeatureSettings
from zoo.features.terms import count_terms
from zoo.features.vocabulary import choose_terms, recount
from zoo.features.weighting import inverse_document_frequency, narrow, weigh_counts
from zoo.graph import Graph
from zoo.storage import Shelf

CACHED_CHARACTERS = 10_000_000
"""Less text than this is counted in well under a second."""
LARGEST_ENTRY = 900_000_000
"""SQLite holds no value over a gigabyte."""


class Tfidf(Featurizer):
    """TF-IDF over a node type's most frequent terms, with rows of unit norm."""

    needs = "text with words that several nodes share"
    reads = "text"

    def fit_transform(self, graph: Graph, node_type: str) -> Fitted | None:
        if graph.nodes[node_type].text is None:
            return None
        return fit_tfidf(texts_of(graph.nodes[node_type]), self.settings)

    def transform(self, graph: Graph, node_type: str, state: State) -> csr_array:
        return tfidf_rows(texts_of(graph.nodes[node_type]), state)

    def columns(self, node_type: str, state: State) -> list[str]:
        return state["terms"]


def fit_tfidf(texts: list[str], settings: FeatureSettings) -> tuple[State, csr_array] | None:
    """The ``terms`` and their ``idf``, with the texts' rows; None if the texts share no term."""
    counts, terms = _count_or_recall(texts)
    kept = choose_terms(counts, terms, settings.min_documents, settings.max_terms)
    if not kept:
        return None
    counts = recount(counts, terms, kept)
    idf = inverse_document_frequency(counts)
    return {"terms": kept, "idf": idf}, weigh_counts(counts, idf)


def tfidf_rows(texts: list[str], state: State) -> csr_array:
    """Any texts' rows under a fitted vocabulary."""
    return weigh_counts(recount(*_count_or_recall(texts), state["terms"]), state["idf"])


def _count_or_recall(texts: list[str]) -> tuple[csr_array, list[str]]:
    """Cache a large corpus's counts, which serve any vocabulary. A faulty cache only costs time."""
    if sum(map(len, texts)) < CACHED_CHARACTERS:
        return count_terms(texts)
    digest = xxhash.xxh3_128()
    for text in texts:
        digest.update(text.encode(errors="surrogatepass") + b"\xff")  # No UTF-8 holds this byte.
    key = digest.hexdigest()
    identity = {"rules": 1, "stemmer": Stemmer.version(), "unicode": unicodedata.unidata_version}
    with suppress(InputError):
        if stored := Shelf("terms", identity).read([key]):
            return _unpack(stored[key])
    counts, terms = count_terms(texts)
    if len(packed := _pack(counts, terms)) <= LARGEST_ENTRY:
        with suppress(InputError):
            Shelf("terms", identity).write({key: packed})
    return counts, terms


def _pack(counts: csr_array, terms: list[str]) -> bytes:
    arrays = {"data": counts.data, "indices": counts.indices, "indptr": counts.indptr}
    arrays = {name: narrow(array) for name, array in arrays.items()}
    return safetensors.numpy.save(arrays | {"terms": np.frombuffer(" ".join(terms).encode(), "B")})


def _unpack(packed: bytes) -> tuple[csr_array, list[str]]:
    arrays = safetensors.numpy.load(packed)
    terms, starts = arrays["terms"].tobytes().decode().split(), arrays["indptr"]
    parts = arrays["data"].astype(np.float32), arrays["indices"], starts
    return csr_array(parts, (len(starts) - 1, len(terms))), terms
