"""A graph language model's recipe, and the settings of one run of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datamodules.text.relations import Choice, between_texts
from datamodules.text.settings import StepSettings, TaskSettings
from recipes.core.recipe import CommonSettings
from recipes.core.spaces import LANGUAGE_MODEL, Space
from recipes.core.text.tasks import TASKS, TaskKind
from zoo.errors import InputError, require_choice
from zoo.nn.nested.settings import TextSettings
from zoo.nn.nested.trained import stored_settings
from zoo.training import TrainerSettings

if TYPE_CHECKING:
    from recipes.core.workflow import Workflow

TRAINER = TrainerSettings(max_epochs=3, patience=2, precision="auto", save_seconds=60)

PAPER: dict[str, Any] = {
    "model.encoder": "google-bert/bert-base-uncased",
    "model.max_tokens": 32,
    "model.pooling": "cls",
    "model.temperature": None,
    "model.dropout": 0.1,
    "model.learning_rate": 1e-5,
    "model.new_learning_rate": 1e-5,
    "model.warmup_share": None,
    "batches.size": 30,
    "batches.walk_length": 1,
    "trainer.max_epochs": 100,
}
"""What the papers' settings have in common."""

_LEARNING = (
    "dropout",
    "learning_rate",
    "new_learning_rate",
    "weight_decay",
    "warmup_share",
    "class_balance",
    "relation_weights",
    "prior",
    "freeze",
)


@dataclass(frozen=True)
class TextRecipe:
    """A network's default settings, whose type says which network it is."""

    name: str
    model: TextSettings
    task: TaskSettings = field(default_factory=TaskSettings)
    trainer: TrainerSettings = TRAINER
    batches: StepSettings = field(default_factory=StepSettings)
    space: Space = field(default_factory=LANGUAGE_MODEL.copy)
    relations: Choice = between_texts
    """Chooses the relations to learn, unless the user does."""
    tasks: Mapping[str, TaskKind] = field(default_factory=TASKS.copy)
    """What ``--task`` may name."""
    paper: Mapping[str, Any] = field(default_factory=dict)
    """Where this method's paper departs from ``PAPER``."""

    @property
    def settings_type(self) -> type["TextRunSettings"]:
        return TextRunSettings

    @property
    def groups(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("task", "model", "trainer", "batches")}

    @property
    def presets(self) -> dict[str, dict[str, Any]]:
        return {"paper": PAPER | dict(self.paper)}

    @property
    def workflow(self) -> "Workflow":
        from recipes.core.text.workflow import TextWorkflow  # It imports this module.

        return TextWorkflow(self)

    def underlay(self, preset: str | None, chosen: Mapping[str, Any]) -> dict[str, Any]:
        """Between the defaults and the user's settings: the task's, a preset's, a checkpoint's."""
        require_choice(
            "task for this recipe", task := chosen.get("task.name", self.task.name), self.tasks
        )
        values = dict(self.tasks[task].defaults)
        if preset is not None:
            require_choice("preset", preset, self.presets)
            values |= self.presets[preset]
        if folder := chosen.get("init_from"):
            stored, _ = stored_settings(Path(folder).expanduser())
            shared = [name for name in vars(self.model) if name in stored and name not in _LEARNING]
            inherited = {f"model.{name}": stored[name] for name in shared}
            for name, value in self.presets[preset].items() if preset else ():
                if name not in (*chosen, "model.encoder") and inherited.get(name, value) != value:
                    raise InputError(
                        f"The preset {preset} sets {name} to {value}, but {folder} was trained "
                        f"with {inherited[name]}. Leave out the preset, or give {name} yourself."
                    )
            values |= inherited
        return values


@dataclass(frozen=True, kw_only=True)
class TextRunSettings(CommonSettings):
    """What to run."""

    init_from: str | None = None
    """A graph language model's run to start from, with its encoder and settings."""
    task: TaskSettings
    model: TextSettings
    batches: StepSettings

    @property
    def monitor(self) -> str:
        """The validation score that selects models, or that stands in for the loss."""
        chosen = self.trainer.monitor
        return chosen if chosen and chosen != "loss" else TASKS[self.task.name].scores[0]
