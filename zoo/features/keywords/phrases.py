"""The phrases of a text that could be its keywords."""

from collections.abc import Iterator
from typing import NamedTuple

from zoo.features.keywords.clauses import Word, clauses
from zoo.features.keywords.shape import says_something, shape_odds

MOST_WORDS = 4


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


def has_phrase(text: str) -> bool:
    """Whether there is anything to choose from."""
    return next(_spans(text), None) is not None


def find_phrases(text: str) -> list[Phrase]:
    """Each distinct phrase, in the order of the text, spelt as it first is there."""
    spans: dict[str, list[_Span]] = {}
    for span in _spans(text):
        spans.setdefault(span.key, []).append(span)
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
    ]


class _Span(NamedTuple):
    text: str
    key: str
    words: list[str]
    place: int
    opens: bool
    closes: bool


def _spans(text: str) -> Iterator[_Span]:
    first_place = 0
    for clause in clauses(text):
        for start, word in enumerate(clause):
            if word.content:
                yield from _spans_from(clause, start, first_place)
        first_place += len(clause)


def _spans_from(clause: list[Word], start: int, first_place: int) -> Iterator[_Span]:
    opens = not (start and clause[start - 1].content)
    written, key, size, words = "", " ", 0.0, list[str]()
    # Without its "not", a phrase would say the opposite of the text.
    negated = bool(start) and clause[start - 1].negates
    for end in range(start - negated, len(clause)):
        word = clause[end]
        size += word.size
        if size > MOST_WORDS or not (word.content or end < start or word.text.lower() == "of"):
            return
        written += f" {word.text}" if written and word.spaced else word.text
        key += word.key
        words = [*words, word.text] if end >= start else []
        if word.content and len(written) > 1 and says_something(words):
            place = ((1 << len(words)) - 1) << (first_place + start)
            closes = not (end + 1 < len(clause) and clause[end + 1].content)
            yield _Span(written, key, words, place, opens, closes)
