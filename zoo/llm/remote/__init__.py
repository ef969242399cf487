"""Chat models behind an OpenAI-compatible server."""

from zoo.llm.remote.model import RemoteModel

__all__ = ["RemoteModel"]
