"""What making features cost, and what a user should know about them."""

from dataclasses import dataclass, field
from time import perf_counter
from typing import NamedTuple


class Stage(NamedTuple):
    """One featurizer's work on one node type, or one step of its work on the whole graph."""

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
    gates: dict[str, dict[str, float]] = field(default_factory=dict)
    """By node type, each Prop-GNN channel's mean gate over the texts that are no anchors."""
    llm_tokens: int = 0
    """What the LLM would read and write, given an empty cache."""


class Laps:
    """Records steps that follow one another."""

    def __init__(self, account: Account, part: str) -> None:
        self._account, self._part = account, part
        self._start = perf_counter()

    def end(self, step: str, detail: str) -> None:
        start, self._start = self._start, perf_counter()
        self._account.stages.append(Stage(f"{self._part}: {step}", self._start - start, detail))


def share(part: int, whole: int, things: str) -> str:
    """Such as ``3 of 1,200 texts (0.2%)``."""
    return f"{part:,} of {whole:,} {things} ({part / whole:.1%})"
