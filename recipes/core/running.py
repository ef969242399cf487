"""One run: read the data, fit each seed, and write the model, predictions and scores."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from lightning import Callback, LightningModule
from rich.console import Console

from datamodules import NodeDataModule, load
from datamodules.batching import ModeChoice
from datamodules.splits import draw_split
from recipes.core.batches import plan_fit
from recipes.core.config_file import format_config
from recipes.core.configuration import configure
from recipes.core.display import feature_summary, graph_summary, result_table
from recipes.core.features import uses_llm, with_pinned_models
from recipes.core.folder import Claim, RunFolder, begin_run, claim_folder
from recipes.core.identity import earlier_llm, earlier_mode, heading, winner_mark
from recipes.core.outputs import Outputs
from recipes.core.recipe import Recipe, RunSettings
from recipes.core.results import Result, majority_scores
from recipes.core.search.record import StudyRecord
from recipes.core.sources import IN_MEMORY, from_anywhere, lies_within, path_of, short_name
from recipes.core.terminal import say
from recipes.core.workers import enlist, require_same_job
from zoo.errors import InputError
from zoo.graph import Graph, Split, audit
from zoo.progress import showing_on
from zoo.storage import fingerprint
from zoo.training import Fit, ProgressReport, Team, find_place, fit, together

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData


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
        callbacks: Added to every seed's Trainer. On several devices, each process has a copy.
        console: Where to print; ``Console(quiet=True)`` prints nothing.
    """
    in_memory = {} if graph is None else {"data": IN_MEMORY}
    settings = configure(recipe, {**(overrides or {}), **in_memory})
    place = find_place(settings.trainer)
    trainer = replace(settings.trainer, devices=place.devices, num_nodes=place.num_nodes)
    job = recipe, replace(settings, trainer=trainer), graph, callbacks
    return together(place, partial(lead_run, *job, console or Console()), partial(_follow, *job))


def lead_run(
    recipe: Recipe,
    settings: RunSettings,
    given: "Graph | Data | HeteroData | None",
    callbacks: Sequence[Callback],
    console: Console,
    team: Team,
    study: StudyRecord | None = None,
) -> Result:
    """The whole run, in the one process that holds the folder, prints and writes.

    Args:
        study: The search that chose these settings.
    """
    graph = read_graph(settings, given, team)
    splits = check_run(recipe, settings, graph)
    head = heading(recipe.name, graph.fingerprint(), settings.features)
    head += winner_mark(study.winner.params) if study else ""
    settings = replace(settings, features=with_pinned_models(settings.features))
    claim = _claim(head, settings)
    stem = f"{recipe.name}-{short_name(settings.data)}"

    with claim_folder(settings.out, stem, claim) as folder, showing_on(console):
        if claim.continues(folder):
            llm = replace(settings.features.llm, **earlier_llm(folder.saved_config, claim.config))
            settings = replace(settings, features=replace(settings.features, llm=llm))
            if settings.batches.mode == "auto":
                settings = _with_mode(settings, earlier_mode(folder.saved_config))
        findings = audit(graph, splits[0])
        console.print(graph_summary(settings.data, graph, findings, splits[0]))
        start = time.monotonic()
        team.share(settings.batches.mode)
        enlist(team, settings.features)
        data = _featurise(graph, settings, team)
        feature_seconds = time.monotonic() - start
        console.print(feature_summary(data.pipeline, data.graph))
        if note := plan_fit(settings, data).note:
            say(console, note)
        keywords = data.pipeline.keywords
        # The mode changes the result, so a rerun on other hardware must not choose it again.
        claim = _claim(head, _with_mode(settings, data.mode))
        begin_run(folder, claim, fingerprint(keywords) if keywords else None)

        outputs = Outputs(folder, settings, graph, data)
        seeded = (data.with_seed(seed) if seed else data for seed in range(settings.seeds))
        fits = [_finish_seed(recipe, each, outputs, callbacks, console, team) for each in seeded]
        team.share(None)  # No more seeds.
        majority = [majority_scores(outputs.labels, split) for split in splits]
        result = Result(recipe.name, settings.data, folder.path, fits, majority, feature_seconds)
        try:
            outputs.write_predictions()
            outputs.write_keywords()
            if settings.report:
                baselines = [outputs.text_only_scores(seed) for seed in range(settings.seeds)]
                result = replace(result, text_only=baselines)
                outputs.write_report(result, findings, study)
        except Exception as error:
            error.add_note(
                f"The fits in {folder.path} are kept: the same command goes on from here, and "
                "--report false leaves the report out."
            )
            raise
        finally:
            console.print(result_table(result))
        folder.write_metrics(result.metrics)

    say(console, f"Results are in {folder.path}")
    return result


