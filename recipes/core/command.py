"""What the parser needs to know of a recipe or a tool."""

from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from zoo.features import FeatureSettings

Settings = TypeVar("Settings", covariant=True)


class Command(Protocol[Settings]):
    """Anything that flags, a YAML file and a preset configure."""

    @property
    def name(self) -> str:
        """Its module in ``recipes``."""

    @property
    def settings_type(self) -> type[Settings]:
        """A dataclass with ``data``, ``table``, its own plain flags, and the groups."""

    @property
    def groups(self) -> dict[str, Any]:
        """The defaults behind each prefix of the dotted names."""


@dataclass(frozen=True)
class Tool(Generic[Settings]):
    """A command that trains no model of its own."""

    name: str
    settings_type: type[Settings]
    groups: dict[str, Any]


def feature_groups(features: FeatureSettings) -> dict[str, Any]:
    """The LLM is a field of the features, but its flags have a prefix of their own."""
    return {"features": features, "llm": features.llm}
