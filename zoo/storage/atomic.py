"""Writing a file so that it is whole, or as it was, whenever the process dies."""

import os
from pathlib import Path

from zoo.errors import InputError


def write_atomically(path: Path, content: bytes) -> None:
    """Write beside the file, then rename. The caller must be the path's only writer."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Mend that, or choose another folder."
        ) from error
