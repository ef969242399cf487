"""The Prop-GNN's outputs as sparse rows of terms, beside each text's own."""

import numpy as np
from scipy.sparse import csr_array, eye_array
from torch import Tensor

from zoo.features.prop.nearest import largest_products
from zoo.features.weighting import unit_rows
from zoo.nn.prop import PropGNN

OWN_TERMS, PREDICTED_TERMS = 128, 32
"""The most of each in a row."""
CHUNK = 1024


def predicted_terms(network: PropGNN, outputs: Tensor) -> csr_array:
    """Unit rows of the terms that the decoder scores highest."""
    total = network.shape.terms
    count = min(PREDICTED_TERMS, total)
    weights = np.empty((len(outputs), count), np.float32)
    columns = np.empty(weights.shape, np.int32)
    for start in range(0, len(outputs), CHUNK):
        rows = slice(start, start + CHUNK)
        scores, terms = network.decode(outputs[rows]).topk(min(count + 1, total))
        # Measured from the best term left out, a weight is zero where rounding could swap the two.
        floor = scores[:, count:].sum(1, keepdim=True).relu()
        weights[rows], columns[rows] = (scores[:, :count] - floor).relu(), terms[:, :count]
    starts = count * np.arange(len(outputs) + 1)
    return unit_rows(csr_array((weights.ravel(), columns.ravel(), starts), (len(outputs), total)))


def enriched(tfidf: csr_array, keywords: csr_array) -> csr_array:
    """Unit rows of texts' weightiest terms and their true or predicted keywords, in equal parts."""
    keywords = unit_rows(_weightiest(keywords, PREDICTED_TERMS))
    return unit_rows(_weightiest(tfidf, OWN_TERMS) + keywords)


def _weightiest(rows: csr_array, count: int) -> csr_array:
    return largest_products(rows, eye_array(rows.shape[1], dtype=np.float32, format="csr"), count)
