"""Label names that look right for a text, by their words alone."""

from collections.abc import Sequence

import numpy as np
from Stemmer import Stemmer


class NameIndex:
    """BM25 over the labels' names, with a text as the query."""

    def __init__(self, names: Sequence[str]) -> None:
        import bm25s  # Only retrieval needs it.

        self._tokenize, self._count = bm25s.tokenize, len(names)
        words = [self._words(name) for name in names]
        self._spelt: dict[tuple[str, ...], list[int]] = {}
        for label, own in enumerate(words):
            if own:
                self._spelt.setdefault(tuple(own), []).append(label)
        self._lengths = set(map(len, self._spelt))
        self._bm25 = bm25s.BM25()
        if self._spelt:
            self._bm25.index(words, show_progress=False)

    def closest(
        self, text: str, right: np.ndarray, count: int, rng: np.random.Generator, quoted: bool
    ) -> np.ndarray:
        """Up to ``count`` labels that are not ``right``, the closest first and ties at random.

        Args:
            quoted: Put the names that occur in the text before all others.
        """
        words, scores = self._words(text), np.zeros(self._count)
        if words and self._spelt:
            scores += self._bm25.get_scores(words)
        if quoted:
            runs = (words[n : n + size] for size in self._lengths for n in range(len(words)))
            found = [label for run in runs for label in self._spelt.get(tuple(run), ())]
            scores[found] += scores.max() + 1
        wrong = rng.permutation(np.delete(np.arange(self._count), right))
        return wrong[np.argsort(-scores[wrong], kind="stable")[:count]]

    def _words(self, text: str) -> list[str]:
        spaced, stemmer = text.replace("_", " "), Stemmer("english")
        return self._tokenize(spaced, stemmer=stemmer, return_ids=False, show_progress=False)[0]
