"""The LightningDataModule of retrieving and reranking labels by their names."""

from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
from lightning import LightningDataModule
from scipy.sparse import csr_array

from datamodules.loaders import OneBatch
from datamodules.loading import load
from datamodules.splits import SplitName, draw_split, learnable_labels
from datamodules.text.negatives import NameIndex
from datamodules.text.relations import named, with_text
from datamodules.text.schema import schema_of
from datamodules.text.settings import StepSettings, TaskSettings
from datamodules.text.steps import Steps
from zoo.errors import InputError
from zoo.graph import Graph, Labels, Relation
from zoo.graph.label_nodes import NEGATIVES, class_relation, with_label_nodes
from zoo.graph.learnt import Learnt, without_known
from zoo.graph.textual import TextGraph
from zoo.nn.nested.batches import LabelRanking, RetrievalBatch

HARD_NEGATIVES, DRAWN_FROM = 4, 20
"""Each training example brings so many of the labels that BM25 ranks so high."""
MOST_RIGHT_CANDIDATES = 5


class RetrievalDataModule(LightningDataModule):
    """Nodes and their labels' names, split by node. No stage can follow an edge to a label.

    The labels are the graph's classes, or the textless nodes that ``task.relations`` leads to.
    The task ``rerank`` scores a node's candidates, and any other scores all labels.

    Args:
        earlier: What the weights to start from have learnt, none of which is held out.

    Attributes:
        training: The graph, with a node for each label.
        right: Flags ``[nodes, labels]`` of each target node's labels.
        pairs: The training examples ``[2, n]``, as a row and a column of ``right``.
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
        self.graph = graph = data if isinstance(data, Graph) else load(data)
        self.task, self.batches = task or TaskSettings(name="retrieve"), batches or StepSettings()
        self.split_name, self.seed, self.earlier = split, seed, earlier or Learnt()
        relation, names, self.right = _labels(graph, self.task)
        if relation.source not in with_text(graph):
            raise InputError(
                f"Labels are retrieved by a node's text, and the {relation.source!r} nodes have "
                "none. Name their columns with --text."
            )
        self._given = _flags(graph, relation._replace(name=NEGATIVES))
        self._index, self._found = NameIndex(names), dict[tuple[int, int], np.ndarray]()

        searched = with_label_nodes(graph, relation, names)
        self.training = TextGraph(searched)
        self._nodes, self._label_nodes = map(
            self.training.numbers, (relation.source, relation.target)
        )
        labelled, known = (
            _with_first_labels(graph, relation.source, names, self.right),
            self._known(),
        )
        self.split = without_known(draw_split(labelled, split, 0 if known.any() else seed), known)
        self.pairs = self._training_pairs()
        self.schema = schema_of(
            self.training,
            relation.source,
            self.training.ends,
            predicted=(relation,),
            classes=names,
            multilabel=bool(self.right.sum(axis=1).max() > 1),
        )

    def with_seed(self, seed: int) -> Self:
        parts = self.graph, self.task, self.batches, self.split_name
        return type(self)(*parts, seed, self.earlier)

    @property
    def learnt(self) -> Learnt:
        """After a fit on this data."""
        labelled = self.earlier.with_labelled(self.training, self._nodes[self.split.train])
        return labelled.with_links(self.training, self._ends(self.pairs))

    @property
    def has_own_split(self) -> bool:
        """Whether the split ``auto`` gives every seed the same test nodes."""
        return self.graph.nodes[self.schema.target].split is not None

    @property
    def summary(self) -> dict[str, str]:
        """What there is to learn from, in titled lines."""
        return {
            "labels": f"{len(self.schema.classes):,} names; {self.pairs.shape[1]:,} training "
            f"examples, {len(self.split.val):,} val nodes, {len(self.split.test):,} test nodes"
        }

    def train_dataloader(self) -> Steps[RetrievalBatch]:
        sizes = [self.pairs.shape[1]]
        return Steps(sizes, self._step, self.batches, self.seed, self.trainer)

    def val_dataloader(self) -> OneBatch:
        return OneBatch(self.ranking(self.split.val, self.task.val_queries))

    def test_dataloader(self) -> OneBatch:
        return OneBatch(self.ranking(self.split.test, self.task.test_queries))

    def ranking(self, rows: np.ndarray, most: int) -> LabelRanking:
        """Some of these nodes, with their labels and, for reranking, their candidates."""
        rows = np.random.default_rng(self.seed).permutation(rows)[:most]
        candidates = None
        if self.task.name == "rerank":
            each = list(map(self._candidates, rows.tolist()))
            places = np.repeat(np.arange(len(rows)), list(map(len, each))), np.concatenate(each)
            candidates = _sparse(places, (len(rows), len(self._label_nodes)))
        asking = self._nodes[rows]
        return LabelRanking(self.training, asking, self._label_nodes, self.right[rows], candidates)

    def _ends(self, pairs: np.ndarray) -> np.ndarray:
        return np.stack([self._nodes[pairs[0]], self._label_nodes[pairs[1]]])

    def _known(self) -> np.ndarray:
        """Flag the nodes with a label that was learnt earlier, be it as a link."""
        known = self.earlier.knows_labels(self.training, self._nodes)
        pairs = np.stack(self.right.nonzero())
        known[pairs[0, self.earlier.knows_links(self.training, self._ends(pairs))]] = True
        return known

    def _training_pairs(self) -> np.ndarray:
        """With ``task.shots``, at most so many for each label."""
        rows, labels = self.right[self.split.train].nonzero()
        pairs = np.stack([self.split.train[rows], labels])
        if self.task.shots is None:
            return pairs
        pairs = pairs[:, np.lexsort((np.random.default_rng(self.seed).random(len(rows)), labels))]
        turns = np.arange(len(rows)) - pairs[1].searchsorted(pairs[1])
        return pairs[:, turns < self.task.shots]

    def _step(self, streams: list[np.ndarray]) -> RetrievalBatch:
        rows, answers = self.pairs[:, streams[0]]
        # The examples decide the draw, so that a resumed fit makes the same one.
        rng = np.random.default_rng([self.seed, *streams[0]])
        hard = [
            rng.permutation(self._negatives(row, DRAWN_FROM))[:HARD_NEGATIVES]
            for row in rows.tolist()
        ]
        labels = np.unique(np.concatenate([answers, *hard]))
        allowed = ~self.right[rows][:, labels].toarray() | (labels == answers[:, None])
        asking, places = self._nodes[rows], (labels == answers[:, None]).argmax(1)
        return RetrievalBatch(self.training, asking, self._label_nodes[labels], places, allowed)

    def _candidates(self, row: int) -> np.ndarray:
        most = min(MOST_RIGHT_CANDIDATES, self.task.candidates // 2)
        right = np.random.default_rng(row).permutation(_columns(self.right, row))[:most]
        return np.r_[right, self._negatives(row, self.task.candidates - most)]

    def _negatives(self, row: int, count: int) -> np.ndarray:
        """Those that came with the data, or else BM25's."""
        if (row, count) not in self._found:
            right, rng = _columns(self.right, row), np.random.default_rng(row)
            found = np.empty(0, np.int64)
            if self._given is not None:
                found = rng.permutation(np.setdiff1d(_columns(self._given, row), right))[:count]
            if not len(found):
                text, reranks = self.training.texts[self._nodes[row]], self.task.name == "rerank"
                found = self._index.closest(text, right, count, rng, quoted=reranks)
            self._found[row, count] = found
        return self._found[row, count]


