"""The LightningDataModule of classification by a graph language model."""

from copy import copy
from pathlib import Path
from typing import Self, get_args

import numpy as np
from lightning import LightningDataModule

from datamodules.loaders import OneBatch
from datamodules.loading import load
from datamodules.splits import SplitName, draw_split, learnable_labels
from datamodules.text.schema import schema_of
from datamodules.text.settings import StepSettings, TaskSettings
from datamodules.text.steps import Steps
from zoo.errors import require_choice
from zoo.graph import Graph, Labels, Split
from zoo.graph.learnt import Learnt, without_known
from zoo.graph.textual import TextGraph
from zoo.nn.nested.batches import Examples, LabelBatch


class LabelledDataModule(LightningDataModule):
    """A graph's labelled nodes or edges, split as for the node recipes. No network reads a label.

    Args:
        data: A graph, or a name or path for ``load``.
        earlier: What the weights to start from have learnt, none of which is held out.

    Attributes:
        split: Positions among the target nodes, after ``task.shots`` or ``task.val_queries``.
    """

    def __init__(
        self,
        data: Graph | str | Path,
        task: TaskSettings | None = None,
        batches: StepSettings | None = None,
        split: SplitName = "auto",
        seed: int = 0,
        earlier: Learnt | None = None,
    ) -> None:
        super().__init__()
        require_choice("split", split, get_args(SplitName))
        if not isinstance(data, Graph):
            data = load(data, published_split=split == "published")
        self.graph = graph = data.with_labelled_nodes()
        self.task, self.batches = task or TaskSettings(name="classify"), batches or StepSettings()
        self.split_name, self.earlier = split, earlier or Learnt()
        self.labels, self.whole = learnable_labels(graph), TextGraph(graph)
        self._targets = self.whole.numbers(graph.target)
        self._draw_split(seed)
        linked = self.whole.ends
        if graph.classified_edges:  # An edge is met once, so its own id has nothing to teach.
            linked = np.setdiff1d(linked, self._targets)
        classes, multilabel = self.labels.classes, self.labels.multilabel
        self.schema = schema_of(
            self.whole, graph.target, linked, classes=classes, multilabel=multilabel
        )

    def with_seed(self, seed: int) -> Self:
        other = copy(self)
        LightningDataModule.__init__(other)  # Forgets the Trainer that this one is attached to.
        other._draw_split(seed)
        return other

    @property
    def training(self) -> TextGraph:
        return self.whole

    @property
    def learnt(self) -> Learnt:
        """After a fit on this data."""
        return self.earlier.with_labelled(self.whole, self._targets[self.split.train])

    @property
    def has_own_split(self) -> bool:
        """Whether the split ``auto`` gives every seed the same test nodes."""
        return self.graph.nodes[self.graph.target].split is not None

    @property
    def summary(self) -> dict[str, str]:
        """What there is to learn from, in titled lines."""
        parts = ", ".join(f"{len(rows):,} {name}" for name, rows in vars(self.split).items())
        return {"labels": f"{self.graph.target}: {parts}"}

    def train_dataloader(self) -> Steps[LabelBatch]:
        rows = self.split.train
        training = self._examples(rows)

        def make(places: list[np.ndarray]) -> LabelBatch:
            return LabelBatch(self._examples(rows[places[0]]), training)

        return Steps([len(rows)], make, self.batches, self.seed, self.trainer)

    def val_dataloader(self) -> OneBatch:
        return OneBatch(self._examples(self.split.val))

    def test_dataloader(self) -> OneBatch:
        return OneBatch(self._examples(self.split.test))

    def _examples(self, rows: np.ndarray) -> Examples:
        nodes = self._targets[rows]
        return Examples(self.whole, nodes, self.labels.values[rows].astype(np.int64))

    def _draw_split(self, seed: int) -> None:
        # Of another seed's test nodes, most would be known already. The shots still vary.
        known, rng = (
            self.earlier.knows_labels(self.whole, self._targets),
            np.random.default_rng(seed),
        )
        drawn = without_known(
            draw_split(self.graph, self.split_name, 0 if known.any() else seed), known
        )
        train, val = rng.permutation(drawn.train), rng.permutation(drawn.val)
        if self.task.shots:
            train, val = (first_shots(self.labels, rows, self.task.shots) for rows in (train, val))
        self.split, self.seed = Split(train, val[: self.task.val_queries], drawn.test), seed


def first_shots(labels: Labels, rows: np.ndarray, shots: int) -> np.ndarray:
    """Those rows that are among the first ``shots`` of one of their classes."""
    values, kept = labels.values[rows], np.zeros(len(rows), bool)
    for number in range(len(labels.classes)):
        members = values[:, number] if labels.multilabel else values == number
        kept[np.flatnonzero(members)[:shots]] = True
    return rows[kept]
