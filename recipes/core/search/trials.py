"""Fitting one trial after another, on data and features that they share."""

import time
from dataclasses import dataclass

import psutil
import torch
from optuna import TrialPruned

from datamodules import NodeDataModule
from recipes.core.features import uses_embedder, uses_llm
from recipes.core.recipe import Recipe, RunSettings
from recipes.core.running import fit_seed
from recipes.core.search.pruning import Report, Rungs
from recipes.core.search.record import State
from zoo.errors import InputError
from zoo.features import Pipeline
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
        most_keywords: The longest list that any trial may want.
        workers: How many runners share this machine's memory.
    """

    def __init__(
        self, recipe: Recipe, graph: Graph, start: RunSettings, most_keywords: int, workers: int
    ) -> None:
        self._recipe, self._graph, self._start = recipe, graph, start
        self._most_keywords, self._workers = most_keywords, workers
        self._kept: dict[object, list[NodeDataModule]] = {}

    def run(self, settings: RunSettings, report: Report) -> Outcome:
        """Raises what would fail every trial, such as an LLM that does not answer."""
        start = time.monotonic()
        rungs = Rungs(settings.monitor, settings.seeds, report)
        state: State = "COMPLETE"
        seeded: list[NodeDataModule] = []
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
                    "It ran out of memory. Lower model.hidden_channels or --workers, or give "
                    "--batches.mode sampled."
                )
                self._kept.clear()
            elif isinstance(error, InputError) and (seeded or self._has_own_features(settings)):
                reason = str(error)
            else:
                raise
            return Outcome("FAIL", seconds=time.monotonic() - start, reason=reason)
        finally:
            torch.cuda.empty_cache()  # Other workers may share the GPU.
        tokens = seeded[0].pipeline.account.llm_tokens or None
        return Outcome(state, rungs.score, time.monotonic() - start, tokens)

    def _has_own_features(self, settings: RunSettings) -> bool:
        """Whether their refusal is this trial's doing, and not that of a server or a download."""
        features = settings.features
        return features != self._start.features and not (
            uses_llm(features) or uses_embedder(features)
        )

    def data(self, settings: RunSettings) -> list[NodeDataModule]:
        """Each seed's."""
        key = settings.features, settings.batches
        if (seeded := self._kept.pop(key, None)) is None:
            share = total_memory(torch.device("cpu")) / self._workers
            if psutil.Process().memory_info().rss > share / 4:
                self._kept.clear()
            elif len(self._kept) >= MOST_KEPT:
                del self._kept[next(iter(self._kept))]
            pipeline = Pipeline(settings.features, reserved_keywords=self._most_keywords)
            data = NodeDataModule(self._graph, pipeline, settings.split, batches=settings.batches)
            seeded = [data, *map(data.with_seed, range(1, settings.seeds))]
        self._kept[key] = seeded
        return seeded
