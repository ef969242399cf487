"""Readable ids from names that repeat."""

from collections import Counter
from collections.abc import Iterable


def distinct_ids(names: Iterable[str]) -> list[str]:
    """Keep each name, numbering its repeats: ``Wei Wang``, ``Wei Wang #2``."""
    seen: Counter[str] = Counter()
    ids = []
    for name in names:
        seen[name] += 1
        ids.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return ids
