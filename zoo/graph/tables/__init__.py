"""From tables to a graph. Only the settings are imported here: the rest needs pandas."""

from zoo.graph.tables.layout import Layout, Table
from zoo.graph.tables.settings import TableSettings

__all__ = ["Layout", "Table", "TableSettings"]
