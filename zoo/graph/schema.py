"""What a model must know about a graph before it sees one."""

from dataclasses import dataclass
from typing import NamedTuple


class Relation(NamedTuple):
    """A kind of edge, as in PyG: source type, name, target type."""

    source: str
    name: str
    target: str


@dataclass(frozen=True)
class Schema:
    """A graph's types, feature widths and classes, without its rows."""

    widths: dict[str, int]
    """Feature width per node type, 0 for a featureless one. The type to classify comes first."""
    relations: tuple[Relation, ...]
    classes: tuple[str, ...]
    multilabel: bool = False

    @property
    def node_types(self) -> tuple[str, ...]:
        return tuple(self.widths)

    @property
    def target(self) -> str:
        """The node type to classify."""
        return self.node_types[0]
