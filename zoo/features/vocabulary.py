"""Choosing the terms that become columns, and counting in them."""

import numpy as np
from scipy.sparse import csr_array

from zoo.features.weighting import move_columns


def choose_terms(counts: csr_array, terms: list[str], min_documents: int, most: int) -> list[str]:
    """The commonest of the terms that enough rows share."""
    frequencies = np.bincount(counts.indices, minlength=len(terms))
    shared = np.flatnonzero(frequencies >= min_documents).tolist()
    # Ties go alphabetically, so that the vocabulary does not depend on the order of the rows.
    totals = counts.sum(axis=0).tolist()
    ranked = sorted(shared, key=lambda column: (-totals[column], terms[column]))
    return [terms[column] for column in ranked[:most]]


def recount(counts: csr_array, terms: list[str], vocabulary: list[str]) -> csr_array:
    """Move counts into a vocabulary's columns, dropping other terms."""
    columns = {term: column for column, term in enumerate(vocabulary)}
    return move_columns(counts, [columns.get(term, -1) for term in terms], len(columns))