def _follow(
    recipe: Recipe,
    settings: RunSettings,
    given: "Graph | Data | HeteroData | None",
    callbacks: Sequence[Callback],
    team: Team,
) -> None:
    """Another device's part: a share of the features, and of each seed that the leader names."""
    graph = read_graph(settings, given, team)
    settings = _with_mode(settings, team.share())
    with showing_on(Console(quiet=True)):
        data = _featurise(graph, replace(settings, features=enlist(team)), team)
        for seed in iter(team.share, None):
            seeded = data.with_seed(seed) if seed else data
            fit_seed(recipe, settings, seeded, callbacks=callbacks, team=team)


def fit_seed(
    recipe: Recipe,
    settings: RunSettings,
    data: NodeDataModule,
    *,
    callbacks: Sequence[Callback] = (),
    state_file: Path | None = None,
    test: bool = True,
    team: Team | None = None,
) -> tuple[LightningModule, Fit]:
    """Build the recipe's task under the data's seed and ``fit`` it, without a run's folder."""
    trainer = plan_fit(settings, data).trainer
    if team:  # The mode follows each machine's memory.
        team.require_same(data.mode, "batches", "Choose for all with --batches.mode.")
    torch.manual_seed(data.seed)
    task = recipe.task(data.schema, settings.model)
    return task, fit(
        task, data, trainer, callbacks=callbacks, state_file=state_file, test=test, team=team
    )


def read_graph(
    settings: RunSettings, given: "Graph | Data | HeteroData | None", team: Team
) -> Graph:
    """The graph to learn from, which is the same in every process."""
    with team.leader_first():
        graph = _read(settings, given).with_labelled_nodes()
    require_same_job(team, settings, graph)
    return graph


def check_run(recipe: Recipe, settings: RunSettings, graph: Graph) -> list[Split]:
    """Refuse what can be refused before the features, which may take hours. Gives the splits."""
    splits = [draw_split(graph, settings.split, seed) for seed in range(settings.seeds)]
    _require_buildable(recipe, settings, graph)
    _require_data_outlives_overwrite(settings)
    return splits


def _featurise(graph: Graph, settings: RunSettings, team: Team) -> NodeDataModule:
    data = NodeDataModule(graph, settings.features, settings.split, batches=settings.batches)
    remedy = "Give every machine the same TAGZOO_CACHE, hardware and versions of the libraries."
    team.require_same(data.schema, "features", remedy)
    return data


def _read(settings: RunSettings, given: "Graph | Data | HeteroData | None") -> Graph:
    if given is not None:
        if settings.data == IN_MEMORY and (settings.table.given or settings.text_file):
            raise InputError(
                "Settings such as text and label say how to read a file, but a graph was given. "
                "Leave them out, or pass them to Graph.from_tables."
            )
        return given if isinstance(given, Graph) else Graph.from_pyg(given)
    if settings.data == IN_MEMORY:
        raise InputError(
            "That run was given a graph in memory. Give --data, or pass the graph to run() again."
        )
    published, texts = settings.split == "published", settings.text_file
    return load(settings.data, settings.table, published_split=published, text_file=texts)


def _with_mode(settings: RunSettings, mode: ModeChoice) -> RunSettings:
    return replace(settings, batches=replace(settings.batches, mode=mode))


def _claim(head: str, settings: RunSettings) -> Claim:
    config = head + format_config(replace(settings, data=from_anywhere(settings.data)))
    return Claim(config, settings.overwrite, uses_llm(settings.features))


def _require_buildable(recipe: Recipe, settings: RunSettings, graph: Graph) -> None:
    """Build the task for one feature a type, which refuses a meta-path that the graph lacks."""
    recipe.task(replace(graph.schema, widths=dict.fromkeys(graph.schema.widths, 1)), settings.model)


def _require_data_outlives_overwrite(settings: RunSettings) -> None:
    if settings.overwrite and settings.out and (data := path_of(settings.data)):
        results = RunFolder(settings.out.expanduser()).results
        if any(lies_within(data, result) for result in results):
            raise InputError(f"--overwrite would delete the data, {data}. Give another --out.")


def _finish_seed(
    recipe: Recipe,
    data: NodeDataModule,
    outputs: Outputs,
    callbacks: Sequence[Callback],
    console: Console,
    team: Team,
) -> Fit:
    seed, folder, settings = data.seed, outputs.folder, outputs.settings
    model_is_due = seed == 0 and not (folder.has_model or folder.finished)
    if not model_is_due and (earlier := folder.read_fit(seed)):
        say(console, f"seed {seed}: finished earlier")
        return earlier
    shown = [ProgressReport(f"seed {seed}", console), *callbacks]
    team.share(seed)
    task, finished = fit_seed(
        recipe, settings, data, callbacks=shown, state_file=folder.state_file(seed), team=team
    )
    if seed == 0:
        # First, because a seed that is recorded as finished is never fitted again.
        outputs.save_model(task, recipe.name)
    folder.write_fit(seed, finished)
    return finished
