"""What a run of a node recipe leaves beside its scores."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from lightning import LightningModule

from datamodules import NodeDataModule
from datamodules.splits import draw_split, learnable_labels
from recipes.core.features import write_keywords
from recipes.core.folder import RunFolder
from recipes.core.recipe import CommonSettings, RunSettings
from recipes.core.results import Result, majority_scores
from recipes.core.scoring import majority_class
from recipes.core.search.record import StudyRecord
from recipes.core.sources import absolute, from_anywhere
from recipes.core.workflow import Outputs
from zoo.graph import Graph, Labels, Split
from zoo.predictor import Predictor
from zoo.predictor.verdicts import SEPARATOR
from zoo.storage import fingerprint, write_csv
from zoo.tasks import NodeClassifier
from zoo.training import Fit


@dataclass
class NodeOutputs(Outputs):
    """Writes seed 0's model, its predictions, the keywords and the report."""

    folder: RunFolder
    recipe: str
    settings: RunSettings
    graph: Graph
    """As it was read, without features."""
    data: NodeDataModule
    findings: list[str]
    feature_seconds: float

    @property
    def labels(self) -> Labels:
        return learnable_labels(self.graph)

    @property
    def recorded(self) -> tuple[RunSettings, str | None]:
        # The mode changes the result, so a rerun on other hardware must not choose it again.
        batches, keywords = (
            replace(self.settings.batches, mode=self.data.mode),
            self.data.pipeline.keywords,
        )
        return replace(self.settings, batches=batches), fingerprint(keywords) if keywords else None

    @cached_property
    def predictor(self) -> Predictor:
        """Read back from disk, so that a resumed run writes just what an unbroken one does."""
        return Predictor.load(self.folder.checkpoint)

    def save_model(self, task: LightningModule) -> None:
        assert isinstance(task, NodeClassifier)
        info = model_info(self.recipe, self.settings, self.graph, self.data.split)
        Predictor.from_fit(task, self.data, info=info).save(self.folder.checkpoint)

    def result(self, fits: list[Fit]) -> Result:
        splits = (draw_split(self.graph, self.settings.split, seed) for seed in range(len(fits)))
        majority = [majority_scores(self.labels, split) for split in splits]
        run = self.recipe, self.settings.data, self.folder.path
        return Result(*run, fits, majority, self.feature_seconds)

    def with_baselines(self, result: Result) -> Result:
        return replace(result, text_only=list(map(self._text_only_scores, range(len(result.fits)))))

    def write_predictions(self) -> None:
        """Every target node's prediction, beside its given label and its part of the split."""
        if keywords := self.data.pipeline.keywords:
            write_keywords(keywords, self.graph, self.folder.keywords_file)
        if self.folder.predictions_file.exists():
            return
        frame = self.predictor.predict(self.graph)
        write_csv(beside_labels(frame, self.labels, self.data.split), self.folder.predictions_file)

    def _text_only_scores(self, seed: int) -> dict[str, float]:
        from recipes.core.report import text_only_scores  # Runs without a report skip its imports.

        if (scores := self.folder.read_baseline(seed)) is None:
            scores = text_only_scores(self.settings, self.data.with_seed(seed))
            self.folder.write_baseline(seed, scores)
        return scores

    def write_report(self, result: Result, study: StudyRecord | None) -> None:
        from recipes.core.report import write_report

        write_report(
            self.folder.report_file,
            result=result,
            settings=self.settings,
            graph=self.graph,
            split=self.data.split,
            predictor=self.predictor,
            findings=self.findings,
            pipeline=self.data.pipeline,
            study=study,
        )


def model_info(
    recipe: str, settings: CommonSettings, graph: Graph, split: Split | None
) -> dict[str, str]:
    """What ``predict`` needs to know of a run. Only one that classifies has a split."""
    info = {"recipe": recipe, "data": from_anywhere(settings.data)}
    if split is not None:
        labels = learnable_labels(graph)
        info["majority_class"] = labels.classes[majority_class(labels, split)]
    if settings.text_file:
        info["text_file"] = str(absolute(settings.text_file))
    return info


def beside_labels(predictions: pd.DataFrame, labels: Labels, split: Split) -> pd.DataFrame:
    """Add each node's given label and its part of the split."""
    parts = np.full(len(predictions), "", object)
    for name, rows in vars(split).items():
        parts[rows] = name
    return predictions.assign(given_label=_names(labels), split=parts)


def _names(labels: Labels) -> list[str]:
    if labels.multilabel:
        classes = np.array(labels.classes, object)
        return [SEPARATOR.join(classes[flags > 0]) for flags in labels.values]
    return [labels.classes[number] if number >= 0 else "" for number in labels.values]
