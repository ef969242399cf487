"""The losses and validation scores by epoch."""

from typing import Any, NamedTuple

import numpy as np

from recipes.core.report.axis import Axis
from recipes.core.report.evidence import Evidence, Run, Section
from recipes.core.report.sections.scores import TITLES
from zoo.training import Fit

MAX_SEEDS, MAX_POINTS = 5, 250


class Panel(NamedTuple):
    """A chart, drawn if the task logged any of its series."""

    title: str
    unit: str
    series: dict[str, str]
    """Legend entries by logged name."""
    caption: str
    factor: float = 1


def training(run: Evidence) -> Section:
    """A chart for each kind of logged value."""
    logged = run.result.fits[0].history[0]
    # Where the loss has several terms, this one alone compares with the validation loss.
    fitted = "train/prediction" if "train/prediction" in logged else "train/loss"
    panels = [
        Panel(
            "Classification loss",
            "Cross-entropy",
            {fitted: "Training", "val/loss": "Validation"},
            "How wrong the answers are; lower is better. Training is made harder on purpose, so "
            "its line may lie higher. If only the validation line rises, the model is memorising.",
        ),
        Panel(
            "Validation score",
            "F1 (%)",
            {"val/micro_f1": "Micro-F1", "val/macro_f1": "Macro-F1"},
            "Scores on nodes that the model does not train on; higher is better. If they are "
            "still climbing at the end, train for longer.",
            factor=100,
        ),
        Panel(
            "Reconstruction loss",
            "Cosine error",
            {"train/reconstruction": "Features", "train/latent": "Embeddings"},
            "A side exercise that needs no labels: some nodes are hidden, and the model restores "
            "them from their neighbours. Lower is better.",
        ),
        Panel(
            "Link loss",
            "Loss",
            {"train/edges": "Training"},
            "How badly the model tells real links from random pairs. It practises that before "
            "epoch 1, so a flat line is normal.",
        ),
    ]
    return _section(run, panels, "one pass over the training nodes")


def text_training(run: Run) -> Section:
    """The same for a graph language model."""
    scored = [name for name in TITLES if name in run.result.fits[0].val]
    panels = [
        Panel(
            "Loss",
            "Cross-entropy",
            {"train/loss": "Training", "val/loss": "Validation"},
            "How wrong the answers are; lower is better. The two may be taken among different "
            "numbers of candidates, so compare their trends. If only the validation line rises, "
            "the model is memorising.",
        ),
        Panel(
            "Validation score",
            "Score (%)",
            {f"val/{name}": TITLES[name] for name in scored[:2]},
            "Scores on what the model does not train on; higher is better. If they are still "
            "climbing at the end, train for longer.",
            factor=100,
        ),
    ]
    return _section(
        run, panels, "one pass over the training data, or batches.steps steps if that is fewer"
    )


def _section(run: Run, panels: list[Panel], epoch: str) -> Section:
    fits = run.result.fits[:MAX_SEEDS]
    logged = fits[0].history[0]
    charts = [_chart(panel, fits) for panel in panels if panel.series.keys() & logged.keys()]
    return Section("training", "Training", {"charts": charts, "seeds": len(fits), "epoch": epoch})


def _chart(panel: Panel, fits: list[Fit]) -> dict[str, Any]:
    series = {
        label: [panel.factor * np.array([epoch[name] for epoch in fit.history]) for fit in fits]
        for name, label in panel.series.items()
        if name in fits[0].history[0]
    }
    everything = np.concatenate([values for by_seed in series.values() for values in by_seed])
    x = Axis.covering(0, max(fit.epochs for fit in fits), min_step=1)
    y = Axis.covering(everything.min() if panel.factor > 1 else 0, everything.max())

    def line(values: np.ndarray) -> str:
        spaced = np.linspace(0, len(values) - 1, MAX_POINTS, dtype=int)
        kept = np.union1d(spaced, [values.argmin(), values.argmax()])
        return " ".join(
            f"{1000 * x.share(n + 1):.0f},{1000 * (1 - y.share(values[n])):.0f}" for n in kept
        )

    best = fits[0].best_epoch
    lines = [
        {"label": label, "seeds": list(map(line, by_seed)), "chosen": by_seed[0][best - 1]}
        for label, by_seed in series.items()
    ]
    return {"panel": panel, "x": x, "y": y, "lines": lines}
