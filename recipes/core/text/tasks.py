"""What ``--task`` names: a DataModule and a LightningModule that go together."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from datamodules.text.links import LinkDataModule
from zoo.graph import Graph
from zoo.tasks.links import LinkPredictor
from zoo.tasks.text import TextTask

if TYPE_CHECKING:
    from recipes.core.text.recipe import TextRecipe, TextRunSettings


def _as_read(settings: "TextRunSettings", graph: Graph) -> Graph:
    return graph


@dataclass(frozen=True)
class TaskKind:
    """One objective."""

    module: type[TextTask]
    data: Callable[["TextRecipe", "TextRunSettings", Graph], Any]
    """Gives seed 0's DataModule, which has a ``schema``, ``with_seed`` and a ``summary``."""
    scores: tuple[str, ...]
    """Those that may be monitored. The first is the module's own choice."""
    graph: Callable[["TextRunSettings", Graph], Graph] = _as_read
    """Turns the graph that was read into the one to learn from."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Settings that suit this task, by dotted name."""


def link_data(recipe: "TextRecipe", settings: "TextRunSettings", graph: Graph) -> LinkDataModule:
    """A checkpoint has learnt from seed 0's training links, so none of those may be held out."""
    return LinkDataModule(
        graph,
        settings.task,
        settings.batches,
        settings.split,
        choose=recipe.relations,
        split_seed=0 if settings.init_from else None,
    )


TASKS: dict[str, TaskKind] = {
    "links": TaskKind(LinkPredictor, link_data, ("mrr", "prec_at_1", "ndcg")),
}
