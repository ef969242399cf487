"""A study's finished trials, as the terminal, trials.csv and the report read them."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

from optuna.distributions import BaseDistribution

State = Literal["COMPLETE", "PRUNED", "FAIL"]


@dataclass(frozen=True)
class TrialRecord:
    """One finished trial."""

    number: int
    state: State
    params: Mapping[str, Any]
    """By the flags' dotted names."""
    score: float | None
    """The mean validation score: so far, if the trial was pruned, and None if it failed."""
    seconds: float = 0.0
    tokens: int | None = None
    """What the LLM reads and writes for these features, given an empty cache."""
    reason: str = ""
    """Why it failed."""


@dataclass(frozen=True)
class StudyRecord:
    """The finished trials in order of number. Trial 0 has the settings that the search began at."""

    trials: list[TrialRecord]
    space: Mapping[str, BaseDistribution]
    monitor: str
    """The name of the score, such as ``micro_f1``. Higher is better."""
    cost_aware: bool = False

    @property
    def complete(self) -> list[TrialRecord]:
        return [trial for trial in self.trials if trial.state == "COMPLETE"]

    @property
    def winner(self) -> TrialRecord:
        """The best complete trial. Of equals, the cheapest and then the earliest."""
        return min(self.complete, key=lambda trial: (-(trial.score or 0), trial.tokens or 0))

    @property
    def front(self) -> list[TrialRecord]:
        """The trials that none beats in both score and tokens, cheapest first."""
        front: list[TrialRecord] = []
        priced = [trial for trial in self.complete if trial.tokens is not None]
        for trial in sorted(priced, key=lambda trial: (trial.tokens, -(trial.score or 0))):
            if not front or (trial.score or 0) > (front[-1].score or 0):
                front.append(trial)
        return front

    @property
    def tokens_per_point(self) -> list[float | None]:
        """What a point of score costs on the way to each trial of the front from the one before."""
        front = self.front
        steps = [
            ((after.tokens or 0) - (before.tokens or 0))
            / (100 * ((after.score or 0) - (before.score or 0)))
            for before, after in pairwise(front)
        ]
        return [None, *steps] if front else []
