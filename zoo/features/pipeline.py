"""Choosing, fitting and joining the featurizers of each node type."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Self

import numpy as np
from scipy.sparse import csr_array, hstack, issparse, safely_cast_index_arrays

from zoo.errors import InputError
from zoo.features.account import Account, Stage, share
from zoo.features.featurizer import Column, Featurizer, Fitted, Source, State, texts_of
from zoo.features.given import Given
from zoo.features.keywords.dense import DenseKeywords
from zoo.features.keywords.featurizer import KeywordFeaturizer, Keywords
from zoo.features.keywords.sparse import SparseKeywords
from zoo.features.links import Links
from zoo.features.numeric import Numeric
from zoo.features.prop import Glance, GraphFeaturizer, LmeProp
from zoo.features.sbert import Sbert
from zoo.features.settings import FeatureSettings
from zoo.features.tfidf import Tfidf
from zoo.features.trained import TrainedFeatures
from zoo.features.weighting import scale_rows
from zoo.features.workshop import OpenModels, Workshop
from zoo.graph import Graph, Layout, Matrix, Nodes
from zoo.graph.rows import filled_rows, take
from zoo.graph.texts import written

FEATURIZERS: dict[str, type[Source]] = {
    "tfidf": Tfidf,
    "given": Given,
    "links": Links,
    "numeric": Numeric,
    "sbert": Sbert,
    "encoder": TrainedFeatures,
    "glance": Glance,
    "lme_prop": LmeProp,
    "keywords_dense": DenseKeywords,
    "keywords": SparseKeywords,
}
"""In the order of fitting: whatever another part may refuse comes before the LLM's time."""

Fits = dict[tuple[str, str], Fitted]
"""By node type and featurizer name."""

_SHARED = "shared_with"
"""Where several node types have one state, the others' name the first under this key."""


