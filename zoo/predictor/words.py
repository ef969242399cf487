"""From feature columns back to what the user wrote."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from zoo.features.terms import UNSPACED, count_terms
from zoo.graph import Layout
from zoo.predictor.model import Model

_UNSPACED_RUN = re.compile(f"([{UNSPACED}]+)")


class Column(NamedTuple):
    """What one feature stands for."""

    part: str
    """The featurizer that makes it."""
    name: str


def name_columns(model: Model, node_type: str) -> list[Column]:
    """Each of a type's feature columns, in order."""
    columns: list[Column] = []
    for part, state in (model.pipeline.state or {})[node_type].items():
        if part == "tfidf":
            names = state["terms"]
        elif part == "links":
            # Where neighbours share a column, it goes by the commonest of them.
            names = state["neighbours"][: len(state["idf"])]
        elif part == "numeric":
            numbered = [f"numeric[{number}]" for number in range(len(state["mean"]))]
            measured = numeric_columns(model.layout, node_type) or numbered
            names = [*measured, *(f"{name} missing" for name in measured)]
        else:
            names = [f"x[{number}]" for number in range(state["width"])]
        columns += [Column(part, name) for name in names]
    return columns


def numeric_columns(layout: Layout | None, node_type: str) -> list[str]:
    """The names of a type's numeric columns, if a layout gives them."""
    tables = [table for table in layout.tables.values() if table.settings.numeric] if layout else []
    # A folder's table holds several types, and an edge table's rows may have been renamed.
    own = [table for table in tables if table.kind == node_type] or tables
    return list(own[0].settings.numeric) if len(own) == 1 else []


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
