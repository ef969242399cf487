"""What making features cost, and what a user should know about them."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Stage(NamedTuple):
    """One featurizer's work on one node type."""

    name: str
    seconds: float
    """On the clock, so a full cache makes it short."""
    detail: str


@dataclass
class Account:
    """Of one fit or transform."""

    stages: list[Stage] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Sentences that stand alone."""


def share(part: int, whole: int, things: str) -> str:
    """Such as ``3 of 1,200 texts (0.2%)``."""
    return f"{part:,} of {whole:,} {things} ({part / whole:.1%})"
