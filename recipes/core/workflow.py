"""What a run or a search asks of a family of recipes: its data, its task and its outputs."""

from abc import ABC, abstractmethod
from typing import Any, Protocol, Self

from lightning import LightningModule
from rich.console import Console

from recipes.core.command import Command
from recipes.core.folder import RunFolder
from recipes.core.results import Result
from recipes.core.search.record import StudyRecord
from recipes.core.spaces import Space
from zoo.graph import Graph
from zoo.training import Fit, Team, TrainerSettings


class SeededData(Protocol):
    """A LightningDataModule under one seed."""

    seed: int

    def with_seed(self, seed: int) -> Self: ...


class Outputs(ABC):
    """What a run leaves beside its scores. A step that was done before is not done again."""

    folder: RunFolder
    settings: Any
    data: Any
    """Seed 0's."""

    @property
    def recorded(self) -> tuple[Any, str | None]:
        """The settings for config.yaml, and the fingerprint of an LLM's keywords, if any."""
        return self.settings, None

    @abstractmethod
    def save_model(self, task: LightningModule) -> None:
        """Keep seed 0's fitted task as the checkpoint."""

    @abstractmethod
    def result(self, fits: list[Fit]) -> Result:
        """The run's scores."""

    def with_baselines(self, result: Result) -> Result:
        """Add the scores that the report compares with."""
        return result

    @abstractmethod
    def write_predictions(self) -> None:
        """Write predictions.csv, and whatever goes with it."""

    @abstractmethod
    def write_report(self, result: Result, study: StudyRecord | None) -> None:
        """Write report.html."""


class Workflow(ABC):
    """Every ``settings`` here is of the recipe's ``settings_type``."""

    @abstractmethod
    def graph_of(self, settings: Any, read: Graph) -> Graph:
        """The graph to learn from."""

    @abstractmethod
    def check(self, settings: Any, graph: Graph) -> None:
        """Refuse what can be refused before any long work."""

    @abstractmethod
    def heading(self, settings: Any, graph: Graph) -> str:
        """The comments that start config.yaml, for settings that are not yet pinned."""

    @abstractmethod
    def pinned(self, settings: Any) -> Any:
        """Name the very models that will run."""

    def continued(self, settings: Any, saved: str, wanted: str) -> Any:
        """Take over what an earlier attempt, with the config ``saved``, chose for itself."""
        return settings

    def uses_llm(self, settings: Any) -> bool:
        return False

    @abstractmethod
    def has_own_split(self, settings: Any, graph: Graph) -> bool:
        """Whether the split ``auto`` gives every seed the same test set."""

    @abstractmethod
    def lead(
        self, folder: RunFolder, settings: Any, graph: Graph, team: Team, console: Console
    ) -> Outputs:
        """Make seed 0's data, and tell the user about it."""

    def follow(self, settings: Any, graph: Graph, team: Team) -> tuple[Any, SeededData]:
        """Another process's part in ``lead``. Gives the settings that the leader has settled."""
        settings = team.share()
        return settings, self.data(settings, graph, {})

    @abstractmethod
    def data(self, settings: Any, graph: Graph, space: Space) -> SeededData:
        """Seed 0's data, in one process.

        Args:
            space: What other trials may vary, so that work for them can be done at once.
        """

    @abstractmethod
    def data_key(self, settings: Any) -> object:
        """Equal for the trials of a search that can share their data."""

    def depends_on_service(self, settings: Any) -> bool:
        """Whether making the data may fail for a while, through no fault of the settings."""
        return False

    def llm_tokens(self, data: Any) -> int:
        return 0

    @abstractmethod
    def build(
        self, settings: Any, data: Any, team: Team
    ) -> tuple[LightningModule, TrainerSettings]:
        """The task under the data's seed, and how to train it."""


class AnyRecipe(Command[Any], Protocol):
    """A recipe of any family."""

    @property
    def space(self) -> Space: ...

    @property
    def workflow(self) -> Workflow: ...
