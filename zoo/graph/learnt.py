"""Which labels and links have shaped a model, so that one built on it is not tested on them."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from zoo.errors import InputError
from zoo.graph.parts import Split
from zoo.graph.textual import TextGraph, hash_names

_none = partial(np.empty, 0, np.uint64)


@dataclass(frozen=True, eq=False)
class Learnt:
    """Sorted hashes, which hold for any file or split that has the same nodes."""

    labelled: np.ndarray = field(default_factory=_none)
    """Of the ids and the texts of the nodes whose labels were learnt. Either may have changed."""
    links: np.ndarray = field(default_factory=_none)
    """Of the linked pairs."""
    saw_labels: bool = False
    """Whether any labels shaped the weights, be it only by choosing the links."""

    def with_labelled(self, graph: TextGraph, nodes: np.ndarray) -> "Learnt":
        texts = _text_hashes(graph, nodes[graph.has_text[nodes]])
        hashes = np.unique(np.r_[self.labelled, graph.hashes[nodes], texts])
        return replace(self, labelled=hashes, saw_labels=True)

    def with_links(self, graph: TextGraph, ends: np.ndarray) -> "Learnt":
        return replace(self, links=np.union1d(self.links, graph.pair_hashes(ends)))

    def knows_labels(self, graph: TextGraph, nodes: np.ndarray) -> np.ndarray:
        if not len(self.labelled):
            return np.zeros(len(nodes), bool)
        by_id = np.isin(graph.hashes[nodes], self.labelled)
        return by_id | np.isin(_text_hashes(graph, nodes), self.labelled)

    def knows_links(self, graph: TextGraph, ends: np.ndarray) -> np.ndarray:
        return np.isin(graph.pair_hashes(ends), self.links)


def without_known(split: Split, known: np.ndarray) -> Split:
    """Move to training the held-out rows whose answers, as these flags say, were learnt before."""
    held_out = split.val, split.test
    if any(known[rows].all() for rows in held_out):
        raise InputError(
            "The run to start from has learnt the answers for all the validation or test nodes, so "
            "no score would mean anything. Train it again without them, or leave out --init_from."
        )
    train = np.concatenate([split.train, *(rows[known[rows]] for rows in held_out)])
    return Split(train, *(rows[~known[rows]] for rows in held_out))


def _text_hashes(graph: TextGraph, nodes: np.ndarray) -> np.ndarray:
    return hash_names(graph.texts[nodes].tolist(), "text")
