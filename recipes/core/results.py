"""The scores of a run, over its seeds."""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any

from recipes.core.scoring import constant_scores, majority_class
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
    text_only: list[dict[str, float]] = field(default_factory=list)
    """The test scores of a baseline that sees no links; empty for a run without a report."""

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
    truth = Labels(labels.classes, labels.values[split.test])
    return constant_scores(majority_class(labels, split), truth)
