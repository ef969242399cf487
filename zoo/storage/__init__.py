"""Keeping things on disk safely, and telling them apart by content."""

from zoo.storage.atomic import write_atomically
from zoo.storage.cache import Shelf, cache_folder
from zoo.storage.fingerprint import fingerprint
from zoo.storage.spreadsheet import write_csv

__all__ = ["Shelf", "cache_folder", "fingerprint", "write_atomically", "write_csv"]
