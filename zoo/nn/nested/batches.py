"""What the tasks of graph language models are served. Arrays stay on the CPU."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from zoo.graph.partners import Partners
from zoo.graph.textual import TextGraph


class Pairs(NamedTuple):
    """One relation's links in a training step."""

    relation: int
    nodes: np.ndarray
    """Their distinct ends."""
    ends: np.ndarray
    """Each link's source and target ``[2, links]``, as places in ``nodes``."""
    rivals: np.ndarray
    """Flags ``[2, links, nodes]`` of what may stand in for the other end of each source, and of
    each target: nodes of that end's type which have no known link to it."""


class LinkBatch(NamedTuple):
    """A training step."""

    graph: TextGraph
    pairs: list[Pairs]


class Ranking(NamedTuple):
    """One relation's held-out links, each among its rivals."""

    relation: int
    queries: np.ndarray
    candidates: np.ndarray
    """``[queries, count]``: the true target first, and -1 where the graph has too few rivals."""
    everyone: np.ndarray | None = None
    """All nodes that could be a target, if recall among them is wanted."""
    known: Partners | None = None
    """The links whose ends are no rivals there."""


class Probe(NamedTuple):
    """Labelled nodes, by which to judge frozen vectors."""

    train: np.ndarray
    test: np.ndarray
    unseen: np.ndarray
    """Those that no training step has read."""
    grown: TextGraph
    """The training graph with the unseen nodes' edges, but still no held-out link."""


class RankingBatch(NamedTuple):
    """A whole evaluation. Its graph has only the training edges."""

    graph: TextGraph
    rankings: list[Ranking]
    probe: Probe | None = None


class Examples(NamedTuple):
    """Labelled nodes."""

    graph: TextGraph
    nodes: np.ndarray
    labels: np.ndarray
    """Class numbers ``[n]``, or 0/1 flags ``[n, classes]``."""


class LabelBatch(NamedTuple):
    """A classifier's training step."""

    examples: Examples
    training: Examples
    """All training nodes, in an order that is random but the same in every step."""


class RetrievalBatch(NamedTuple):
    """A training step of retrieval: nodes, each with one of its labels."""

    graph: TextGraph
    nodes: np.ndarray
    labels: np.ndarray
    """The distinct label nodes: the answers and the hard negatives."""
    answers: np.ndarray
    """Each node's label, as a place in ``labels``."""
    allowed: np.ndarray
    """Flags ``[nodes, labels]``, false for a node's other labels."""


class LabelRanking(NamedTuple):
    """A whole evaluation of retrieval or reranking."""

    graph: TextGraph
    nodes: np.ndarray
    labels: np.ndarray
    """All label nodes."""
    right: csr_array
    """Flags ``[nodes, labels]``."""
    candidates: csr_array | None
    """For reranking, flags of the labels that each node ranks."""
