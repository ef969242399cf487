"""What a run of a graph language model leaves beside its scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from lightning import LightningModule

from datamodules.splits import learnable_labels
from recipes.core.folder import RunFolder
from recipes.core.outputs import beside_labels, model_info
from recipes.core.results import Result, majority_scores
from recipes.core.search.record import StudyRecord
from recipes.core.text.recipe import TextRunSettings
from recipes.core.workflow import Outputs
from zoo.graph import Graph
from zoo.predictor import TextPredictor
from zoo.storage import write_csv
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

    @cached_property
    def predictor(self) -> TextPredictor:
        """Read back from disk, so that a resumed run writes just what an unbroken one does."""
        return TextPredictor.load(self.folder.checkpoint, **self._placement)

    def save_model(self, task: LightningModule) -> None:
        assert isinstance(task, TextTask)
        split = self.data.split if self._classifies else None
        info = model_info(self.recipe, self.settings, self.graph, split)
        TextPredictor.from_fit(task, self.data, info=info, **self._placement).save(
            self.folder.checkpoint
        )

    def result(self, fits: list[Fit]) -> Result:
        majority = [
            majority_scores(learnable_labels(self.graph), self.data.with_seed(seed).split)
            for seed in range(len(fits) if self._classifies else 0)
        ]
        return Result(self.recipe, self.settings.data, self.folder.path, fits, majority, 0.0)

    def write_predictions(self) -> None:
        """Every node's label, or its best links or label names, from the graph with all edges."""
        if self.folder.predictions_file.exists():
            return
        predictor, graph = self.predictor, self.graph
        if self._classifies:
            frame = beside_labels(
                predictor.predict(graph), learnable_labels(graph), self.data.split
            )
        else:
            predictor.warm_up(graph)
            frame = pd.concat(
                predictor.predict(graph, relation=r) for r in predictor.main_relations
            )
        write_csv(frame, self.folder.predictions_file)

    def write_report(self, result: Result, study: StudyRecord | None) -> None:
        from recipes.core.report import write_text_report  # Runs without one skip its imports.
        from recipes.core.report.evidence import Classified, Ranked

        known: dict[str, Any] = {"result": result, "settings": self.settings, "graph": self.graph}
        known |= {"findings": self.findings, "study": study, "predictor": self.predictor}
        run = Classified(**known, split=self.data.split) if self._classifies else Ranked(**known)
        write_text_report(self.folder.report_file, run)

    @property
    def _classifies(self) -> bool:
        return self.settings.task.name == "classify"

    @property
    def _placement(self) -> dict[str, Any]:
        trainer = self.settings.trainer
        return {"device": trainer.device_type, "exact": trainer.decided_precision == "32-true"}
