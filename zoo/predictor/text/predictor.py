"""A graph language model's vectors, recommended links and labels, under the user's ids."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F

from zoo.errors import InputError, require_choice, require_within
from zoo.graph import Graph, Layout, Relation
from zoo.graph.tables.names import matching
from zoo.hardware import choose_device
from zoo.nn.nested.graphformers import GraphFormers
from zoo.nn.nested.inference import Embedder
from zoo.nn.nested.settings import TextSchema
from zoo.nn.nested.trained import TextModel
from zoo.predictor.calibration import fit_temperature
from zoo.predictor.conforming import GraphLike, unknown_id
from zoo.predictor.predictor import Ids, NewRows
from zoo.predictor.text.graphs import as_graph, as_input
from zoo.predictor.text.recommending import Asked, recommend
from zoo.predictor.text.vectors import Vectors
from zoo.predictor.verdicts import Verdicts
from zoo.storage import fingerprint
from zoo.storage.checkpoint import find_checkpoint, restoring

if TYPE_CHECKING:
    from zoo.tasks.text import TextTask

TOP = 10


class TextPredictor:
    """A trained graph language model. ``zoo.load`` makes one.

    ``graph``, ``new`` and ``nodes`` are as in ``Predictor``, and the latest ``Graph``'s vectors are
    kept. ``relation`` names a learnt relation. ``node_type`` is the type of ``nodes``: by default
    that relation's source, or else the type that the model is for.

    Args:
        device: ``auto`` takes a CUDA GPU if there is one.
        exact: Never compute in 16 bits.
    """

    def __init__(self, model: TextModel, device: str = "auto", exact: bool = False) -> None:
        self._model = model
        self._embedder = Embedder(model.frozen_network(), choose_device(device), exact)
        self._verdicts = _verdicts(model) if model.task == "classify" else None
        self._latest: tuple[Graph, Graph, Vectors] | None = None
        self._grown: tuple[Vectors, str, Vectors] | None = None

    @classmethod
    def from_fit(
        cls,
        task: "TextTask",
        data: Any,
        *,
        info: Mapping[str, Any] | None = None,
        device: str = "auto",
        exact: bool = False,
    ) -> Self:
        """Copy a fitted task's weights. A classifier is calibrated on the validation nodes.

        Args:
            data: The DataModule that it was fitted on.
            info: JSON values to keep with the model.
        """
        if not np.array_equal(task.schema.seen, data.schema.seen):
            raise InputError("The task was built for other data. Pass the data it was fitted on.")
        model = TextModel(
            task=data.task.name,
            schema=task.schema,
            settings=task.settings,
            backbone=task.network.backbone,
            weights={name: w.to("cpu", copy=True) for name, w in task.state_dict().items()},
            layout=data.graph.layout,
            info=dict(info or {}),
            learnt=data.learnt.with_links(
                data.training, task.network.links_by_heart(data.training)
            ),
        )
        predictor = cls(model, device, exact)
        if predictor.classifies:
            predictor.calibrate(data.graph, data.split.val)
        return predictor

    @classmethod
    def load(cls, folder: str | PathLike[str], device: str = "auto", exact: bool = False) -> Self:
        """Open a checkpoint, or the one in a run's folder."""
        model = TextModel.load(folder)
        choose_device(device)  # Its refusal is not the checkpoint's fault.
        with restoring(find_checkpoint(folder)):
            return cls(model, device, exact)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write a checkpoint atomically, in place of any that the folder holds."""
        self._model.save(Path(folder))

    @property
    def schema(self) -> TextSchema:
        return self._model.schema

    @property
    def layout(self) -> Layout | None:
        """How the training table's columns were read, if the graph came from tables."""
        return self._model.layout

    @property
    def info(self) -> dict[str, Any]:
        return self._model.info

    @property
    def temperature(self) -> float:
        """What calibration divides a classifier's logits by."""
        return self._model.temperature

    @property
    def classifies(self) -> bool:
        return self._verdicts is not None

    @property
    def retrieves(self) -> bool:
        """Whether it ranks label names. If it neither does that nor classifies, it ranks links."""
        return self._model.retrieves

    @property
    def main_relations(self) -> tuple[Relation, ...]:
        """The learnt relations that one embedding of the graph serves."""
        return self.schema.predicted[: None if self._shares_vectors else 1]

    def conform(self, graph: GraphLike) -> Graph:
        """The graph, with its edges as nodes if the model classifies edges."""
        return as_graph(graph, self._model)

    @property
    def open_columns(self) -> list[str]:
        """The columns of links that it predicts, and that new rows may therefore lack."""
        columns = self.layout.tables[self.layout.main].inputs if self.layout else []
        return [each.name for each in self.schema.predicted if each.name in columns]

    def completed(self, new: Any) -> Any:
        """New rows, with an empty column for each of ``open_columns`` that they lack."""
        if not isinstance(new, pd.DataFrame):
            return new
        header = list(map(str, new.columns))
        return new.assign(**{n: "" for n in self.open_columns if not matching(n, header)[0]})

    def warm_up(self, graph: Graph) -> None:
        """Embed all that ``main_relations`` rank now, which is quicker than call by call."""
        if relations := self.main_relations:
            types = dict.fromkeys(end for each in relations for end in (each.source, each.target))
            self._index(graph)[1].fill(types, self._place(relations[0]))

    def embed(
        self,
        graph: GraphLike,
        *,
        new: NewRows = None,
        nodes: Ids = None,
        relation: str | Relation | None = None,
        node_type: str | None = None,
    ) -> pd.DataFrame:
        """The vectors, indexed by id, whose dot products are :meth:`predict`'s scores."""
        chosen, node_type = self._relations(relation, node_type)
        asked = self._ask(graph, new, nodes, node_type)
        vectors = asked.embedded(self._place(None if relation is None else chosen[0]))
        return pd.DataFrame(vectors.numpy(), asked.ids)

    def predict(
        self,
        graph: GraphLike,
        *,
        new: NewRows = None,
        nodes: Ids = None,
        relation: str | Relation | None = None,
        node_type: str | None = None,
        top: int | None = None,
    ) -> pd.DataFrame:
        """A classifier's id, label and confidence; otherwise each node's ``top`` answers (10).

        Label names have the columns id, rank, label and score. Links have id, rank, target, score
        and relation, by default for every learnt relation, and are never in the graph already.
        """
        require_within("top", top, 1)
        chosen, node_type = self._relations(relation, node_type)
        if (self.classifies or self.retrieves) and node_type != self.schema.target:
            raise InputError(
                f"This model labels only {self.schema.target!r} nodes. Leave out the node type."
            )
        if self._verdicts:
            if top is not None:
                raise InputError("This model classifies, and ranks nothing. Leave out top.")
            asked = self._ask(graph, new, nodes, node_type)
            return self._verdicts.table(asked.ids, asked.embedded())[0]
        if not chosen:
            raise InputError(
                f"This model has learnt no links of {node_type!r} nodes. Choose another node type."
            )
        asked = self._ask(graph, new, nodes, node_type)
        top, only_new = top or TOP, not self.retrieves
        ranked = pd.concat(
            recommend(asked, r, self._place(r), top, only_new=only_new) for r in chosen
        )
        ranked = ranked.sort_index(kind="stable", ignore_index=True)
        if self.retrieves:
            return ranked.drop(columns="relation").rename(columns={"target": "label"})
        return ranked

    def scores(self, graph: GraphLike, *, new: NewRows = None, nodes: Ids = None) -> pd.DataFrame:
        """A classifier's calibrated probabilities, indexed by id, with a column for each class."""
        verdicts, asked = self._classifier(), self._ask(graph, new, nodes, self.schema.target)
        scores = verdicts.scores(asked.embedded())
        return pd.DataFrame(scores, asked.ids, list(self.schema.classes))

    def decide(self, scores: pd.DataFrame) -> pd.DataFrame:
        """Flag in :meth:`scores`' table the classes that :meth:`predict` names."""
        flags = self._classifier().decide(scores.to_numpy())
        return pd.DataFrame(flags, scores.index, scores.columns)

    def calibrate(self, graph: Graph, rows: np.ndarray) -> None:
        """Fit a classifier's temperature on the held-out labelled nodes at these positions."""
        vectors, target = self._index(graph)[1], self.schema.target
        labels = vectors.graph.nodes[target].labels
        if labels is None or labels.classes != self.schema.classes:
            raise InputError("Calibration needs the model's own classes. Give its training graph.")
        rows = np.intersect1d(rows, labels.labelled)
        logits = self._classifier().head(vectors.of(target, rows, None))
        temperature = fit_temperature(logits, torch.tensor(labels.values[rows]).long())
        self._model = replace(self._model, temperature=temperature)
        self._verdicts = _verdicts(self._model)

    @property
    def _shares_vectors(self) -> bool:
        return isinstance(self._embedder.network, GraphFormers)

    def _classifier(self) -> Verdicts:
        if self._verdicts is None:
            raise InputError(
                "This model ranks, so it has no probabilities of classes. Its predictions hold "
                "their own scores."
            )
        return self._verdicts

    def _relations(
        self, relation: str | Relation | None, node_type: str | None
    ) -> tuple[list[Relation], str]:
        """The learnt relations that a call means, and the type of its nodes."""
        chosen = list(self.schema.predicted)
        if relation is not None:
            if not chosen:
                raise InputError("This model has learnt no relation. Leave out the relation.")
            name = relation if isinstance(relation, str) else relation[1]
            require_choice("relation", name, dict.fromkeys(each.name for each in chosen))
            chosen = [each for each in chosen if relation in (each, each.name)]
        if node_type is None:
            node_type = chosen[0].source if relation and chosen else self.schema.target
        require_choice("node type", node_type, self.schema.node_types)
        chosen = [each for each in chosen if node_type in (each.source, each.target)]
        if relation is not None and not chosen:
            raise InputError(
                f"The model has learnt no {relation!r} links of {node_type!r} nodes. Choose "
                "another relation or node type."
            )
        return chosen, node_type

    def _index(self, data: GraphLike) -> tuple[Graph, Vectors]:
        if (latest := self._latest) and latest[0] is data:
            return latest[1:]
        graph = self.conform(data)
        vectors = Vectors(self._embedder, as_input(graph, self._model))
        if isinstance(data, Graph):  # PyG's data is changed in place as a matter of course.
            self._latest, self._grown = (data, graph, vectors), None
        return graph, vectors

    def _grow(self, graph: Graph, base: Vectors, new: NewRows) -> Vectors:
        assert new is not None
        addition = graph.addition(self.completed(new))
        content = fingerprint({"nodes": addition.nodes, "edges": addition.edges})
        if (latest := self._grown) and latest[:2] == (base, content):
            return latest[2]
        grown = as_input(graph.extended(addition), self._model)
        vectors = Vectors(self._embedder, grown, base, addition.edges)
        self._grown = base, content, vectors
        return vectors

    def _ask(self, data: GraphLike, new: NewRows, nodes: Ids, node_type: str) -> Asked:
        graph, base = self._index(data)
        vectors = base if new is None else self._grow(graph, base, new)
        own = vectors.graph.nodes[node_type]
        if nodes is None:
            first = 0 if new is None else len(base.graph.nodes[node_type])
            ids, rows = list(own.ids[first:]), np.arange(first, len(own))
        else:
            ids = [nodes] if isinstance(nodes, str) else list(nodes)
            if unknown := [name for name in ids if name not in own.positions]:
                raise unknown_id(node_type, unknown[0])
            rows = np.array([own.positions[name] for name in ids], np.int64)
        return Asked(vectors, node_type, rows, pd.Index(ids, dtype=str, name="id"))

    def _place(self, relation: Relation | None) -> int | None:
        if relation is None or self._shares_vectors:
            return None
        return self.schema.predicted.index(relation)


def _verdicts(model: TextModel) -> Verdicts:
    weights, schema = model.weights, model.schema
    head = partial(F.linear, weight=weights["head.weight"], bias=weights["head.bias"])
    rule = float(weights["threshold"]), bool(weights["labels_never_empty"])
    return Verdicts(schema.classes, schema.multilabel, head, model.temperature, *rule)
