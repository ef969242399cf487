"""Link prediction with any graph language model."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from zoo.graph.textual import PairSet
from zoo.nn.nested.batches import LinkBatch, Pairs, Ranking, RankingBatch
from zoo.nn.nested.network import View
from zoo.nn.scores import ranking_scores
from zoo.tasks.probes import Embedded, label_scores, recall_scores
from zoo.tasks.text import TextTask

MOST_GATHERED = 25_000
"""Candidates whose vectors are in memory at once."""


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
        each, probed = {}, {}
        for ranking in batch.rankings:
            probe = batch.probe if ranking is batch.rankings[0] else None
            wanted = [ranking.queries, ranking.candidates[ranking.candidates >= 0]]
            wanted += [] if ranking.everyone is None else [ranking.everyone]
            wanted += [probe.train, probe.test] if probe else []
            nodes = np.unique(np.concatenate(wanted))
            table = Embedded(nodes, self.network.embed(batch.graph, nodes, ranking.relation))
            each[ranking.relation] = self.rank(table, ranking) | recall_scores(table, ranking)
            if probe:
                unseen = (
                    self.network.embed(probe.grown, probe.unseen, ranking.relation)
                    if len(probe.unseen)
                    else None
                )
                probed = label_scores(table, unseen, probe, self.schema.target)
        names = next(iter(each.values()))
        scores = {name: torch.stack([own[name] for own in each.values()]).mean() for name in names}
        for relation, own in each.items() if len(each) > 1 else ():
            scores |= {
                f"{self._title(relation)}/{name}": own[name] for name in own if name != "loss"
            }
        return scores | {name: score.to(self.device) for name, score in probed.items()}

    def rank(self, table: Embedded, ranking: Ranking) -> dict[str, Tensor]:
        """Score one relation. A tie counts against the true target."""
        asked = np.c_[ranking.queries, ranking.candidates]
        asked = np.where(asked < 0, asked[:, :1], asked)
        pieces = np.array_split(asked, min(len(asked), 1 + asked.size // MOST_GATHERED))
        scores = torch.cat([(table[p[:, :1]] * table[p[:, 1:]]).sum(2) for p in pieces])
        absent = self.network.on_device(ranking.candidates < 0)
        scores = (self.network.scale * scores).masked_fill(absent, -torch.inf)
        loss = -scores.log_softmax(1)[:, 0].mean()
        return {"loss": loss} | ranking_scores((scores >= scores[:, :1]).sum(1))

    def _title(self, number: int) -> str:
        """A relation's name, with its types if another has that name too."""
        source, name, target = self.schema.predicted[number]
        namesakes = sum(each.name == name for each in self.schema.predicted)
        return name if namesakes == 1 else f"{source} {name} {target}"
