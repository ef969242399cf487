"""Which links train, validate and test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeGuard

import numpy as np

from datamodules.splits import SplitName
from zoo.errors import InputError
from zoo.graph import Edges, Graph, Labels, Relation
from zoo.graph.learnt import Learnt
from zoo.graph.textual import PairSet, TextGraph, hash_names, mix

TRAIN, VAL, TEST = range(3)
HELD_OUT = 0.1
"""The share of the links that validate, and the share that test."""
FEWEST_UNSEEN, MOST_UNSEEN = 10, 500
"""Fewer nodes would give no score worth their links, and more would add little to it."""


@dataclass(frozen=True, eq=False)
class Holdout:
    """Decides a link's part by its two ends' ids alone.

    So its reverse, its copies and other relations' links between the same nodes share that part.
    A link that was learnt ``earlier`` always trains.
    """

    whole: TextGraph
    split: SplitName
    seed: int
    unseen_share: float
    earlier: Learnt

    def unseen(self, node_type: str) -> np.ndarray:
        """Labelled nodes whose text and edges no training step reads. The same for every seed."""
        labels = self.whole.graph.nodes[node_type].labels
        labelled = self.whole.numbers(node_type)[labels.labelled if can_probe(labels) else slice(0)]
        draws = _uniform(self.whole.hashes[labelled], "unseen")
        count = min(MOST_UNSEEN, int((draws < self.unseen_share).sum()))
        return np.sort(labelled[draws.argsort()[: count if count >= FEWEST_UNSEEN else 0]])

    def follows(self, edges: Edges | None) -> bool:
        """Whether these edges' own split stands."""
        return bool(edges is not None and edges.split and self.split in ("auto", "published"))

    def parts(self, ends: np.ndarray, edges: Edges | None = None) -> np.ndarray:
        """Each link's part. The split of ``edges`` stands, unless a random one was asked for."""
        return np.where(self.earlier.knows_links(self.whole, ends), TRAIN, self._drawn(ends, edges))

    def _drawn(self, ends: np.ndarray, edges: Edges | None) -> np.ndarray:
        pairs = self.whole.pair_hashes(ends)
        validates = _uniform(pairs, f"val {self.seed}") < HELD_OUT / (1 - HELD_OUT)
        parts = np.where(validates, VAL, TRAIN)
        if edges is not None and edges.split and self.follows(edges):
            if len(edges.split.val):
                parts = np.where(PairSet(ends[:, edges.split.val]).holds(*ends), VAL, TRAIN)
            return np.where(PairSet(ends[:, edges.split.test]).holds(*ends), TEST, parts)
        if edges is not None and self.split == "published":
            raise InputError("These links carry no split. Use the split 'random'.")
        test_seed = 0 if self.split == "same_test" else self.seed
        return np.where(_uniform(pairs, f"test {test_seed}") < HELD_OUT, TEST, parts)


def can_probe(labels: Labels | None) -> TypeGuard[Labels]:
    """Whether there are enough labels, and different ones, to judge vectors by."""
    if labels is None or len(labels.labelled) < 2 * FEWEST_UNSEEN:
        return False
    values = labels.values[labels.labelled]
    return bool((values != values[0]).any())


def without(whole: TextGraph, pairs: PairSet, nodes: np.ndarray) -> Graph:
    """The graph, less every edge between these pairs, either way, or at these nodes."""
    edges = {}
    for relation, own in whole.graph.edges.items():
        ends = whole.numbered(relation, own.index)
        kept = np.flatnonzero(~pairs.holds(*ends) & ~np.isin(ends, nodes).any(0))
        edges[relation] = Edges(
            own.index[:, kept], own.text and [own.text[n] for n in kept.tolist()]
        )
    return replace(whole.graph, edges=edges)


def require_every_part(relation: Relation, links: Sequence[np.ndarray], *, learnt: bool) -> None:
    """Refuse a relation that cannot be both learnt and scored."""
    sizes = [part.shape[1] for part in links]
    if not all(sizes):
        remedy = "Give about 50 or more in all, or choose another with --task.relations."
        if learnt:
            remedy = (
                "The run to start from has learnt these links. Name the relation in that run's "
                "--task.relations, so that it holds some out, or train it on data without them."
            )
        raise InputError(
            f"The relation {relation.name!r} has {sizes[TRAIN]} links to train on, {sizes[VAL]} to "
            f"validate and {sizes[TEST]} to test, and needs some of each. {remedy}"
        )


def _uniform(hashes: np.ndarray, purpose: str) -> np.ndarray:
    return mix(hashes, hash_names([purpose])) / 2.0**64
