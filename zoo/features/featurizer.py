"""The interface that each kind of feature implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from zoo.features.settings import FeatureSettings
from zoo.features.workshop import Workshop
from zoo.graph import Graph, Matrix, Nodes

State = dict[str, Any]
"""What fitting learnt: numeric arrays and JSON values only, so that a checkpoint can hold it."""

Fitted = tuple[State, Matrix]

WordEmbedder = Callable[[Sequence[str]], np.ndarray]
"""Gives a unit row for each word."""


class Column(NamedTuple):
    """What one feature stands for."""

    part: str
    """The featurizer that makes it."""
    name: str


@dataclass(frozen=True)
class Source(ABC):
    """One source of features. It never reads labels."""

    settings: FeatureSettings
    workshop: Workshop

    needs: ClassVar[str]
    """What the nodes must have, for messages."""
    reads: ClassVar[Literal["text", "x", "numeric", "edges"]]

    @abstractmethod
    def columns(self, node_type: str, state: State) -> list[str]:
        """Name the columns, in order."""

    def word_embedder(self, state: State) -> WordEmbedder | None:
        """If the columns mean nothing one by one, a way to place words among them."""
        return None


class Featurizer(Source):
    """Features for one node type at a time."""

    @abstractmethod
    def fit_transform(self, graph: Graph, node_type: str) -> Fitted | None:
        """Learn from a type's nodes and give their rows, or None if they lack what this needs."""

    @abstractmethod
    def transform(self, graph: Graph, node_type: str, state: State) -> Matrix:
        """Give float32 rows, each independent of the others, and zero if its node has nothing."""


def texts_of(nodes: Nodes) -> list[str]:
    """The nodes' texts, blank if they have none."""
    return [""] * len(nodes) if nodes.text is None else list(nodes.text)


def locate(hashes: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The place of each hash among one or more sorted ones, or -1."""
    places = among.searchsorted(hashes).clip(max=len(among) - 1)
    return np.where(among[places] == hashes, places, -1)


def embedding_columns(width: int) -> list[str]:
    """Names for columns that mean nothing one by one."""
    return [f"embedding[{number}]" for number in range(width)]
