"""The workflow of the recipes that classify nodes by their features and links."""

import time
from dataclasses import dataclass, replace

import torch
from lightning import LightningModule
from rich.console import Console

from datamodules import NodeDataModule
from datamodules.batching import ModeChoice
from datamodules.splits import draw_split
from recipes.core.batches import plan_fit
from recipes.core.display import feature_summary, graph_summary
from recipes.core.features import uses_embedder, uses_llm, with_pinned_models
from recipes.core.folder import RunFolder
from recipes.core.identity import earlier_llm, earlier_mode, heading
from recipes.core.outputs import NodeOutputs
from recipes.core.recipe import Recipe, RunSettings
from recipes.core.spaces import Space, largest
from recipes.core.terminal import say
from recipes.core.workers import enlist
from recipes.core.workflow import Workflow
from zoo.errors import InputError
from zoo.features import Pipeline
from zoo.graph import Graph, audit
from zoo.training import Team, TrainerSettings


@dataclass(frozen=True)
class NodeWorkflow(Workflow):
    """Features first, shared by all seeds; then a fit for each."""

    recipe: Recipe

    def graph_of(self, settings: RunSettings, read: Graph) -> Graph:
        return read.with_labelled_nodes()

    def check(self, settings: RunSettings, graph: Graph) -> None:
        if settings.trainer.monitor not in (None, "loss", "micro_f1", "macro_f1"):
            raise InputError("This recipe classifies. Monitor micro_f1, macro_f1 or loss.")
        for seed in range(settings.seeds):
            draw_split(graph, settings.split, seed)
        # One feature a type is enough to refuse a meta-path that the graph lacks.
        widths = dict.fromkeys(graph.schema.widths, 1)
        self.recipe.task(replace(graph.schema, widths=widths), settings.model)

    def heading(self, settings: RunSettings, graph: Graph) -> str:
        return heading(self.recipe.name, graph.fingerprint(), settings.features)

    def pinned(self, settings: RunSettings) -> RunSettings:
        return replace(settings, features=with_pinned_models(settings.features))

    def continued(self, settings: RunSettings, saved: str, wanted: str) -> RunSettings:
        llm = replace(settings.features.llm, **earlier_llm(saved, wanted))
        settings = replace(settings, features=replace(settings.features, llm=llm))
        undecided = settings.batches.mode == "auto"
        return _with_mode(settings, earlier_mode(saved)) if undecided else settings

    def uses_llm(self, settings: RunSettings) -> bool:
        return uses_llm(settings.features)

    def has_own_split(self, settings: RunSettings, graph: Graph) -> bool:
        return graph.nodes[graph.target].split is not None

    def lead(
        self, folder: RunFolder, settings: RunSettings, graph: Graph, team: Team, console: Console
    ) -> NodeOutputs:
        split = draw_split(graph, settings.split, 0)
        findings = audit(graph, split)
        console.print(graph_summary(settings.data, graph, findings, split))
        start = time.monotonic()
        team.share(settings.batches.mode)
        enlist(team, settings.features)
        data = _featurise(graph, settings, team)
        seconds = time.monotonic() - start
        console.print(feature_summary(data.pipeline, data.graph))
        if note := plan_fit(settings, data).note:
            say(console, note)
        return NodeOutputs(folder, self.recipe.name, settings, graph, data, findings, seconds)

    def follow(
        self, settings: RunSettings, graph: Graph, team: Team
    ) -> tuple[RunSettings, NodeDataModule]:
        settings = _with_mode(settings, team.share())
        return settings, _featurise(graph, replace(settings, features=enlist(team)), team)

    def data(self, settings: RunSettings, graph: Graph, space: Space) -> NodeDataModule:
        most = largest(space, "features.num_keywords")
        pipeline = Pipeline(settings.features, reserved_keywords=most)
        return NodeDataModule(graph, pipeline, settings.split, batches=settings.batches)

    def data_key(self, settings: RunSettings) -> object:
        return settings.features, settings.batches

    def depends_on_service(self, settings: RunSettings) -> bool:
        return uses_llm(settings.features) or uses_embedder(settings.features)

    def llm_tokens(self, data: NodeDataModule) -> int:
        return data.pipeline.account.llm_tokens

    def build(
        self, settings: RunSettings, data: NodeDataModule, team: Team
    ) -> tuple[LightningModule, TrainerSettings]:
        trainer = plan_fit(settings, data).trainer
        # The mode follows each machine's memory.
        team.require_same(data.mode, "batches", "Choose for all with --batches.mode.")
        torch.manual_seed(data.seed)
        return self.recipe.task(data.schema, settings.model), trainer


def _featurise(graph: Graph, settings: RunSettings, team: Team) -> NodeDataModule:
    data = NodeDataModule(graph, settings.features, settings.split, batches=settings.batches)
    remedy = "Give every machine the same TAGZOO_CACHE, hardware and versions of the libraries."
    team.require_same(data.schema, "features", remedy)
    return data


def _with_mode(settings: RunSettings, mode: ModeChoice) -> RunSettings:
    return replace(settings, batches=replace(settings.batches, mode=mode))
