"""One search: run the study's remaining trials, then fit its winner as an ordinary run."""

import logging
import math
import secrets
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import torch
from optuna.storages import BaseStorage
from rich.console import Console

from recipes.core.folder import Claim
from recipes.core.identity import winner_mark
from recipes.core.results import Result
from recipes.core.running import check_run, lead_run, read_graph
from recipes.core.search.dispatch import Dispatcher
from recipes.core.search.display import space_summary, study_summary, trial_line, why_all_failed
from recipes.core.search.folder import SearchFolder, hold_folder
from recipes.core.search.plan import Plan, other_search, plan_search
from recipes.core.search.pool import Pool
from recipes.core.search.record import StudyRecord, TrialRecord
from recipes.core.search.storage import open_database, open_journal
from recipes.core.search.study import Study
from recipes.core.search.trials import TrialRunner
from recipes.core.sources import IN_MEMORY, short_name
from recipes.core.terminal import say
from recipes.core.workflow import AnyRecipe
from zoo.errors import InputError
from zoo.graph import Graph
from zoo.progress import showing_on
from zoo.storage import fingerprint, write_atomically
from zoo.training import Team

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData


@dataclass(frozen=True)
class Tuned:
    """What came of a search."""

    study: StudyRecord
    result: Result | None
    """The winner's run; None if another command holds the folder, and this one only ran trials."""


def tune(
    recipe: AnyRecipe,
    overrides: Mapping[str, Any] | None = None,
    *,
    graph: "Graph | Data | HeteroData | None" = None,
    console: Console | None = None,
) -> Tuned:
    """Search as ``python -m recipes.search`` does, going on from the trials that are finished.

    Args:
        recipe: Such as ``recipes.ssda_gat.recipe``.
        overrides: By the flags' names, such as ``{"trials": 20, "space.model.heads": [2, 4]}``.
            A range is its text, a list of choices, or one of Optuna's distributions.
        graph: Takes the place of the data set that ``data`` names.
        console: Where to print; ``Console(quiet=True)`` prints nothing.
    """
    began, console = time.monotonic(), console or Console()
    plan = plan_search(
        recipe, {**(overrides or {}), **({} if graph is None else {"data": IN_MEMORY})}
    )
    workflow, read = recipe.workflow, read_graph(recipe, plan.settings, graph, Team())
    plan = _with_one_test_set(plan, read, console)
    check_run(recipe, plan.settings_of(plan.start), read)
    head = workflow.heading(plan.settings, read)
    plan = replace(plan, settings=workflow.pinned(plan.settings))
    settings, search = plan.settings, plan.search
    stem = f"search-{recipe.name}-{short_name(settings.data)}"
    config = head + plan.config

    with ExitStack() as held:
        held.enter_context(_quiet_optuna())
        folder = held.enter_context(
            hold_folder(settings.out, stem, config, shared=search.storage is not None)
        )
        if folder:
            folder.require_room(Claim(config, settings.overwrite, workflow.uses_llm(settings)))
        study = None
        if search.storage is not None:  # A database may refuse, so it comes before any deleting.
            study = _join(plan, held.enter_context(open_database(search.storage)), folder, config)
        if folder:
            with showing_on(console):
                _clear_other_search(plan, read, folder, config)
            study = study or Study(
                open_journal(folder.journal), "search", "", cost_aware=search.cost_aware
            )
        assert study is not None
        if study.config:
            plan = replace(plan, settings=workflow.continued(settings, study.config, config))
        if folder:
            write_atomically(folder.search_file, (head + plan.config).encode())
        study.begin(config, plan.start)
        console.print(space_summary(plan.space))
        record = _run_trials(plan, read, study, folder, began, console)
        if not record.complete:
            raise InputError(why_all_failed(record))
        console.print(study_summary(record))
        if folder is None:
            say(
                console, "Another command held --out. If it has died, rerun this to fit the winner."
            )
            return Tuned(record, None)
        return Tuned(record, _fit_winner(plan, read, record, folder, console))


def _with_one_test_set(plan: Plan, graph: Graph, console: Console) -> Plan:
    """One seed's random test nodes are another's training nodes, which would guide the search."""
    settings = plan.settings
    if settings.seeds == 1 or settings.split not in ("auto", "random"):
        return plan
    if settings.split == "auto" and plan.recipe.workflow.has_own_split(settings, graph):
        return plan
    say(console, "All seeds share seed 0's test set (--split same_test), so no trial sees it.")
    return replace(plan, settings=replace(settings, split="same_test"))


def _join(plan: Plan, database: BaseStorage, folder: SearchFolder | None, config: str) -> Study:
    """Open a shared study, unless it is another search's."""
    name, place = (
        str(plan.study_name),
        str(folder.path.resolve()) if folder else secrets.token_hex(),
    )
    owner = fingerprint({"host": socket.gethostname(), "place": place})
    study = Study(database, name, owner, cost_aware=plan.search.cost_aware)
    if study.config is not None and (changed := other_search(study.config, config)):
        raise InputError(
            f"The study {name!r} has other settings, data or ranges ({changed}). "
            "Give the same, or name another study with --study."
        )
    return study


def _clear_other_search(plan: Plan, graph: Graph, folder: SearchFolder, config: str) -> None:
    """Delete a search that may be replaced, once this one has features: it may fail at those."""
    repeats = plan.settings.overwrite and folder.finished and folder.holds_winner
    if repeats or (folder.saved_search and not folder.continues(config)):
        if folder.has_trials:
            _runner(plan, graph, 1).data(plan.settings_of(plan.start))
        folder.forget()
    elif not folder.saved_search and folder.has_trials:
        raise InputError(f"{folder.search_file} is missing. Restore it, or give another --out.")


def _runner(plan: Plan, graph: Graph, workers: int) -> TrialRunner:
    return TrialRunner(plan.recipe, graph, plan.settings_of(plan.start), plan.space, workers)


def _run_trials(
    plan: Plan,
    graph: Graph,
    study: Study,
    folder: SearchFolder | None,
    began: float,
    console: Console,
) -> StudyRecord:
    def record() -> StudyRecord:
        now = StudyRecord(study.finished, plan.space, plan.settings.monitor, plan.search.cost_aware)
        if folder and now.trials:
            folder.write_trials(now)
        return now

    def show(trial: TrialRecord) -> None:
        say(console, trial_line(trial, record()))

    if earlier := len(study.finished):
        say(console, f"{earlier} trials were finished earlier.")
    on_gpu = plan.settings.trainer.device_type == "cuda"
    workers = plan.search.workers or (torch.cuda.device_count() if on_gpu else 1)
    workers = min(workers, max(1, (plan.search.total or workers + earlier) - earlier))
    runner = _runner(plan, graph, workers)
    with Pool(runner, workers, on_gpu=on_gpu, quiet=console.quiet) as pool:
        Dispatcher(plan, study, pool, show, console).run(began + (plan.search.timeout or math.inf))
    return record()


def _fit_winner(
    plan: Plan, graph: Graph, study: StudyRecord, folder: SearchFolder, console: Console
) -> Result:
    """The one time that test labels are read. A winner that was fitted before is kept."""
    params = study.winner.params
    replaces = winner_mark(params) not in folder.saved_config
    settings = replace(plan.settings_of(params), out=folder.path, overwrite=replaces)
    if settings.report and not replaces:  # It may lack the latest trials.
        folder.report_file.unlink(missing_ok=True)
    return lead_run(plan.recipe, settings, graph, (), console, Team(), study)


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    logger = logging.getLogger("optuna")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
