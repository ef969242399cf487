"""Keeping things on disk safely, and telling them apart by content."""

from zoo.storage.atomic import write_atomically
from zoo.storage.fingerprint import fingerprint

__all__ = ["fingerprint", "write_atomically"]
