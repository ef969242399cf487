"""Cutting a text into words, and into the runs of them that no keyword may cross."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from Stemmer import Stemmer

from zoo.features.terms import STOP_WORDS, letter_patterns

LONGEST_WORD = 40
FULL_LINE = 50

BREAKS = STOP_WORDS | frozenset(
    """
    a i able according across almost along already also although always among amongst another
    around become becomes besides beyond cannot could despite due either else especially etc even
    ever every furthermore hence however including indeed instead least less many may might
    moreover much must namely neither never nevertheless often onto others otherwise per perhaps
    quite rather several shall since sometimes still therefore thereby though throughout thus
    together toward towards unless unlike upon us used uses using usually various versus via vs
    whenever whereas whereby whether whose within without would yet
    """.split()  # noqa: SIM905
)
"""Function words, at which no phrase starts or ends."""

NAMES = frozenset({"IT", "US", "WHO"})
"""No function words, unless the whole line is in capitals."""

_NEGATION = re.compile(r"no|not|never|without|cannot|\w+n't")
_MARKUP = re.compile(
    r"</?[a-zA-Z][^<>]{0,500}>|&#?\w{1,8};|\b(?:https?://|www\.)\S+|\b[\w.+-]{1,64}@[\w-]+\.[\w.-]+"
)


class Word(NamedTuple):
    """A word, or one character of a script that has no spaces."""

    text: str
    key: str
    """Its stems, each followed by a space."""
    spaced: bool
    """Whether a space comes before it."""
    content: bool
    negates: bool
    size: float
    """How many words it counts for."""


def phrase_key(text: str) -> str:
    """What a phrase has in common with its other cases, inflections and hyphenations."""
    words = _part_pattern().findall(unicodedata.normalize("NFKC", text).casefold())
    return f" {' '.join(map(_stem, words))} "


def clauses(text: str) -> Iterator[list[Word]]:
    """Runs of words that nothing but spaces part. Tags and addresses are no words."""
    clause: list[Word] = []
    for line in _unwrapped_lines(_MARKUP.sub("|", text)):
        end, shouting = 0, line.isupper()
        for found in _word_pattern().finditer(line):
            gap = line[end : found.start()]
            if gap.strip() or not end:
                yield clause
                clause = []
            word = _word(found[0], bool(gap), bool(found[1]))
            if not shouting and (word.text in NAMES or _is_label(word, clause)):
                word = word._replace(content=True)
            clause.append(word)
            end = found.end()
    yield clause


def _is_label(word: Word, before: list[Word]) -> bool:
    """As in "vitamin A", where no sentence or title can start."""
    return word.text == "A" and bool(before) and (len(before) == 1 or before[-1].text.islower())


def _unwrapped_lines(text: str) -> Iterator[str]:
    """A line break ends a title or an item, unless a full line goes on in lower case."""
    held: list[str] = []
    for line in text.splitlines():
        if held and not (len(held[-1]) >= FULL_LINE and line.lstrip()[:1].islower()):
            yield " ".join(held)
            held = []
        held.append(line)
    yield " ".join(held)


@lru_cache(1 << 16)
def _word(text: str, spaced: bool, is_character: bool) -> Word:
    plain = text.lower().replace("\u2019", "'")
    negates = bool(_NEGATION.fullmatch(plain))
    content = not negates and plain.split("'")[0] not in BREAKS and len(text) <= LONGEST_WORD
    return Word(text, phrase_key(text)[1:], spaced, content, negates, 0.5 if is_character else 1)


@lru_cache(1 << 16)
def _stem(word: str) -> str:
    return Stemmer("porter", 0).stemWord(word)


@cache
def _word_pattern() -> re.Pattern[str]:
    character, run = letter_patterns()
    # As in peer-to-peer, TCP/IP, Bayes's, 802.11b, 1,000, ASP.NET, Node.js and C++.
    joint = (
        r"[-\u2010/_'\u2019&]|(?<=\d)(?:\.(?=\d)|,(?=\d{3}\b))|(?<=[A-Z])\.(?=[A-Z]{2})|\.(?=js\b)"
    )
    katakana = "[\u30a1-\u30fa\u30fc]+"
    return re.compile(rf"{katakana}|({character})|{run}(?:(?:{joint}){run})*(?:\+\+|#)?")


@cache
def _part_pattern() -> re.Pattern[str]:
    character, run = letter_patterns()
    return re.compile(rf"{character}|{run}(?:\+\+|#)?")
