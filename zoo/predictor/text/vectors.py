"""A graph's vectors, each computed when it is first asked for."""

from collections.abc import Mapping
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
        self._tables: dict[tuple[str, int | None], tuple[Tensor, np.ndarray]] = {}

    @torch.inference_mode(False)  # Or a later call outside that mode could not fill the table.
    def of(self, node_type: str, rows: np.ndarray, relation: int | None) -> Tensor:
        """The vectors at some positions of a type."""
        if (key := (node_type, relation)) not in self._tables:
            count, width = len(self.graph.nodes[node_type]), self._embedder.network.backbone.width
            self._tables[key] = torch.empty(count, width), np.zeros(count, bool)
        table, known = self._tables[key]
        due = np.unique(rows[~known[rows]])
        missing = due
        if self._base is not None:
            same = due < len(self._base.graph.nodes[node_type])
            same &= ~np.isin(due, self._touched(node_type))
            table[due[same]], missing = self._base.of(node_type, due[same], relation), due[~same]
        if len(missing):
            numbers = self.texts.spans[node_type].start + missing
            table[missing] = self._embedder(self.texts, numbers, relation)
        known[due] = True
        return table[rows]

    @cached_property
    def texts(self) -> TextGraph:
        return TextGraph(self.graph)

    def _touched(self, node_type: str) -> np.ndarray:
        ends = [
            positions
            for relation, edges in self._added.items()
            if relation in self.graph.edges
            for end, positions in zip(relation[::2], edges.index, strict=True)
            if end == node_type
        ]
        return np.concatenate([np.empty(0, np.int64), *ends])
