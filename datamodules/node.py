"""The LightningDataModule of node classification."""

from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self, get_args

import numpy as np
import torch
from lightning import LightningDataModule
from lightning.pytorch.utilities import rank_zero_info

from datamodules.batching import BatchSettings, Mode, choose_mode
from datamodules.evaluators import ogb_scores
from datamodules.loaders import OneBatch, TrainingBatches
from datamodules.loading import load
from datamodules.mapping import with_mapped_features
from datamodules.splits import SplitName, draw_split, learnable_labels
from zoo.errors import InputError, require_choice
from zoo.features import FeatureSettings, Pipeline, build
from zoo.graph import Graph
from zoo.nn.batch import GraphTensors, NodeBatch
from zoo.nn.memory import estimate
from zoo.nn.settings import EncoderSettings
from zoo.nn.topology import Topology
from zoo.storage import fingerprint

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData


class _Featurised:
    """A featurised graph and its tensors, which the modules of several seeds share."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        with torch.inference_mode(False):
            self._topology = Topology.from_graph(graph)
        self._tensors: dict[Mode, GraphTensors] = {}

    def tensors(self, mode: Mode) -> GraphTensors:
        if mode not in self._tensors:
            self._tensors.clear()
            if mode == "sampled":
                self.graph = with_mapped_features(self.graph)
            topology = replace(self._topology, piecewise=mode != "full")
            self._tensors[mode] = GraphTensors.over(self.graph, topology, stored=mode == "sampled")
        return self._tensors[mode]


class NodeDataModule(LightningDataModule):
    """A featurised graph and a split of its labelled nodes.

    The work is done on construction, because a model needs ``schema`` before there is a Trainer.
    Training gets the whole graph or mini-batches, and every other stage one batch.

    Args:
        data: A graph, a name or path for ``load``, or PyG data.
        features: A pipeline's settings or name; or a fitted pipeline, to serve a trained model.
        split: ``random`` cuts 70/10/20 by the seed, and ``same_test`` does so with seed 0's test
            nodes. ``published`` takes the split that comes with the data. ``auto`` takes a graph's
            own split if it has one, and is otherwise random, as for built-in sets other than OGB's.
        seed: Decides the random split, and the validation set of a given split that lacks one.
        batches: By default, mini-batches are used if the whole graph would not fit in memory.

    Attributes:
        schema: What a model needs to know of that graph.
        pipeline: The fitted features, with numbers standardised on this split's training rows.
        split: Positions among the target nodes.
        mode: How training reads the graph. If left to choose, it is ``full`` until :meth:`plan`.
    """

    def __init__(
        self,
        data: "Graph | str | Path | Data | HeteroData",
        features: Pipeline | FeatureSettings | str = "auto",
        split: SplitName = "auto",
        seed: int = 0,
        batches: BatchSettings | None = None,
    ) -> None:
        super().__init__()
        require_choice("split", split, get_args(SplitName))
        self.batches = batches or BatchSettings()
        self.mode: Mode = "full" if self.batches.mode == "auto" else self.batches.mode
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

    @property
    def graph(self) -> Graph:
        """The graph, with features as each type's ``x``."""
        return self._featurised.graph

    @property
    def tensors(self) -> GraphTensors:
        """The graph as a network reads it."""
        return self._featurised.tensors(self.mode)

    @property
    def steps_per_epoch(self) -> int:
        return len(self.train_dataloader())

    def plan(self, model: EncoderSettings, device: torch.device, processes: int = 1) -> str:
        """Set ``mode`` for a model, as a Trainer does, and describe it unless it is ``full``.

        Args:
            processes: How many train on this machine.
        """
        reason = ""
        if self.batches.mode == "auto":
            self.mode, reason = choose_mode(estimate(self.graph, model), device, processes)
        if self.mode == "full":
            return ""
        way = "the whole graph, computing its messages again for the gradients"
        if self.mode == "sampled":
            neighbours = list(self.batches.neighbors)
            way = f"mini-batches of {self.batches.size:,} nodes with {neighbours} neighbours"
        return f"Training on {way}" + (f", as {reason}." if reason else ".")

    def setup(self, stage: str) -> None:
        trainer = self.trainer
        model = getattr(trainer.lightning_module, "settings", None) if trainer else None
        if trainer is None or not isinstance(model, EncoderSettings):
            return
        strategy = trainer.strategy
        note = self.plan(model, strategy.root_device, trainer.num_devices)
        if not strategy.reduce_boolean_decision(strategy.broadcast(self.mode) == self.mode):
            raise InputError(
                "The whole graph fits the memory of some devices but not of others. "
                "Set batches.mode to sampled."
            )
        if note and stage == "fit":
            rank_zero_info(note)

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

    def official_scores(self, answers: torch.Tensor, truth: torch.Tensor) -> dict[str, float]:
        """The scores of the data's own evaluator, if it has one. A task logs them with its own."""
        name = self.graph.evaluator
        return ogb_scores(name, answers.cpu().numpy(), truth.cpu().numpy()) if name else {}

    def train_dataloader(self) -> TrainingBatches:
        sampled = self.mode == "sampled"
        return TrainingBatches(
            self._whole,
            self.split.train,
            learnable_labels(self.graph),
            size=self.batches.size if sampled else None,
            fan_outs=self.batches.neighbors if sampled else None,
            seed=self.seed,
            trainer=self.trainer,
        )

    def val_dataloader(self) -> OneBatch:
        return self._loader(self.split.val)

    def test_dataloader(self) -> OneBatch:
        return self._loader(self.split.test)

    def predict_dataloader(self) -> OneBatch:
        """Serve every target node, labelled or not, without labels."""
        return OneBatch(self._whole)

    @property
    def _whole(self) -> NodeBatch:
        tensors = self.tensors
        return NodeBatch(tensors, torch.arange(tensors.topology.num_targets))

    def _serve(self, featurised: Graph) -> None:
        self._featurised = _Featurised(featurised)
        self.schema = replace(featurised.schema, features=fingerprint(self.pipeline.state))

    def _loader(self, nodes: np.ndarray) -> OneBatch:
        labels = learnable_labels(self.graph)
        return OneBatch(self._whole.select(nodes, labels.values[nodes]))

    def _draw_split(self, seed: int) -> None:
        self.split = draw_split(self._unfeaturised, self._split_name, seed)
        self.seed = seed
