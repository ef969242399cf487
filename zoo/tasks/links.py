"""Link prediction with any graph language model."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from zoo.graph.textual import PairSet
from zoo.nn.nested.batches import LinkBatch, Pairs, Ranking, RankingBatch
from zoo.nn.nested.network import View
from zoo.nn.scores import ranking_scores
from zoo.tasks.text import TextTask


class LinkPredictor(TextTask):
    """Tell each link's other end from the other nodes of its batch."""

    monitor = "val/mrr"

    def terms(self, batch: LinkBatch) -> dict[str, Tensor]:
        losses = [
            self.link_loss(self.network(self.view(batch, pairs), pairs.nodes), pairs)
            for pairs in batch.pairs
        ]
        return {"links": torch.stack(losses).sum()}

    def view(self, batch: LinkBatch, pairs: Pairs) -> View:
        """The training graph, without any edge between the two ends of one of these links."""
        return View(batch.graph, pairs.relation, PairSet(pairs.nodes[pairs.ends]), self.new_rng())

    def link_loss(self, vectors: Tensor, pairs: Pairs) -> Tensor:
        """Cross-entropy of each link's target among its rivals, and of its source among theirs."""
        asking, answers = map(
            self.network.on_device, (pairs.ends.ravel(), pairs.ends[::-1].ravel())
        )
        allowed = self.network.on_device(np.concatenate(pairs.rivals)).scatter(
            1, answers[:, None], True
        )
        with torch.autocast(self.device.type, enabled=False):
            scores = self.network.scale * vectors[asking] @ vectors.T
        return F.cross_entropy(scores.masked_fill(~allowed, -torch.inf), answers)

    def validation_step(self, batch: RankingBatch) -> None:
        self.log_scores("val", self.evaluate(batch))

    def test_step(self, batch: RankingBatch) -> None:
        self.log_scores("test", self.evaluate(batch))

    def evaluate(self, batch: RankingBatch) -> dict[str, Tensor]:
        """The means over the relations and, if there are several, each one's own scores."""
        each = {ranking.relation: self.rank(batch, ranking) for ranking in batch.rankings}
        names = next(iter(each.values()))
        scores = {name: torch.stack([own[name] for own in each.values()]).mean() for name in names}
        for relation, own in each.items() if len(each) > 1 else ():
            title = self.schema.predicted[relation].name
            scores |= {f"{title}/{name}": own[name] for name in own if name != "loss"}
        return scores

    def rank(self, batch: RankingBatch, ranking: Ranking) -> dict[str, Tensor]:
        """Score one relation. A tie counts against the true target."""
        asked = np.c_[ranking.queries, ranking.candidates]
        nodes, places = np.unique(np.where(asked < 0, asked[:, :1], asked), return_inverse=True)
        vectors = self.network.embed(batch.graph, nodes, ranking.relation)
        pieces = self.network.on_device(places).split(256)
        scores = torch.cat([(vectors[p[:, :1]] * vectors[p[:, 1:]]).sum(2) for p in pieces])
        absent = self.network.on_device(ranking.candidates < 0)
        scores = (self.network.scale * scores).masked_fill(absent, -torch.inf)
        loss = -scores.log_softmax(1)[:, 0].mean()
        return {"loss": loss} | ranking_scores((scores >= scores[:, :1]).sum(1))
