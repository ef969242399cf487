"""The phrases of a text that could be its keywords."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from Stemmer import Stemmer

from zoo.features.keywords.shape import says_something, shape_odds
from zoo.features.terms import STOP_WORDS, UNSPACED

MOST_WORDS = 4
MOST_CHARACTERS = 8
"""Of a phrase in a script that has no spaces."""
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

JOINTS = frozenset({"of"})
"""The function words that a phrase may hold."""

_stem = lru_cache(1 << 16)(lambda word: Stemmer("porter", 0).stemWord(word))


class Phrase(NamedTuple):
    """Words that follow each other within a clause."""

    text: str
    key: str
    """Its stems, each between spaces, so that ``in`` tells whether one phrase holds another."""
    odds: float
    """How much it looks like a keyword."""
    places: tuple[int, ...]
    """For each time that it occurs, a bit for each of the text's words that it covers."""

    def nests_with(self, other: "Phrase") -> bool:
        """Whether either repeats the other, or lies within it."""
        return self.key in other.key or other.key in self.key


def phrase_key(text: str) -> str:
    """What a phrase has in common with its other cases, inflections and hyphenations."""
    words = _part_pattern().findall(unicodedata.normalize("NFKC", text).casefold())
    return f" {' '.join(map(_stem, words))} "


def find_phrases(text: str) -> list[Phrase]:
    """Each distinct phrase, in the order of the text, spelt as it first is there."""
    spans: dict[str, list[_Span]] = {}
    place = 0
    for clause in _clauses(text):
        for span in _spans(clause, place):
            spans.setdefault(span.key, []).append(span)
        place += len(clause)
    return [
        Phrase(
            same[0].text,
            key,
            shape_odds(
                same[0].words,
                opens=any(span.opens for span in same),
                closes=any(span.closes for span in same),
                repeated=len(same) > 1,
            ),
            tuple(span.place for span in same),
        )
        for key, same in spans.items()
        if says_something(same[0].words)
    ]


class _Span(NamedTuple):
    text: str
    key: str
    words: list[str]
    place: int
    opens: bool
    closes: bool


def _spans(clause: list["_Word"], first_place: int) -> Iterator[_Span]:
    content = [False, *(word.content for word in clause), False]
    for start, first in enumerate(clause):
        if not first.content:
            continue
        written, key, size, words = "", " ", 0.0, list[str]()
        for end, word in enumerate(clause[start : start + MOST_CHARACTERS], start + 1):
            size += word.size
            if size > MOST_WORDS or not (word.content or word.text.lower() in JOINTS):
                break
            written += f" {word.text}" if written and word.spaced else word.text
            key += word.key
            words = [*words, word.text]
            if word.content and len(written) > 1 and any(map(str.isalpha, written)):
                place = ((1 << len(words)) - 1) << (first_place + start)
                yield _Span(written, key, words, place, not content[start], not content[end + 1])


class _Word(NamedTuple):
    text: str
    key: str
    spaced: bool
    content: bool
    size: float


def _clauses(text: str) -> Iterator[list[_Word]]:
    """Runs of words that nothing but spaces part."""
    clause: list[_Word] = []
    for line in _unwrapped_lines(text):
        end = 0
        for found in _word_pattern().finditer(line):
            gap = line[end : found.start()]
            if gap.strip() or not end:
                yield clause
                clause = []
            clause.append(_word(found[0], bool(gap), bool(found[1])))
            end = found.end()
    yield clause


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
def _word(text: str, spaced: bool, unspaced_script: bool) -> _Word:
    # In capitals, "IT" and "US" are names.
    function_word = text.lower().replace("\u2019", "'").split("'")[0] in BREAKS and not (
        len(text) > 1 and text.isupper()
    )
    content = not function_word and len(text) <= LONGEST_WORD
    size = MOST_WORDS / MOST_CHARACTERS if unspaced_script else 1
    return _Word(text, phrase_key(text)[1:], spaced, content, size)


@cache
def _letters() -> tuple[str, str]:
    """Patterns for one character of an unspaced script, and for a run of other letters."""
    marks = "".join(c for c in map(chr, range(0x10000)) if unicodedata.category(c)[0] == "M")
    letter = rf"[^\W_{UNSPACED}]"
    return rf"[{UNSPACED}][{marks}]*", rf"{letter}+(?:[{marks}]+{letter}*)*"


@cache
def _word_pattern() -> re.Pattern[str]:
    character, run = _letters()
    # As in peer-to-peer, TCP/IP, Bayes's, 802.11b and C++.
    return re.compile(
        rf"({character})|{run}(?:(?:[-\u2010/_'\u2019&]|(?<=\d)\.(?=\d)){run})*(?:\+\+|#)?"
    )


@cache
def _part_pattern() -> re.Pattern[str]:
    character, run = _letters()
    return re.compile(rf"{character}|{run}(?:\+\+|#)?")
