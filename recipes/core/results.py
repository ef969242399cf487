"""The scores of a run, over its seeds."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any, Final

import numpy as np
import torch
from torchmetrics.functional import f1_score

from zoo.graph import Labels, Split
from zoo.training import Fit


@dataclass(frozen=True)
class Result:
    """What came of a run. Its lists go by seed."""

    recipe: str
    data: str
    folder: Path
    fits: list[Fit]
    majority: list[dict[str, float]]
    """The test scores of always answering the most common training class."""
    feature_seconds: float

    @property
    def metrics(self) -> dict[str, Any]:
        """The content of metrics.json."""
        return {
            "recipe": self.recipe,
            "data": self.data,
            "seeds": list(range(len(self.fits))),
            "val": summarise([fit.val for fit in self.fits]),
            "test": summarise([fit.test for fit in self.fits]),
            "seconds": {
                "features": round(self.feature_seconds, 2),
                "fit": round(sum(fit.seconds for fit in self.fits), 2),
            },
        }


def summarise(by_seed: list[dict[str, float]]) -> dict[str, dict[str, Any]]:
    """Each score's mean, population standard deviation and values."""
    scores = {name: [seed[name] for seed in by_seed] for name in by_seed[0] if name != "loss"}
    return {
        name: {"mean": fmean(values), "std": pstdev(values), "values": values}
        for name, values in scores.items()
    }


def majority_scores(labels: Labels, split: Split) -> dict[str, float]:
    """Score the most common training class as the answer for every test node."""
    train, truth = labels.values[split.train], torch.tensor(labels.values[split.test])
    if labels.multilabel:
        answer = torch.zeros_like(truth)
        answer[:, train.sum(0).argmax()] = 1
    else:
        answer = torch.full_like(truth, int(np.bincount(train).argmax()))
    kind: Final = "multilabel" if labels.multilabel else "multiclass"
    size = len(labels.classes)
    return {
        f"{average}_f1": f1_score(
            answer, truth, kind, num_classes=size, num_labels=size, average=average
        ).item()
        for average in ("micro", "macro")
    }