@dataclass(eq=False)
class Pipeline:
    """Replaces each node type's ``x`` with its features, or with None if it has none.

    ``Pipeline(settings, state)`` restores a fitted one.
    """

    settings: FeatureSettings
    state: dict[str, dict[str, State]] | None = None
    """By node type, then by featurizer name in column order. None until fitted."""
    layout: Layout | None = None
    """Of the fitted graph's tables. It names the numeric columns."""
    account: Account = field(default_factory=Account)
    """Of the latest fit or transform."""
    keywords: dict[str, Keywords] = field(default_factory=dict, repr=False)
    """By node type, the keywords that the fit extracted for each node."""
    reserved_keywords: int = 0
    """The longest lists that other pipelines will want, which the fit then asks for at once."""
    _models: OpenModels = field(default_factory=OpenModels, repr=False)

    def fit(self, graph: Graph, train: np.ndarray | None = None) -> Self:
        """Learn from all nodes, labelled or not, and from no label.

        Args:
            train: The target nodes on which numeric columns are standardised. Default: all.
        """
        self.fit_transform(graph, train)
        return self

    def fit_transform(self, graph: Graph, train: np.ndarray | None = None) -> Graph:
        """Fit and transform, reading each text once."""
        # These models are let go afterwards, since training needs their memory.
        workshop = Workshop(
            OpenModels(), graph.layout, train, reserved_keywords=self.reserved_keywords
        )
        # Numeric columns were asked for by name, so they join whichever features are chosen.
        numeric = self._fit_part("numeric", graph, workshop)
        if self.settings.parts == ("auto",):
            fits = self._fit_auto(graph, workshop, numeric)
        else:
            fits = self._fit_named(graph, workshop) | numeric
        self.state = {node_type: {} for node_type in graph.nodes}
        self.layout, self.account = graph.layout, workshop.account
        extracted = {name: done.keywords for name, done in workshop.extractions.items()}
        self.keywords = workshop.anchor_keywords | extracted
        blocks: dict[str, list[Matrix]] = {node_type: [] for node_type in graph.nodes}
        for (node_type, name), (state, block) in fits.items():
            self.state[node_type][name] = state
            blocks[node_type].append(block)
        return _with_features(graph, blocks)

    def refitted(self, graph: Graph, train: np.ndarray) -> Self:
        """Give the pipeline for other training rows: this one, unless it depends on them."""
        if self.state is None or "numeric" not in self.state[graph.target]:
            return self
        workshop = Workshop(self._models, self.layout, train)
        numeric, _ = self._fit_part("numeric", graph, workshop)[graph.target, "numeric"]
        states = self.state[graph.target] | {"numeric": numeric}
        return replace(self, state=self.state | {graph.target: states})

    def transform(self, graph: Graph) -> Graph:
        """Featurise a graph with the fitted node types. Unseen words and neighbours count for 0."""
        return _with_features(graph, self._blocks(graph, None))

    def transform_rows(self, graph: Graph, rows: Mapping[str, np.ndarray]) -> dict[str, Nodes]:
        """Featurise the nodes at some sorted positions of each type. Others serve as context."""
        blocks = self._blocks(graph, rows)
        return {
            name: replace(take(nodes, rows[name]), x=_compact(join_blocks(blocks[name])))
            for name, nodes in graph.nodes.items()
        }

    def parts(self, node_type: str) -> dict[str, tuple[Source, State]]:
        """A type's featurizers by name, in column order, each with what it learnt."""
        workshop = Workshop(self._models, self.layout)
        return {
            name: (FEATURIZERS[name](self.settings, workshop), self._state(node_type, name))
            for name in self._fitted[node_type]
        }

    def graph_parts(self) -> list[tuple[GraphFeaturizer, State]]:
        """The featurizers whose rows depend on other nodes' texts."""
        parts = {name: part for each in self._fitted for name, part in self.parts(each).items()}
        return [
            (part, state) for part, state in parts.values() if isinstance(part, GraphFeaturizer)
        ]

    def columns(self, node_type: str) -> list[Column]:
        """Each of a type's feature columns, in order."""
        return [
            Column(part, name)
            for part, (featurizer, state) in self.parts(node_type).items()
            for name in featurizer.columns(node_type, state)
        ]

    def served_from(self, url: str) -> Self:
        """Give a restored pipeline the address of the server that it was fitted through."""
        for node_type in self._fitted:
            for featurizer, state in self.parts(node_type).values():
                if isinstance(featurizer, KeywordFeaturizer) and state["llm"]["served"]:
                    llm = replace(self.settings.llm, name=state["llm"]["name"], url=url)
                    return replace(self, settings=replace(self.settings, llm=llm))
        raise InputError(
            "This model was not fitted through an LLM server, or needs no LLM to predict. "
            "Leave out the server's URL."
        )

    @property
    def _fitted(self) -> dict[str, dict[str, State]]:
        if self.state is None:
            raise RuntimeError("Call fit before transform.")
        return self.state

    def _state(self, node_type: str, name: str) -> State:
        return self._fitted[self._fitted[node_type][name].get(_SHARED, node_type)][name]

    def _blocks(
        self, graph: Graph, rows: Mapping[str, np.ndarray] | None
    ) -> dict[str, list[Matrix]]:
        if unseen := [node_type for node_type in graph.nodes if node_type not in self._fitted]:
            raise InputError(
                f"The features were fitted without {unseen[0]!r} nodes. "
                f"Keep to the types {', '.join(self._fitted)}, or fit again."
            )
        workshop = Workshop(self._models, self.layout)
        wanted = graph
        if rows is not None:
            wanted = Graph({name: take(nodes, rows[name]) for name, nodes in graph.nodes.items()})
        made: dict[tuple[str, str], Matrix] = {}
        for node_type in graph.nodes:
            for name in self._fitted[node_type]:
                part = FEATURIZERS[name](self.settings, workshop)
                state = self._state(node_type, name)
                if isinstance(part, Featurizer):
                    start, read = perf_counter(), graph if part.reads == "edges" else wanted
                    block = part.transform(read, node_type, state)
                    _record(workshop.account, name, read, node_type, block, start)
                    if rows is not None and read is graph:
                        block = block[rows[node_type]]
                    made[node_type, name] = block
                elif isinstance(part, GraphFeaturizer) and (node_type, name) not in made:
                    by_type = part.transform(graph, state, rows)
                    made |= {(each, name): block for each, block in by_type.items()}
        self.account = workshop.account
        return {each: [made[each, name] for name in self._fitted[each]] for each in graph.nodes}

    def _fit_auto(self, graph: Graph, workshop: Workshop, numeric: Fits) -> Fits:
        content = self._fit_part("tfidf", graph, workshop) | self._fit_part(
            "given", graph, workshop
        )
        if fits := content | numeric or self._fit_part("links", graph, workshop):
            return fits
        raise InputError(
            "The graph has no text, numbers or edges to learn from. Add one of them; text counts "
            "only where nodes share words."
        )

    def _fit_named(self, graph: Graph, workshop: Workshop) -> Fits:
        parts: dict[str, Fits] = {}
        for name in sorted(self.settings.parts, key=list(FEATURIZERS).index):
            parts[name] = self._fit_part(name, graph, workshop)
            if not parts[name]:
                why = graph.why_no_text if FEATURIZERS[name].reads == "text" else ""
                remedy = why or "Use the features 'auto', which take what the graph has."
                raise InputError(
                    f"The features {name!r} need {FEATURIZERS[name].needs}, and no node of this "
                    f"graph has any. {remedy}"
                )
        return {key: fitted for name in self.settings.parts for key, fitted in parts[name].items()}

    def _fit_part(self, name: str, graph: Graph, workshop: Workshop) -> Fits:
        featurizer = FEATURIZERS[name](self.settings, workshop)
        fits: Fits = {}
        if isinstance(featurizer, GraphFeaturizer):
            state, blocks = featurizer.fit_transform(graph) or ({}, {})
            for node_type, block in blocks.items():
                fits[node_type, name] = {_SHARED: next(iter(blocks))} if fits else state, block
            return fits
        assert isinstance(featurizer, Featurizer)
        for node_type in graph.nodes:
            start = perf_counter()
            if fitted := featurizer.fit_transform(graph, node_type):
                fits[node_type, name] = fitted
                _record(workshop.account, name, graph, node_type, fitted[1], start)
        return fits


