"""What ``--task`` names: a DataModule and a LightningModule that go together."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datamodules.text.edges import along_texts, labelled_texts
from datamodules.text.labelled import LabelledDataModule
from datamodules.text.links import LinkDataModule
from datamodules.text.relations import with_text
from datamodules.text.retrieval import RetrievalDataModule
from zoo.errors import InputError
from zoo.graph import Graph
from zoo.graph.edge_nodes import relation_to_classify
from zoo.graph.learnt import Learnt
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
    """The links of the relations that the user or else the recipe chooses."""
    data = LinkDataModule(
        graph,
        settings.task,
        settings.batches,
        settings.split,
        choose=recipe.relations,
        earlier=_earlier(settings),
    )
    of_nodes = graph.layout and not any(table.of_edges for table in graph.layout.tables.values())
    if of_nodes and (settings.table.split_by or settings.table.group):
        raise InputError(
            "--split-by and --group divide this table's rows, but this task holds out links. "
            "Leave them out, or give a table of edges with that column."
        )
    return data


def label_data(
    recipe: "TextRecipe", settings: "TextRunSettings", graph: Graph
) -> LabelledDataModule | RetrievalDataModule:
    """The labels to classify by, or to retrieve."""
    kind = LabelledDataModule if settings.task.name == "classify" else RetrievalDataModule
    return kind(graph, settings.task, settings.batches, settings.split, earlier=_earlier(settings))


def _earlier(settings: "TextRunSettings") -> Learnt | None:
    start = settings.init_from
    return TextModel.load(Path(start).expanduser()).learnt if start else None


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
