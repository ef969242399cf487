"""The splits of BlogCatalog and Flickr in Zhao et al., GAug (AAAI 2021), which are pickles."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from zoo.errors import InputError
from zoo.graph import Nodes, Split


def read_split(users: Nodes, path: Path) -> Split:
    """Read a pickled list of three arrays, without calling anything that the file names."""
    with path.open("rb") as file:
        train, val, test = _PositionsUnpickler(file).load()
    return Split(train.values, val.values, test.values)


class _Record:
    """Stands in for NumPy's constructors, and only keeps the state that they would be given."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.state = state

    @property
    def values(self) -> np.ndarray:
        """An int64 array's state ends with its bytes."""
        return np.frombuffer(self.state[-1], "<i8").astype(np.int64)


class _PositionsUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[_Record]:
        if module.split(".")[0] != "numpy" or name not in ("_reconstruct", "ndarray", "dtype"):
            raise InputError(
                f"The split file refers to {module}.{name}, but should hold only arrays. "
                "Delete it to have it downloaded again."
            )
        return _Record
