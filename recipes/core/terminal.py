"""Showing users' text as text: neither rich's markup nor a terminal's control codes."""

import re
from collections.abc import Iterable

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

# Control characters, line separators, what reverses the direction of writing, and the surrogates
# that stand for undecodable bytes in a path.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    r"""One line, with each control character spelt out, as in ``\x1b``."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def say(console: Console, line: str) -> None:
    """Print a line unwrapped, so that a path in it can be copied."""
    console.out(printable(line), highlight=False)


def titled_rows(rows: Iterable[tuple[str, str]]) -> Table:
    """Paragraphs, each beside its title."""
    table = Table.grid(Column(no_wrap=True, min_width=8), Column(overflow="fold"), padding=(0, 2))
    for title, text in rows:
        table.add_row(Text(title, style="bold"), Text(printable(text)))
    return table
