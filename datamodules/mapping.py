"""Features on disk, of which the system keeps in memory what there is room for."""

import tempfile
from copy import copy
from dataclasses import replace

import numpy as np

from zoo.errors import InputError
from zoo.graph import Graph, Matrix
from zoo.storage.cache import cache_folder


def with_mapped_features(graph: Graph) -> Graph:
    """The same graph, with each type's ``x`` memory-mapped."""
    nodes = {
        name: own if own.x is None else replace(own, x=_mapped_matrix(own.x))
        for name, own in graph.nodes.items()
    }
    return replace(graph, nodes=nodes)


def _mapped_matrix(x: Matrix) -> Matrix:
    if isinstance(x, np.ndarray):
        return _mapped(x)
    x = copy(x)
    x.data, x.indices = _mapped(x.data), _mapped(x.indices)
    return x


def _mapped(array: np.ndarray) -> np.ndarray:
    """The file has no name, so it goes with the array however the process ends."""
    if isinstance(array, np.memmap) or not array.size:
        return array
    # The system's temporary folder is often memory itself.
    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(np.ascontiguousarray(array).data)
            file.flush()
            return np.memmap(file, array.dtype, "c", shape=array.shape)
    except OSError as error:
        raise InputError(
            f"Cannot keep {array.nbytes / 1e9:.1f} GB of features in {folder}: {error.strerror}. "
            "Make room there, or set TAGZOO_CACHE to another folder."
        ) from error
