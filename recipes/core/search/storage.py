"""Where a study is kept: a journal file, or a database that machines share."""

import os
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from optuna.exceptions import StorageInternalError
from optuna.storages import BaseStorage, JournalStorage, get_storage
from optuna.storages.journal import JournalFileBackend

from zoo.errors import InputError


def open_journal(path: Path) -> BaseStorage:
    """Open the journal of a folder that this process holds."""
    if path.exists():  # A line that a crash cut short would spoil the next one.
        os.truncate(path, path.read_bytes().rfind(b"\n") + 1)
    # Unlike Optuna's own lock, this one ends with its process.
    lock = FileLock(path.with_suffix(".lock"))
    try:
        return JournalStorage(JournalFileBackend(str(path), lock))  # type: ignore[arg-type]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged. Restore it, or delete it to search afresh."
        ) from error


@contextmanager
def open_database(url: str) -> Iterator[BaseStorage]:
    """Connect, and word the database's errors without the URL, which may hold a password."""
    from sqlalchemy.exc import SQLAlchemyError

    try:
        yield _connect(url)
    except (SQLAlchemyError, StorageInternalError) as error:
        cause = getattr(error, "orig", None) or getattr(error.__cause__, "orig", "")
        said = " ".join(str(cause).split())
        raise InputError(
            f"Cannot use the database of --storage{said and f' ({said})'}. Check its URL, "
            "such as postgresql://user@host/name, and its server. Finished trials stay there."
        ) from None


def _connect(url: str, tries: int = 5) -> BaseStorage:
    from sqlalchemy.exc import DBAPIError

    try:
        return get_storage(url)
    except ImportError as error:
        raise InputError(
            "The database of --storage needs a driver. For PostgreSQL: pip install "
            "'tagzoo[postgres]'."
        ) from error
    except ValueError:
        raise InputError(
            "Cannot read --storage. Give a URL: postgresql://user@host/name."
        ) from None
    except (DBAPIError, RuntimeError):
        # Machines that start together race to make the tables.
        if tries == 1:
            raise
        time.sleep(random.SystemRandom().uniform(0.1, 0.6))
        return _connect(url, tries - 1)
