"""The interface that each kind of feature implements."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from zoo.features.settings import FeatureSettings
from zoo.graph import Graph, Matrix

State = dict[str, Any]
"""What fitting learnt: numeric arrays and JSON values only, so that a checkpoint can hold it."""

Fitted = tuple[State, Matrix]


@dataclass(frozen=True)
class Featurizer(ABC):
    """One source of features for one node type at a time. It never reads labels."""

    settings: FeatureSettings
    train: np.ndarray | None = None
    """The training rows of the target type, if known."""

    needs: ClassVar[str]
    """What the nodes must have, for messages."""

    @abstractmethod
    def fit_transform(self, graph: Graph, node_type: str) -> Fitted | None:
        """Learn from a type's nodes and give their rows, or None if they lack what this needs."""

    @abstractmethod
    def transform(self, graph: Graph, node_type: str, state: State) -> Matrix:
        """Give float32 rows, each independent of the others, and zero if its node has nothing."""
