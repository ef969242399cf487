"""What the features that spread from anchors share: one fit for all types, and stable rows."""

from abc import abstractmethod
from collections.abc import Mapping
from itertools import accumulate

import numpy as np

from zoo.features.account import share
from zoo.features.featurizer import Source, State, locate, texts_of
from zoo.features.prop.flat import FlatGraph
from zoo.features.weighting import spread_rows
from zoo.graph import Graph, Matrix, Nodes
from zoo.graph.rows import filled_rows
from zoo.graph.texts import hash_texts, written


class GraphFeaturizer(Source):
    """Rows for the nodes with text, which depend on the nodes around them too.

    A text that the fit saw hears no text that it did not, while an unseen text hears all. New rows
    therefore leave the old ones' features as the model learnt them, and cost only their own.
    """

    reads = "text"

    @property
    @abstractmethod
    def reach(self) -> int:
        """From how many links away a node may affect another's row."""

    @abstractmethod
    def learn(self, flat: FlatGraph) -> tuple[State, Matrix] | None:
        """Give the state, and the rows of the nodes that have text."""

    @abstractmethod
    def rows(self, flat: FlatGraph, nodes: np.ndarray, state: State) -> Matrix:
        """Give float32 rows for some nodes that have text, which may be none."""

    def fit_transform(self, graph: Graph) -> tuple[State, dict[str, Matrix]] | None:
        """Learn from all types together and give each one's rows, or None for want of text."""
        flat = FlatGraph.of(graph, [name for name, n in graph.nodes.items() if n.text is not None])
        if not flat.has_text.any() or (learnt := self.learn(flat)) is None:
            return None
        state, rows = learnt
        if empty := (~filled_rows(rows)).sum():
            self.workshop.account.notes.append(
                f"{share(empty, rows.shape[0], 'texts')} are out of the anchors' reach, and get "
                "no features from them."
            )
        spans = {name: span for name, span in flat.spans.items() if flat.has_text[span].any()}
        sizes = {name: len(graph.nodes[name]) for name in spans}
        has_text = np.concatenate([flat.has_text[span] for span in spans.values()])
        state |= {"types": list(spans), "hashes": np.unique(flat.hashes[flat.has_text])}
        return state, _by_type(spread_rows(rows, has_text), sizes)

    def transform(
        self, graph: Graph, state: State, rows: Mapping[str, np.ndarray] | None = None
    ) -> dict[str, Matrix]:
        """Give the rows of the fitted types: of all their nodes, or of those at some positions."""
        flat = FlatGraph.of(graph, state["types"])
        wanted = {
            name: np.arange(len(graph.nodes[name])) if rows is None else rows[name]
            for name in state["types"]
            if name in graph.nodes
        }
        nodes, seen = flat.numbers(wanted), flat.find(state["hashes"]) >= 0
        unseen = flat.has_text & ~seen

        def rows_of(chosen: np.ndarray, view: FlatGraph) -> Matrix:
            return spread_rows(self.rows(view, nodes[chosen[nodes]], state), chosen[nodes])

        if not unseen.any() or not seen[nodes].any():
            x = rows_of(flat.has_text, flat)
        else:
            x = rows_of(seen, flat.cut_off(unseen)) + rows_of(unseen, flat)
        return _by_type(x, {name: len(own) for name, own in wanted.items()})

    @staticmethod
    def unseen(node_type: str, nodes: Nodes, state: State) -> np.ndarray:
        """Flag the nodes whose text the fit did not see."""
        if node_type not in state["types"]:
            return np.zeros(len(nodes), bool)
        texts = texts_of(nodes)
        return written(texts) & (locate(hash_texts(texts), state["hashes"]) < 0)


def _by_type(x: Matrix, sizes: dict[str, int]) -> dict[str, Matrix]:
    if len(sizes) == 1:  # A slice of a sparse matrix is a copy.
        return dict.fromkeys(sizes, x)
    ends = list(accumulate(sizes.values(), initial=0))
    return {name: x[start:end] for name, start, end in zip(sizes, ends, ends[1:], strict=False)}
