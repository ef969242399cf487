"""Retrieving and reranking a node's labels by their names, with any graph language model."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from zoo.nn.nested.batches import LabelRanking, RetrievalBatch
from zoo.nn.nested.network import View
from zoo.nn.scores import retrieval_scores
from zoo.tasks.text import TextTask

SCORES_AT_ONCE = 1 << 22


class LabelRetriever(TextTask):
    """Tell each node's label from the other labels and the hard negatives of its batch."""

    monitor = "val/mrr"

    def terms(self, batch: RetrievalBatch) -> dict[str, Tensor]:
        network, view = self.network, View(batch.graph, 0, rng=self.new_rng())
        nodes, places = np.unique(batch.nodes, return_inverse=True)
        asking = network(view, nodes)[network.on_device(places)]
        scores = self._scores(asking, network(view, batch.labels))
        scores = scores.masked_fill(~network.on_device(batch.allowed), -torch.inf)
        return {"labels": F.cross_entropy(scores, network.on_device(batch.answers))}

    def validation_step(self, batch: LabelRanking) -> None:
        self.log_scores("val", self.evaluate(batch))

    def test_step(self, batch: LabelRanking) -> None:
        self.log_scores("test", self.evaluate(batch))

    def evaluate(self, batch: LabelRanking) -> dict[str, Tensor]:
        """Means over the nodes. Each label is encoded once."""
        network, parts = self.network, []
        asking, labels = (network.embed(batch.graph, n, 0) for n in (batch.nodes, batch.labels))
        size = max(1, SCORES_AT_ONCE // len(labels))
        for start in range(0, len(asking), size):
            rows = slice(start, start + size)
            scores = self._scores(asking[rows], labels)
            right = network.on_device(batch.right[rows].toarray())
            if batch.candidates is not None:
                shown = network.on_device(batch.candidates[rows].toarray())
                scores, right = scores.masked_fill(~shown, -torch.inf), right & shown
            loss = -scores.log_softmax(1).where(right, 0).sum(1) / right.sum(1)
            depths = (50, 100) if batch.candidates is None else ()
            parts.append({"loss": loss} | retrieval_scores(scores, right, depths))
        return {name: torch.cat([part[name] for part in parts]).mean() for name in parts[0]}

    def _scores(self, nodes: Tensor, labels: Tensor) -> Tensor:
        with torch.autocast(self.device.type, enabled=False):
            return self.network.scale * nodes @ labels.T
