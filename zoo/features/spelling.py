"""From terms back to what the user wrote."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby

from zoo.features.terms import UNSPACED, count_terms

_UNSPACED_RUN = re.compile(f"([{UNSPACED}]+)")


def spellings(texts: Sequence[str]) -> dict[str, str]:
    """For each term of the texts, the first word that gives it."""
    pieces = dict.fromkeys(" ".join(_UNSPACED_RUN.split(" ".join(texts))).split())
    words = [word for piece in pieces for word in _words(piece)]
    counts, terms = count_terms(words)
    spelt: dict[str, str] = {}
    for row, column in zip(*counts.nonzero(), strict=True):
        term, word = terms[column], words[row]
        # A run of Chinese is a whole clause, and its terms are characters as they were written.
        spelt.setdefault(term, term if _UNSPACED_RUN.match(word) else word)
    return spelt


def _words(piece: str) -> list[str]:
    """The runs of letters, digits and combining marks."""
    if piece.isalnum():
        return [piece]
    runs = groupby(piece, lambda character: unicodedata.category(character)[0] in "LNM")
    return ["".join(run) for is_word, run in runs if is_word]
