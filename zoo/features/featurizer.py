"""The interface that each kind of feature implements."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from zoo.features.settings import FeatureSettings
from zoo.features.workshop import Workshop
from zoo.graph import Graph, Matrix, Nodes

State = dict[str, Any]
"""What fitting learnt: numeric arrays and JSON values only, so that a checkpoint can hold it."""

Fitted = tuple[State, Matrix]


class Column(NamedTuple):
    """What one feature stands for."""

    part: str
    """The featurizer that makes it."""
    name: str


@dataclass(frozen=True)
class Featurizer(ABC):
    """One source of features for one node type at a time. It never reads labels."""

    settings: FeatureSettings
    workshop: Workshop

    needs: ClassVar[str]
    """What the nodes must have, for messages."""
    reads: ClassVar[Literal["text", "x", "numeric", "edges"]]

    @abstractmethod
    def fit_transform(self, graph: Graph, node_type: str) -> Fitted | None:
        """Learn from a type's nodes and give their rows, or None if they lack what this needs."""

    @abstractmethod
    def transform(self, graph: Graph, node_type: str, state: State) -> Matrix:
        """Give float32 rows, each independent of the others, and zero if its node has nothing."""

    @abstractmethod
    def columns(self, node_type: str, state: State) -> list[str]:
        """Name the columns, in order."""


def texts_of(nodes: Nodes) -> list[str]:
    """The nodes' texts, blank if they have none."""
    return [""] * len(nodes) if nodes.text is None else list(nodes.text)


def written(texts: list[str]) -> np.ndarray:
    """Flag the texts that are not blank."""
    return np.array([bool(text.strip()) for text in texts], bool)
