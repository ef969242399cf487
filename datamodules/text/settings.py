"""What a graph language model learns, and in what steps."""

from dataclasses import dataclass
from typing import Literal, get_args

from zoo.errors import require_choice, require_within

TaskName = Literal["links"]


@dataclass(frozen=True, kw_only=True)
class TaskSettings:
    """What to learn from the graph, and how to score it."""

    name: TaskName = "links"
    """links predicts held-out links."""
    relations: tuple[str, ...] | None = None
    """The relations whose links are learnt, by name; by default, the recipe chooses."""
    candidates: int = 100
    """How many nodes a held-out link's target is ranked among, itself included."""
    val_queries: int = 1000
    """The most held-out links of a relation that are ranked after each epoch."""
    test_queries: int = 10_000
    """The same for the test."""
    unseen_share: float = 0.1
    """The share of the labelled nodes that training never sees, to score inductive use."""

    def __post_init__(self) -> None:
        require_choice("task", self.name, get_args(TaskName))
        require_within("task.candidates", self.candidates, 2, 10_000)
        require_within("task.val_queries", self.val_queries, 1)
        require_within("task.test_queries", self.test_queries, 1)
        require_within("task.unseen_share", self.unseen_share, 0, 0.5)


@dataclass(frozen=True, kw_only=True)
class StepSettings:
    """How much a training step and an epoch read."""

    size: int = 32
    """Links of each relation, or labelled nodes, in a step on each device."""
    steps: int = 500
    """The most steps between two validations. An epoch is that, or one pass if that is shorter."""
    walk_length: int = 4
    """Links come in walks of this length, whose nodes and neighbours are encoded once for all of
    them; 1 draws each link on its own."""

    def __post_init__(self) -> None:
        require_within("batches.size", self.size, 2, 65_536)
        require_within("batches.steps", self.steps, 1)
        require_within("batches.walk_length", self.walk_length, 1, 64)
