"""The workflow of the graph language models' recipes."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule
from rich.console import Console

from recipes.core.display import graph_summary
from recipes.core.folder import RunFolder
from recipes.core.identity import heading
from recipes.core.sources import absolute
from recipes.core.spaces import Space
from recipes.core.terminal import titled_rows
from recipes.core.text.outputs import TextOutputs
from recipes.core.text.recipe import TextRecipe, TextRunSettings
from recipes.core.workflow import Workflow
from zoo.errors import InputError, require_choice
from zoo.graph import Graph, audit
from zoo.nn.nested.pretrained import Start, open_encoder
from zoo.nn.nested.trained import TextModel, stored_settings
from zoo.pretrained import pin
from zoo.storage.checkpoint import find_checkpoint
from zoo.training import Team, TrainerSettings


@dataclass(frozen=True)
class TextWorkflow(Workflow):
    """Each seed trains the encoder itself, so there are no features to make."""

    recipe: TextRecipe

    def graph_of(self, settings: TextRunSettings, read: Graph) -> Graph:
        return self.recipe.tasks[settings.task.name].graph(settings, read)

    def check(self, settings: TextRunSettings, graph: Graph) -> None:
        scores = self.recipe.tasks[settings.task.name].scores
        require_choice(
            "monitor for this task", settings.trainer.monitor or "loss", [*scores, "loss"]
        )
        if settings.init_from and settings.out:
            own = RunFolder(settings.out.expanduser()).checkpoint
            if own.exists() and own.samefile(
                find_checkpoint(Path(settings.init_from).expanduser())
            ):
                raise InputError(
                    "--out would replace the run that this one starts from. Give another."
                )

    def heading(self, settings: TextRunSettings, graph: Graph) -> str:
        head = heading(self.recipe.name, graph.fingerprint())
        if settings.init_from:
            head += f"# start: {stored_settings(Path(settings.init_from).expanduser())[1][:16]}\n"
        return head

    def pinned(self, settings: TextRunSettings) -> TextRunSettings:
        if settings.init_from:
            return replace(settings, init_from=str(absolute(Path(settings.init_from))))
        found = pin(settings.model.encoder, settings.model.revision)
        return replace(
            settings, model=replace(settings.model, encoder=found.name, revision=found.revision)
        )

    def has_own_split(self, settings: TextRunSettings, graph: Graph) -> bool:
        return self.data(settings, graph, {}).has_own_split

    def lead(
        self,
        folder: RunFolder,
        settings: TextRunSettings,
        graph: Graph,
        team: Team,
        console: Console,
    ) -> TextOutputs:
        findings = audit(graph)
        console.print(graph_summary(settings.data, graph, findings))
        data = self.data(settings, graph, {})
        console.print(titled_rows(data.summary.items()))
        # What cannot be built must be refused before an earlier run is replaced.
        self.build(settings, data, team)
        team.share(settings)
        return TextOutputs(folder, self.recipe.name, settings, graph, data, findings)

    def data(self, settings: TextRunSettings, graph: Graph, space: Space) -> Any:
        return self.recipe.tasks[settings.task.name].data(self.recipe, settings, graph)

    def data_key(self, settings: TextRunSettings) -> object:
        return settings.task, settings.batches

    def build(
        self, settings: TextRunSettings, data: Any, team: Team
    ) -> tuple[LightningModule, TrainerSettings]:
        start = _start(settings)
        torch.manual_seed(data.seed)
        module = self.recipe.tasks[settings.task.name].module
        return module(data.schema, settings.model, start), settings.trainer


def _start(settings: TextRunSettings) -> Start:
    if not settings.init_from:
        return open_encoder(settings.model.encoder, settings.model.revision)
    model = TextModel.load(Path(settings.init_from).expanduser())
    if model.settings.encoder != settings.model.encoder:
        raise InputError(
            f"{settings.init_from} was trained from {model.settings.encoder}, and brings that "
            "encoder with it. Leave out model.encoder, or --init_from."
        )
    return model.start
