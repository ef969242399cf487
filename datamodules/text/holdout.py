"""Which links train, validate and test."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from datamodules.splits import SplitName
from zoo.errors import InputError
from zoo.graph import Edges, Graph, Relation
from zoo.graph.textual import PairSet, TextGraph, hash_names, mix

TRAIN, VAL, TEST, UNSEEN = range(4)
HELD_OUT = 0.1
"""The share of the links that validate, and the share that test."""


@dataclass(frozen=True, eq=False)
class Holdout:
    """Decides a link's part by its two ends' ids alone.

    So its reverse, its copies and other relations' links between the same nodes share that part,
    and a model that starts from another's checkpoint is tested on links that neither has seen.
    """

    whole: TextGraph
    split: SplitName
    seed: int
    unseen_share: float

    def unseen(self, node_type: str) -> np.ndarray:
        """Labelled nodes whose text and edges no training step reads. The same for every seed."""
        labels = self.whole.graph.nodes[node_type].labels
        labelled = self.whole.numbers(node_type)[labels.labelled if labels else slice(0)]
        return labelled[_uniform(self.whole.hashes[labelled], "unseen") < self.unseen_share]

    def parts(self, ends: np.ndarray, edges: Edges | None = None) -> np.ndarray:
        """Each link's part. The split of ``edges`` stands, unless a random one was asked for."""
        pairs = mix(*np.sort(self.whole.hashes[ends], axis=0))
        validates = _uniform(pairs, f"val {self.seed}") < HELD_OUT / (1 - HELD_OUT)
        parts = np.where(validates, VAL, TRAIN)
        if edges is not None and edges.split and self.split in ("auto", "published"):
            for part, rows in ((VAL, edges.split.val), (TEST, edges.split.test)):
                if len(rows):
                    parts[parts == part] = TRAIN
                parts[PairSet(ends[:, rows]).holds(*ends)] = part
            return parts
        if self.split == "published":
            raise InputError("These links carry no split. Use the split 'random'.")
        test_seed = 0 if self.split == "same_test" else self.seed
        return np.where(_uniform(pairs, f"test {test_seed}") < HELD_OUT, TEST, parts)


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


def require_every_part(parts: Mapping[Relation, np.ndarray]) -> None:
    """Refuse a relation that cannot be both learnt and scored."""
    for relation, own in parts.items():
        if len(np.intersect1d(own, [TRAIN, VAL, TEST])) < 3:
            raise InputError(
                f"The relation {relation.name!r} has {len(own)} usable links, too few to train, "
                "validate and test on. Give about 50 or more, or choose another with "
                "--task.relations."
            )


def _uniform(hashes: np.ndarray, purpose: str) -> np.ndarray:
    return mix(hashes, hash_names([purpose])) / 2.0**64
