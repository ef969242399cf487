"""What each text feature scores and costs, and how many keywords are enough (Tables 4.2-4.5).

    python -m benchmarks.cost_benefit --llm HuggingFaceTB/SmolLM2-360M-Instruct
    python -m benchmarks.cost_benefit --llm HuggingFaceTB/SmolLM2-360M-Instruct --parts [costs]

Only costs needs a quiet machine. An interrupted run goes on where it stopped. Delete --out after
changing the code.
"""

import statistics
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from jsonargparse import auto_cli

from benchmarks.comparison import gain_cells, mean_and_error, print_header, print_row
from benchmarks.study import Study, kilobytes
from datamodules import NodeDataModule
from recipes.classify import recipe
from recipes.core import configure, fit_seed
from recipes.core.features import uses_llm

Part = Literal["accuracy", "sweep", "costs"]

PIPELINES = ("tfidf", "keywords", "keywords_dense", "sbert", "tfidf+sbert", "tfidf+keywords")
TIMED_EPOCHS, TIMED_FITS = 30, 3


def accuracy(study: Study, pipelines: tuple[str, ...], backbones: tuple[str, ...]) -> None:
    """Print each pipeline's micro-F1 on each backbone."""
    print_header("Features", "Backbone", "Validation", "Test", "Against tfidf", "By split")
    tfidf = study.data({"features": "tfidf"})
    for name in pipelines:
        data = study.data({"features": name})
        for backbone in backbones:
            print_row([name, backbone, *_score_cells(study, data, tfidf, backbone)])


def sweep(study: Study, counts: tuple[int, ...]) -> None:
    """Print GAT's micro-F1 by the number of keywords."""
    print_header("K", "Keywords a text", "kB", "Validation", "Test", "Against tfidf", "By split")
    tfidf = study.data({"features": "tfidf"})
    # Largest first, since a grounded list holds every shorter one.
    for count in sorted(counts, reverse=True):
        data = study.data({"features": "keywords", "features.num_keywords": count})
        found = np.mean([len(each) for lists in data.pipeline.keywords.values() for each in lists])
        cells = _score_cells(study, data, tfidf, "gat")
        print_row([count, f"{found:.1f}", kilobytes(data.graph), *cells])


def costs(study: Study, pipelines: tuple[str, ...], backbones: tuple[str, ...], asked: int) -> None:
    """Print the seconds to featurise with no cache, the bytes, and the time of an epoch."""
    print_header("Features", "LLM s", "Other s", "kB", *(f"{name} epoch ms" for name in backbones))
    modules = {name: study.data({"features": name}) for name in pipelines}
    key = {"features": [data.schema.features for data in modules.values()], "on": backbones}
    epochs = study.kept(key, lambda: _epoch_seconds(study, modules, backbones))
    for name, data in modules.items():
        features = study.settings({"features": name}).features
        llm = study.llm_seconds(asked) if uses_llm(features) else 0.0
        other = study.other_seconds(features)
        times = (f"{1000 * statistics.median(epochs[name][each]):.1f}" for each in backbones)
        print_row([name, f"{llm:,.0f}", f"{other:,.2f}", kilobytes(data.graph), *times])


def _score_cells(
    study: Study, data: NodeDataModule, baseline: NodeDataModule, backbone: str
) -> list[str]:
    validation, test = study.tuned(data, backbone)
    gain = gain_cells(test, study.tuned(baseline, backbone)[1])
    return [mean_and_error(validation), mean_and_error(test), *gain]


def _epoch_seconds(
    study: Study, modules: dict[str, NodeDataModule], backbones: tuple[str, ...]
) -> dict[str, dict[str, list[float]]]:
    """Of training and validating, with the pipelines in turns."""
    times: dict[str, dict[str, list[float]]] = {name: {} for name in modules}
    for backbone in backbones * TIMED_FITS:
        fixed = {"trainer.max_epochs": TIMED_EPOCHS, "trainer.patience": None}
        settings = configure(recipe, study.shared | fixed | {"model.backbone": backbone})
        for name, data in modules.items():
            _, fit = fit_seed(recipe, settings, data, test=False)
            times[name].setdefault(backbone, []).append(fit.seconds / fit.epochs)
    return times


def main(
    data: str = "citeseer",
    llm: str | None = None,
    llm_url: str | None = None,
    parts: tuple[Part, ...] = ("accuracy", "sweep"),
    pipelines: tuple[str, ...] = PIPELINES,
    backbones: tuple[str, ...] = ("gcn", "gat", "sage"),
    counts: tuple[int, ...] = (5, 10, 15, 20, 25, 30),
    seeds: int = 5,
    timed_texts: int = 256,
    out: Path = Path("runs/benchmarks/cost_benefit"),
) -> None:
    """Print a table for each part. Scores are means with their standard errors.

    Args:
        counts: The values of K that sweep tries.
        timed_texts: How many texts costs puts to the LLM afresh. Its time is scaled up from them.
    """
    study = Study.of(data, llm, llm_url, seeds, out)
    tables = {
        "accuracy": partial(accuracy, study, pipelines, backbones),
        "sweep": partial(sweep, study, counts),
        "costs": partial(costs, study, pipelines, backbones, timed_texts),
    }
    for part in parts:
        tables[part]()
        print()


if __name__ == "__main__":
    auto_cli(main)
