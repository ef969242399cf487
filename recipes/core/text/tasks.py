"""What ``--task`` names: a DataModule and a LightningModule that go together."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from datamodules.text.edges import along_texts, labelled_texts
from datamodules.text.labelled import LabelledDataModule
from datamodules.text.links import LinkDataModule
from datamodules.text.relations import with_text
from datamodules.text.retrieval import RetrievalDataModule
from zoo.errors import InputError
from zoo.graph import Graph
from zoo.graph.edge_nodes import relation_to_classify
from zoo.nn.nested.trained import TextModel
from zoo.tasks.links import LinkPredictor
from zoo.tasks.patton import PattonPretraining
from zoo.tasks.retrieval import LabelRetriever
from zoo.tasks.text import TextTask
from zoo.tasks.text_classifier import TextClassifier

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


def label_data(
    recipe: "TextRecipe", settings: "TextRunSettings", graph: Graph
) -> LabelledDataModule | RetrievalDataModule:
    """A checkpoint that has learnt labels knows seed 0's, so none of those may be held out."""
    start = TextModel.load(Path(settings.init_from).expanduser()) if settings.init_from else None
    kind = LabelledDataModule if settings.task.name == "classify" else RetrievalDataModule
    data = kind(
        graph,
        settings.task,
        settings.batches,
        settings.split,
        split_seed=0 if start and start.schema.classes else None,
    )
    if start and not start.schema.classes and isinstance(data, RetrievalDataModule):
        _require_labels_unread(start, data)
    return data


def _require_labels_unread(start: TextModel, data: RetrievalDataModule) -> None:
    """To a link model, the edges to the labels were edges like any others, the test nodes' too."""
    [labels], earlier = data.schema.predicted, start.schema
    names = {labels.name, f"same:{labels.name}", f"same:{labels.target}"}
    learnt = any(each.name in names for each in earlier.predicted)
    heard = start.settings.kind == "heterformer" and labels.target in earlier.textless
    tested = data.training.hashes[data.training.numbers(labels.source)[data.split.test]]
    if (learnt or heard) and np.isin(tested, earlier.seen).any():
        raise InputError(
            f"The run to start from has read the {labels.name!r} links of these test nodes, which "
            "are now the answers. Train it again without that column, or start from a patton run."
        )


def _labelled_nodes(settings: "TextRunSettings", graph: Graph) -> Graph:
    graph = graph.with_labelled_nodes()
    if not with_text(graph):
        raise InputError(
            "This recipe classifies by texts, and no node has any. "
            + (graph.why_no_text or "Name their columns with --text.")
        )
    return graph


def _labelled_edges(settings: "TextRunSettings", graph: Graph) -> Graph:
    if graph.classified_edges:
        return graph
    return graph.with_edges_as_nodes(labelled_texts(graph, settings.task.relations))


def _with_edge_texts(settings: "TextRunSettings", graph: Graph) -> Graph:
    along_texts(graph)
    return graph


def _labelled_ends(settings: "TextRunSettings", graph: Graph) -> Graph:
    if relation_to_classify(_with_edge_texts(settings, graph)):
        raise InputError("The labels to learn are on edges. Classify those with edgeformer_e.")
    return graph


TASKS: dict[str, TaskKind] = {
    "links": TaskKind(LinkPredictor, link_data, ("mrr", "prec_at_1", "ndcg")),
    "classify": TaskKind(TextClassifier, label_data, ("micro_f1", "macro_f1"), _labelled_nodes),
    "pretrain": TaskKind(PattonPretraining, link_data, ("joint_mrr", "mrr", "prec_at_1", "ndcg")),
    "retrieve": TaskKind(LabelRetriever, label_data, ("mrr", "recall_at_50", "prec_at_1", "ndcg")),
    "rerank": TaskKind(
        LabelRetriever, label_data, ("mrr", "prec_at_1", "ndcg"), defaults={"task.candidates": 50}
    ),
}

EDGE_LABELS = replace(TASKS["classify"], graph=_labelled_edges)
"""Classifies edges, even where nodes have labels too."""

FROM_EDGE_TEXTS = {
    "links": replace(TASKS["links"], graph=_with_edge_texts),
    "classify": replace(TASKS["classify"], graph=_labelled_ends),
}
"""For a network that reads no node's text."""
