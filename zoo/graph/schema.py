"""What a model must know about a graph before it sees one."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self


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
    features: str = ""
    """A fingerprint of the fitted features, if known: equal widths may hide other columns."""

    def to_json(self) -> dict[str, Any]:
        """Plain values, from which ``from_json`` makes an equal schema."""
        relations = [list(relation) for relation in self.relations]
        return asdict(self) | {"relations": relations, "classes": list(self.classes)}

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        relations = tuple(Relation(*relation) for relation in values["relations"])
        return cls(**{**values, "relations": relations, "classes": tuple(values["classes"])})

    @property
    def node_types(self) -> tuple[str, ...]:
        return tuple(self.widths)

    @property
    def target(self) -> str:
        """The node type to classify."""
        return self.node_types[0]
