"""Arithmetic on feature matrices that the featurizers share."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from zoo.graph import Matrix


def inverse_document_frequency(counts: csr_array) -> np.ndarray:
    """Weigh each column by ``ln((1 + n) / (1 + df)) + 1``, as scikit-learn does."""
    frequency = np.bincount(counts.indices, minlength=counts.shape[1])
    return np.log((1 + counts.shape[0]) / (1 + frequency)) + 1


def weigh_counts(counts: csr_array, idf: np.ndarray) -> csr_array:
    """Multiply the columns by their weights, and give every row that is not blank unit norm."""
    return unit_rows(counts @ diags_array(idf))


def unit_rows(x: Matrix) -> Matrix:
    """Give every row that is not blank unit norm."""
    norms = np.sqrt((x**2).sum(axis=1))
    return scale_rows(x, 1 / np.where(norms > 0, norms, 1))


def scale_rows(x: Matrix, factors: np.ndarray) -> Matrix:
    """Multiply each row by its factor, giving float32."""
    scaled = (diags_array(factors) @ x).astype(np.float32)
    if isinstance(scaled, csr_array):
        scaled.sort_indices()  # SciPy's products leave them unsorted, which torch does not allow.
    return scaled


def move_columns(counts: csr_array, destinations: list[int], width: int) -> csr_array:
    """Add each column into its destination, dropping those whose destination is -1."""
    columns = np.array(destinations, np.int64)
    kept = np.flatnonzero(columns >= 0)
    return counts @ csr_array((np.ones(len(kept)), (kept, columns[kept])), (len(columns), width))


def spread_rows(x: Matrix, places: np.ndarray) -> Matrix:
    """Put the rows, in order, where ``places`` is true, and zeros elsewhere."""
    starts = np.r_[0, places.cumsum()]
    if isinstance(x, csr_array):
        return csr_array((x.data, x.indices, x.indptr[starts]), (len(places), x.shape[1]))
    spread = np.zeros((len(places), x.shape[1]), x.dtype)
    spread[places] = x
    return spread


def narrow(counts: np.ndarray) -> np.ndarray:
    """Whole numbers from 0 up, in the fewest bytes."""
    return counts.astype(np.min_scalar_type(int(counts.max(initial=0))))
