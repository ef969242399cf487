"""Models for graphs with text, and everything that prediction needs."""

from os import PathLike
from typing import TYPE_CHECKING

from zoo.errors import InputError
from zoo.graph import Graph

if TYPE_CHECKING:
    from zoo.predictor import Predictor, TextPredictor

__all__ = ["Graph", "InputError", "load"]


def load(folder: str | PathLike[str], llm_url: str | None = None) -> "Predictor | TextPredictor":
    """Open a checkpoint, or the one in a run's folder. No code in it is run.

    Args:
        llm_url: For a model whose keywords came from a server, the server to ask about new texts.
    """
    # Importing torch takes seconds.
    from zoo.nn.nested.trained import holds_text_model
    from zoo.predictor import Predictor, TextPredictor

    if not holds_text_model(folder):
        return Predictor.load(folder, llm_url)
    if llm_url is not None:
        raise InputError("This model needs no LLM to predict. Leave out the server's URL.")
    return TextPredictor.load(folder)
