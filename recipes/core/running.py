"""One run: read the data, fit each seed, and write the model, predictions and scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lightning import Callback, LightningModule
from rich.console import Console

from datamodules import load
from recipes.core.config_file import format_config
from recipes.core.configuration import configure
from recipes.core.display import result_table
from recipes.core.folder import Claim, RunFolder, begin_run, claim_folder
from recipes.core.identity import winner_mark
from recipes.core.recipe import CommonSettings
from recipes.core.results import Result
from recipes.core.search.record import StudyRecord
from recipes.core.sources import IN_MEMORY, from_anywhere, lies_within, path_of, short_name
from recipes.core.terminal import say
from recipes.core.workers import require_same_job
from recipes.core.workflow import AnyRecipe, Outputs
from zoo.errors import InputError
from zoo.graph import Graph
from zoo.progress import showing_on
from zoo.training import Fit, ProgressReport, Team, find_place, fit, together

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData


def run(
    recipe: AnyRecipe,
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
    recipe: AnyRecipe,
    settings: CommonSettings,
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
    workflow, graph = recipe.workflow, read_graph(recipe, settings, given, team)
    check_run(recipe, settings, graph)
    head = workflow.heading(settings, graph) + (winner_mark(study.winner.params) if study else "")
    settings = workflow.pinned(settings)
    claim = _claim(recipe, head, settings)
    stem = f"{recipe.name}-{short_name(settings.data)}"

    with claim_folder(settings.out, stem, claim) as folder, showing_on(console):
        if claim.continues(folder):
            settings = workflow.continued(settings, folder.saved_config, claim.config)
        outputs = workflow.lead(folder, settings, graph, team, console)
        recorded, keywords = outputs.recorded
        begin_run(folder, _claim(recipe, head, recorded), keywords)

        data = outputs.data
        seeded = (data.with_seed(seed) if seed else data for seed in range(settings.seeds))
        fits = [_finish_seed(recipe, each, outputs, callbacks, console, team) for each in seeded]
        team.share(None)  # No more seeds.
        result = outputs.result(fits)
        try:
            if not folder.finished:
                outputs.write_predictions()
            if settings.report:
                result = outputs.with_baselines(result)
                if not folder.report_file.exists():
                    outputs.write_report(result, study)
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
    recipe: AnyRecipe,
    settings: CommonSettings,
    given: "Graph | Data | HeteroData | None",
    callbacks: Sequence[Callback],
    team: Team,
) -> None:
    """Another device's part: a share of the features, and of each seed that the leader names."""
    graph = read_graph(recipe, settings, given, team)
    with showing_on(Console(quiet=True)):
        settings, data = recipe.workflow.follow(settings, graph, team)
        for seed in iter(team.share, None):
            seeded = data.with_seed(seed) if seed else data
            fit_seed(recipe, settings, seeded, callbacks=callbacks, team=team)


def fit_seed(
    recipe: AnyRecipe,
    settings: CommonSettings,
    data: Any,
    *,
    callbacks: Sequence[Callback] = (),
    state_file: Path | None = None,
    test: bool = True,
    team: Team | None = None,
) -> tuple[LightningModule, Fit]:
    """Build the recipe's task under the data's seed and ``fit`` it, without a run's folder."""
    task, trainer = recipe.workflow.build(settings, data, team or Team())
    return task, fit(
        task, data, trainer, callbacks=callbacks, state_file=state_file, test=test, team=team
    )


def read_graph(
    recipe: AnyRecipe,
    settings: CommonSettings,
    given: "Graph | Data | HeteroData | None",
    team: Team,
) -> Graph:
    """The graph to learn from, which is the same in every process."""
    with team.leader_first():
        graph = recipe.workflow.graph_of(settings, _read(settings, given))
    require_same_job(team, settings, graph)
    return graph


def check_run(recipe: AnyRecipe, settings: CommonSettings, graph: Graph) -> None:
    """Refuse what can be refused before the features and fits, which may take hours."""
    recipe.workflow.check(settings, graph)
    _require_data_outlives_overwrite(settings)


def _read(settings: CommonSettings, given: "Graph | Data | HeteroData | None") -> Graph:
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


def _claim(recipe: AnyRecipe, head: str, settings: CommonSettings) -> Claim:
    config = head + format_config(replace(settings, data=from_anywhere(settings.data)))
    return Claim(config, settings.overwrite, recipe.workflow.uses_llm(settings))


def _require_data_outlives_overwrite(settings: CommonSettings) -> None:
    if settings.overwrite and settings.out and (data := path_of(settings.data)):
        results = RunFolder(settings.out.expanduser()).results
        if any(lies_within(data, result) for result in results):
            raise InputError(f"--overwrite would delete the data, {data}. Give another --out.")


def _finish_seed(
    recipe: AnyRecipe,
    data: Any,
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
        folder.seeds_folder.mkdir(exist_ok=True)  # Marks even half a checkpoint as this run's.
        outputs.save_model(task)
    folder.write_fit(seed, finished)
    return finished
