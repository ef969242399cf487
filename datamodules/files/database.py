"""DuckDB, confined to one scratch file."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
import pandas as pd


@contextmanager
def opened(data: bytes) -> Iterator[tuple[duckdb.DuckDBPyConnection, str]]:
    """Give a connection, and the path of a copy of the data, which is all that it may read.

    DuckDB takes a path for a glob or a URL, so it never sees the user's own.
    """
    with TemporaryDirectory(prefix="tagzoo-") as folder:
        path = Path(folder, "table")
        path.write_bytes(data)
        offline: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": folder,
        }
        with duckdb.connect(config=offline) as connection:
            connection.execute("SET enable_progress_bar = false")
            connection.execute("SET allowed_directories = ?", [[folder]])
            connection.execute("SET enable_external_access = false")
            yield connection, glob.escape(str(path))


def fetch_frame(result: duckdb.DuckDBPyConnection, header: list[str]) -> pd.DataFrame:
    """Collect a result under the given names, with blanks for NULL."""
    columns = (np.ma.filled(column, "") for column in result.fetchnumpy().values())
    frame = pd.DataFrame(dict(enumerate(columns)), dtype=object, copy=False)
    return frame.set_axis(header, axis=1)
