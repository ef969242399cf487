"""Keeping things on disk safely, and telling them apart by content."""

from zoo.storage.atomic import write_atomically
from zoo.storage.fingerprint import fingerprint
from zoo.storage.spreadsheet import write_csv

__all__ = ["fingerprint", "write_atomically", "write_csv"]
