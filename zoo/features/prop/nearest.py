"""Each text's most similar anchors, exactly, through an inverted index."""

from contextlib import suppress

import safetensors.numpy
import torch
from scipy.sparse import csr_array, csr_matrix, vstack
from sparse_dot_topn import sp_matmul_topn

from zoo.errors import InputError
from zoo.progress import counting
from zoo.storage import Shelf, fingerprint

CHUNK = 32_768
THREADED_PAIRS, CACHED_PAIRS = 1e7, 1e9
"""From how many pairs of a text and an anchor a search is worth threads, and worth keeping."""


def largest_products(rows: csr_array, index: csr_array, count: int) -> csr_array:
    """The ``count`` largest positive entries in each row of ``rows @ index``."""
    threads = torch.get_num_threads() if rows.shape[0] * index.shape[1] >= THREADED_PAIRS else 1
    top = sp_matmul_topn(csr_matrix(rows), csr_matrix(index), count, 0, n_threads=threads)
    return csr_array(top).sorted_indices()


def nearest_anchors(rows: csr_array, index: csr_array, count: int) -> csr_array:
    """Cosines ``[rows, anchors]``, given unit rows and the anchors' as ``[terms, anchors]``.

    A long search is cached chunk by chunk, so it resumes. A faulty cache only costs time.
    """
    if rows.shape[0] * index.shape[1] < CACHED_PAIRS:
        return largest_products(rows, index, count)
    shelf, found = Shelf("nearest", {"anchors": fingerprint(index), "count": count}), []
    with counting("nearest anchors", rows.shape[0]) as advance:
        for start in range(0, rows.shape[0], CHUNK):
            found.append(_search_or_recall(rows[start : start + CHUNK], index, count, shelf))
            advance(found[-1].shape[0])
    return vstack(found, format="csr")


def _search_or_recall(rows: csr_array, index: csr_array, count: int, shelf: Shelf) -> csr_array:
    key, names = fingerprint(rows), ("data", "indices", "indptr")
    with suppress(InputError):
        if stored := shelf.read([key]):
            arrays = safetensors.numpy.load(stored[key])
            return csr_array(tuple(map(arrays.get, names)), (rows.shape[0], index.shape[1]))
    top = largest_products(rows, index, count)
    with suppress(InputError):
        shelf.write({key: safetensors.numpy.save({name: getattr(top, name) for name in names})})
    return top
