"""The one reader of table files: CSV, TSV, Parquet, JSON Lines and xlsx, gzipped or not."""

from datamodules.files.formats import read_table

__all__ = ["read_table"]
