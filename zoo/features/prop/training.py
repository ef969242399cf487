"""Fitting the Prop-GNN to a corpus, once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import safetensors.numpy
import torch
from lightning import LightningDataModule
from sklearn.utils.extmath import randomized_svd

from zoo.errors import InputError
from zoo.features.prop.corpus import Corpus, as_tensors
from zoo.features.prop.flat import FlatGraph
from zoo.features.prop.preparation import prepare, shape_of
from zoo.features.settings import FeatureSettings
from zoo.features.workshop import OpenModels, Workshop
from zoo.graph import Graph
from zoo.nn.prop import PropShape
from zoo.storage import Shelf, fingerprint
from zoo.storage.cache import Todo
from zoo.tasks.prop import KeywordPropagation, PropBatch
from zoo.training import TrainerSettings, fit

HELD_OUT = 0.2
STEPS = 4
"""Of an epoch. Each demotes that fraction of the training anchors to queries."""
MAX_QUERIES = 256
"""Of a batch. It caps the training's cost, whatever the size of the graph."""
MAX_SVD_ROWS = 20_000


class PropData(LightningDataModule):
    """Batches of anchors that pose as candidates. Held-out anchors are hidden in all of them.

    Args:
        shape: Of the network that these batches fit.
        rotating: Train on other anchors at each step. Otherwise, on the held-out ones.
    """

    def __init__(self, corpus: Corpus, shape: PropShape, *, rotating: bool = True) -> None:
        super().__init__()
        self.corpus, self.shape, self._rng = corpus, shape, np.random.default_rng(0)
        anchored = np.flatnonzero(corpus.anchor_of >= 0)
        self._node_of = anchored[np.unique(corpus.anchor_of[anchored], return_index=True)[1]]
        order = self._rng.permutation(len(corpus.anchors))
        self.held_out, others = np.split(order, [int(HELD_OUT * len(order))])
        self._queries = others if rotating else self.held_out

    @classmethod
    def from_graph(cls, graph: Graph, settings: FeatureSettings) -> Self:
        """Choose a graph's anchors and get their keywords, for a Trainer of your own."""
        flat = FlatGraph.of(graph, graph.nodes)
        if (prepared := prepare(flat, settings, Workshop(OpenModels()))) is None:
            raise InputError("No two of the graph's texts share a word. Give it more text.")
        state, corpus = prepared
        data = cls(corpus, shape_of(state, settings), rotating=settings.prop_queries == "rotating")
        if not len(data.held_out):
            raise InputError("Training needs five anchors. Raise features.anchor_ratio.")
        return data

    def batch(self, queries: np.ndarray) -> PropBatch:
        """Demote some anchors, given by number."""
        hidden, nodes = np.zeros(len(self.corpus.anchors), bool), self._node_of[queries]
        hidden[self.held_out] = hidden[queries] = True
        context = self.corpus.context(nodes, hidden, self.corpus.similarities(nodes, hidden))
        keywords = as_tensors(self.corpus.anchors.keywords[queries])
        return PropBatch(context._replace(linked=list(context.linked)), keywords)

    def train_dataloader(self) -> "_Loader":
        steps = min(STEPS, len(self._queries))

        def epoch() -> Iterator[PropBatch]:
            drawn = self._rng.permutation(self._queries)[: steps * MAX_QUERIES]
            return map(self.batch, np.array_split(drawn, steps))

        return _Loader(epoch, steps)

    def val_dataloader(self) -> "_Loader":
        return _Loader([self.batch(self.held_out[:MAX_QUERIES])].__iter__, 1)


@dataclass(frozen=True)
class _Loader:
    """Lightning would take a list for several loaders."""

    epoch: Callable[[], Iterator[PropBatch]]
    steps: int

    def __iter__(self) -> Iterator[PropBatch]:
        return self.epoch()

    def __len__(self) -> int:
        return self.steps


class Trained(NamedTuple):
    """The network's weights in 16 bits, and how they came about."""

    weights: dict[str, np.ndarray]
    updates: int
    cosine: float
    """The mean over held-out anchors, between predicted and true keywords."""


def train_or_recall(corpus: Corpus, shape: PropShape, settings: FeatureSettings) -> Trained:
    """Of several processes that share a cache, one trains while the others wait."""
    names = ("prop_start", "prop_queries", "prop_epochs", "prop_patience", "prop_learning_rate")
    content = {"corpus": corpus, "shape": shape}
    key = fingerprint(content | {name: getattr(settings, name) for name in names})

    def work(todo: Todo) -> Iterator[dict[str, bytes]]:
        weights, *figures = _train(corpus, shape, settings)
        yield {key: safetensors.numpy.save(weights | {"figures": np.array(figures, float)})}

    stored = Shelf("propagation", {"rules": 1}).complete([key], work, label="Prop-GNN")[key]
    weights = dict(sorted(safetensors.numpy.load(stored).items()))
    updates, cosine = weights.pop("figures")
    return Trained(weights, int(updates), cosine)


def _train(corpus: Corpus, shape: PropShape, settings: FeatureSettings) -> Trained:
    """On the CPU, where the batches are cut and the result is repeatable."""
    data = PropData(corpus, shape, rotating=settings.prop_queries == "rotating")
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        task = KeywordPropagation(shape, settings.prop_learning_rate)
        if settings.prop_start == "svd":
            task.network.start_from(_topics(corpus, shape.width // 2))
        updates, cosine = 0, np.nan
        if len(data.held_out):
            trainer = TrainerSettings(
                max_epochs=settings.prop_epochs, patience=settings.prop_patience, accelerator="cpu"
            )
            result = fit(task, data, trainer, test=False)
            updates, cosine = result.epochs * len(data.train_dataloader()), 1 - result.val["loss"]
    weights = {name: w.half().numpy() for name, w in task.network.state_dict().items()}
    return Trained(weights, updates, cosine)


def _topics(corpus: Corpus, count: int) -> torch.Tensor:
    """The main directions ``[terms, count]`` of a sample of the TF-IDF rows."""
    filled = np.flatnonzero(np.diff(corpus.tfidf.indptr))
    sample = corpus.tfidf[np.random.default_rng(0).permutation(filled)[:MAX_SVD_ROWS]]
    _, _, topics = randomized_svd(sample, min(count, *sample.shape), n_iter=4, random_state=0)
    return torch.tensor(topics.T)
