"""What a graph language model learns, and in what steps."""

from dataclasses import dataclass
from typing import Literal, get_args

from zoo.errors import InputError, require_choice, require_within

TaskName = Literal["links", "classify", "pretrain", "retrieve", "rerank"]


@dataclass(frozen=True, kw_only=True)
class TaskSettings:
    """What to learn from the graph, and how to score it."""

    name: TaskName = "links"
    """links predicts held-out links; classify, the labels; retrieve and rerank, the labels by
    their names, among all or some; pretrain is Patton's masked words and nodes. A recipe
    names those that it takes when it refuses another."""
    relations: tuple[str, ...] | None = None
    """The relations whose links are learnt, by name; by default, the recipe chooses. same:NAME
    joins texts that share a neighbour of that type or relation, and co:NAME the targets that share
    a source."""
    shots: int | None = None
    """Learn from only this many nodes of each class, and validate on as many; or from so many
    nodes of each label to retrieve, or links of each relation. The test stays."""
    positive: tuple[str, ...] | None = None
    """Learn only the links that have one of these labels. A network still reads the others."""
    candidates: int = 100
    """How many nodes a held-out link's target is ranked among, itself included."""
    val_queries: int = 1000
    """The most held-out links of a relation, or labelled nodes, scored after each epoch."""
    test_queries: int = 10_000
    """The most links of a relation that the test ranks."""
    probes: bool = True
    """Whether a link model's test also scores recall among all nodes and, where nodes have labels,
    classification and clustering of their vectors. That embeds every node."""
    unseen_share: float = 0.05
    """The share of the labelled nodes, at most 500, that training never sees, for the inductive
    probe. Their links are lost to the model."""

    def __post_init__(self) -> None:
        require_choice("task", self.name, get_args(TaskName))
        require_within("task.shots", self.shots, 1)
        if self.positive and self.name != "links":
            raise InputError(
                "task.positive chooses among links. Leave it out, or use --task links."
            )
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
