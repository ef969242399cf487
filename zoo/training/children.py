"""Starting Python processes. Unlike multiprocessing's, they do not run the user's script again."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import IO, Any

from zoo.errors import InputError


def start_child(
    program: Callable[[], None], variables: Mapping[str, str] | None = None, **streams: Any
) -> subprocess.Popen:
    """Call a module's function in a new process, which imports from where this one does."""
    code = f"from {program.__module__} import {program.__name__}; {program.__name__}()"
    path = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    return subprocess.Popen(
        [sys.executable, "-P", "-c", code],
        env=os.environ | path | dict(variables or {}),
        start_new_session=True,  # Ctrl-C goes to the parent alone.
        **streams,
    )


def send(stream: IO[bytes], value: object) -> None:
    """Pickle a value for another process, refusing what that could not import."""
    try:
        _ImportablePickler(stream).dump(value)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(
            f"Other processes cannot be given this job: {error}. Define the task and callbacks in "
            "a module that they can import."
        ) from error
    stream.flush()


class _ImportablePickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType) and value.__module__ == "__main__":
            raise pickle.PicklingError(f"{value.__name__} is defined in the script or notebook")
        return NotImplemented
