"""Counts of an LLM's keywords (the thesis's LME Sparse)."""

import unicodedata

import numpy as np
from scipy.sparse import csr_array

from zoo.features.featurizer import Fitted, State
from zoo.features.keywords.featurizer import KeywordFeaturizer, Keywords
from zoo.features.spelling import spellings
from zoo.features.terms import count_strings, count_terms
from zoo.features.vocabulary import choose_terms, recount
from zoo.features.weighting import inverse_document_frequency, narrow, weigh_counts


class SparseKeywords(KeywordFeaturizer):
    """TF-IDF, or raw counts, over the keywords' most frequent words or phrases."""

    needs = "text with keywords that several nodes share"

    def columns(self, node_type: str, state: State) -> list[str]:
        return state["terms"]

    def learn(self, keywords: Keywords, state: State) -> Fitted | None:
        settings = self.settings
        counts, terms = self._count(keywords)
        kept = choose_terms(counts, terms, settings.min_documents, settings.max_keyword_terms)
        if not kept:
            return None
        counts = recount(counts, terms, kept)
        state = state | {"terms": kept, "idf": inverse_document_frequency(counts)}
        if settings.keyword_unit == "word":
            # A keyword need not be in its text, where explanations otherwise find a stem's word.
            spelt = spellings(sorted({keyword for own in keywords for keyword in own}))
            state["spellings"] = [spelt.get(term, term) for term in kept]
        return state, counts

    def rows(self, keywords: Keywords, state: State) -> csr_array:
        return recount(*self._count(keywords), state["terms"])

    def weigh(self, rows: csr_array, state: State) -> csr_array:
        rows = rows.sorted_indices()
        return rows.astype(np.float32) if self.settings.raw else weigh_counts(rows, state["idf"])

    def pack(self, rows: csr_array) -> dict[str, np.ndarray]:
        rows = rows.sorted_indices()
        arrays = {"counts": rows.data, "columns": rows.indices, "starts": rows.indptr}
        return {name: narrow(array) for name, array in arrays.items()}

    def unpack(self, state: State, places: np.ndarray) -> csr_array:
        starts, ends = (state["starts"][places + step].astype(np.int64) for step in (0, 1))
        bounds = np.r_[0, (ends - starts).cumsum()]
        entries = np.arange(bounds[-1]) + (starts - bounds[:-1]).repeat(ends - starts)
        parts = state["counts"][entries].astype(float), state["columns"][entries], bounds
        rows = csr_array(parts, (len(places), len(state["terms"])))
        rows.check_format()  # SciPy's products trust the indices, and these come from a file.
        return rows

    def _count(self, keywords: Keywords) -> tuple[csr_array, list[str]]:
        if self.settings.keyword_unit == "word":
            return count_terms([" ".join(own) for own in keywords])
        return count_strings(list(dict.fromkeys(map(_fold, own))) for own in keywords)


def _fold(phrase: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", phrase).casefold().split())
