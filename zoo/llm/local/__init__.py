"""Hugging Face chat models in this process."""

from zoo.llm.local.model import LocalModel

__all__ = ["LocalModel"]
