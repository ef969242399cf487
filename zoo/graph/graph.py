"""A typed graph with texts, numbers and labels, held as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array

from zoo.graph.schema import Relation, Schema

Matrix = np.ndarray | csr_array


@dataclass(frozen=True, eq=False)
class Labels:
    """The classes of some nodes or edges."""

    classes: tuple[str, ...]
    values: np.ndarray
    """Class numbers ``[n]``, or 0/1 flags ``[n, classes]`` if multi-label; -1 where unlabelled."""

    @property
    def multilabel(self) -> bool:
        return self.values.ndim == 2

    @property
    def labelled(self) -> np.ndarray:
        """Positions of the rows that have a label."""
        return np.flatnonzero((self.values[:, 0] if self.multilabel else self.values) >= 0)


@dataclass(frozen=True, eq=False)
class Split:
    """Positions of the training, validation and test rows."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Nodes:
    """All nodes of one type."""

    ids: Sequence[str]
    text: Sequence[str] | None = None
    x: Matrix | None = None
    """Numbers ``[n, width]``. A row of zeros means that the node has none."""
    labels: Labels | None = None
    split: Split | None = None

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True, eq=False)
class Edges:
    """All edges of one relation. An undirected edge within a type is stored both ways."""

    index: np.ndarray
    """Source and target positions ``[2, n]``, each within its own node type."""
    text: Sequence[str] | None = None
    labels: Labels | None = None

    def __len__(self) -> int:
        return self.index.shape[1]


@dataclass(frozen=True, eq=False)
class Graph:
    """Typed nodes and edges. Models add each relation's reverse themselves."""

    nodes: dict[str, Nodes]
    edges: dict[Relation, Edges] = field(default_factory=dict)

    @property
    def target(self) -> str:
        """The node type to classify: the first that has labels, or else the first."""
        labelled = (name for name, nodes in self.nodes.items() if nodes.labels is not None)
        return next(labelled, next(iter(self.nodes)))

    @property
    def schema(self) -> Schema:
        labels = self.nodes[self.target].labels
        target_first = {self.target: self.nodes[self.target]} | self.nodes
        return Schema(
            widths={name: 0 if n.x is None else n.x.shape[1] for name, n in target_first.items()},
            relations=tuple(self.edges),
            classes=labels.classes if labels else (),
            multilabel=labels.multilabel if labels else False,
        )
