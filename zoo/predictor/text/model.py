"""Moved to zoo.nn.nested.trained, where the features can reach it."""

from zoo.nn.nested.trained import TextModel, stored_settings

__all__ = ["TextModel", "stored_settings"]
