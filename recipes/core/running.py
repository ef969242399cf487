"""One run: read the data, fit each seed, and record the scores."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from lightning import Callback
from rich.console import Console

from datamodules import NodeDataModule, load
from recipes.core.config_file import format_config
from recipes.core.configuration import configure
from recipes.core.display import data_summary, result_table
from recipes.core.folder import claim_folder
from recipes.core.recipe import Recipe, RunSettings
from recipes.core.results import Result, majority_scores
from zoo.graph import Graph
from zoo.storage import fingerprint
from zoo.training import Fit, ProgressReport, fit

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData

IN_MEMORY = "in-memory"
"""Stands for a data set's name when a run is given the graph itself."""


def run(
    recipe: Recipe,
    overrides: Mapping[str, Any] | None = None,
    *,
    graph: "Graph | Data | HeteroData | None" = None,
    callbacks: Sequence[Callback] = (),
    console: Console | None = None,
) -> Result:
    """Run a recipe as its command does, going on from an interrupted run of the same settings.

    Args:
        recipe: Such as ``recipes.ssda_gat.recipe``.
        overrides: By the flags' names, such as ``{"seeds": 5, "model.dropout": 0.2}``.
        graph: Takes the place of the data set that ``data`` names.
        callbacks: Added to every seed's Trainer.
        console: Where to print; ``Console(quiet=True)`` prints nothing.
    """
    console = console or Console()
    if graph is None:
        settings = configure(recipe, overrides)
        graph = load(settings.data, published_split=settings.split == "published")
    else:
        settings = configure(recipe, {**(overrides or {}), "data": IN_MEMORY})
        graph = graph if isinstance(graph, Graph) else Graph.from_pyg(graph)
    config = f"# recipe: {recipe.name}\n# graph: {fingerprint(graph)}\n{format_config(settings)}"

    with claim_folder(settings.out, f"{recipe.name}-{settings.data}", config) as folder:
        start = time.monotonic()
        data = NodeDataModule(graph, settings.features, settings.split)
        feature_seconds = time.monotonic() - start
        console.print(data_summary(settings.data, data))

        fits, majority = [], []
        labels = graph.nodes[graph.target].labels
        assert labels is not None
        for seed in range(settings.seeds):
            data = data.with_seed(seed)
            if finished := folder.read_fit(seed):
                console.out(f"seed {seed}: finished earlier", highlight=False)
            else:
                shown = [ProgressReport(f"seed {seed}", console), *callbacks]
                state_file = folder.state_file(seed)
                finished = fit_seed(recipe, settings, data, callbacks=shown, state_file=state_file)
                folder.write_fit(seed, finished)
            fits.append(finished)
            majority.append(majority_scores(labels, data.split))
        result = Result(recipe.name, settings.data, folder.path, fits, majority, feature_seconds)
        folder.write_metrics(result.metrics)

    console.print(result_table(result))
    console.out(f"Results are in {folder.path}", highlight=False)
    return result


def fit_seed(
    recipe: Recipe,
    settings: RunSettings,
    data: NodeDataModule,
    *,
    callbacks: Sequence[Callback] = (),
    state_file: Path | None = None,
    test: bool = True,
) -> Fit:
    """Build the recipe's task under the data's seed and ``fit`` it, without a run's folder."""
    torch.manual_seed(data.seed)
    task = recipe.task(data.schema, settings.model)
    return fit(task, data, settings.trainer, callbacks=callbacks, state_file=state_file, test=test)
