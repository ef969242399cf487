"""From feature columns back to what the user wrote."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from zoo.features import Pipeline
from zoo.features.terms import UNSPACED, count_terms

_UNSPACED_RUN = re.compile(f"([{UNSPACED}]+)")


class Column(NamedTuple):
    """What one feature stands for."""

    name: str
    is_term: bool


def name_columns(pipeline: Pipeline, node_type: str) -> list[Column | None]:
    """Each of a type's feature columns, or None for one that stands for neighbours."""
    columns: list[Column | None] = []
    for part, state in (pipeline.state or {})[node_type].items():
        if part == "tfidf":
            columns += [Column(term, True) for term in state["terms"]]
        elif part == "given":
            columns += [Column(f"x[{number}]", False) for number in range(state["width"])]
        else:
            columns += [None] * len(state["idf"])
    return columns


def spellings(texts: Sequence[str]) -> dict[str, str]:
    """For each term of the texts, the first word that gives it."""
    words = list(
        dict.fromkeys(
            "".join(letters)
            for text in texts
            for piece in _UNSPACED_RUN.split(text)
            for is_word, letters in groupby(piece, _is_in_word)
            if is_word
        )
    )
    counts, terms = count_terms(words)
    spelt: dict[str, str] = {}
    for row, column in zip(*counts.nonzero(), strict=True):
        term, word = terms[column], words[row]
        # A run of Chinese is a whole clause, and its terms are characters as they were written.
        spelt.setdefault(term, term if _UNSPACED_RUN.match(word) else word)
    return spelt


def _is_in_word(character: str) -> bool:
    return unicodedata.category(character)[0] in "LNM"
