"""From the gains of feature columns to those of what the user wrote."""

from collections import ChainMap, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import numpy as np

from zoo.features import Column, Pipeline
from zoo.features.featurizer import WordEmbedder
from zoo.features.pipeline import FEATURIZERS
from zoo.features.spelling import spellings

MAX_EMBEDDED_WORDS = 300
"""How many of a text's distinct words may explain its embedding. Models read little further."""


class Wording:
    """Names the features of one node type."""

    def __init__(self, pipeline: Pipeline, node_type: str) -> None:
        self.columns = pipeline.columns(node_type)
        self.keyword_spellings: dict[str, str] = {}
        self._spaces: list[_Space] = []
        self._is_named = np.ones(len(self.columns), bool)
        for part, (featurizer, state) in pipeline.parts(node_type).items():
            if "spellings" in state:
                self.keyword_spellings |= dict(zip(state["terms"], state["spellings"], strict=True))
            if embed := featurizer.word_embedder(state):
                own = np.array([column.part == part for column in self.columns])
                self._spaces.append(_Space(part, own, embed))
                self._is_named &= ~own

    @property
    def embeds(self) -> bool:
        return bool(self._spaces)

    def prepare(self, texts: Iterable[str]) -> None:
        """Embed many texts' words at once, which is far quicker than text by text."""
        words = [word for text in texts for word in _words(text).values()]
        for space in self._spaces:
            space.learn(words)

    def gains(
        self, numbers: np.ndarray, values: np.ndarray, slopes: np.ndarray, text: str
    ) -> Iterable[tuple[Column, float]]:
        """The gains of a node's non-zero columns. An embedding's are given to the text's terms."""
        named = self._is_named[numbers]
        for number, gain in zip(numbers[named], (values * slopes)[named].tolist(), strict=True):
            yield self.columns[number], gain
        for space in self._spaces:
            if (own := space.columns[numbers]).any() and (words := _words(text)):
                vectors = space.vectors(list(words.values()))[:, numbers[own] - space.start]
                # Without a word, the embedding would lose its component along that word's own.
                gains = (vectors @ values[own]).clip(min=0) * (vectors @ slopes[own])
                for term, gain in zip(words, gains.tolist(), strict=True):
                    yield Column(space.part, term), gain


class _Space:
    """Words, embedded by the model behind some columns."""

    def __init__(self, part: str, columns: np.ndarray, embed: WordEmbedder) -> None:
        self.part, self.columns, self.start = part, columns, columns.argmax()
        self._embed = embed
        self._known: dict[str, np.ndarray] = {}

    def learn(self, words: Iterable[str]) -> None:
        if missing := [word for word in dict.fromkeys(words) if word not in self._known]:
            self._known.update(zip(missing, self._embed(missing), strict=True))

    def vectors(self, words: Sequence[str]) -> np.ndarray:
        self.learn(words)
        return np.stack([self._known[word] for word in words])


def readable_gains(
    gains: Mapping[Column, float], texts: Sequence[str], wordings: Iterable[Wording]
) -> dict[str, float]:
    """Name each gain as the texts spell it, adding up a word's over all parts that read it."""
    wordless = {"links", "glance"}
    textual = {part for part, _ in gains if FEATURIZERS[part].reads == "text"} - wordless
    # Beside words, unnamed numbers would only take up room.
    hidden = wordless | {"given"} if textual else wordless
    spelt = ChainMap(spellings(texts), *(wording.keyword_spellings for wording in wordings))
    readable: dict[str, float] = defaultdict(float)
    for (part, name), gain in gains.items():
        if part not in hidden:
            readable[spelt.get(name, name) if part in textual else name] += gain
    return readable


def _words(text: str) -> dict[str, str]:
    return dict(islice(spellings([text]).items(), MAX_EMBEDDED_WORDS))
