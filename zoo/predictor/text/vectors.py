"""A graph's vectors, each computed when it is first asked for."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from zoo.graph import Edges, Graph, Relation
from zoo.graph.textual import TextGraph
from zoo.nn.nested.inference import Embedder


class Vectors:
    """By node type and relation.

    Args:
        base: Those of the same graph before it gained some nodes and the edges ``added``. A network
            hears only a node's own edges, so only their ends have to be embedded again.
    """

    def __init__(
        self,
        embedder: Embedder,
        graph: Graph,
        base: "Vectors | None" = None,
        added: Mapping[Relation, Edges] | None = None,
    ) -> None:
        self.graph, self._embedder, self._base, self._added = graph, embedder, base, added or {}
        self._tables: dict[int | None, tuple[Tensor, np.ndarray]] = {}

    def of(self, node_type: str, rows: np.ndarray, relation: int | None) -> Tensor:
        """The vectors at some positions of a type."""
        if self._base is None:
            return self._own(self.texts.spans[node_type].start + rows, relation)
        same = rows < len(self._base.graph.nodes[node_type])
        same &= ~np.isin(rows, self._touched(node_type))
        vectors = torch.empty(len(rows), self._embedder.network.backbone.width)
        kept, start = torch.from_numpy(same), self.texts.spans[node_type].start
        vectors[kept] = self._base.of(node_type, rows[same], relation)
        vectors[~kept] = self._own(start + rows[~same], relation)
        return vectors

    def fill(self, node_types: Iterable[str], relation: int | None) -> None:
        """Embed whole types in one pass, which reads the neighbours that they share only once."""
        self._own(np.concatenate(list(map(self.texts.numbers, node_types))), relation)

    @cached_property
    def texts(self) -> TextGraph:
        return TextGraph(self.graph)

    @torch.inference_mode(False)  # Or a later call outside that mode could not fill the table.
    def _own(self, numbers: np.ndarray, relation: int | None) -> Tensor:
        if relation not in self._tables:
            count, width = len(self.texts), self._embedder.network.backbone.width
            self._tables[relation] = torch.empty(count, width), np.zeros(count, bool)
        table, known = self._tables[relation]
        if len(missing := np.unique(numbers[~known[numbers]])):
            table[missing], known[missing] = self._embedder(self.texts, missing, relation), True
        return table[numbers]

    def _touched(self, node_type: str) -> np.ndarray:
        ends = [
            positions
            for relation, edges in self._added.items()
            if relation in self.graph.edges
            for end, positions in zip(relation[::2], edges.index, strict=True)
            if end == node_type
        ]
        return np.concatenate([np.empty(0, np.int64), *ends])
