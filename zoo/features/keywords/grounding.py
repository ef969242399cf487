"""Keeping a model's keywords to the phrases of their text."""

from collections.abc import Mapping, Sequence
from heapq import nlargest
from typing import NamedTuple

from zoo.features.keywords.phrases import Phrase, find_phrases
from zoo.llm.guide import Guide, Speller

SEPARATOR = ","


class _Option(NamedTuple):
    tokens: tuple[int, ...]
    """Those of the phrase, then the separator's."""
    phrase: Phrase


class GroundedList(Guide):
    """A list of a text's phrases, none of which repeats, holds or cuts into another.

    Args:
        text: Where the phrases come from.
        count: How many to list, if the text has them.
        earlier: How the list must start.
    """

    def __init__(self, text: str, count: int, earlier: Sequence[str], spell: Speller) -> None:
        self._count = count
        self._earlier = earlier
        self._keywords: list[str] = []
        self._covered = 0
        separator = spell(SEPARATOR)
        # Of the options that share a token, the last and best gives it its bonus.
        phrases = sorted(find_phrases(text), key=lambda phrase: phrase.odds)
        self._options = [_Option(_tokens(phrase, spell) + separator, phrase) for phrase in phrases]
        self.vocabulary = {token for option in self._options for token in option.tokens}
        self.most_tokens = sum(nlargest(count, (len(option.tokens) for option in self._options)))
        self._begin()

    def allowed(self) -> Mapping[int, float]:
        return self._allowed

    def advance(self, token: int) -> None:
        live = [option for option in self._live if option.tokens[self._depth] == token]
        if whole := [option for option in live if len(option.tokens) == self._depth + 1]:
            self._list(whole[-1].phrase)
            self._begin()
        else:
            self._narrow(live, self._depth + 1)

    def draft(self) -> Sequence[int]:
        """Once a phrase is begun, it mostly ends as the best of those that begin so."""
        return self._live[-1].tokens[self._depth :] if self._depth else ()

    @property
    def text(self) -> str:
        return f"{SEPARATOR} ".join(self._keywords)

    @property
    def finished(self) -> bool:
        return not self._options

    def _list(self, chosen: Phrase) -> None:
        self._keywords.append(chosen.text)
        for place in chosen.places:
            self._covered |= place
        self._options = [
            option
            for option in self._options
            if not option.phrase.nests_with(chosen)
            and not all(place & self._covered for place in option.phrase.places)
        ]

    def _begin(self) -> None:
        listed = len(self._keywords)
        live = self._options if listed < self._count else []
        if listed < len(self._earlier):
            live = [each for each in live if each.phrase.text == self._earlier[listed]] or live
        self._narrow(live, 0)

    def _narrow(self, live: list[_Option], depth: int) -> None:
        self._live, self._depth = live, depth
        self._allowed = {option.tokens[depth]: option.phrase.odds for option in live}


def read_list(text: str) -> list[str]:
    """The keywords of a ``GroundedList``'s text."""
    return text.split(f"{SEPARATOR} ") if text else []


def _tokens(phrase: Phrase, spell: Speller) -> tuple[int, ...]:
    """The model reads a phrase without the capitals of titles and sentences."""
    words = [word.lower() if word[1:].islower() else word for word in phrase.text.split(" ")]
    return sum((spell(f" {word}") for word in words), ())
