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
from rich.console import Console

from recipes.core.features import uses_llm, with_pinned_models
from recipes.core.folder import Claim
from recipes.core.identity import difference, earlier_llm, heading, winner_mark
from recipes.core.recipe import Recipe
from recipes.core.results import Result
from recipes.core.running import check_run, lead_run, read_graph
from recipes.core.search.dispatch import Dispatcher
from recipes.core.search.display import space_summary, study_summary, trial_line, why_all_failed
from recipes.core.search.folder import SearchFolder, hold_folder
from recipes.core.search.plan import Plan, plan_search
from recipes.core.search.pool import Pool
from recipes.core.search.record import StudyRecord, TrialRecord
from recipes.core.search.space import largest
from recipes.core.search.storage import open_database, open_journal
from recipes.core.search.study import Study
from recipes.core.search.trials import TrialRunner
from recipes.core.sources import IN_MEMORY, from_anywhere, short_name
from recipes.core.terminal import say
from zoo.errors import InputError
from zoo.graph import Graph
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
    recipe: Recipe,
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
    read = read_graph(plan.settings, graph, Team())
    plan = _with_one_test_set(plan, read, console)
    check_run(recipe, plan.settings_of(plan.start), read)
    head = heading(recipe.name, read.fingerprint(), plan.settings.features)
    plan = _with_features(plan, with_pinned_models(plan.settings.features))
    settings, search = plan.settings, plan.search
    stem = f"search-{recipe.name}-{short_name(settings.data)}"
    config = head + plan.config(from_anywhere(settings.data))

    with ExitStack() as held:
        held.enter_context(_quiet_optuna())
        folder = held.enter_context(
            hold_folder(settings.out, stem, config, shared=search.storage is not None)
        )
        if folder:
            folder.require_room(Claim(config, settings.overwrite, uses_llm(settings.features)))
        # Other machines may keep the same data elsewhere.
        identity = head + replace(plan, settings=replace(settings, text_file=None)).config("")
        study = held.enter_context(_open_study(plan, folder, identity))
        llm = replace(settings.features.llm, **earlier_llm(study.config or "", identity))
        plan = _with_features(plan, replace(settings.features, llm=llm))
        study.begin(identity, plan.start)
        if folder:
            write_atomically(folder.search_file, config.encode())
        console.print(space_summary(plan.space))
        record = _run_trials(plan, read, study, folder, began, console)
        if not record.complete:
            raise InputError(why_all_failed(record))
        console.print(study_summary(record))
        if folder is None:
            say(console, "Another command holds the folder, and fits the winner.")
            return Tuned(record, None)
        return Tuned(record, _fit_winner(plan, read, record, folder, console))


def _with_one_test_set(plan: Plan, graph: Graph, console: Console) -> Plan:
    """One seed's random test nodes are another's training nodes, which would guide the search."""
    settings = plan.settings
    own = graph.nodes[graph.target].split is not None
    if settings.seeds == 1 or settings.split not in ("random", *(() if own else ("auto",))):
        return plan
    say(console, "All seeds share seed 0's test nodes (--split same_test), so no trial sees them.")
    return replace(plan, settings=replace(settings, split="same_test"))


def _with_features(plan: Plan, features: Any) -> Plan:
    return replace(plan, settings=replace(plan.settings, features=features))


@contextmanager
def _open_study(plan: Plan, folder: SearchFolder | None, identity: str) -> Iterator[Study]:
    """Open the study, unless it is another search's. Only a journal is ever replaced."""
    search, settings = plan.search, plan.settings
    if search.storage is not None:
        name = search.study or f"{plan.recipe.name}-{short_name(settings.data)}"
        place = str(folder.path.resolve()) if folder else secrets.token_hex()
        owner = fingerprint({"host": socket.gethostname(), "place": place})
        with open_database(search.storage) as storage:
            study = Study(storage, name, owner, cost_aware=search.cost_aware)
            if study.config is not None and (changed := difference(study.config, identity)):
                raise InputError(
                    f"The study {name!r} has other settings, data or ranges ({changed}). "
                    "Give the same, or name another study with --study."
                )
            yield study
        return
    assert folder is not None

    def opened() -> Study:
        return Study(open_journal(folder.journal), "search", "", cost_aware=search.cost_aware)

    study = opened()
    changed = None if study.config is None else difference(study.config, identity)
    if changed and not settings.overwrite and any(t.state != "FAIL" for t in study.finished):
        raise InputError(
            f"{folder.path} holds a search with other settings, data or ranges ({changed}). "
            "Give another --out, or add --overwrite to replace that search."
        )
    if changed or (settings.overwrite and folder.finished and folder.holds_winner):
        folder.forget()
        study = opened()
    yield study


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
    runner = TrialRunner(plan.recipe, graph, largest(plan.space, "features.num_keywords"), workers)
    with Pool(runner, workers, on_gpu=on_gpu, quiet=console.quiet) as pool:
        Dispatcher(plan, study, pool, show).run(began + (plan.search.timeout or math.inf))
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
