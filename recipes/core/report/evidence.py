"""What the sections of a report read, and what each hands to its template."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from recipes.core.recipe import CommonSettings, RunSettings
from recipes.core.report.tally import as_flags
from recipes.core.results import Result
from recipes.core.search.record import StudyRecord
from zoo.features import Pipeline
from zoo.graph import Graph, Labels, Nodes, Split
from zoo.predictor import Predictor
from zoo.predictor.text.predictor import TextPredictor


class Section(NamedTuple):
    """A part of the page, drawn by ``templates/NAME.html``, which sees the values as ``it``."""

    name: str
    title: str
    values: dict[str, Any]
    template: str | None = None
    """Takes the place of the name in choosing the template."""


class Answers(NamedTuple):
    """The model's answers for some nodes. Each array is ``[nodes, classes]``."""

    truth: np.ndarray
    chosen: np.ndarray
    chances: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Run:
    """A finished run of any recipe."""

    result: Result
    settings: CommonSettings
    graph: Graph
    findings: list[str]
    study: StudyRecord | None = None
    """The search that chose the settings."""

    @property
    def data_name(self) -> str:
        """A built-in set's name, or the last part of a path."""
        return Path(self.result.data).name or self.result.data


@dataclass(frozen=True, kw_only=True)
class Classified(Run):
    """A run that classifies, with the split and the model of its seed 0."""

    split: Split
    predictor: Predictor | TextPredictor

    @property
    def nodes(self) -> Nodes:
        """The nodes to classify."""
        return self.graph.nodes[self.graph.target]

    @property
    def labels(self) -> Labels:
        assert self.nodes.labels is not None
        return self.nodes.labels

    @cached_property
    def test(self) -> Answers:
        chances = self.predictor.scores(self.graph, nodes=self.ids(self.split.test))
        chosen = self.predictor.decide(chances).to_numpy()
        return Answers(as_flags(self.labels, self.split.test), chosen, chances.to_numpy())

    def ids(self, rows: np.ndarray) -> list[str]:
        return [self.nodes.ids[row] for row in rows]

    def class_names(self, flags: np.ndarray) -> list[str]:
        return [self.labels.classes[number] for number in np.flatnonzero(flags)]


@dataclass(frozen=True, kw_only=True)
class Evidence(Classified):
    """A node recipe's run."""

    settings: RunSettings
    predictor: Predictor
    pipeline: Pipeline | None = None
    """As it was fitted: a checkpoint keeps neither its account nor its keywords."""


@dataclass(frozen=True, kw_only=True)
class Ranked(Run):
    """A run that ranks links or label names, with the model of its seed 0."""

    predictor: TextPredictor
