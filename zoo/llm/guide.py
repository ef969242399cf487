"""Constraining what a local model writes, token by token."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

Speller = Callable[[str], tuple[int, ...]]
"""Gives the tokens of a piece of text that follows a word, such as " graph" or ","."""


class Guide(ABC):
    """Chooses one reply's tokens from the model's scores, among a small vocabulary."""
