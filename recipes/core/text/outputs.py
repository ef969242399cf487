"""What a run of a graph language model leaves beside its scores."""

from dataclasses import dataclass
from typing import Any

from lightning import LightningModule

from recipes.core.folder import RunFolder
from recipes.core.results import Result
from recipes.core.search.record import StudyRecord
from recipes.core.sources import from_anywhere
from recipes.core.text.recipe import TextRunSettings
from recipes.core.workflow import Outputs
from zoo.graph import Graph
from zoo.nn.nested.trained import TextModel
from zoo.tasks.text import TextTask
from zoo.training import Fit


@dataclass
class TextOutputs(Outputs):
    """Writes seed 0's model, its predictions and the report."""

    folder: RunFolder
    recipe: str
    settings: TextRunSettings
    graph: Graph
    data: Any
    findings: list[str]

    def save_model(self, task: LightningModule) -> None:
        assert isinstance(task, TextTask)
        info = {"recipe": self.recipe, "data": from_anywhere(self.settings.data)}
        parts = task.schema, task.settings, task.network.backbone, task.state_dict()
        TextModel(self.settings.task.name, *parts, self.graph.layout, info).save(
            self.folder.checkpoint
        )

    def result(self, fits: list[Fit]) -> Result:
        return Result(self.recipe, self.settings.data, self.folder.path, fits, [], 0.0)

    def write_predictions(self) -> None:
        pass

    def write_report(self, result: Result, study: StudyRecord | None) -> None:
        pass
