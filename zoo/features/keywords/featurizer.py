"""What the features made from an LLM's keywords share: asking only about unseen texts."""

from abc import abstractmethod
from dataclasses import replace
from itertools import compress

import numpy as np

from zoo.errors import InputError
from zoo.features.account import share
from zoo.features.featurizer import Featurizer, Fitted, State, locate, texts_of
from zoo.features.keywords.extraction import Extraction
from zoo.features.settings import FeatureSettings
from zoo.features.weighting import spread_rows
from zoo.graph import Graph, Matrix
from zoo.graph.texts import hash_texts, written

Keywords = list[list[str]]
"""A list for each text."""


class KeywordFeaturizer(Featurizer):
    """Its state keeps the fitted texts' rows by hash, as an LLM may be gone or answer otherwise."""

    reads = "text"

    def fit_transform(self, graph: Graph, node_type: str) -> Fitted | None:
        texts = texts_of(graph.nodes[node_type])
        if not written(texts).any():
            return None
        state = self.prepare()
        extraction = self._extract(texts, node_type, self.settings, keep_loaded=False)
        if (fitted := self.learn(extraction.keywords, state)) is None:
            return None
        state, rows = fitted
        hashes, firsts = np.unique(hash_texts(texts), return_index=True)
        llm = {name: getattr(extraction.llm, name) for name in ("name", "revision", "precision")}
        llm["served"] = self.settings.llm.url is not None
        state |= {"llm": llm, "hashes": hashes} | self.pack(rows[firsts])
        return state, self.weigh(rows, state)

    def transform(self, graph: Graph, node_type: str, state: State) -> Matrix:
        texts = texts_of(graph.nodes[node_type])
        places = locate(hash_texts(texts), state["hashes"])
        known = places >= 0
        rows = spread_rows(self.unpack(state, places[known]), known)
        if unseen := list(compress(texts, wanted := written(texts) & ~known)):
            settings = self._as_fitted(state, node_type)
            extraction = self._extract(unseen, node_type, settings, keep_loaded=True)
            rows = rows + spread_rows(self.rows(extraction.keywords, state), wanted)
        return self.weigh(rows, state)

    def prepare(self) -> State:
        """Settle what might be refused, before the LLM's time is spent."""
        return {}

    @abstractmethod
    def learn(self, keywords: Keywords, state: State) -> Fitted | None:
        """Extend the state, and give the lists' :meth:`rows`."""

    @abstractmethod
    def rows(self, keywords: Keywords, state: State) -> Matrix:
        """A row for each list, before weighting."""

    @abstractmethod
    def weigh(self, rows: Matrix, state: State) -> Matrix:
        """Turn rows into features."""

    @abstractmethod
    def pack(self, rows: Matrix) -> dict[str, np.ndarray]:
        """Rows as compact arrays, without loss."""

    @abstractmethod
    def unpack(self, state: State, places: np.ndarray) -> Matrix:
        """Some of the packed rows, in time that follows their number."""

    def _as_fitted(self, state: State, node_type: str) -> FeatureSettings:
        """The fit's model, run wherever this pipeline's own settings say."""
        llm, url = state["llm"], self.settings.llm.url
        if llm["served"] and url is None:
            raise InputError(
                f"Some {node_type!r} texts are new, and their keywords must come from "
                f"{llm['name']!r} on a server. A checkpoint holds no address, so give it with "
                "--llm-url, or as zoo.load(path, llm_url=...)."
            )
        pinned = {name: llm[name] for name in ("name", "revision", "precision")}
        return replace(self.settings, llm=replace(self.settings.llm, **pinned))

    def _extract(
        self, texts: list[str], node_type: str, settings: FeatureSettings, *, keep_loaded: bool
    ) -> Extraction:
        if node_type not in self.workshop.extractions:
            extraction = self.workshop.extract(texts, settings, keep_loaded=keep_loaded)
            self.workshop.extractions[node_type] = extraction
            self.workshop.account.notes += extraction_notes(extraction, node_type)
        return self.workshop.extractions[node_type]


def extraction_notes(extraction: Extraction, node_type: str) -> list[str]:
    """What the keywords cost, and what was amiss."""
    total, texts = sum(map(len, extraction.keywords)), f"{node_type} texts"
    tokens = f"read {extraction.prompt_tokens:,} tokens, wrote {extraction.reply_tokens:,} and "
    notes = [
        f"{extraction.llm.name} chose {total:,} keywords for {extraction.documents:,} {texts}. "
        f"It {tokens if extraction.prompt_tokens else ''}took {extraction.seconds:,.1f} s, "
        "counting replies from the cache."
    ]
    if extraction.failed:
        starts = ", ".join(repr(text[:40]) for text in extraction.failed[:3])
        notes.append(
            f"{share(len(extraction.failed), extraction.documents, texts)} have no keywords, as "
            f"the LLM kept failing on them. Among them are those that start {starts}."
        )
    if extraction.shortened:
        notes.append(
            f"{share(extraction.shortened, extraction.documents, texts)} were too long for the "
            "LLM or for features.max_characters, so their keywords come from their start."
        )
    if extraction.ungrounded:
        notes.append(f"{share(extraction.ungrounded, total, 'keywords')} are not in their text.")
    return notes
