"""Heterformer's warm-up, and the tasks that begin with it."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from zoo.graph.textual import TextGraph
from zoo.nn.nested.batches import LabelBatch
from zoo.nn.nested.held import holding_weights
from zoo.nn.nested.heterformer import Heterformer
from zoo.nn.nested.network import View
from zoo.nn.nested.table import NodeTable
from zoo.tasks.links import LinkPredictor
from zoo.tasks.retrieval import LabelRetriever
from zoo.tasks.text import TextTask
from zoo.tasks.text_classifier import TextClassifier

WARMUP_RATE = 0.01
STEPS_PER_EPOCH = 16
"""Adam touches the whole table in every step, so a larger graph gets larger batches instead."""
BATCH_LIMITS = 32, 4096


class WarmsUp(TextTask):
    """Before the first step, put each textless node near the frozen vectors of its texts.

    Otherwise the encoder would hear noise until every id had come up in a few steps. The weights
    record that it was done, so a resumed fit skips it.
    """

    network: Heterformer

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        if self.network.settings.id_warmup_epochs and not self.network.warmed_up:
            self._warm_up(batch.training.graph if isinstance(batch, LabelBatch) else batch.graph)
        super().on_train_batch_start(batch, batch_idx)

    def _warm_up(self, graph: TextGraph) -> None:
        network = self.network
        ends = np.c_[graph.ends, graph.ends[::-1]]
        ends = ends[:, graph.has_text[ends[0]] & network.is_textless(graph, ends[1])]
        if ends.size:
            texts, places = np.unique(ends[0], return_inverse=True)
            with self.trainer.precision_plugin.forward_context():
                frozen = _plain_vectors(network, graph, texts)
            table = _fitted(network, graph, frozen, np.stack([places, ends[1]]), self.new_rng())
            weights = {name: weight.cpu() for name, weight in table.state_dict().items()}
            network.table.load_state_dict(self.trainer.strategy.broadcast(weights))
        network.warmed_up.fill_(True)


class HeterformerLinks(WarmsUp, LinkPredictor):
    """Link prediction, after the warm-up."""


class HeterformerClassifier(WarmsUp, TextClassifier):
    """Classification, after the warm-up."""


class HeterformerRetriever(WarmsUp, LabelRetriever):
    """Retrieval or reranking of labels, after the warm-up."""


WITH_WARMUP: dict[type[TextTask], type[TextTask]] = {
    LinkPredictor: HeterformerLinks,
    TextClassifier: HeterformerClassifier,
    LabelRetriever: HeterformerRetriever,
}


@torch.no_grad()
@holding_weights()
def _plain_vectors(network: Heterformer, graph: TextGraph, nodes: np.ndarray) -> Tensor:
    texts = graph.texts[nodes]
    vectors = torch.empty(len(nodes), network.backbone.width, device=network.device)
    network.encoder.eval()
    for chunk in network.chunks(texts):
        vectors[chunk] = network.encoder(network.read(View(graph), texts[chunk])).vectors.float()
    network.encoder.train()
    return vectors


def _fitted(
    network: Heterformer,
    graph: TextGraph,
    frozen: Tensor,
    pairs: np.ndarray,
    rng: np.random.Generator,
) -> NodeTable:
    """A copy of the table, out of DDP's sight, in which each text tells its node from the others.

    Args:
        pairs: Rows of ``frozen``, and the textless nodes that they are linked to.
    """
    table, targets = deepcopy(network.table).requires_grad_(), network.finish(frozen)
    optimizer = torch.optim.Adam(table.parameters(), WARMUP_RATE, fused=True)
    by_type = [pairs[:, graph.is_of(name, pairs[1])] for name in table.types]
    for rate in np.linspace(WARMUP_RATE, 0, network.settings.id_warmup_epochs, endpoint=False):
        # At a steady rate, the last few batches would decide where the vectors end.
        optimizer.param_groups[0]["lr"] = float(rate)
        for own in by_type:
            order = rng.permutation(own.shape[1])
            size = int(np.clip(len(order) // STEPS_PER_EPOCH, *BATCH_LIMITS))
            for start in range(0, len(order), size):
                texts, linked = own[:, order[start : start + size]]
                nodes, answers = np.unique(linked, return_inverse=True)
                scores = network.scale * targets[texts] @ network.finish(table(graph, nodes)).T
                optimizer.zero_grad()
                F.cross_entropy(scores, network.on_device(answers)).backward()
                optimizer.step()
    if network.settings.temperature:
        _match_lengths(table, graph, by_type, frozen.norm(dim=1).mean())
    return table


@torch.no_grad()
def _match_lengths(
    table: NodeTable, graph: TextGraph, by_type: list[np.ndarray], length: Tensor
) -> None:
    """Cosines leave the lengths open, but the aggregator and a cascade mix these with texts'."""
    for own, projection in zip(by_type, table.eval().projections.values(), strict=True):
        if own.size:
            factor = length / table(graph, own[1, : BATCH_LIMITS[1]]).norm(dim=1).mean()
            for weight in projection.parameters():
                weight.mul_(factor)
