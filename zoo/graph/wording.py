"""Counts and users' values, as they appear in findings and messages."""

from collections.abc import Iterable
from itertools import islice

LONGEST_QUOTE = 60
MISSING_MARKS = frozenset({"", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"})
"""What people and programs write for no value, case-folded."""


def quoted(value: object) -> str:
    """Quote a value, shortened, with control characters spelled out so that a terminal is safe."""
    text = str(value)
    return repr(text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}...")


def examples(values: Iterable[object], most: int = 3) -> str:
    """Quote the first few distinct values."""
    return ", ".join(map(quoted, islice(dict.fromkeys(values), most)))


def counted(count: int, noun: str, plural: str = "") -> str:
    """Write ``1 row`` or ``1,200 rows``."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
