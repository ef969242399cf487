"""Models for graphs with text, and everything that prediction needs."""

from os import PathLike
from typing import TYPE_CHECKING

from zoo.errors import InputError
from zoo.graph import Graph

if TYPE_CHECKING:
    from zoo.predictor import Predictor

__all__ = ["Graph", "InputError", "load"]


def load(folder: str | PathLike[str], llm_url: str | None = None) -> "Predictor":
    """Open a checkpoint, or the one in a run's folder. No code in it is run.

    Args:
        llm_url: For a model whose keywords came from a server, the server to ask about new texts.
    """
    from zoo.predictor import Predictor  # Importing torch takes seconds.

    return Predictor.load(folder, llm_url)
