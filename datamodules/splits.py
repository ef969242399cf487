"""Which labelled rows train, validate and test."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from zoo.errors import InputError
from zoo.graph import Graph, Labels, Split
from zoo.graph.ordering import CUTS, group_numbers, ordered_split

SplitName = Literal["auto", "random", "same_test", "published"]


def draw_split(graph: Graph, name: SplitName, seed: int) -> Split:
    """A seed's split of the target nodes, as ``NodeDataModule`` describes it."""
    labels, nodes = learnable_labels(graph), graph.nodes[graph.target]
    if name == "published" and nodes.split is None:
        raise InputError(
            "This graph carries no split. Use the split 'random', or, for a built-in data set, "
            "pass its name instead of its graph."
        )
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    if name == "same_test":
        return _redrawn(random_split(labels, 0, nodes.groups), seed, nodes.groups)
    if name == "random" or nodes.split is None:
        return random_split(labels, seed, nodes.groups)
    return complete_split(nodes.split, labels, seed)


def learnable_labels(graph: Graph) -> Labels:
    """The target nodes' labels, if there is something to learn from them."""
    labels = graph.nodes[graph.target].labels
    if labels is None or not len(labels.labelled):
        raise InputError(
            "No node has a label, so there is nothing to learn. Label some of the nodes to "
            "classify: name their column with --label, or in PyG data, give y."
        )
    values = labels.values[labels.labelled]
    if (values == values[0]).all():
        raise InputError(
            f"All labelled {graph.target!r} nodes have the same label, so there is nothing to "
            "tell apart. Label nodes of at least two classes."
        )
    return labels


def random_split(labels: Labels, seed: int, groups: Sequence[str] | None = None) -> Split:
    """Shuffle the labelled rows, or their groups, by the seed and cut them 70/10/20."""
    if groups is not None:
        return _group_split(labels, seed, groups)
    labelled = labels.labelled
    count = len(labelled)
    shuffled = labelled[np.random.default_rng(seed).permutation(count)]
    split = Split(*np.split(shuffled, [int(cut * count) for cut in CUTS]))
    if not len(split.val):
        raise InputError(
            f"{count} labelled nodes are too few for a 70/10/20 split. "
            "Label at least 10, or give a split of your own."
        )
    return split


def complete_split(split: Split, labels: Labels, seed: int) -> Split:
    """Keep a given split's labelled rows. If none validate, draw a fifth of the training rows."""
    train, val, test = (
        part[np.isin(part, labels.labelled)] for part in (split.train, split.val, split.test)
    )
    if not len(val):
        shuffled = np.random.default_rng(seed).permutation(train)
        val, train = map(np.sort, np.split(shuffled, [max(1, len(train) // 5)]))
    for name, part in (("training", train), ("test", test)):
        if not len(part):
            raise InputError(
                f"The graph's own split leaves no labelled node in its {name} set. "
                "Put some there, or use the split 'random'."
            )
    return Split(train, val, test)


def _redrawn(split: Split, seed: int, groups: Sequence[str] | None) -> Split:
    """Keep the test rows, and deal the others again, in whole groups."""
    if seed == 0:
        return split
    rows = np.sort(np.concatenate([split.train, split.val]))
    numbers = rows if groups is None else group_numbers(groups)[rows]
    places = np.random.default_rng(seed).permutation(numbers.max() + 1)[numbers]
    validates = (places <= np.sort(places)[len(split.val) - 1]) & (places < places.max())
    return Split(rows[~validates], rows[validates], split.test)


def _group_split(labels: Labels, seed: int, groups: Sequence[str]) -> Split:
    numbers = group_numbers(groups)[labels.labelled]
    places = np.random.default_rng(seed).permutation(numbers.max() + 1)
    if (split := ordered_split(labels.labelled, places[numbers])) is None:
        raise InputError(
            "The labelled rows form fewer than 3 groups, too few to train, validate and test. "
            "Give --group a column with more values."
        )
    return split
