"""The LightningDataModule of node classification."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self, get_args

import numpy as np
from lightning import LightningDataModule

from datamodules.loading import load
from datamodules.splits import SplitName, draw_split, learnable_labels
from zoo.errors import require_choice
from zoo.features import FeatureSettings, Pipeline, build
from zoo.graph import Graph
from zoo.nn.batch import NodeBatch
from zoo.storage import fingerprint

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData


class OneBatch:
    """A data loader with one ready batch. Lightning would take a list for several loaders."""

    def __init__(self, batch: NodeBatch) -> None:
        self.batch = batch

    def __iter__(self) -> Iterator[NodeBatch]:
        yield self.batch

    def __len__(self) -> int:
        return 1


class NodeDataModule(LightningDataModule):
    """A featurised graph and a split of its labelled nodes, served as one batch per stage.

    The work is done on construction, because a model needs ``schema`` before there is a Trainer.

    Args:
        data: A graph, a name or path for ``load``, or PyG data.
        features: A pipeline's settings or name; or a fitted pipeline, to serve a trained model.
        split: ``random`` cuts 70/10/20 by the seed. ``published`` takes the split that comes with
            the data. ``auto`` takes a graph's own split if it has one, and is otherwise random,
            as it is for the built-in sets.
        seed: Decides the random split, and the validation set of a given split that lacks one.

    Attributes:
        graph: The graph, with features as each type's ``x``.
        schema: What a model needs to know of that graph.
        pipeline: The fitted features, with numbers standardised on this split's training rows.
        split: Positions among the target nodes.
    """

    def __init__(
        self,
        data: "Graph | str | Path | Data | HeteroData",
        features: Pipeline | FeatureSettings | str = "auto",
        split: SplitName = "auto",
        seed: int = 0,
    ) -> None:
        super().__init__()
        require_choice("split", split, get_args(SplitName))
        self.pipeline = features if isinstance(features, Pipeline) else build(features)
        if isinstance(data, str | Path):
            data = load(data, published_split=split == "published")
        graph = (data if isinstance(data, Graph) else Graph.from_pyg(data)).with_labelled_nodes()
        self._unfeaturised = graph
        self._split_name = split
        self._draw_split(seed)
        self._fits_features = not self.pipeline.state
        if self._fits_features:
            self._serve(self.pipeline.fit_transform(graph, self.split.train))
        else:
            self._serve(self.pipeline.transform(graph))

    def with_seed(self, seed: int) -> Self:
        """Give the module of another seed, sharing the tensors unless the features differ."""
        other = copy(self)
        LightningDataModule.__init__(other)  # Forgets the Trainer that this one is attached to.
        other._draw_split(seed)
        if self._fits_features and not np.array_equal(other.split.train, self.split.train):
            other.pipeline = self.pipeline.refitted(self._unfeaturised, other.split.train)
        if other.pipeline is not self.pipeline:
            other._serve(other.pipeline.transform(self._unfeaturised))
        return other

    def train_dataloader(self) -> OneBatch:
        return self._loader(self.split.train)

    def val_dataloader(self) -> OneBatch:
        return self._loader(self.split.val)

    def test_dataloader(self) -> OneBatch:
        return self._loader(self.split.test)

    def predict_dataloader(self) -> OneBatch:
        """Serve every target node, labelled or not, without labels."""
        return OneBatch(self._whole)

    def _serve(self, featurised: Graph) -> None:
        self.graph = featurised
        self.schema = replace(featurised.schema, features=fingerprint(self.pipeline.state))
        self._whole = NodeBatch.from_graph(featurised)

    def _loader(self, nodes: np.ndarray) -> OneBatch:
        labels = learnable_labels(self.graph)
        return OneBatch(self._whole.select(nodes, labels.values[nodes]))

    def _draw_split(self, seed: int) -> None:
        self.split = draw_split(self._unfeaturised, self._split_name, seed)
        self.seed = seed
