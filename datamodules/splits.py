"""Which labelled rows train, validate and test."""

from collections.abc import Sequence

import numpy as np

from zoo.errors import InputError
from zoo.graph import Labels, Split
from zoo.graph.ordering import CUTS, group_numbers, ordered_split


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


def _group_split(labels: Labels, seed: int, groups: Sequence[str]) -> Split:
    numbers = group_numbers(groups)[labels.labelled]
    places = np.random.default_rng(seed).permutation(numbers.max() + 1)
    if (split := ordered_split(labels.labelled, places[numbers])) is None:
        raise InputError(
            "The labelled rows form fewer than 3 groups, too few to train, validate and test. "
            "Give --group a column with more values."
        )
    return split