def build(settings: FeatureSettings | str = "auto") -> Pipeline:
    """Make an unfitted pipeline from its settings, or from a name such as ``tfidf+given``."""
    return Pipeline(FeatureSettings(settings) if isinstance(settings, str) else settings)


def _record(
    account: Account, name: str, graph: Graph, node_type: str, block: Matrix, start: float
) -> None:
    detail = f"{block.shape[0]:,} {node_type} nodes, {block.shape[1]:,} columns"
    account.stages.append(Stage(name, perf_counter() - start, detail))
    if FEATURIZERS[name].reads == "text":
        has_text = written(texts_of(graph.nodes[node_type]))
        if empty := (has_text & ~filled_rows(block)).sum():
            account.notes.append(
                f"{share(empty, has_text.sum(), f'{node_type} texts')} have empty {name} rows, "
                "as they hold nothing that these features know."
            )


def _with_features(graph: Graph, blocks: dict[str, list[Matrix]]) -> Graph:
    nodes = {
        name: replace(nodes, x=_compact(join_blocks(blocks[name])))
        for name, nodes in graph.nodes.items()
    }
    return replace(graph, nodes=nodes)


def _compact(x: Matrix | None) -> Matrix | None:
    """SciPy keeps 64-bit indices once it has met any, and they are two thirds of a matrix."""
    if isinstance(x, csr_array) and max(x.nnz, *x.shape) < 2**31:
        x.indices, x.indptr = safely_cast_index_arrays(x, np.int32)
    return x


def join_blocks(blocks: list[Matrix]) -> Matrix | None:
    """Put blocks side by side, sharing each row's unit norm among the blocks that it fills."""
    if len(blocks) < 2:
        return blocks[0] if blocks else None
    sparse = any(map(issparse, blocks))
    joined = hstack(list(map(csr_array, blocks)), format="csr") if sparse else np.hstack(blocks)
    filled = np.sum([filled_rows(block) for block in blocks], axis=0)
    return scale_rows(joined, 1 / np.sqrt(np.maximum(filled, 1)))
