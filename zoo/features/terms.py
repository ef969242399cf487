"""Text in any script, to counts of terms."""

import re
import string
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import count, pairwise
from typing import AnyStr

import numpy as np
from scipy.sparse import csr_array
from Stemmer import Stemmer

# Function words only. scikit-learn's list also drops "system", "fire" and "interest".
STOP_WORDS = frozenset(
    """
    about above after again against ain all am an and any are aren as at be because been before
    being below between both but by can couldn did didn do does doesn doing don down during each few
    for from further had hadn has hasn have haven having he her here hers herself him himself his
    how if in into is isn it its itself just ll ma me mightn more most mustn my myself needn no nor
    not now of off on once only or other our ours ourselves out over own re same shan she should
    shouldn so some such than that the their theirs them themselves then there these they this those
    through to too under until up ve very was wasn we were weren what when where which while who
    whom why will with won wouldn you your yours yourself yourselves
    """.split()  # noqa: SIM905
)

# Scripts in which spaces do not mark off words.
UNSPACED = (
    "\u0e01-\u0eff"  # Thai, Lao
    "\u1000-\u1049\u1050-\u109f"  # Myanmar
    "\u1780-\u17d3"  # Khmer
    "\u3005\u3041-\u30fa\u30fc-\u30ff"  # kana
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # Han
    "\uac00-\ud7a3"  # Hangul, where particles join the word
)

_FOLD_ASCII = bytes.maketrans(
    (string.ascii_uppercase + string.punctuation).encode(),
    (string.ascii_lowercase + " " * len(string.punctuation)).encode(),
)


def count_terms(texts: Sequence[str]) -> tuple[csr_array, list[str]]:
    """Return counts ``[texts, terms]`` and the terms.

    A term is a case-folded Porter stem of a word of two or more characters that is no stop word.
    In scripts written without spaces, every character and every adjacent pair is a term.
    """
    # Splitting bytes is several times faster than a pattern, and the pieces repeat, so the
    # pattern and the stemmer see each distinct piece once. A product then joins the two counts.
    piece_counts, pieces = count_strings(
        text.encode(errors="replace").translate(_FOLD_ASCII).split() for text in texts
    )
    stemmer = Stemmer("porter", 0)
    term_counts, terms = count_strings(_terms(piece.decode(), stemmer) for piece in pieces)
    return piece_counts @ term_counts, terms


def count_strings(rows: Iterable[list[AnyStr]]) -> tuple[csr_array, list[AnyStr]]:
    """Count each row's strings, numbering them as they first appear."""
    numbers: dict[AnyStr, int] = defaultdict(count().__next__)
    columns: list[int] = []
    ends = [0]
    for row in rows:
        columns.extend(map(numbers.__getitem__, row))
        ends.append(len(columns))
    ones = np.ones(len(columns), np.float32)
    shape = (len(ends) - 1, len(numbers))
    return csr_array((ones, np.fromiter(columns, np.int64, len(columns)), ends), shape), list(
        numbers
    )


def _terms(piece: str, stemmer: Stemmer) -> list[str]:
    terms: list[str] = []
    for run, word in _token_pattern().findall(unicodedata.normalize("NFKC", piece).casefold()):
        if run:
            terms += [*run, *map("".join, pairwise(run))]
        elif len(word) > 1 and word not in STOP_WORDS:
            terms.append(stemmer.stemWord(word))
    return terms


@cache
def letter_patterns() -> tuple[str, str]:
    """Patterns for one character of an unspaced script, and for a run of other letters."""
    # \w leaves out combining marks, and so would cut Hindi or Tamil words at every vowel.
    marks = "".join(c for c in map(chr, range(0x10000)) if unicodedata.category(c)[0] == "M")
    letter = rf"[^\W_{UNSPACED}]"
    return rf"[{UNSPACED}][{marks}]*", rf"{letter}+(?:[{marks}]+{letter}*)*"


@cache
def _token_pattern() -> re.Pattern[str]:
    """Match a run of an unspaced script, or else a word."""
    _, word = letter_patterns()
    return re.compile(rf"([{UNSPACED}]+)|({word})")
