"""The SQLite file behind a shelf. docs/llm.md describes its format, which later releases read."""

import hashlib
import json
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from zoo.errors import InputError

FORMAT = 1
_LAYOUT = (
    "CREATE TABLE about (identity TEXT NOT NULL)",
    "CREATE TABLE entries (key BLOB PRIMARY KEY, value BLOB NOT NULL, checksum INTEGER NOT NULL)",
    "CREATE TABLE claims (key BLOB PRIMARY KEY, worker INTEGER NOT NULL) WITHOUT ROWID",
    f"PRAGMA user_version = {FORMAT}",
)
_KEYS_A_QUERY = 900
_BUSY_SECONDS = 120
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def key_of(text: str) -> bytes:
    """What stands for a text in the file."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:16]


class CacheFile:
    """Connects for one transaction at a time, so threads and forked processes may share it."""

    def __init__(self, folder: Path, identity: Mapping[str, Any]) -> None:
        self._identity = json.dumps(dict(identity), sort_keys=True)
        self.path = folder / f"{key_of(self._identity).hex()}.sqlite"

    def read(self, texts: Sequence[str]) -> dict[str, bytes]:
        """Look texts up without making or changing anything."""
        with self.explaining_errors():
            if not self.path.exists():
                return {}
            with self._transaction("BEGIN") as database:
                return read_entries(database, texts) if self._is_laid_out(database) else {}

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """The only writer's transaction. It is on disk, or undone, when the block ends."""
        with self.explaining_errors():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # Only a new file is opened: closing an old one would drop other threads' locks on it.
            with suppress(FileExistsError):
                self.path.touch(0o600, exist_ok=False)
            with self._transaction("BEGIN IMMEDIATE") as database:
                if not self._is_laid_out(database):
                    for statement in _LAYOUT:
                        database.execute(statement)
                    database.execute("INSERT INTO about VALUES (?)", [self._identity])
                yield database

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Turn what the disk or SQLite refuses into advice."""
        try:
            yield
        except (OSError, sqlite3.DatabaseError) as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
                raise self._damaged(str(error)) from error
            raise InputError(
                f"Cannot use the cache {self.path}: {getattr(error, 'strerror', None) or error}. "
                "What it holds is kept. Free some space or mend its permissions and run again, or "
                "set TAGZOO_CACHE to another folder."
            ) from error

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        # The default rollback journal stays, since a write-ahead log does not work over NFS.
        connection = sqlite3.connect(self.path, _BUSY_SECONDS, isolation_level=None)
        with closing(connection) as database:
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute(begin)
            yield database
            database.commit()

    def _is_laid_out(self, database: sqlite3.Connection) -> bool:
        (number,) = database.execute("PRAGMA user_version").fetchone()
        if number > FORMAT:
            raise InputError(
                f"The cache {self.path} has format {number}, which is newer than format {FORMAT}, "
                "the latest that this release reads. Upgrade tagzoo, or set TAGZOO_CACHE to "
                "another folder."
            )
        about = "SELECT identity = ? FROM about"
        if number and database.execute(about, [self._identity]).fetchall() != [(True,)]:
            raise self._damaged("it holds the results of other settings")
        return number > 0

    def _damaged(self, cause: str) -> InputError:
        return InputError(
            f"The cache {self.path} is damaged: {cause}. Restore it from a copy, or move it away "
            "to have its contents made again."
        )


def read_entries(database: sqlite3.Connection, texts: Sequence[str]) -> dict[str, bytes]:
    """What is stored for the texts. SQLite misses damage within a value, so that is left out."""
    rows = select(database, "key, CAST(value AS BLOB), checksum FROM entries", texts)
    return {text: value for text, value, checksum in rows if zlib.crc32(value or b"") == checksum}


def write_entries(database: sqlite3.Connection, values: Mapping[str, bytes]) -> None:
    """Store values, in place of any earlier ones."""
    rows = ((key_of(text), value, zlib.crc32(value)) for text, value in values.items())
    database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)


def select(database: sqlite3.Connection, what: str, texts: Sequence[str]) -> Iterator[tuple]:
    """The texts' rows, each with its text in place of the key that ``what`` starts with."""
    for start in range(0, len(texts), _KEYS_A_QUERY):
        by_key = {key_of(text): text for text in texts[start : start + _KEYS_A_QUERY]}
        query = f"SELECT {what} WHERE key IN ({','.join('?' * len(by_key))})"
        for key, *rest in database.execute(query, list(by_key)):
            yield by_key[key], *rest
