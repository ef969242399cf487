"""Predictions for a graph's nodes and for new rows, under the user's ids and label names."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from zoo.errors import InputError, require_within
from zoo.features import Pipeline
from zoo.graph import Graph, Layout, Schema, Split
from zoo.nn.augmentation.network import AugmentedNetwork
from zoo.nn.batch import GraphTensors
from zoo.predictor import explanation
from zoo.predictor.calibration import fit_temperature
from zoo.predictor.conforming import GraphLike, as_graph
from zoo.predictor.explanation import Explanation
from zoo.predictor.field import receptive_field
from zoo.predictor.indexed import IndexedGraph
from zoo.predictor.model import Model, frozen_network
from zoo.predictor.suggestions import suggest_edges
from zoo.predictor.verdicts import SEPARATOR, Verdicts
from zoo.storage.checkpoint import find_checkpoint

if TYPE_CHECKING:
    from zoo.tasks import NodeClassifier

NewRows: TypeAlias = pd.DataFrame | Mapping[str, pd.DataFrame] | None
Ids: TypeAlias = Iterable[str] | None

NUM_REASONS = 5
"""How many words, and how many neighbours, explain a prediction by default."""
MANY_NODES = 512
"""Through hubs, this many nodes depend on most of a graph, so cutting that part out is a waste."""


class FittedData(Protocol):
    """What a task was fitted on, such as a ``NodeDataModule``."""

    split: Split
    pipeline: Pipeline
    schema: Schema

    @property
    def graph(self) -> Graph: ...


@dataclass(frozen=True)
class _Embedded:
    """The nodes that one call asks about."""

    graph: IndexedGraph
    codes: np.ndarray
    ids: pd.Index
    embeddings: Tensor


class Predictor:
    """A trained model, on the CPU. ``zoo.load`` and :meth:`from_fit` make one.

    Its methods share three arguments. ``graph`` is a graph as it was read, or PyG data; the latest
    ``Graph`` is kept featurised, so later calls on it are quick. ``new`` holds rows to add, in the
    columns of the training data, and leaves ``graph`` as it is. ``nodes`` are the ids to answer
    for: by default the new target nodes if ``new`` is given, and otherwise all.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        rule = model.temperature, model.threshold, model.labels_never_empty
        self._verdicts = Verdicts(
            model.schema.classes, model.schema.multilabel, model.network.head, *rule
        )
        self._latest: tuple[Graph, Graph, IndexedGraph] | None = None

    @classmethod
    def from_fit(
        cls, task: "NodeClassifier", data: FittedData, *, info: Mapping[str, Any] | None = None
    ) -> Self:
        """Copy what a fitted task predicts with, and calibrate it on the validation nodes.

        Args:
            info: JSON values to keep with the model, such as its recipe and scores.
        """
        if task.schema not in (data.schema, replace(data.schema, features="")):
            raise InputError("The task was built for other data. Pass the data it was fitted on.")
        trained = task.average.module if task.average.updates > 0 else task.network
        network = frozen_network(task.schema, task.settings, trained.state_dict())
        labels = data.graph.nodes[data.schema.target].labels
        assert labels is not None
        held_out = np.intersect1d(data.split.val, labels.labelled)
        # A large graph's tensors take long to build, and a DataModule has them already.
        tensors = getattr(data, "tensors", None) or GraphTensors.from_graph(data.graph)
        with torch.no_grad():
            logits = network(tensors, torch.tensor(held_out))
        model = Model(
            schema=data.schema,
            layout=data.graph.layout,
            pipeline=deepcopy(data.pipeline),
            network=network,
            temperature=fit_temperature(logits, torch.tensor(labels.values[held_out]).long()),
            threshold=float(task.threshold),
            labels_never_empty=bool(task.labels_never_empty),
            info=deepcopy(dict(info or {})),
        )
        return cls(model)

    @classmethod
    def load(cls, folder: str | PathLike[str], llm_url: str | None = None) -> Self:
        """Open a checkpoint, or the one in a run's folder, as ``zoo.load`` does."""
        model = Model.load(find_checkpoint(folder))
        if llm_url is not None:
            model = replace(model, pipeline=model.pipeline.served_from(llm_url))
        return cls(model)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write a checkpoint atomically, in place of any that the folder holds."""
        self._model.save(Path(folder))

    @property
    def schema(self) -> Schema:
        return self._model.schema

    @property
    def layout(self) -> Layout | None:
        """How the training table's columns were read, if the graph came from tables."""
        return self._model.layout

    @property
    def pipeline(self) -> Pipeline:
        """The fitted features."""
        return self._model.pipeline

    @property
    def info(self) -> dict[str, Any]:
        return self._model.info

    @property
    def temperature(self) -> float:
        """What calibration divides the network's logits by."""
        return self._model.temperature

    def predict(
        self, graph: GraphLike, *, new: NewRows = None, nodes: Ids = None, explain: bool = False
    ) -> pd.DataFrame:
        """Columns id, label and confidence; with ``explain``, also words and neighbours.

        The confidence is the chance that the label is right; of several, that the whole set is.
        """
        asked = self._embed(graph, new, nodes)
        frame, chosen = self._verdicts.table(asked.ids, asked.embeddings)
        if explain:
            reasons = explanation.explain(asked.graph, asked.codes, chosen, NUM_REASONS)
            frame["words"] = [SEPARATOR.join(reason.words) for reason in reasons]
            frame["neighbours"] = [
                SEPARATOR.join(
                    name if node_type == self.schema.target else f"{name} ({node_type})"
                    for node_type, name in reason.neighbours
                )
                for reason in reasons
            ]
        return frame

    def scores(self, graph: GraphLike, *, new: NewRows = None, nodes: Ids = None) -> pd.DataFrame:
        """Calibrated probabilities, indexed by id, with a column for each class."""
        asked = self._embed(graph, new, nodes)
        return pd.DataFrame(
            self._verdicts.scores(asked.embeddings), asked.ids, list(self.schema.classes)
        )

    def decide(self, scores: pd.DataFrame) -> pd.DataFrame:
        """Flag in :meth:`scores`' table the classes that :meth:`predict` names."""
        return pd.DataFrame(self._verdicts.decide(scores.to_numpy()), scores.index, scores.columns)

    def embed(self, graph: GraphLike, *, new: NewRows = None, nodes: Ids = None) -> pd.DataFrame:
        """The vectors that the classes are read from, indexed by id."""
        asked = self._embed(graph, new, nodes)
        return pd.DataFrame(asked.embeddings.numpy(), asked.ids)

    def explain(
        self, graph: GraphLike, *, new: NewRows = None, nodes: Ids = None, count: int = NUM_REASONS
    ) -> list[Explanation]:
        """For each node, up to ``count`` words and neighbours that spoke for its prediction."""
        require_within("count", count, 1)
        asked = self._embed(graph, new, nodes)
        chosen = self._verdicts.decide(self._verdicts.scores(asked.embeddings))
        return explanation.explain(asked.graph, asked.codes, chosen, count)

    def suggested_edges(self, graph: GraphLike, count: int) -> pd.DataFrame | None:
        """Up to ``count`` links to add and as many to drop; None unless the model rewires.

        The columns are action (add or drop), relation, source, target, their types, and the edge
        predictor's probability that the two belong together.
        """
        require_within("count", count, 0)
        network = self._model.network
        if not isinstance(network, AugmentedNetwork) or not network.rewiring.settings.rewire:
            return None
        return suggest_edges(network, self._index(graph)[1].layers[0], count)

    def _index(self, data: GraphLike) -> tuple[Graph, IndexedGraph]:
        latest = self._latest
        if latest and latest[0] is data:
            return latest[1:]
        graph = as_graph(data, self.schema)
        indexed = IndexedGraph.build(graph, self._model)
        if isinstance(data, Graph):  # PyG's data is changed in place as a matter of course.
            self._latest = data, graph, indexed
        return graph, indexed

    @torch.no_grad()
    def _embed(self, data: GraphLike, new: NewRows, nodes: Ids) -> _Embedded:
        graph, indexed = self._index(data)
        if new is not None:
            addition = graph.addition(new)
            indexed = indexed.extended(addition.nodes, addition.edges)
        if nodes is None:
            latest = indexed.layers[-1].raw
            ids = list(latest.nodes[self.schema.target].ids)
            codes = latest.codes[: len(ids)]
        else:
            ids = [nodes] if isinstance(nodes, str) else list(nodes)
            codes = indexed.find(ids)

        network = self._model.network
        if not ids:
            embeddings = torch.empty(0, network.encoder.out_channels)
        elif new is None and nodes is None:
            embeddings = network.embed(indexed.layers[0].tensors)
        elif new is None and len(ids) >= MANY_NODES:
            embeddings = network.embed(indexed.layers[0].tensors, torch.from_numpy(codes))
        else:
            field = receptive_field(indexed, codes)
            tensors = GraphTensors.from_graph(indexed.subgraph(field))
            embeddings = network.embed(tensors, torch.from_numpy(field.searchsorted(codes)))
        return _Embedded(indexed, codes, pd.Index(ids, dtype=str, name="id"), embeddings)
