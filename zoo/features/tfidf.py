"""Traditional lexical features (the thesis's TLF)."""

import numpy as np
from scipy.sparse import csr_array

from zoo.features.featurizer import Featurizer, Fitted, State
from zoo.features.terms import count_terms
from zoo.features.weighting import inverse_document_frequency, move_columns, weigh_counts
from zoo.graph import Graph


class Tfidf(Featurizer):
    """TF-IDF over a node type's most frequent terms, with rows of unit norm."""

    needs = "text with words that several nodes share"

    def fit_transform(self, graph: Graph, node_type: str) -> Fitted | None:
        text = graph.nodes[node_type].text
        if text is None:
            return None
        counts, terms = count_terms(text)
        frequencies = np.bincount(counts.indices, minlength=len(terms))
        shared = np.flatnonzero(frequencies >= self.settings.min_documents).tolist()
        if not shared:
            return None
        # Ties go alphabetically, so that the vocabulary does not depend on the order of the rows.
        totals = counts.sum(axis=0).tolist()
        ranked = sorted(shared, key=lambda column: (-totals[column], terms[column]))
        kept = np.array(ranked[: self.settings.max_terms])
        counts = counts[:, kept]
        idf = inverse_document_frequency(counts)
        return {"terms": [terms[column] for column in kept], "idf": idf}, weigh_counts(counts, idf)

    def transform(self, graph: Graph, node_type: str, state: State) -> csr_array:
        nodes = graph.nodes[node_type]
        counts, terms = count_terms([""] * len(nodes) if nodes.text is None else nodes.text)
        columns = {term: column for column, term in enumerate(state["terms"])}
        known = move_columns(counts, [columns.get(term, -1) for term in terms], len(columns))
        return weigh_counts(known, state["idf"])
