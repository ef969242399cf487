"""Models for graphs with text, and everything that prediction needs."""

from os import PathLike
from typing import TYPE_CHECKING

from zoo.errors import InputError
from zoo.graph import Graph

if TYPE_CHECKING:
    from zoo.predictor import Predictor

__all__ = ["Graph", "InputError", "load"]


def load(folder: str | PathLike[str]) -> "Predictor":
    """Open a checkpoint, or the one in a run's folder. No code in it is run."""
    from zoo.predictor import Predictor  # Importing torch takes seconds.

    return Predictor.load(folder)
