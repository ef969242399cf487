"""Dividing the work on a shelf among processes.

A worker is a number whose lock file is held. The system frees that lock however its process ends,
and the worker's claims lapse with it, so there is no lease to renew or to wait out.
"""

import sqlite3
from collections.abc import Iterable, Sequence
from itertools import count

from filelock import BaseFileLock, FileLock, Timeout

from zoo.storage.cache_file import CacheFile, key_of, select


class Worker:
    """The holder of some claims. Its methods take the open transaction of its file."""

    def __init__(self, file: CacheFile) -> None:
        self._file = file
        self._number = -1
        self._lock: BaseFileLock | None = None

    def claim(self, database: sqlite3.Connection, texts: Sequence[str]) -> list[str]:
        """Take those of the texts that no living worker holds."""
        if self._lock is None:
            self._enrol(database)
        holders = dict(select(database, "key, worker FROM claims", texts))
        living = {number for number in set(holders.values()) if self._is_alive(database, number)}
        free = [text for text in texts if holders.get(text) not in living]
        rows = ((key_of(text), self._number) for text in free)
        database.executemany("INSERT INTO claims VALUES (?, ?)", rows)
        return free

    def release(self, database: sqlite3.Connection, texts: Iterable[str]) -> None:
        """Let others have these texts, as they may want more of them."""
        rows = ((key_of(text), self._number) for text in texts)
        database.executemany("DELETE FROM claims WHERE key = ? AND worker = ?", rows)

    def close(self) -> None:
        """Give up every claim. This writes nothing, so it works on a full disk."""
        if self._lock is not None:
            self._lock.release()

    def _enrol(self, database: sqlite3.Connection) -> None:
        for self._number in count():
            if lock := self._take_over(database, self._number):
                self._lock = lock
                return

    def _is_alive(self, database: sqlite3.Connection, number: int) -> bool:
        if lock := self._take_over(database, number):
            lock.release()
        return lock is None

    def _take_over(self, database: sqlite3.Connection, number: int) -> BaseFileLock | None:
        """Take a number's lock and drop the claims left under it, unless its worker lives."""
        lock = FileLock(self._file.path.with_suffix(f".{number}.lock"), thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return None
        database.execute("DELETE FROM claims WHERE worker = ?", [number])
        return lock
