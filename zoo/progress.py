"""Showing how far a long job on many documents is."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

SILENT_SECONDS = 2.0
SECONDS_BETWEEN_LINES = 20.0

_console: ContextVar[Console | None] = ContextVar("console", default=None)


@contextmanager
def showing_on(console: Console) -> Iterator[None]:
    """Show progress here, not on stderr. A quiet console silences it."""
    token = _console.set(console)
    try:
        yield
    finally:
        _console.reset(token)


@contextmanager
def counting(label: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Give a function that counts finished documents, and show their rate and the time left.

    A terminal gets a bar that leaves no trace, a log gets a line now and then, and work that ends
    quickly shows nothing.
    """
    count, ended = _Count(label, total, done), threading.Event()
    console = _console.get() or Console(stderr=True)
    # A thread, since the first document may take minutes to finish.
    shower = threading.Thread(target=_show, args=(count, console, ended), daemon=True)
    shower.start()
    try:
        yield count.advance
    finally:
        ended.set()
        shower.join()


class _Count:
    def __init__(self, label: str, total: int, done: int) -> None:
        self.label, self.total, self.done = label, total, done
        self._done_before = done
        self._start = time.monotonic()

    def advance(self, documents: int = 1) -> None:
        self.done += documents

    def status(self) -> str:
        status = f"{self.done:,}/{self.total:,}"
        if self.done == self._done_before:
            return status
        rate = (self.done - self._done_before) / (time.monotonic() - self._start)
        left = timedelta(seconds=round((self.total - self.done) / rate))
        return f"{status}  {rate:,.{2 if rate < 10 else 0}f} documents/s  {left} left"

    def __rich__(self) -> Table:
        row = Table.grid(padding=(0, 1))
        bar = ProgressBar(self.total, self.done, width=24)
        row.add_row(Text(self.label), bar, Text(self.status()))
        return row


def _show(count: _Count, console: Console, ended: threading.Event) -> None:
    if ended.wait(SILENT_SECONDS):
        return
    if console.is_interactive:
        with Live(count, console=console, transient=True, redirect_stdout=False):
            ended.wait()
        return
    while not ended.is_set():
        console.out(f"{count.label}: {count.status()}", highlight=False)
        ended.wait(SECONDS_BETWEEN_LINES)