def _labels(graph: Graph, task: TaskSettings) -> tuple[Relation, tuple[str, ...], csr_array]:
    """The relation from nodes to labels, the labels' names, and each node's flags."""
    textless = set(graph.nodes) - set(with_text(graph))
    usable = [r for r in graph.edges if r.target in textless and r.source not in textless]
    remedy = "Name one relation from texts to nodes without text with --task.relations"
    remedy += f": {', '.join(each.name for each in usable)}." if usable else ", once there is one."
    if task.relations:
        relations = named(graph, task.relations)
    elif graph.nodes[graph.target].labels is None:
        relations = [each for each in usable if each._replace(name=NEGATIVES) in graph.edges][:1]
        if not relations:
            raise InputError(f"The nodes have no classes whose names could be retrieved. {remedy}")
    else:
        labels = learnable_labels(graph)
        rows, values = labels.labelled, labels.values
        places = (values > 0).nonzero() if labels.multilabel else (rows, values[rows])
        flags = _sparse(places, (len(values), len(labels.classes)))
        return class_relation(graph), labels.classes, flags
    if len(relations) > 1 or relations[0] not in usable:
        given = " and ".join(repr(each.name) for each in relations)
        raise InputError(f"The labels to retrieve cannot come from {given}. {remedy}")
    [relation] = relations
    given_flags = _flags(graph, relation)
    assert given_flags is not None
    return relation, tuple(graph.nodes[relation.target].ids), given_flags


def _with_first_labels(graph: Graph, kind: str, names: tuple[str, ...], right: csr_array) -> Graph:
    """The nodes alone, each under one of its labels, which is all that a split asks for."""
    firsts = np.where(np.diff(right.indptr), np.r_[right.indices, -1][right.indptr[:-1]], -1)
    return Graph({kind: replace(graph.nodes[kind], labels=Labels(names, firsts))})


def _flags(graph: Graph, relation: Relation) -> csr_array | None:
    if relation not in graph.edges:
        return None
    shape = len(graph.nodes[relation.source]), len(graph.nodes[relation.target])
    return _sparse(tuple(graph.edges[relation].index), shape)


def _sparse(places: tuple[np.ndarray, ...], shape: tuple[int, int]) -> csr_array:
    return csr_array((np.ones(len(places[0]), bool), places), shape)


def _columns(flags: csr_array, row: int) -> np.ndarray:
    return flags.indices[flags.indptr[row] : flags.indptr[row + 1]]
