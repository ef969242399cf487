"""What a run leaves beside its scores. A step that was done before is not done again."""

from functools import cached_property

import numpy as np
from lightning import LightningModule

from datamodules import NodeDataModule
from recipes.core.features import write_keywords
from recipes.core.folder import RunFolder
from recipes.core.recipe import RunSettings
from recipes.core.results import Result
from recipes.core.scoring import majority_class
from recipes.core.search.record import StudyRecord
from recipes.core.sources import absolute, from_anywhere
from zoo.graph import Graph, Labels
from zoo.predictor import Predictor
from zoo.predictor.predictor import SEPARATOR
from zoo.storage import write_csv
from zoo.tasks import NodeClassifier


class Outputs:
    """Writes seed 0's model, its predictions, the keywords and the report.

    Args:
        graph: As it was read, without features.
        data: Seed 0's.
    """

    def __init__(
        self, folder: RunFolder, settings: RunSettings, graph: Graph, data: NodeDataModule
    ) -> None:
        self.folder, self.settings, self.graph, self.data = folder, settings, graph, data
        labels = graph.nodes[graph.target].labels
        assert labels is not None
        self.labels = labels

    @cached_property
    def predictor(self) -> Predictor:
        """Read back from disk, so that a resumed run writes just what an unbroken one does."""
        return Predictor.load(self.folder.checkpoint)

    def save_model(self, task: LightningModule, recipe: str) -> None:
        assert isinstance(task, NodeClassifier)
        info = {
            "recipe": recipe,
            "data": from_anywhere(self.settings.data),
            "majority_class": self.labels.classes[majority_class(self.labels, self.data.split)],
        }
        if self.settings.text_file:
            info["text_file"] = str(absolute(self.settings.text_file))
        self.folder.seeds_folder.mkdir(exist_ok=True)  # Marks even half a checkpoint as this run's.
        Predictor.from_fit(task, self.data, info=info).save(self.folder.checkpoint)

    def write_predictions(self) -> None:
        """Every target node's prediction, beside its given label and its part of the split."""
        if self.folder.finished or self.folder.predictions_file.exists():
            return
        frame = self.predictor.predict(self.graph)
        parts = np.full(len(frame), "", object)
        for name, rows in vars(self.data.split).items():
            parts[rows] = name
        write_csv(
            frame.assign(given_label=_names(self.labels), split=parts), self.folder.predictions_file
        )

    def write_keywords(self) -> None:
        if (keywords := self.data.pipeline.keywords) and not self.folder.finished:
            write_keywords(keywords, self.graph, self.folder.keywords_file)

    def text_only_scores(self, seed: int) -> dict[str, float]:
        from recipes.core.report import text_only_scores  # Runs without a report skip its imports.

        if (scores := self.folder.read_baseline(seed)) is None:
            scores = text_only_scores(self.settings, self.data.with_seed(seed))
            self.folder.write_baseline(seed, scores)
        return scores

    def write_report(self, result: Result, findings: list[str], study: StudyRecord | None) -> None:
        from recipes.core.report import write_report

        if not self.folder.report_file.exists():
            write_report(
                self.folder.report_file,
                result=result,
                settings=self.settings,
                graph=self.graph,
                split=self.data.split,
                predictor=self.predictor,
                findings=findings,
                pipeline=self.data.pipeline,
                study=study,
            )


def _names(labels: Labels) -> list[str]:
    if labels.multilabel:
        classes = np.array(labels.classes, object)
        return [SEPARATOR.join(classes[flags > 0]) for flags in labels.values]
    return [labels.classes[number] if number >= 0 else "" for number in labels.values]
