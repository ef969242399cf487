"""A recipe, and the settings of one run of it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lightning import LightningModule

from datamodules.batching import BatchSettings
from datamodules.splits import SplitName
from recipes.core.command import feature_groups
from recipes.core.spaces import LEARNING, Space
from zoo.errors import require_within
from zoo.features import FeatureSettings
from zoo.graph import Schema
from zoo.graph.tables import TableSettings
from zoo.tasks import ClassifierSettings
from zoo.training import TrainerSettings

if TYPE_CHECKING:
    from recipes.core.workflow import Workflow


@dataclass(frozen=True)
class Recipe:
    """A task and its default settings, unbuilt."""

    name: str
    task: Callable[[Schema, Any], LightningModule]
    model: ClassifierSettings
    features: FeatureSettings = field(default_factory=FeatureSettings)
    trainer: TrainerSettings = field(default_factory=TrainerSettings)
    batches: BatchSettings = field(default_factory=BatchSettings)
    space: Space = field(default_factory=LEARNING.copy)
    """What ``recipes.search`` tunes."""

    @property
    def settings_type(self) -> type["RunSettings"]:
        return RunSettings

    @property
    def workflow(self) -> "Workflow":
        from recipes.core.node_workflow import NodeWorkflow  # It imports this module.

        return NodeWorkflow(self)

    @property
    def groups(self) -> dict[str, Any]:
        """The defaults behind each prefix of the dotted names."""
        own = {"model": self.model, "trainer": self.trainer, "batches": self.batches}
        return feature_groups(self.features) | own


@dataclass(frozen=True, kw_only=True)
class CommonSettings:
    """What every recipe is told."""

    data: str = "api-docs"
    """A table, a folder of tables, or a built-in data set; python -m recipes lists those."""
    text_file: Path | None = None
    """For an OGB set, a file of the papers' MAG ids, titles and abstracts, separated by tabs."""
    split: SplitName = "auto"
    """random cuts the labelled nodes 70/10/20 by the seed; same_test does so with seed 0's test
    nodes; published takes the data's own split. auto takes OGB's split or your own if there is one,
    and is otherwise random."""
    seeds: int = 1
    """How many fits to run, with seeds from 0 up."""
    out: Path | None = None
    """The run's folder; by default, a numbered one under runs/."""
    overwrite: bool = False
    """Replace the run that --out holds, unless it is this run, unfinished."""
    report: bool = True
    """Write report.html, for which a node recipe also fits a text-only baseline."""
    table: TableSettings = field(default_factory=TableSettings)
    trainer: TrainerSettings

    def __post_init__(self) -> None:
        require_within("seeds", self.seeds, 1)


@dataclass(frozen=True, kw_only=True)
class RunSettings(CommonSettings):
    """What to run."""

    features: FeatureSettings
    model: ClassifierSettings
    batches: BatchSettings = field(default_factory=BatchSettings)

    @property
    def monitor(self) -> str:
        """The validation score that selects models, or that stands in for the loss."""
        return "macro_f1" if self.trainer.monitor == "macro_f1" else "micro_f1"
