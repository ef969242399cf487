"""Costly results, kept by the text that they were made from."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import platformdirs

from zoo.progress import counting
from zoo.storage.cache_claims import Worker
from zoo.storage.cache_file import CacheFile, read_entries, write_entries

Todo = Iterator[tuple[str, bytes | None]]
"""Texts to work on, each with what is stored for it but is not enough."""
Work = Callable[[Todo], Iterator[dict[str, bytes]]]

_SMALLEST_CLAIM, _LARGEST_CLAIM = 4, 2048
_SECONDS_A_CLAIM = 1.0
_SECONDS_BETWEEN_LOOKS = 0.2


def cache_folder() -> Path:
    """Give ``$TAGZOO_CACHE``, or else a folder in the user's cache."""
    default = platformdirs.user_cache_path("tagzoo")
    return Path(os.environ.get("TAGZOO_CACHE") or default).expanduser().absolute()


class Shelf:
    """Bytes by text, in one file that processes may share and only its owner can read.

    Args:
        kind: What the bytes are. It names a folder of the cache.
        identity: JSON values that decide the bytes, apart from the text.
    """

    def __init__(self, kind: str, identity: Mapping[str, Any]) -> None:
        self._file = CacheFile(cache_folder() / kind, identity)

    @property
    def path(self) -> Path:
        return self._file.path

    def read(self, texts: Iterable[str]) -> dict[str, bytes]:
        """What is stored for any of the texts."""
        return self._file.read(list(texts))

    def write(self, values: Mapping[str, bytes]) -> None:
        """Store all of the values or none. They are on disk when this returns."""
        with self._file.writing() as database:
            write_entries(database, values)

    def complete(
        self,
        texts: Iterable[str],
        work: Work,
        *,
        label: str,
        done: Callable[[bytes], bool] = lambda stored: True,
    ) -> dict[str, bytes]:
        """Give every text's result, making the missing ones together with any other process.

        Args:
            texts: Those that repeat are done once.
            work: Draws texts, longest first, as it has room, and yields results as they arrive.
                It is called only if something is missing, and again if another process leaves
                texts undone. A text that it draws and never finishes is left out of the results.
            label: Shown beside the progress bar.
            done: Whether a value is enough. One that is not is stored all the same.
        """
        distinct = list(dict.fromkeys(texts))
        results = {text: value for text, value in self.read(distinct).items() if done(value)}
        missing = sorted((text for text in distinct if text not in results), key=len, reverse=True)
        if not missing:
            return results
        with counting(label, len(distinct), len(results)) as advance:

            def collect(values: Mapping[str, bytes]) -> list[str]:
                finished = {text: value for text, value in values.items() if done(value)}
                advance(sum(text not in results for text in finished))
                results.update(finished)
                return list(finished)

            while missing := _Shift(self._file, missing, collect).run(work):
                time.sleep(_SECONDS_BETWEEN_LOOKS)
        return results


class _Shift:
    """One pass over the missing texts. It never waits for others, so none can wait in a circle."""

    def __init__(
        self, file: CacheFile, texts: list[str], collect: Callable[[Mapping[str, bytes]], list[str]]
    ) -> None:
        self._file, self._collect = file, collect
        self._worker = Worker(file)
        self._unseen = deque(texts)
        self._held_by_others: list[str] = []

    def run(self, work: Work) -> list[str]:
        """Do the texts that no other worker holds, and return the rest."""
        with closing(self._worker):
            todo = self._draw()
            if first := next(todo, None):
                for values in work(chain([first], todo)):
                    with self._file.writing() as database:
                        write_entries(database, values)
                        self._worker.release(database, self._collect(values))
                if next(todo, None):
                    raise RuntimeError("The work ended before it had drawn every text.")
        return self._held_by_others

    def _draw(self) -> Todo:
        size = _SMALLEST_CLAIM
        while self._unseen:
            claimed = self._claim(size)
            start = time.monotonic()
            yield from claimed
            # Each claim syncs the disk, so quick work takes more at a time.
            quick = time.monotonic() - start < _SECONDS_A_CLAIM
            size = min(2 * size, _LARGEST_CLAIM) if quick else max(size // 2, _SMALLEST_CLAIM)

    def _claim(self, size: int) -> list[tuple[str, bytes | None]]:
        claimed: list[tuple[str, bytes | None]] = []
        with self._file.writing() as database:
            while self._unseen and len(claimed) < size:
                room = min(size - len(claimed), len(self._unseen))
                texts = [self._unseen.popleft() for _ in range(room)]
                stored = read_entries(database, texts)
                finished = set(self._collect(stored))
                wanted = [text for text in texts if text not in finished]
                mine = dict.fromkeys(self._worker.claim(database, wanted))
                self._held_by_others += [text for text in wanted if text not in mine]
                claimed += [(text, stored.get(text)) for text in mine]
        return claimed
