"""Models for graphs with text, and everything that prediction needs."""

from zoo.errors import InputError
from zoo.graph import Graph

__all__ = ["Graph", "InputError"]
