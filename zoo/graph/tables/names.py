"""Finding the columns that a user names."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches

from zoo.errors import InputError
from zoo.graph.wording import examples, quoted


def split_type(spec: str) -> tuple[str, str | None]:
    """Part ``COLUMN[:TYPE]``. A TYPE has no spaces, so most colons in a header need no care."""
    match = re.fullmatch(r"(.+):([\w-]+)", spec, re.DOTALL)
    if not match:
        return spec, None
    return match[1], "self" if match[2].casefold() == "self" else match[2]


def split_element(spec: str) -> tuple[str, int | None]:
    """Part ``COLUMN[1]``."""
    match = re.fullmatch(r"(.+)\[(-?\d+)\]", spec, re.DOTALL)
    return (match[1], int(match[2])) if match else (spec, None)


def plain(name: str) -> str:
    """Reduce a header to what survives retyping: no case, no stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def matching(spec: str, header: Sequence[str]) -> tuple[list[int], int | None]:
    """Find the columns that a name may mean, and the element of their cells that it picks."""
    for name, element in ((spec, None), split_element(spec)):
        for form in (str, plain):
            wanted = form(name)
            if found := [place for place, column in enumerate(header) if form(column) == wanted]:
                return found, element
    return [], None


def locate(spec: str, header: Sequence[str], where: str) -> tuple[int, int | None]:
    """Give the position of the one column that a name means, and the element that it picks."""
    found, element = matching(spec, header)
    if len(found) > 1:
        raise InputError(
            f"{where} has {len(found)} columns called {quoted(spec)}. Rename all but one."
        )
    if not found:
        guess = "".join(f" Did you mean {quoted(c)}?" for c in get_close_matches(spec, header, 1))
        raise InputError(
            f"{where} has no column {quoted(spec)}.{guess} Its columns are {examples(header, 30)}. "
            "If the file has no header, name its columns with --columns."
        )
    return found[0], element
