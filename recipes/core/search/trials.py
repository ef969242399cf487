"""Fitting one trial after another, on data and features that they share."""

import time
from dataclasses import dataclass
from typing import Any

import psutil
import torch
from optuna import TrialPruned

from recipes.core.running import fit_seed
from recipes.core.search.pruning import Report, Rungs
from recipes.core.search.record import State
from recipes.core.spaces import Space
from recipes.core.workflow import AnyRecipe, SeededData
from zoo.errors import InputError
from zoo.graph import Graph
from zoo.hardware import is_out_of_memory, total_memory

MOST_KEPT = 32
"""Featurised graphs, in a process that has memory to spare."""


@dataclass(frozen=True)
class Outcome:
    """How a trial ended. The fields are those of ``TrialRecord``."""

    state: State
    score: float | None = None
    seconds: float = 0.0
    tokens: int | None = None
    reason: str = ""


class TrialRunner:
    """Fits a recipe under any settings, and never scores the test nodes.

    Args:
        start: The settings of trial 0.
        workers: How many runners share this machine's memory.
    """

    def __init__(
        self, recipe: AnyRecipe, graph: Graph, start: Any, space: Space, workers: int
    ) -> None:
        self._recipe, self._graph, self._start = recipe, graph, start
        self._space, self._workers = space, workers
        self._kept: dict[object, list[SeededData]] = {}

    def run(self, settings: Any, report: Report) -> Outcome:
        """Raises what would fail every trial, such as an LLM that does not answer."""
        start = time.monotonic()
        rungs = Rungs(settings.monitor, settings.seeds, report)
        state: State = "COMPLETE"
        seeded: list[SeededData] = []
        try:
            seeded = self.data(settings)
            for data in seeded:
                _, fit = fit_seed(self._recipe, settings, data, callbacks=[rungs], test=False)
                rungs.end_seed(fit.val[settings.monitor])
        except TrialPruned:
            state = "PRUNED"
        except Exception as error:
            if is_out_of_memory(error):
                reason = (
                    "It ran out of memory. Use fewer --workers, a smaller model or smaller batches."
                )
                self._kept.clear()
            elif isinstance(error, InputError) and (seeded or self._has_own_data(settings)):
                reason = str(error)
            else:
                raise
            return Outcome("FAIL", seconds=time.monotonic() - start, reason=reason)
        finally:
            torch.cuda.empty_cache()  # Other workers may share the GPU.
        tokens = self._recipe.workflow.llm_tokens(seeded[0]) or None
        return Outcome(state, rungs.score, time.monotonic() - start, tokens)

    def _has_own_data(self, settings: Any) -> bool:
        """Whether its refusal is this trial's doing, and not that of a server or a download."""
        workflow = self._recipe.workflow
        differs = workflow.data_key(settings) != workflow.data_key(self._start)
        return differs and not workflow.depends_on_service(settings)

    def data(self, settings: Any) -> list[SeededData]:
        """Each seed's."""
        key = self._recipe.workflow.data_key(settings)
        if (seeded := self._kept.pop(key, None)) is None:
            share = total_memory(torch.device("cpu")) / self._workers
            if psutil.Process().memory_info().rss > share / 4:
                self._kept.clear()
            elif len(self._kept) >= MOST_KEPT:
                del self._kept[next(iter(self._kept))]
            data = self._recipe.workflow.data(settings, self._graph, self._space)
            seeded = [data, *map(data.with_seed, range(1, settings.seeds))]
        self._kept[key] = seeded
        return seeded
